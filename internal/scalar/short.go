package scalar

// ShortText is how many bytes CopyShort moves.
const ShortText = 48

// CopyShort copies ShortText bytes. For shorter text, whose excess the caller then
// overwrites, that is several times faster than a call to copy.
func CopyShort(dst, src []byte) {
	to, from := (*[ShortText]byte)(dst), (*[ShortText]byte)(src)
	*(*[16]byte)(to[:]) = [16]byte(from[:])
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
	*(*[16]byte)(to[32:]) = [16]byte(from[32:])
}
