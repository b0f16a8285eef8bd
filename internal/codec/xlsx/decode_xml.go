package xlsx

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/deltafs/deltafs/internal/refusal"
)

// maxTokenBytes bounds one tag or one text. A cell holds 32,767 characters at most.
const maxTokenBytes = 1 << 20

var errTokenTooLong = fmt.Errorf("a tag or a text is longer than the limit of %d MiB", maxTokenBytes>>20)

type tokenKind uint8

const (
	otherToken tokenKind = iota // a comment or a declaration
	startTag
	endTag
	escapedText
	literalText
)

// xmlReader streams one part of a workbook. Unlike encoding/xml it allocates nothing for a
// token, of which a sheet has tens of millions. It drops namespace prefixes and keeps no stack.
type xmlReader struct {
	io.Closer
	part    string
	scanner *bufio.Scanner
	err     error

	// The current token, valid until the next.
	kind   tokenKind
	name   []byte
	body   []byte // a tag's attributes, or text
	closed bool   // a start tag that is also its end
}

func newXMLReader(f *zip.File) (*xmlReader, error) {
	part, err := f.Open()
	if err != nil {
		return nil, damagedPart(f.Name, err)
	}
	scanner := bufio.NewScanner(part)
	scanner.Buffer(make([]byte, min(f.UncompressedSize64, 64<<10)+1), maxTokenBytes)
	scanner.Split(splitXML)
	return &xmlReader{Closer: part, part: f.Name, scanner: scanner}, nil
}

func damagedPart(name string, cause error) error {
	return refusal.New(refusal.Fault{Rule: fmt.Sprintf("the workbook is damaged: %s: %v", name, cause)})
}

const cdataStart, cdataEnd = "<![CDATA[", "]]>"

// splitXML is a bufio.SplitFunc for tags and the text between them.
func splitXML(data []byte, atEOF bool) (length int, token []byte, err error) {
	through := func(end string) int {
		if i := bytes.Index(data, []byte(end)); i >= 0 {
			return i + len(end)
		}
		return 0
	}
	switch {
	case len(data) == 0:
		return 0, nil, nil
	case data[0] != '<':
		if length = max(0, bytes.IndexByte(data, '<')); length == 0 && atEOF {
			length = len(data)
		}
	case len(data) < 2 || data[1] != '!':
		length = tagLength(data)
	case bytes.HasPrefix(data, []byte("<!--")):
		length = through("-->")
	case bytes.HasPrefix(data, []byte(cdataStart)):
		length = through(cdataEnd)
	default:
		length = through(">")
	}
	if length > 0 {
		return length, data[:length], nil
	}
	if atEOF {
		err = io.ErrUnexpectedEOF
	}
	return 0, nil, err
}

// tagLength returns 0 if the tag does not end within data.
func tagLength(data []byte) int {
	for i := 1; i < len(data); i++ {
		switch c := data[i]; c {
		case '>':
			return i + 1
		case '"', '\'':
			for i++; i < len(data) && data[i] != c; {
				i++
			}
		}
	}
	return 0
}

// next moves to the next token. At the end, or on an error that it leaves in err, it returns false.
func (r *xmlReader) next() bool {
	if r.closed {
		r.kind, r.closed = endTag, false
		return true
	}
	if !r.scanner.Scan() {
		if err := r.scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			r.err = damagedPart(r.part, errTokenTooLong)
		} else if err != nil {
			r.err = damagedPart(r.part, err)
		}
		return false
	}
	switch token := r.scanner.Bytes(); {
	case token[0] != '<':
		r.kind, r.body = escapedText, token
	case token[1] == '/':
		r.setTag(endTag, token[2:len(token)-1])
	case token[1] != '!' && token[1] != '?':
		r.setTag(startTag, token[1:len(token)-1])
		r.closed = token[len(token)-2] == '/'
	case bytes.HasPrefix(token, []byte(cdataStart)):
		r.kind, r.body = literalText, token[len(cdataStart):len(token)-len(cdataEnd)]
	default:
		r.kind = otherToken
	}
	return true
}

func (r *xmlReader) setTag(kind tokenKind, tag []byte) {
	start, end := 0, 0
	for ; end < len(tag) && tag[end] > ' ' && tag[end] != '/'; end++ {
		if tag[end] == ':' {
			start = end + 1
		}
	}
	r.kind, r.name, r.body = kind, tag[start:end], tag[end:]
}

// inside is next where the part may not end.
func (r *xmlReader) inside() bool {
	more := r.next()
	if !more && r.err == nil {
		r.err = damagedPart(r.part, io.ErrUnexpectedEOF)
	}
	return more
}

func (r *xmlReader) starts(name string) bool { return r.kind == startTag && string(r.name) == name }

func (r *xmlReader) ends(name string) bool { return r.kind == endTag && string(r.name) == name }

// attributes yields the current tag's attributes, whose values are still escaped.
func (r *xmlReader) attributes(yield func(name, value []byte) bool) {
	for tag, i := r.body, 0; i < len(tag); i++ {
		for i < len(tag) && tag[i] <= ' ' {
			i++
		}
		first, local := i, i
		for ; i < len(tag) && tag[i] > ' ' && tag[i] != '='; i++ {
			if tag[i] == ':' {
				local = i + 1
			}
		}
		name, declares := tag[local:i], string(tag[first:local]) == "xmlns:"
		for i < len(tag) && tag[i] != '"' && tag[i] != '\'' {
			i++
		}
		opening := i
		for i++; i < len(tag) && tag[i] != tag[opening]; {
			i++
		}
		if i >= len(tag) || !declares && !yield(name, tag[opening+1:i]) {
			return
		}
	}
}

// attribute returns the value of one of the current tag's attributes, or "".
func (r *xmlReader) attribute(want string) string {
	for name, value := range r.attributes {
		if string(name) == want {
			text, _ := appendCharacters(nil, value)
			return string(text)
		}
	}
	return ""
}
