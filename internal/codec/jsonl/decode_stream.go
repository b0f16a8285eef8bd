package jsonl

import (
	"bytes"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// framing is how the objects of a file are set apart.
type framing uint8

const (
	byLine     framing = iota // one on each line, so that a bad line spoils no other; a whole object may take several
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
	case bytes.HasPrefix(body, []byte("{")) && len(rest) > 0 && rest[0] != '{' && objectEnd(line, 0) < 0,
		bytes.HasPrefix(body, []byte("{")) && startsWithTwoObjects(line):
		d.framing = bySequence
	}
	return d, nil
}

func startsWithTwoObjects(line []byte) bool {
	end := objectEnd(line, 0)
	return end > 0 && bytes.HasPrefix(line[skipSpace(line, end):], []byte("{"))
}

// Next implements codec.Stream.
func (d *Decoder) Next(b *codec.Block, size int) error {
	if d.framing == byLine {
		return d.text.Next(b, size, lastLineBetweenObjects)
	}
	return d.text.Next(b, size, lastObjectEnd)
}

// lastLineBetweenObjects returns the start of the last line that follows } and starts with {. In
// valid JSON that cannot be inside an object. Damaged text, which has none, is cut at any line.
func lastLineBetweenObjects(data []byte) int {
	for end := codec.LastLineEnd(data); end > 0; {
		before := bytes.TrimRight(data[:end], jsonSpace)
		if next := skipSpace(data, end); next < len(data) && data[next] == '{' && bytes.HasSuffix(before, []byte("}")) {
			return end
		}
		end = codec.LastLineEnd(before)
	}
	if len(data) >= codec.MaxRecordBytes {
		return codec.LastLineEnd(data)
	}
	return 0
}

// linesEnd returns where the lines from data[pos] on reach such a line, or the end of data.
func linesEnd(data []byte, pos int) int {
	for closed := false; pos < len(data); {
		line, end := codec.CutLine(data[pos:])
		if text := bytes.Trim(line, jsonSpace); len(text) > 0 {
			if closed && text[0] == '{' {
				break
			}
			closed = text[len(text)-1] == '}'
		}
		pos += len(line) + len(end)
	}
	return pos
}

// objectsIn returns the start and end of each object in data[pos:], or nil if it holds anything else.
func objectsIn(data []byte, pos int) (spans [][2]int) {
	for pos = skipSpace(data, pos); pos < len(data); {
		end := objectEnd(data, pos)
		if data[pos] != '{' || end < 0 {
			return nil
		}
		spans, pos = append(spans, [2]int{pos, end}), skipSpace(data, end)
	}
	return spans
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
	damagedUntil := 0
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
		next, blank := pos+len(line)+ending, skipSpace(line, 0) == len(line)
		// Unless the line is plainly a whole object, it may start one that goes on below.
		if !blank && pos >= damagedUntil && next < len(b.Data) && (line[len(line)-1] != '}' || b.Data[next] != '{') {
			damagedUntil = linesEnd(b.Data, pos)
			spans := objectsIn(b.Data[:damagedUntil], pos)
			for _, span := range spans {
				number, pos = number+codec.CountLines(b.Data[pos:span[0]]), span[0]
				add(number, span[0], span[1])
			}
			if spans != nil {
				number, pos = number+codec.CountLines(b.Data[pos:damagedUntil])-1, damagedUntil
				continue
			}
		}
		if !blank {
			add(number, pos, pos+len(line))
		}
		pos = next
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
