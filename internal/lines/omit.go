package lines

import (
	"bytes"
	"io"
	"slices"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// Omit takes all the rows that a commit leaves out so far, below the file's header, and the first of their faults.
type Omit func(rows io.Reader, count int64, faults []refusal.Fault) error

// LoadOmitting is [Load] for a commit that finds bad rows itself, all in one read, and
// tells omit before it goes on without them. It need only return the faults that stop its
// reading. Before any commit save, if set, is given all the lines that would be left out.
func LoadOmitting(b Batch, table Table, save func(Rejects) error, commit func(file []byte, omit Omit) ([]refusal.Fault, error)) (Rejects, error) {
	if save == nil {
		save = func(Rejects) error { return nil }
	}
	var all Rejects
	committed := false
	bad, err := Load(b, table, func(file []byte, bad Rejects) ([]refusal.Fault, error) {
		all = bad
		if err := save(all); err != nil {
			return nil, err
		}
		faults, err := commit(file, func(rows io.Reader, count int64, faults []refusal.Fault) error {
			text, err := io.ReadAll(rows)
			if err != nil {
				return err
			}
			if text = bytes.TrimPrefix(text, byteOrderMark); len(bad.Header) > 0 {
				n, _ := nextRow(text, table.separators(), true)
				text = text[n:]
			}
			all = Rejects{bad.Header, slices.Concat(bad.Lines, text), bad.Count + count, slices.Concat(bad.Reasons, reasons(file, faults))}
			all.Reasons = all.Reasons[:min(len(all.Reasons), maxReasons)]
			return save(all)
		})
		committed = err == nil && len(faults) == 0
		return faults, err
	})
	if committed {
		return all, nil
	}
	return bad, err
}

// reasons words the faults of a file, which are in the order of their lines.
func reasons(file []byte, faults []refusal.Fault) []string {
	var r Rejects
	at := int64(1)
	for _, fault := range faults {
		line, end := codec.CutLine(file)
		for ; at < fault.Line && len(file) > 0; at++ {
			file = file[len(line)+len(end):]
			line, end = codec.CutLine(file)
		}
		r.add(line, fault)
	}
	return r.Reasons
}
