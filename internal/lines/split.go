// Package lines reads a log in CSV or JSONL as it grows. A [Splitter] cuts its
// bytes into whole lines, and [Load] commits a batch of them, leaving out the bad ones.
package lines

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"
	"time"
)

const (
	// DefaultFlush is how long a line waits for its commit, unless the user chooses.
	DefaultFlush = 5 * time.Second
	// BatchBytes is the size at which a batch commits early.
	BatchBytes = 8 << 20
	// maxLine bounds the unfinished line, which is held in memory.
	maxLine = 16 << 20
	// maxQuoted is how far a quoted field may reach over line ends before its quote counts as a stray one.
	maxQuoted = 256 << 10
)

// Layout says how to read some lines.
type Layout struct {
	JSON bool
	// Header is the line that names the columns of a CSV. Without one they are the table's, in order.
	Header string
	// Fragment marks text that is not a whole line, and must not be loaded.
	Fragment bool
}

// Piece is consecutive lines of one layout.
type Piece struct {
	Layout
	Data []byte
}

// Splitter is the state of a log between two writes. Its methods return the
// next state, so a write that cannot be stored changes nothing.
type Splitter struct {
	layout   Layout
	table    Table
	merge    bool // a header may name new columns
	namedCSV bool
	started  bool   // a line has been seen
	overlong bool   // the rest of this line is a fragment
	tail     []byte // the unfinished line
}

// NewSplitter starts a log. header, if set, is the one that a log of this name had before.
func NewSplitter(name, header string, table Table, mergeSchema bool) Splitter {
	s := Splitter{layout: Layout{Header: header}, table: table, merge: mergeSchema}
	switch strings.ToLower(path.Ext(name)) {
	case ".json", ".jsonl", ".ndjson":
		s.layout = Layout{JSON: true}
	case ".csv", ".tsv":
		s.namedCSV = true
	}
	return s
}

// Tail returns the unfinished line.
func (s Splitter) Tail() Piece { return Piece{s.layout, s.tail} }

// Split takes the next bytes, and returns the lines that they finish, without headers.
// The pieces may share p's memory.
func (s Splitter) Split(p []byte) ([]Piece, Splitter) {
	if len(s.tail) == 0 {
		return s.split(p, false)
	}
	s.tail = append(s.tail, p...)
	if len(s.tail) <= maxLine && bytes.IndexByte(p, '\n') < 0 {
		return nil, s
	}
	return s.split(s.tail, false)
}

// Idle gives up on a quote that a pause has left open at the end of a line.
func (s Splitter) Idle() ([]Piece, Splitter) {
	if !bytes.HasSuffix(s.tail, []byte("\n")) {
		return nil, s
	}
	return s.split(s.tail, true)
}

// End finishes the last line, whose writer is gone. Without its line end it is
// a fragment, since "12" may be the start of "1234", unless it is a JSON object.
func (s Splitter) End() ([]Piece, Splitter) {
	var pieces []Piece
	if !s.namedCSV && isObject(s.tail) {
		pieces, s = s.Split([]byte("\n"))
	} else if pieces, s = s.Idle(); len(s.tail) > 0 {
		pieces = append(pieces, Piece{s.fragment(), s.tail})
	}
	s.tail, s.overlong, s.started = nil, false, false
	return pieces, s
}

func (s Splitter) fragment() Layout { return Layout{s.layout.JSON, s.layout.Header, true} }

func (s Splitter) split(data []byte, atEnd bool) (pieces []Piece, _ Splitter) {
	adjacent := false // the last piece ends where data starts
	take := func(layout Layout, n int) {
		if last := len(pieces) - 1; adjacent && pieces[last].Layout == layout {
			pieces[last].Data = pieces[last].Data[:len(pieces[last].Data)+n]
		} else {
			pieces = append(pieces, Piece{layout, data[:n]})
		}
		data, adjacent = data[n:], true
	}
	for len(data) > 0 {
		n := bytes.IndexByte(data, '\n') + 1
		if s.overlong || n == 0 && len(data) > maxLine {
			if s.overlong = n == 0; s.overlong {
				n = len(data)
			}
			take(s.fragment(), n)
			continue
		}
		if !s.layout.JSON && !s.namedCSV && isObject(data[:n]) {
			s.layout = Layout{JSON: true}
		}
		if !s.layout.JSON {
			n, _ = nextRow(data, s.table.separators(), atEnd)
		}
		if n == 0 {
			break
		}
		line := data[:n]
		if !s.layout.JSON && s.isHeader(line) {
			s.layout.Header, data, adjacent = string(bytes.TrimPrefix(line, byteOrderMark)), data[n:], false
		} else {
			take(s.layout, n)
		}
		s.started = s.started || !isBlank(line)
	}
	s.tail = bytes.Clone(data)
	return pieces, s
}

var byteOrderMark = []byte("\ufeff")

func isBlank(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 }

func isObject(line []byte) bool {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, byteOrderMark))
	return len(line) > 0 && line[0] == '{' && json.Valid(line)
}

// nextRow returns the length of the first row of a CSV, or 0 if it is unfinished.
// A quoted field may hold line ends. If its quote never closes as a quote should,
// the row is only the first line, and stray is set. atEnd says that no more text will come.
func nextRow(data []byte, separators string, atEnd bool) (n int, stray bool) {
	first := bytes.IndexByte(data, '\n') + 1
	if first == 0 || bytes.IndexByte(data[:first], '"') < 0 {
		return first, false
	}
	quoted, fieldStart := false, true
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case i >= first && i > maxQuoted:
			return first, true
		case quoted && c == '"' && i+1 < len(data):
			next := data[i+1]
			if quoted = next == '"'; quoted {
				i++
			} else if i >= first && next > ' ' && strings.IndexByte(separators, next) < 0 {
				return first, true
			}
		case quoted, c == ' ':
		case c == '\n':
			return i + 1, false
		default:
			quoted, fieldStart = c == '"' && fieldStart, strings.IndexByte(separators, c) >= 0
		}
	}
	if atEnd {
		return first, true
	}
	return 0, false
}
