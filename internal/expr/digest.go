package expr

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"hash/crc32"
	"regexp"
	"strconv"
)

var sha1Digest = simple(stringType, func(r *row) error { return r.putDigest(sha1.New) }, binaryType)

var digestFunctions = catalog{
	"md5":  simple(stringType, func(r *row) error { return r.putDigest(md5.New) }, binaryType),
	"sha1": sha1Digest, "sha": sha1Digest,
	"sha2": simple(stringType, sha2, binaryType, intType),
	"crc32": simple(longType, func(r *row) error {
		return r.putInt(int64(crc32.ChecksumIEEE(r.bytes(0))))
	}, binaryType),
	"hex":      {1, 1, false, toHex},
	"unhex":    simple(binaryType, fromHex, stringType),
	"base64":   simple(stringType, toBase64, binaryType),
	"unbase64": simple(binaryType, fromBase64, stringType),
}

func (r *row) putDigest(newHash func() hash.Hash) error {
	h := newHash()
	h.Write(r.bytes(0))
	r.buf = h.Sum(r.buf[:0])
	size := len(r.buf)
	r.buf = hex.AppendEncode(r.buf, r.buf)
	return r.putBytes(r.buf[size:])
}

func sha2(r *row) error {
	switch r.int(1) {
	case 224:
		return r.putDigest(sha256.New224)
	case 0, 256:
		return r.putDigest(sha256.New)
	case 384:
		return r.putDigest(sha512.New384)
	case 512:
		return r.putDigest(sha512.New)
	}
	return r.putNull()
}

func toHex(args []*node) (*node, error) {
	if isNumber(args[0].typ.Kind) {
		return simple(stringType, func(r *row) error {
			r.buf = strconv.AppendUint(r.buf[:0], uint64(r.int(0)), 16)
			return r.putBuilt(appendUpper(r.buf[:0], r.buf))
		}, longType).build(args)
	}
	return simple(stringType, func(r *row) error {
		r.buf = hex.AppendEncode(r.buf[:0], r.bytes(0))
		return r.putBuilt(appendUpper(r.buf[:0], r.buf))
	}, binaryType).build(args)
}

func fromHex(r *row) error {
	text := r.bytes(0)
	r.buf = append(append(r.buf[:0], "0"[:len(text)%2]...), text...)
	n, err := hex.Decode(r.buf, r.buf)
	if err != nil {
		return r.putNull()
	}
	return r.putBytes(r.buf[:n])
}

// toBase64 breaks lines as MIME does.
func toBase64(r *row) error {
	const bytesPerLine = 57
	out, data := r.buf[:0], r.bytes(0)
	for ; len(data) > bytesPerLine; data = data[bytesPerLine:] {
		out = append(base64.StdEncoding.AppendEncode(out, data[:bytesPerLine]), "\r\n"...)
	}
	return r.putBuilt(base64.StdEncoding.AppendEncode(out, data))
}

// notBase64 is what a MIME decoder passes over.
var notBase64 = regexp.MustCompile(`[^A-Za-z0-9+/=]`)

func fromBase64(r *row) error {
	text := notBase64.ReplaceAll(r.bytes(0), nil)
	encoding := base64.RawStdEncoding
	if bytes.HasSuffix(text, []byte("=")) {
		encoding = base64.StdEncoding
	}
	data, err := encoding.AppendDecode(r.buf[:0], text)
	if err != nil {
		return fmt.Errorf("the string %s is not base64", quote(r.bytes(0)))
	}
	return r.putBuilt(data)
}
