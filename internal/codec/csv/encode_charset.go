package csv

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/scalar"
)

// transcoder turns whole lines of UTF-8 into another encoding, and never substitutes a character.
type transcoder struct {
	name    string
	encoder transform.Transformer
	buffer  []byte
}

func newTranscoder(c codec.Charset) *transcoder {
	if c.Encoding == nil {
		return nil
	}
	return &transcoder{name: c.Name, encoder: c.Encoding.NewEncoder()}
}

// convert returns bytes that are valid until the next call.
func (t *transcoder) convert(lines []byte) ([]byte, error) {
	if !utf8.Valid(lines) {
		return nil, fmt.Errorf("cannot convert to %s: %w", t.name, scalar.ErrNotUTF8)
	}
	converted, read, err := transform.Append(t.encoder, t.buffer[:0], lines)
	if err != nil {
		missing, _ := utf8.DecodeRune(lines[read:])
		line, _, _ := bytes.Cut(lines[bytes.LastIndexByte(lines[:read], '\n')+1:], []byte{'\n'})
		return nil, fmt.Errorf("%s has no character %q (%U), which is in the line %.80q; change the table property %sencoding, or the encoding of a named view",
			t.name, missing, missing, line, codec.ViewPrefix)
	}
	t.buffer = converted
	return converted, nil
}
