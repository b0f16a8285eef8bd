package input

import (
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/fixed"
	"github.com/deltafs/deltafs/internal/refusal"
)

// fixedFile is records of the widths that its view gives.
type fixedFile struct{ *file }

func (f fixedFile) records() (*fixed.Decoder, func(), error) {
	r, _, err := f.open()
	if err != nil {
		return nil, nil, err
	}
	return fixed.NewDecoder(r, f.view.Fixed), func() { r.Close() }, nil
}

func (f fixedFile) hasRows(shown fieldIndex) (bool, error) {
	l, err := f.region(shown)
	if err != nil {
		return true, err
	}
	l.emptyRowsUntil = keepAllEmptyRows
	return hasDataRow(l)
}

func (f fixedFile) region(shown fieldIndex) (*region, error) {
	c := &candidate{settings: f.settings, delimiter: ' ', open: func(int64) (codec.Stream, func(), error) { return f.records() }}
	l := &region{candidate: c, names: shown.fields.Names(), needed: len(shown.fields)}
	if !f.settings.Header {
		return l, nil
	}
	if err := c.takeSample(); err != nil || len(c.sample) == 0 {
		return l, err
	}
	first := c.sample[0]
	for i, cell := range first.cells {
		if !strings.EqualFold(strings.TrimSpace(cell), l.names[i]) {
			return nil, refusal.New(refusal.Fault{Line: first.line, Value: first.String(), Rule: "the view has a header, but this record is not its names"})
		}
	}
	l.headerLine = first.line
	return l, nil
}

// fromFixed writes the records as they are, with the header and the footer that the view expects.
func (c *rowCopier) fromFixed(f fixedFile, l *region) error {
	records, done, err := f.records()
	if err != nil {
		return err
	}
	defer done()
	return c.eachBlock(records, func(b *codec.Block) error {
		for line, record := range records.Records(b) {
			if line == l.headerLine || l.footerLine > 0 && line >= l.footerLine || c.takes(line) {
				_, _ = c.out.Write(record)
			}
		}
		return nil
	})
}
