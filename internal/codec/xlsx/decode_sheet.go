package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scalar"
)

// Decoder streams the rows of a sheet. Numbers come in plain notation, dates
// in ISO 8601, and formulas as their saved results.
type Decoder struct {
	book     *Workbook
	xml      *xmlReader
	dataLine int64
	line     int64
	text     int64 // bytes in the cells so far
	ended    bool  // the end of sheetData has been seen

	// The current cell.
	cellType []byte
	style    numberStyle
	value    []byte
	scratch  []byte
}

// Read returns a decoder, which the caller closes. Unless dataLine is 0, merged
// rows from that one down are refused.
func (w *Workbook) Read(sheet Sheet, dataLine int64) (*Decoder, error) {
	part := w.parts[sheet.part]
	if part == nil {
		return nil, damagedPart(sheet.part, errors.New("the part is missing"))
	}
	r, err := newXMLReader(part)
	return &Decoder{book: w, xml: r, dataLine: dataLine}, err
}

// Close releases the decoder.
func (d *Decoder) Close() error { return d.xml.Close() }

// Split implements codec.Stream. Next has done the work, since XML cannot be entered midway.
func (d *Decoder) Split(b *codec.Block, visit func(*codec.Grid)) error {
	visit(&b.Grid)
	return nil
}

// Next implements codec.Stream. It reads to the end of the part, so that its checksum is verified.
func (d *Decoder) Next(b *codec.Block, size int) error {
	const weight = 16          // of a row or a cell, in bytes
	if d.text > d.book.limit { // by naming a long shared string again and again
		return codec.ExpandsTooFar(d.book.limit)
	}
	b.Clear()
	b.Data, b.Last = b.Data[:0], false
	for x := d.xml; len(b.Data)+weight*(len(b.Cells)+len(b.Rows)) < size; {
		var err error
		switch {
		case !x.next():
			if b.Last = true; x.err == nil && !d.ended {
				return damagedPart(x.part, errors.New("the rows are cut short"))
			}
			return x.err
		case x.starts("row") && !d.ended:
			err = d.row(&b.Grid)
		case x.starts("mergeCell"):
			err = d.checkMerge(x.attribute("ref"))
		case x.ends("sheetData"):
			d.ended = true
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) row(g *codec.Grid) error {
	x, previous := d.xml, d.line
	d.line++
	for name, value := range x.attributes {
		if string(name) == "r" {
			d.line, _ = strconv.ParseInt(string(value), 10, 32)
			break
		}
	}
	if d.line <= previous {
		return damagedPart(x.part, fmt.Errorf("the row after row %d is out of order", previous))
	}
	first, offset := len(g.Cells), len(g.Data)
	for column := -1; x.inside(); {
		if x.ends("row") {
			g.Rows = append(g.Rows, codec.Row{Line: d.line, First: int32(first), Count: int32(len(g.Cells) - first)})
			return nil
		}
		if !x.starts("c") {
			continue
		}
		previous := column
		if column = d.cellTag(column + 1); column >= codec.MaxColumns {
			return codec.TooManyColumns(d.line)
		} else if column <= previous {
			return damagedPart(x.part, fmt.Errorf("the cells of row %d are out of order", d.line))
		}
		if err := d.cell(g, first+column); err != nil {
			return err
		} else if len(g.Data)-offset > codec.MaxRecordBytes {
			return codec.TooLong(d.line)
		}
	}
	return x.err
}

// cellTag notes a cell's type and style, and returns its column, which it need not state.
func (d *Decoder) cellTag(column int) int {
	d.cellType, d.style = d.cellType[:0], numberStyle{}
	for name, value := range d.xml.attributes {
		switch string(name) {
		case "r":
			column, _ = splitReference(value)
		case "t":
			d.cellType = append(d.cellType, value...)
		case "s":
			if i, _ := strconv.Atoi(string(value)); i >= 0 && i < len(d.book.styles) {
				d.style = d.book.styles[i]
			}
		}
	}
	return column
}

// splitReference reads B7 as column 1 and the row's digits.
func splitReference[T string | []byte](reference T) (column int, row T) {
	i := 0
	for ; i < len(reference) && reference[i]|0x20-'a' < 26 && column <= codec.MaxColumns; i++ {
		column = column*26 + int(reference[i]|0x20-'a') + 1
	}
	return column - 1, reference[i:]
}

func rowOf(reference string) int64 {
	_, digits := splitReference(reference)
	row, _ := strconv.ParseInt(digits, 10, 32)
	return row
}

// checkMerge refuses data that is merged down a column, where only the first row holds the value.
func (d *Decoder) checkMerge(span string) error {
	from, to, _ := strings.Cut(span, ":")
	top := rowOf(from)
	if rowOf(to) <= top || d.dataLine == 0 || top < d.dataLine {
		return nil
	}
	return refusal.New(refusal.Fault{
		Line:   top,
		Rule:   fmt.Sprintf("ambiguous cells: %s are merged, so their value could belong to one row or to all", refusal.Shorten(span)),
		Remedy: "unmerge them, and fill in each row",
	})
}

// cell reads a cell, and unless it is empty puts it at the given place in the grid.
func (d *Decoder) cell(g *codec.Grid, place int) (err error) {
	var hasValue, hasFormula bool
	d.value = d.value[:0]
	for x := d.xml; !x.ends("c") && err == nil; {
		switch {
		case !x.inside():
			err = x.err
		case x.starts("v"):
			d.value, err = x.appendText(d.value[:0], "v")
			hasValue = true
		case x.starts("is"):
			d.value, err = x.appendText(d.value[:0], "is")
			hasValue = true
		case x.starts("f"):
			hasFormula = true
		}
	}
	var text []byte
	var kind codec.CellKind
	switch isText := string(d.cellType) == "str" || string(d.cellType) == "inlineStr"; {
	case err != nil:
		return err
	case len(d.value) > 0 || hasValue && isText:
		if text, kind, err = d.content(); err != nil {
			return damagedPart(d.xml.part, fmt.Errorf("row %d: %w", d.line, err))
		}
	case hasFormula:
		text, kind = []byte("the formula has no saved result; open the workbook in a spreadsheet and save it"), codec.Broken
	}
	if len(text) > 0 || kind == codec.Quoted {
		g.Cells = append(g.Cells, make([]codec.Cell, place-len(g.Cells))...)
		g.AddCell(text, kind)
		d.text += int64(len(text))
	}
	return nil
}

// content interprets the value that was just read.
func (d *Decoder) content() (text []byte, kind codec.CellKind, err error) {
	if kind = codec.Bare; d.book.IsView {
		kind = codec.Quoted
	}
	switch string(d.cellType) {
	case "str", "inlineStr":
		return d.value, kind, nil
	case "s":
		i, err := strconv.Atoi(string(bytes.TrimSpace(d.value)))
		if err != nil || i < 0 || i >= len(d.book.sharedEnds) {
			return nil, 0, errors.New("a cell names a shared string that does not exist")
		}
		return d.book.sharedString(i), kind, nil
	case "b":
		on, err := strconv.ParseBool(string(bytes.TrimSpace(d.value)))
		return strconv.AppendBool(d.value[:0], on), codec.Bare, err
	case "d":
		return bytes.TrimSuffix(d.value, []byte("T00:00:00")), codec.Bare, nil
	case "e":
		if string(d.value) == "#N/A" { // which says that there is no value
			return d.value, codec.Bare, nil
		}
		return fmt.Appendf(nil, "the cell holds the error %s; correct it or clear it", refusal.Shorten(d.value)), codec.Broken, nil
	case "", "n":
		d.scratch, kind = d.number(d.scratch[:0], bytes.TrimSpace(d.value), d.style)
		return d.scratch, kind, nil
	}
	return nil, 0, fmt.Errorf("a cell has the unknown type %q", refusal.Shorten(d.cellType))
}

// number appends a number as its style means it.
func (d *Decoder) number(dst, text []byte, style numberStyle) ([]byte, codec.CellKind) {
	isInteger, isNumber := true, true
	for _, c := range text {
		if c-'0' > 9 && c != '-' {
			isInteger, isNumber = false, isNumber && (c == '.' || c == '+' || c|0x20 == 'e')
		}
	}
	v, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !isNumber {
		return fmt.Appendf(dst, "the cell holds %q in place of a number", refusal.Shorten(text)), codec.Broken
	}
	const longestDuration = 1e6 // days
	switch meaning := style.meaning; {
	case meaning == meansDuration && v >= 0 && v < longestDuration, meaning == meansClock && v >= 0 && v < 1,
		meaning == meansDate && v > 0 && v < 1 && d.book.Dates != codec.Serial1904:
		return appendDuration(dst, v), codec.Bare
	case meaning == meansDate || meaning == meansClock:
		if dst, err = codec.AppendSerialDate(dst, v, d.book.Dates); err != nil || meaning == meansClock && v < 0 {
			return fmt.Appendf(dst[:0], "the cell is formatted as a date, but %s is not one", refusal.Shorten(text)), codec.Broken
		}
		return dst, codec.Bare
	case meaning == meansCode && isInteger && v >= 0:
		return append(append(dst, strings.Repeat("0", max(0, int(style.digits)-len(text)))...), text...), codec.Bare
	case isInteger: // some writers keep more digits than a double has
		return append(dst, text...), codec.Number
	case v == math.Trunc(v) && math.Abs(v) < 1e15:
		return strconv.AppendFloat(dst, v, 'f', -1, 64), codec.Number
	}
	return scalar.AppendFloat(dst, v, 64), codec.Number
}

// appendDuration appends days as 15:04:05, with milliseconds if there are any.
func appendDuration(dst []byte, days float64) []byte {
	millis := int64(math.Round(days * scalar.MicrosPerDay / 1000))
	dst = fmt.Appendf(dst, "%02d:%02d:%02d", millis/3600_000, millis/60_000%60, millis/1000%60)
	if millis%1000 != 0 {
		dst = fmt.Appendf(dst, ".%03d", millis%1000)
	}
	return dst
}
