package xlsx

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/scalar"
)

// Decoder streams the rows of a sheet. Numbers come in plain notation, dates
// in ISO 8601, and formulas as their saved results.
type Decoder struct {
	book     *Workbook
	xml      *xmlReader
	dataLine int64
	line     int64
	ended    bool // the end of sheetData has been seen
	value    []byte
	scratch  []byte
}

var _ codec.Stream = (*Decoder)(nil)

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
func (d *Decoder) Close() error { return d.xml.part.Close() }

// Split implements codec.Stream. Next has done the work, since XML cannot be entered midway.
func (d *Decoder) Split(b *codec.Block, visit func(*codec.Grid)) error {
	visit(&b.Grid)
	return nil
}

// Next implements codec.Stream. It reads to the end of the part, so that its checksum is verified.
func (d *Decoder) Next(b *codec.Block, size int) error {
	const weight = 16 // of a row or a cell, in bytes
	b.Clear()
	b.Data, b.Last = b.Data[:0], false
	for len(b.Data)+weight*(len(b.Cells)+len(b.Rows)) < size {
		token, err := d.xml.next()
		switch t := token.(type) {
		case nil:
			if b.Last = true; err == nil && !d.ended {
				err = damagedPart(d.xml.name, errors.New("the rows are cut short"))
			}
			return err
		case xml.StartElement:
			if t.Name.Local == "row" && !d.ended {
				err = d.row(&b.Grid, t)
			} else if t.Name.Local == "mergeCell" {
				err = d.checkMerge(attribute(t, "ref"))
			}
		case xml.EndElement:
			d.ended = d.ended || t.Name.Local == "sheetData"
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) row(g *codec.Grid, start xml.StartElement) error {
	previous := d.line
	if d.line++; attribute(start, "r") != "" {
		d.line, _ = strconv.ParseInt(attribute(start, "r"), 10, 32)
	}
	if d.line <= previous {
		return damagedPart(d.xml.name, fmt.Errorf("the row after row %d is out of order", previous))
	}
	first, offset := len(g.Cells), len(g.Data)
	for column := -1; ; {
		token, err := d.xml.inside()
		switch t := token.(type) {
		case xml.StartElement:
			if t.Name.Local == "c" {
				if column, err = d.column(t, column); err == nil {
					err = d.cell(g, t, first+column)
				}
			}
		case xml.EndElement:
			if t.Name.Local == "row" {
				g.Rows = append(g.Rows, codec.Row{Line: d.line, First: int32(first), Count: int32(len(g.Cells) - first)})
				return nil
			}
		}
		if err != nil {
			return err
		} else if len(g.Data)-offset > codec.MaxRecordBytes {
			return codec.TooLong(d.line)
		}
	}
}

func (d *Decoder) column(cell xml.StartElement, previous int) (int, error) {
	column := previous + 1
	if reference := attribute(cell, "r"); reference != "" {
		column, _ = splitReference(reference)
	}
	if column >= codec.MaxColumns {
		return 0, codec.TooManyColumns(d.line)
	} else if column <= previous {
		return 0, damagedPart(d.xml.name, fmt.Errorf("the cells of row %d are out of order", d.line))
	}
	return column, nil
}

// splitReference reads B7 as column 1 and row 7.
func splitReference(reference string) (column int, row int64) {
	i := 0
	for ; i < len(reference) && reference[i]|0x20-'a' < 26 && column <= codec.MaxColumns; i++ {
		column = column*26 + int(reference[i]|0x20-'a') + 1
	}
	row, _ = strconv.ParseInt(reference[i:], 10, 32)
	return column - 1, row
}

// checkMerge refuses data that is merged down a column, where only the first row holds the value.
func (d *Decoder) checkMerge(span string) error {
	from, to, _ := strings.Cut(span, ":")
	_, top := splitReference(from)
	if _, bottom := splitReference(to); bottom <= top || d.dataLine == 0 || top < d.dataLine {
		return nil
	}
	return codec.Reject(codec.Fault{
		Line:   top,
		Rule:   fmt.Sprintf("ambiguous cells: %s are merged, so their value could belong to one row or to all", codec.Shorten(span)),
		Remedy: "unmerge them, and fill in each row",
	})
}

// cell reads a cell, and unless it is empty puts it at the given place in the grid.
func (d *Decoder) cell(g *codec.Grid, start xml.StartElement, place int) (err error) {
	var hasValue, hasFormula bool
	d.value = d.value[:0]
	for open := true; open; {
		var token xml.Token
		switch token, err = d.xml.inside(); t := token.(type) {
		case xml.StartElement:
			if name := t.Name.Local; name == "v" || name == "is" {
				d.value, err = d.xml.appendText(d.value[:0], name)
				hasValue = true
			} else if name == "f" {
				hasFormula = true
			}
		case xml.EndElement:
			open = t.Name.Local != "c"
		}
		if err != nil {
			return err
		}
	}
	cellType := attribute(start, "t")
	isText := cellType == "str" || cellType == "inlineStr"
	text, kind := []byte("the formula has no saved result; open the workbook in a spreadsheet and save it"), codec.Broken
	switch {
	case len(d.value) > 0 || hasValue && isText:
		if text, kind, err = d.content(cellType, attribute(start, "s")); err != nil {
			return damagedPart(d.xml.name, fmt.Errorf("row %d: %w", d.line, err))
		}
	case !hasFormula:
		return nil
	}
	if len(text) > 0 || kind == codec.Quoted {
		g.Cells = append(g.Cells, make([]codec.Cell, place-len(g.Cells))...)
		g.AddCell(text, kind)
	}
	return nil
}

// content interprets the value that was just read.
func (d *Decoder) content(cellType, styleNumber string) (text []byte, kind codec.CellKind, err error) {
	if kind = codec.Bare; d.book.IsView {
		kind = codec.Quoted
	}
	switch cellType {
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
		return fmt.Appendf(nil, "the cell holds the error %s; correct it or clear it", codec.Shorten(d.value)), codec.Broken, nil
	case "", "n":
		var style numberStyle
		if i, _ := strconv.Atoi(styleNumber); i >= 0 && i < len(d.book.styles) {
			style = d.book.styles[i]
		}
		d.scratch, kind = d.number(d.scratch[:0], bytes.TrimSpace(d.value), style)
		return d.scratch, kind, nil
	}
	return nil, 0, fmt.Errorf("a cell has the unknown type %q", codec.Shorten(cellType))
}

// number appends a number as its style means it.
func (d *Decoder) number(dst, text []byte, style numberStyle) ([]byte, codec.CellKind) {
	v, err := strconv.ParseFloat(string(text), 64)
	if err != nil || len(bytes.Trim(text, "0123456789+-.eE")) > 0 || bytes.ContainsAny(text, "xX_") {
		return fmt.Appendf(dst, "the cell holds %q in place of a number", codec.Shorten(text)), codec.Broken
	}
	const longestDuration = 1e6 // days
	isInteger := !bytes.ContainsAny(text, ".eE+")
	switch meaning := style.meaning; {
	case meaning == meansDuration && v >= 0 && v < longestDuration, meaning == meansClock && v >= 0 && v < 1,
		meaning == meansDate && v > 0 && v < 1 && d.book.Dates == codec.Serial1900:
		return appendDuration(dst, v), codec.Bare
	case meaning == meansDate || meaning == meansClock:
		if dst, err = codec.AppendSerialDate(dst, v, d.book.Dates); err != nil {
			return fmt.Appendf(dst[:0], "the cell is formatted as a date, but %s is not one", codec.Shorten(text)), codec.Broken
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
