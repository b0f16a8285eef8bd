package jsonl

import (
	"bytes"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// framing is how the objects of a file are set apart.
type framing uint8

const (
	byLine     framing = iota // one on each line, so that a bad line spoils no other
	bySequence                // one after another, over any number of lines
	byArray                   // the elements of one array
)

const (
	jsonSpace = " \t\r\n"
	// framingSample is how many bytes are looked at to choose the framing.
	framingSample = 4096
)

// Decoder finds the objects of a JSON file. It gives each as a row of one cell, unparsed.
type Decoder struct {
	text    *codec.Text
	framing framing
}

// NewDecoder returns a decoder of the rest of text.
func NewDecoder(text *codec.Text) (*Decoder, error) {
	head, err := text.Peek(framingSample)
	if err != nil {
		return nil, err
	}
	d := &Decoder{text: text}
	body := bytes.TrimLeft(head, jsonSpace)
	line, end := codec.CutLine(body)
	switch rest := body[len(line)+len(end):]; {
	case bytes.HasPrefix(body, []byte("[")):
		d.framing = byArray
		text.Discard(len(head) - len(body) + 1)
	case bytes.HasPrefix(body, []byte("{")) && len(rest) > 0 && rest[0] != '{' && objectEnd(line, 0) < 0:
		d.framing = bySequence
	}
	return d, nil
}

// Next implements codec.Stream.
func (d *Decoder) Next(b *codec.Block, size int) error {
	if d.framing == byLine {
		return d.text.Next(b, size, codec.LastLineEnd)
	}
	return d.text.Next(b, size, lastObjectEnd)
}

// lastObjectEnd passes over anything between the objects, which Split checks.
func lastObjectEnd(data []byte) (end int) {
	for {
		n := bytes.IndexByte(data[end:], '{')
		if n < 0 {
			return end
		}
		next := objectEnd(data, end+n)
		if next < 0 {
			return end
		}
		end = next
	}
}

// objectEnd returns the position after the brace that closes the one at data[pos], or -1.
func objectEnd(data []byte, pos int) int {
	for depth := 0; pos < len(data); pos++ {
		switch data[pos] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return pos + 1
			}
		case '"':
			for pos++; pos < len(data) && data[pos] != '"'; pos++ {
				if data[pos] == '\\' {
					pos++
				}
			}
		}
	}
	return -1
}

// Split implements codec.Stream.
func (d *Decoder) Split(b *codec.Block, visit func(*codec.Grid)) (err error) {
	if err := d.text.Decode(b); err != nil {
		return err
	}
	b.Clear()
	add := func(line int64, start, end int) {
		b.Rows = append(b.Rows, codec.Row{Line: line, First: int32(len(b.Cells)), Count: 1})
		b.Cells = append(b.Cells, codec.Cell{Start: uint32(start), End: uint32(end)})
		if len(b.Cells) == codec.GridCells {
			visit(&b.Grid)
			b.Clear()
		}
	}
	if d.framing == byLine {
		splitLines(b, add)
	} else {
		err = d.splitObjects(b, add)
	}
	visit(&b.Grid)
	return err
}

func splitLines(b *codec.Block, add func(line int64, start, end int)) {
	hasCR := bytes.IndexByte(b.Data, '\r') >= 0
	for pos, number := 0, b.Line; pos < len(b.Data); number++ {
		var line []byte
		ending := 1
		if hasCR {
			var end []byte
			line, end = codec.CutLine(b.Data[pos:])
			ending = len(end)
		} else {
			line, _, _ = bytes.Cut(b.Data[pos:], []byte("\n"))
		}
		if skipSpace(line, 0) < len(line) {
			add(number, pos, pos+len(line))
		}
		pos += len(line) + ending
	}
}

func (d *Decoder) splitObjects(b *codec.Block, add func(line int64, start, end int)) error {
	data, line, counted := b.Data, b.Line, 0
	lineOf := func(pos int) int64 {
		line, counted = line+codec.CountLines(data[counted:pos]), pos
		return line
	}
	fail := func(pos int, rule string) error {
		text, _ := codec.CutLine(data[pos:])
		return refusal.New(refusal.Fault{Line: lineOf(pos), Value: refusal.Shorten(text), Rule: rule})
	}
	inArray := d.framing == byArray
	for pos, follows := 0, !b.First; ; follows = true {
		pos = skipSpace(data, pos)
		switch {
		case pos == len(data) && inArray && b.Last:
			return fail(pos, "the JSON array is never closed; the file may have been cut short")
		case pos == len(data):
			return nil
		case inArray && data[pos] == ']':
			if pos = skipSpace(data, pos+1); pos < len(data) {
				return fail(pos, "text follows the JSON array")
			}
			return nil
		case inArray && follows && data[pos] != ',':
			return fail(pos, "invalid JSON: expected a comma or the end of the array")
		case inArray && follows:
			pos = skipSpace(data, pos+1)
			if pos < len(data) && data[pos] == ']' {
				return fail(pos, "invalid JSON: a comma follows the last object")
			}
		}
		if pos == len(data) || data[pos] != '{' {
			return fail(pos, "each row must be a JSON object")
		}
		end := objectEnd(data, pos)
		if end < 0 {
			return fail(pos, "the JSON object is never closed; the file may have been cut short")
		}
		add(lineOf(pos), pos, end)
		pos = end
	}
}

func skipSpace(data []byte, pos int) int {
	for pos < len(data) && (data[pos] == ' ' || data[pos] == '\n' || data[pos] == '\r' || data[pos] == '\t') {
		pos++
	}
	return pos
}
