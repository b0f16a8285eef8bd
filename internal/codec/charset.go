package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync/atomic"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/transform"

	"github.com/deltafs/deltafs/internal/refusal"
)

const (
	// charsetSample is how many bytes are looked at to choose an encoding.
	charsetSample = 4096
	// maxAccentRun is the most non-ASCII letters in a row that pass for Windows-1252. Longer
	// runs are the words of some other script.
	maxAccentRun = 3
)

// charsetState is what is known of a file's encoding.
type charsetState struct {
	name    string
	marked  bool // the file starts with a byte order mark
	legacy  bool // decoded by a table that gives U+FFFD for a bad byte
	settled bool // otherwise it is UTF-8 or Windows-1252, as its blocks will show

	sawUTF8, saw1252 atomic.Bool
}

// Marked reports whether the file starts with a byte order mark.
func (c *charsetState) Marked() bool { return c.marked }

// Assumed1252 reports whether some of the text so far was taken for Windows-1252, as it is not UTF-8.
func (c *charsetState) Assumed1252() bool { return c.saw1252.Load() }

// unicodeForms lists the byte order marks, each before any that is a prefix of it.
var unicodeForms = []unicodeForm{
	{name: "utf-8", mark: "\xef\xbb\xbf", unit: 1},
	{name: "utf-32le", mark: "\xff\xfe\x00\x00", unit: 4, order: binary.LittleEndian},
	{name: "utf-32be", mark: "\x00\x00\xfe\xff", unit: 4, order: binary.BigEndian},
	{name: "utf-16le", mark: "\xff\xfe", unit: 2, order: binary.LittleEndian},
	{name: "utf-16be", mark: "\xfe\xff", unit: 2, order: binary.BigEndian},
}

// chooseCharset returns the length of the byte order mark, and the decoder if one is needed.
func (c *charsetState) chooseCharset(head []byte, s *Settings) (int, func(io.Reader) io.Reader, error) {
	c.settled = true
	for _, form := range unicodeForms {
		if bytes.HasPrefix(head, []byte(form.mark)) {
			c.name, c.marked = form.name, true
			return len(form.mark), form.decoder(), nil
		}
	}
	charset := s.Charset
	if charset == nil && s.View.Charset.Encoding != nil && s.View.Charset.Mark == "" {
		charset = &s.View.Charset
	}
	if c.name = unmarkedUTF16(head); c.name == "" && charset != nil {
		c.name = charset.Name
	}
	for _, form := range unicodeForms {
		if form.name == c.name || form.name == c.name+"le" {
			return 0, form.decoder(), nil
		}
	}
	if charset == nil || charset.Encoding == nil {
		c.name, c.settled = "utf-8", charset != nil
		return 0, nil, nil
	}
	if whole := head[:max(0, bytes.LastIndexByte(head, '\n'))]; s.Charset == nil && utf8.Valid(whole) && !isASCII(whole) {
		return 0, nil, refusal.New(refusal.Fault{
			Rule:   "the file looks like UTF-8, but the table's views are in " + c.name,
			Remedy: SetProperty("encoding", "the one that is meant"),
		})
	}
	c.legacy = true
	return 0, charset.Encoding.NewDecoder().Reader, nil
}

// unmarkedUTF16 knows UTF-16 by the zero half of each of its first ASCII characters.
func unmarkedUTF16(head []byte) string {
	switch {
	case len(head) < 4:
	case head[0] != 0 && head[1] == 0 && head[2] != 0 && head[3] == 0:
		return "utf-16le"
	case head[0] == 0 && head[1] != 0 && head[2] == 0 && head[3] != 0:
		return "utf-16be"
	}
	return ""
}

// Decode makes the data of b valid UTF-8. It is safe for concurrent use.
func (c *charsetState) Decode(b *Block) error {
	switch {
	case isASCII(b.Data):
		return nil
	case c.legacy:
		if i := bytes.IndexRune(b.Data, utf8.RuneError); i >= 0 {
			return badEncoding(b.Line+CountLines(b.Data[:i]), c.name)
		}
		return nil
	case utf8.Valid(b.Data):
		if c.sawUTF8.Store(true); c.saw1252.Load() {
			return mixedEncodings(b.Line)
		}
		return nil
	case c.settled:
		return badEncoding(b.Line+CountLines(b.Data[:bytes.IndexRune(b.Data, utf8.RuneError)]), c.name)
	}
	if c.saw1252.Store(true); c.sawUTF8.Load() {
		return mixedEncodings(b.Line + CountLines(b.Data[:bytes.IndexRune(b.Data, utf8.RuneError)]))
	}
	return decode1252(b)
}

func decode1252(b *Block) error {
	out := make([]byte, 0, len(b.Data)+len(b.Data)/8)
	run := 0
	for i, c := range b.Data {
		if c < utf8.RuneSelf {
			out, run = append(out, c), 0
			continue
		}
		r := charmap.Windows1252.DecodeByte(c)
		if _, size := utf8.DecodeRune(b.Data[i:]); size > 1 || r == utf8.RuneError || run == maxAccentRun {
			return badEncoding(b.Line+CountLines(b.Data[:i]), "UTF-8, and does not look like Windows-1252")
		}
		out = utf8.AppendRune(out, r)
		run++
	}
	b.Data = out
	return nil
}

func badEncoding(line int64, name string) *refusal.Error {
	return refusal.New(refusal.Fault{
		Line:   line,
		Rule:   "the text is not valid " + name,
		Remedy: "save the file as UTF-8, or " + SetProperty("encoding", "its encoding"),
	})
}

func mixedEncodings(line int64) *refusal.Error {
	return badEncoding(line, "in the encoding of the other lines")
}

func isASCII(data []byte) bool {
	const highBits = 0x8080808080808080
	order := binary.LittleEndian
	for ; len(data) >= 32; data = data[32:] {
		if (order.Uint64(data)|order.Uint64(data[8:16])|order.Uint64(data[16:24])|order.Uint64(data[24:32]))&highBits != 0 {
			return false
		}
	}
	for _, c := range data {
		if c >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

var errBadUnicode = errors.New("invalid UTF-16 or UTF-32")

// unicodeForm decodes UTF-16 or UTF-32. Unlike the decoders of x/text, it
// fails on damage rather than putting U+FFFD in its place.
type unicodeForm struct {
	transform.NopResetter
	name, mark string
	unit       int
	order      binary.ByteOrder
}

func (f unicodeForm) decoder() func(io.Reader) io.Reader {
	if f.unit == 1 {
		return nil
	}
	return func(r io.Reader) io.Reader { return transform.NewReader(r, f) }
}

// Transform implements transform.Transformer.
func (f unicodeForm) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		r, size := f.decodeRune(src[read:])
		switch {
		case size == 0 && !atEOF:
			return written, read, transform.ErrShortSrc
		case size == 0 || !utf8.ValidRune(r):
			return written, read, errBadUnicode
		case len(dst)-written < utf8.RuneLen(r):
			return written, read, transform.ErrShortDst
		}
		written += utf8.EncodeRune(dst[written:], r)
		read += size
	}
	return written, read, nil
}

// decodeRune returns a size of 0 if src ends inside the character.
func (f unicodeForm) decodeRune(src []byte) (r rune, size int) {
	if len(src) < f.unit {
		return 0, 0
	}
	if f.unit == 4 {
		return rune(f.order.Uint32(src)), 4
	}
	if r = rune(f.order.Uint16(src)); !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(src) < 4 {
		return 0, 0
	}
	if pair := utf16.DecodeRune(r, rune(f.order.Uint16(src[2:]))); pair != utf8.RuneError {
		return pair, 4
	}
	return r, 2
}
