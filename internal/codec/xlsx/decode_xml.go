package xlsx

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/deltafs/deltafs/internal/codec"
)

// maxTokenBytes bounds one tag or one run of text. A cell holds 32,767 characters at most.
const maxTokenBytes = 1 << 20

// xmlReader streams one part of a workbook. It drops namespace prefixes, and keeps no
// stack, so its memory does not depend on the part.
type xmlReader struct {
	name    string
	part    io.ReadCloser
	decoder *xml.Decoder
	pending int // bytes read since the last token
}

func newXMLReader(f *zip.File) (*xmlReader, error) {
	part, err := f.Open()
	if err != nil {
		return nil, damagedPart(f.Name, err)
	}
	r := &xmlReader{name: f.Name, part: part}
	r.decoder = xml.NewDecoder(bufio.NewReaderSize(r, int(min(f.UncompressedSize64, 32<<10))))
	return r, nil
}

func damagedPart(name string, cause error) error {
	return codec.Reject(codec.Fault{Rule: fmt.Sprintf("the workbook is damaged: %s: %v", name, cause)})
}

// Read feeds the decoder.
func (r *xmlReader) Read(p []byte) (int, error) {
	if r.pending > maxTokenBytes {
		return 0, fmt.Errorf("a tag or a text is longer than the limit of %d MiB", maxTokenBytes>>20)
	}
	n, err := r.part.Read(p)
	r.pending += n
	return n, err
}

// next returns a token that is valid until the next call, or nil at the end.
func (r *xmlReader) next() (xml.Token, error) {
	token, err := r.decoder.RawToken()
	if r.pending = 0; err == io.EOF {
		return nil, nil
	} else if err != nil {
		return nil, damagedPart(r.name, err)
	}
	return token, nil
}

// inside is next for a token that must come before the end.
func (r *xmlReader) inside() (xml.Token, error) {
	token, err := r.next()
	if token == nil && err == nil {
		err = damagedPart(r.name, io.ErrUnexpectedEOF)
	}
	return token, err
}

// appendText appends the text of the element that has just started, up to its end. Of rich
// text it takes only the runs, and not their formats or the phonetic guides.
func (r *xmlReader) appendText(dst []byte, element string) ([]byte, error) {
	start := len(dst)
	rich := element == "si" || element == "is"
	wanted, guide := !rich, false
	for {
		token, err := r.inside()
		switch t := token.(type) {
		case nil:
			return dst, err
		case xml.CharData:
			if wanted && !guide {
				dst = append(dst, t...)
			}
			if len(dst)-start > maxTokenBytes {
				return dst, damagedPart(r.name, errors.New("a cell is longer than any spreadsheet allows"))
			}
		case xml.StartElement:
			wanted, guide = t.Name.Local == "t" || !rich, guide || t.Name.Local == "rPh"
		case xml.EndElement:
			if t.Name.Local == element {
				return dst[:start+len(unescapeText(dst[start:]))], nil
			}
			wanted, guide = !rich, guide && t.Name.Local != "rPh"
		}
	}
}

// unescapeText decodes, in place, the _x000D_ by which workbooks carry what XML cannot.
func unescapeText(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return text
	}
	const length = len("_x0000_")
	unit := func(at int) (rune, bool) {
		if len(text)-at < length || text[at] != '_' || text[at+1] != 'x' || text[at+length-1] != '_' {
			return 0, false
		}
		n, err := strconv.ParseUint(string(text[at+2:at+length-1]), 16, 16)
		return rune(n), err == nil
	}
	out := text[:0]
	for i := 0; i < len(text); {
		r, ok := unit(i)
		size := length
		if ok && utf16.IsSurrogate(r) {
			low, _ := unit(i + length)
			r, size = utf16.DecodeRune(r, low), 2*length
			ok = r != utf8.RuneError
		}
		if ok {
			out, i = utf8.AppendRune(out, r), i+size
		} else {
			out, i = append(out, text[i]), i+1
		}
	}
	return out
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name && a.Name.Space != "xmlns" {
			return a.Value
		}
	}
	return ""
}
