package xlsx

import (
	"bytes"
	"fmt"
	"math"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec/jsonl"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/txlog/schema"
)

// cellStyle is a position among the workbook's cell styles.
type cellStyle byte

const (
	plainStyle cellStyle = iota
	headerStyle
	integerStyle // without it, a long number shows with an exponent
	dateStyle
	secondsStyle
	millisStyle
)

const (
	exactDigits = 15 // Excel keeps so many digits of a decimal number

	// Days are counted as Excel does. It takes 1900 for a leap year, so earlier dates are text.
	serialOf1970 = 25569
	firstSerial  = 61      // 1900-03-01
	lastSerial   = 2958465 // 9999-12-31
)

// cell writes one value: typed if Excel holds it exactly, and as text otherwise.
func (e *Encoder) cell(column int, c *batch.Column, row int) (err error) {
	if c.IsNull(row) {
		return nil
	}
	switch kind := c.Type.Kind; kind {
	case schema.String:
		return e.textCell(column, plainStyle, c.BytesAt(row))
	case schema.Boolean:
		e.startCell(column, plainStyle)
		if c.Bools[row] {
			e.add(` t="b"><v>1</v></c>`)
		} else {
			e.add(` t="b"><v>0</v></c>`)
		}
		return nil
	case schema.Date, schema.Timestamp, schema.TimestampNTZ:
		if e.timeCell(column, kind, c.Ints[row]) {
			return nil
		}
	}
	if e.text, err = jsonl.AppendText(e.text[:0], c, row); err != nil {
		return err
	}
	switch kind := c.Type.Kind; {
	case kind.IsInteger() && fitsDigits(e.text):
		e.numberCell(column, integerStyle, e.text)
	case kind == schema.Decimal && fitsDigits(e.text), c.Layout() == batch.LayoutFloats && fitsExcel(c.Floats[row]):
		e.numberCell(column, plainStyle, e.text)
	default:
		return e.textCell(column, plainStyle, e.text)
	}
	return nil
}

// fitsDigits counts from the first digit that is not zero to the last, or to the point if that is later.
func fitsDigits(number []byte) bool {
	whole, fraction, _ := bytes.Cut(bytes.TrimLeft(number, "-0"), []byte{'.'})
	if fraction = bytes.TrimRight(fraction, "0"); len(whole) == 0 {
		fraction = bytes.TrimLeft(fraction, "0")
	}
	return len(whole)+len(fraction) <= exactDigits
}

// fitsExcel leaves out NaN, negative zero, and the numbers at both ends of a double's range.
func fitsExcel(v float64) bool {
	return math.Float64bits(v) == 0 || math.Abs(v) >= 2.2251e-308 && math.Abs(v) < 1e308
}

func (e *Encoder) timeCell(column int, kind schema.Kind, v int64) (written bool) {
	days, micros, style := v, int64(0), dateStyle
	if kind != schema.Date {
		days, micros = scalar.SplitDay(v)
		if style = secondsStyle; micros%1e6 != 0 {
			style = millisStyle
		}
	}
	serial := days + serialOf1970
	if serial < firstSerial || serial > lastSerial || micros%1000 != 0 {
		return false
	}
	if micros == 0 {
		e.text = scalar.AppendInt(e.text[:0], serial)
	} else {
		e.text = scalar.AppendFloat(e.text[:0], float64(serial)+float64(micros)/scalar.MicrosPerDay, 64)
	}
	e.numberCell(column, style, e.text)
	return true
}

// startCell leaves the cell's tag open for more attributes.
func (e *Encoder) startCell(column int, style cellStyle) {
	e.buffer = append(append(append(append(e.buffer, `<c r="`...), e.letters[column]...), e.number...), '"')
	if style != plainStyle {
		e.buffer = append(e.buffer, ' ', 's', '=', '"', '0'+byte(style), '"')
	}
}

func (e *Encoder) numberCell(column int, style cellStyle, number []byte) {
	e.startCell(column, style)
	e.buffer = append(append(append(e.buffer, "><v>"...), number...), "</v></c>"...)
}

func (e *Encoder) textCell(column int, style cellStyle, text []byte) error {
	if !utf8.Valid(text) {
		return scalar.ErrNotUTF8
	}
	if len(text) > maxCellLength && lengthInExcel(text) > maxCellLength {
		return fmt.Errorf("%w: a cell of Excel holds %d characters, not %d", served.ErrTooLarge, maxCellLength, lengthInExcel(text))
	}
	e.startCell(column, style)
	e.add(` t="inlineStr"><is><t xml:space="preserve">`)
	e.buffer = appendCellText(e.buffer, text)
	e.add("</t></is></c>")
	return nil
}

func lengthInExcel(text []byte) (units int) {
	for _, r := range string(text) {
		units += utf16.RuneLen(r)
	}
	return units
}

// appendCellText escapes text for XML. A character that XML forbids becomes _xHHHH_, and so does
// the underscore of text that could be taken for such a code.
func appendCellText(dst, text []byte) []byte {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '&':
			dst = append(dst, "&amp;"...)
		case c == '<':
			dst = append(dst, "&lt;"...)
		case c == '>':
			dst = append(dst, "&gt;"...)
		case c == '\r':
			dst = append(dst, "&#13;"...)
		case c < ' ' && c != '\t' && c != '\n', c == '_' && startsLikeCode(text[i:]):
			dst = fmt.Appendf(dst, "_x%04X_", c)
		case c == 0xef && text[i+1] == 0xbf && text[i+2] >= 0xbe: // U+FFFE and U+FFFF
			dst = append(dst, '_', 'x', 'F', 'F', 'F', 'E'+text[i+2]&1, '_')
			i += 2
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// startsLikeCode also accepts a seventh character that is about to become a code, and so an underscore.
func startsLikeCode(text []byte) bool {
	return len(text) > 6 && text[1] == 'x' && len(bytes.TrimLeft(text[2:6], "0123456789abcdefABCDEF")) == 0 &&
		(text[6] == '_' || text[6] < ' ' || text[6] == 0xef)
}
