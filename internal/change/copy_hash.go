package change

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"strconv"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec/jsonl"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// likeness says how much an editor may have altered a value that its user left alone.
type likeness int

const (
	// sameNumber also takes whatever reads as a number to 15 digits, as a spreadsheet does with CSV.
	sameNumber likeness = iota
	// sameCell takes an empty string for null, ignores the kind of line ends,
	// and in a workbook takes floating-point numbers to 15 digits.
	sameCell
	same
)

// shownRow has a hash for each likeness. Rows that agree in one agree in those before it.
type shownRow [same + 1]uint64

// storedRow is a hash of all that a row stores.
type storedRow [2]uint64

// rowHasher hashes the rows of one table. Its methods use buf as scratch space.
type rowHasher struct {
	workbook  bool
	editable  []int // the columns that are not computed
	partition []bool
	seeds     [2]maphash.Seed
}

func newRowHasher(r *rules.Enforcer, workbook bool) *rowHasher {
	h := &rowHasher{workbook: workbook, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
	for i, f := range r.Shape.Schema {
		if !r.Generated(i) && f.Type.Kind != schema.Void {
			h.editable = append(h.editable, i)
		}
		h.partition = append(h.partition, r.Shape.IsPartition(f.Name))
	}
	return h
}

func isEmpty(c *batch.Column, row int) bool {
	return c.IsNull(row) || c.Layout() == batch.LayoutBytes && len(c.BytesAt(row)) == 0
}

// blank reports whether a row shows nothing, so that a file cannot be relied on to keep it.
func (h *rowHasher) blank(b *batch.Batch, row int) bool {
	for _, column := range h.editable {
		if !isEmpty(b.Columns[column], row) {
			return false
		}
	}
	return true
}

func (h *rowHasher) stored(buf *[]byte, b *batch.Batch, row int) storedRow {
	key := (*buf)[:0]
	for column, partition := range h.partition {
		if c := b.Columns[column]; partition && isEmpty(c, row) {
			key = append(key, 0) // an empty partition value is stored as null
		} else {
			key = scalar.AppendKey(key, c, row)
		}
	}
	*buf = key
	return storedRow{maphash.Bytes(h.seeds[0], key), maphash.Bytes(h.seeds[1], key)}
}

func (h *rowHasher) shown(buf *[]byte, b *batch.Batch, row int) (shown shownRow) {
	for level := range shown {
		key := (*buf)[:0]
		for _, column := range h.editable {
			start := len(key)
			key = h.appendValue(key, b.Columns[column], row, likeness(level))
			key = binary.BigEndian.AppendUint32(key, uint32(len(key)-start))
		}
		shown[level], *buf = maphash.Bytes(h.seeds[0], key), key
	}
	return shown
}

func (h *rowHasher) value(buf *[]byte, c *batch.Column, row int, level likeness) uint64 {
	*buf = h.appendValue((*buf)[:0], c, row, level)
	return maphash.Bytes(h.seeds[0], *buf)
}

// appendValue appends bytes that are the same for like values.
func (h *rowHasher) appendValue(dst []byte, c *batch.Column, row int, level likeness) []byte {
	kind := c.Type.Kind
	asNumber := level == sameNumber && !h.workbook
	switch {
	case c.IsNull(row), level < same && isEmpty(c, row):
		return dst
	case len(c.Children) > 0: // the text of a variant does not tell all its types
		if text, err := jsonl.AppendText(dst, c, row); err == nil {
			return text
		}
	case c.Layout() == batch.LayoutFloats && kind != schema.Float && (asNumber || h.workbook && level < same):
		return appendRounded(dst, c.Floats[row])
	case asNumber && (kind == schema.String || kind == schema.Long || kind == schema.Decimal):
		if v, err := strconv.ParseFloat(string(bytes.TrimSpace(scalar.AppendText(dst, c, row)[len(dst):])), 64); err == nil {
			return appendRounded(dst, v)
		}
	}
	if kind != schema.String || level == same {
		return scalar.AppendKey(dst, c, row)
	}
	text := c.BytesAt(row)
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	return append(append(dst, '"'), text...)
}

// appendRounded appends the 15 digits that a spreadsheet keeps of a number. Like
// LibreOffice, it rounds the shortest decimal form, and a half away from zero.
func appendRounded(dst []byte, v float64) []byte {
	if v == 0 {
		return append(dst, '0')
	}
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(strconv.AppendFloat(dst, v, 'e', -1, 64)[len(dst):], []byte("-")), []byte("e"))
	if len(digits) == len("1.234567890123455") && digits[len(digits)-1] == '5' {
		v *= 1 + 0x1p-52
	}
	return strconv.AppendFloat(dst, v, 'e', 14, 64)
}
