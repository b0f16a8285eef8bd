package lines

import (
	"bytes"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// maxRefusals is how often a batch is tried again without the lines that a refusal named.
const maxRefusals = 100

// Batch is lines that commit together.
type Batch struct {
	Piece
	// Interrupted says that a crash may have cut its end.
	Interrupted bool
}

// row is a line, or in a CSV the lines that a quoted field joins.
type row struct {
	text []byte
	line int64 // on which it starts, in the file that was last tried
}

// Commit appends a file to the table. It tells omit of the bad rows before it goes
// on without them, and returns only the faults for which the file was refused.
type Commit func(file []byte, omit Omit) ([]refusal.Fault, error)

// Omit takes all the rows that a commit leaves out so far, below the file's header, and the first of their faults.
type Omit func(rows io.Reader, count int64, faults []refusal.Fault) error

// Load commits the good lines of a batch, and returns the others. Before any commit
// save, if set, is given the lines that it would leave out. After an error, none is
// known to be committed.
func Load(b Batch, table Table, save func(Rejects) error, commit Commit) (Rejects, error) {
	if save == nil {
		save = func(Rejects) error { return nil }
	}
	var bad Rejects
	rows := b.rows(table, &bad)
	switch {
	case b.JSON || table.headerless:
	case b.Header != "":
		bad.Header = []byte(b.Header)
	case len(table.columns) > 0:
		bad.Header = []byte(table.header(rows))
	default:
		rows = bad.addAll(rows, refusal.Fault{Rule: "there is no table, and no header names the columns", Remedy: "start the file with one, or create the table"})
	}
	for refusals := 0; len(rows) > 0; refusals++ {
		if err := save(bad); err != nil {
			return bad, err
		}
		file, all := join(bad.Header, rows, len(b.Data)), bad
		faults, err := commit(file, func(omitted io.Reader, count int64, faults []refusal.Fault) error {
			text, err := io.ReadAll(omitted)
			if err != nil {
				return err
			}
			all = bad.with(text, table, count, reasons(file, faults))
			return save(all)
		})
		if err != nil || len(faults) == 0 {
			return all, err
		}
		before := len(rows)
		rows = slices.DeleteFunc(rows, func(r row) bool {
			at := slices.IndexFunc(faults, func(f refusal.Fault) bool { return f.Line == r.line })
			if at >= 0 {
				bad.add(r.text, faults[at])
			}
			return at >= 0
		})
		if len(rows) == before || refusals == maxRefusals { // the fault is the header's, or that of most lines
			rows = bad.addAll(rows, faults[0])
		}
	}
	return bad, nil
}

// Reject returns all the lines of a batch as bad ones.
func (b Batch) Reject(table Table, reason string) Rejects {
	bad, _ := Load(b, table, nil, func([]byte, Omit) ([]refusal.Fault, error) { return []refusal.Fault{{Rule: reason}}, nil })
	return bad
}

// rows cuts a batch up. It rejects the lines that would spoil the reading of those after them.
func (b Batch) rows(table Table, bad *Rejects) (rows []row) {
	for data := b.Data; len(data) > 0; {
		n, stray := bytes.IndexByte(data, '\n')+1, false
		if !b.JSON {
			n, stray = nextRow(data, table.separators(), !b.Interrupted)
		}
		cut := n == 0 || b.Fragment
		if cut {
			n = len(data)
		}
		line := bytes.TrimPrefix(data[:n], byteOrderMark)
		var rule string
		switch data = data[n:]; {
		case isBlank(bytes.Trim(line, "\x00")): // a power cut can leave zeros
		case cut:
			rule = "the line may be cut short, since it had no line end, or none within 16 MiB"
		case stray:
			rule = "a quote is not closed"
		case bytes.IndexByte(line, 0) >= 0:
			rule = "the line holds a NUL byte, and so is not text in UTF-8"
		case b.JSON && (!isObject(line) || !utf8.Valid(line)):
			rule = "the line is not one JSON object in UTF-8"
		default:
			rows = append(rows, row{text: line})
		}
		if rule != "" {
			bad.add(line, refusal.Fault{Rule: rule})
		}
	}
	return rows
}

// join makes a file of rows, and numbers them.
func join(header []byte, rows []row, size int) []byte {
	file := append(make([]byte, 0, len(header)+size), header...)
	line := 1 + codec.CountLines(header)
	for i, r := range rows {
		rows[i].line, file = line, append(file, r.text...)
		line += codec.CountLines(r.text)
	}
	return file
}
