package lines

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// maxReasons is how many reasons a batch gives for its bad lines.
const maxReasons = 20

// Rejects are the bad lines of a batch.
type Rejects struct {
	// Header goes above them, to make a file that can be loaded once it is corrected.
	Header  []byte   `json:"header,omitempty"`
	Lines   []byte   `json:"lines,omitempty"`
	Count   int64    `json:"count,omitempty"`
	Reasons []string `json:"reasons,omitempty"`
}

func (r *Rejects) add(line []byte, fault refusal.Fault) {
	if r.Lines = append(r.Lines, line...); !bytes.HasSuffix(line, []byte("\n")) {
		r.Lines = append(r.Lines, '\n')
	}
	if r.Count++; len(r.Reasons) < maxReasons {
		fault.File, fault.Line = "", 0 // they would count from the batch
		r.Reasons = append(r.Reasons, strconv.Quote(refusal.Shorten(bytes.TrimSpace(line)))+": "+fault.String())
	}
}

// addAll rejects the rows, and so leaves none.
func (r *Rejects) addAll(rows []row, fault refusal.Fault) []row {
	for _, row := range rows {
		r.add(row.text, fault)
	}
	return nil
}

// with returns r and the rows of a file that starts with the same header.
func (r *Rejects) with(file []byte, table Table, count int64, reasons []string) Rejects {
	if file = bytes.TrimPrefix(file, byteOrderMark); len(r.Header) > 0 {
		n, _ := nextRow(file, table.separators(), true)
		file = file[n:]
	}
	reasons = slices.Concat(r.Reasons, reasons)
	return Rejects{r.Header, slices.Concat(r.Lines, file), r.Count + count, reasons[:min(len(reasons), maxReasons)]}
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
