package codec

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// Text reads a text file as UTF-8, in blocks of whole records.
type Text struct {
	// Growing, if set, is told by how many bytes a buffer is about to grow. An error ends the read.
	Growing func(bytes int) error

	r     io.Reader
	hint  int    // the likely size, which spares a small file a large buffer
	rest  []byte // read, but not yet in a block
	line  int64  // of rest
	eof   bool
	begun bool
	charsetState
}

// NewText settles the encoding of r, which holds about sizeHint bytes. A byte
// order mark decides, then the settings, then the content.
func NewText(r io.Reader, sizeHint int64, s *Settings) (*Text, error) {
	t := &Text{r: r, hint: int(min(sizeHint, MaxRecordBytes)) + 1, line: 1}
	head, err := t.Peek(charsetSample)
	if err != nil {
		return nil, err
	}
	mark, decoder, err := t.chooseCharset(head, s)
	t.rest = head[mark:]
	if decoder != nil {
		t.r = decoder(io.MultiReader(bytes.NewReader(t.rest), r))
		t.rest, t.eof = nil, false
	}
	return t, err
}

// Peek returns the next n bytes or more, unless the file ends first.
func (t *Text) Peek(n int) (data []byte, err error) {
	t.rest, err = t.fill(t.rest, n)
	return t.rest, err
}

// Discard drops n bytes that Peek returned.
func (t *Text) Discard(n int) {
	t.line += CountLines(t.rest[:n])
	t.rest = t.rest[n:]
}

// Next fills b. Given data that starts with a record, cut returns where its
// last whole record ends, or 0.
func (t *Text) Next(b *Block, size int, cut func(data []byte) int) error {
	data := append(b.Data[:0], t.rest...)
	end := 0
	for ; end == 0; size = min(2*max(size, len(data)), MaxRecordBytes+2) {
		var err error
		if data, err = t.fill(data, size); err != nil {
			return err
		}
		if t.eof {
			end = len(data)
			break
		}
		if end = cut(data); end == 0 && len(data) >= MaxRecordBytes+2 {
			return TooLong(t.line)
		}
	}
	b.Data, b.Line, b.First, b.Last = data[:end], t.line, !t.begun, t.eof
	t.rest, t.begun = append(t.rest[:0], data[end:]...), true
	t.line += CountLines(b.Data)
	return nil
}

// fill reads until data holds size bytes, or the file ends.
func (t *Text) fill(data []byte, size int) ([]byte, error) {
	for len(data) < size && !t.eof {
		if len(data) == cap(data) {
			more := min(size, max(t.hint, 2*len(data))) - len(data)
			if t.Growing != nil {
				if err := t.Growing(more); err != nil {
					return data, err
				}
			}
			data = slices.Grow(data, more)
		}
		n, err := t.r.Read(data[len(data):min(size, cap(data))])
		data = data[:len(data)+n]
		switch {
		case err == io.EOF:
			t.eof = true
		case errors.Is(err, errBadUnicode):
			return data, badEncoding(t.line+CountLines(data), t.name)
		case err != nil:
			return data, err
		}
	}
	return data, nil
}

// CountLines counts line ends: LF, CRLF or CR.
func CountLines(data []byte) int64 {
	n := bytes.Count(data, []byte{'\n'})
	for {
		i := bytes.IndexByte(data, '\r')
		if i < 0 {
			return int64(n)
		}
		if data = data[i+1:]; len(data) == 0 || data[0] != '\n' {
			n++
		}
	}
}

// LastLineEnd returns the position after the last line end in data, or 0. A
// final CR does not count, since LF may follow it.
func LastLineEnd(data []byte) int {
	for i := len(data) - 1; i >= 0; i-- {
		if data[i] == '\n' || data[i] == '\r' && i < len(data)-1 {
			return i + 1
		}
	}
	return 0
}

// CutLine returns the first line of data, and its end: LF, CRLF, CR or nothing.
func CutLine(data []byte) (line, end []byte) {
	i := bytes.IndexAny(data, "\r\n")
	switch {
	case i < 0:
		return data, nil
	case bytes.HasPrefix(data[i:], []byte("\r\n")):
		return data[:i], data[i : i+2]
	}
	return data[:i], data[i : i+1]
}
