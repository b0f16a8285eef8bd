package input

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// cellReader converts one cell, however it is spelt.
type cellReader struct {
	jsonConverter
	region      *region
	conventions *conventions // nil if the rest of the file may not be consulted
}

func (r *cellReader) cell(dst *batch.Column, column *boundColumn, text []byte, form codec.CellKind) *refusal.Fault {
	kind, settings := column.Type.Kind, r.settings
	if form == codec.Broken {
		return &refusal.Fault{Rule: string(text)}
	}
	if form == codec.Bare {
		if kind != schema.String || !settings.KeepPadding {
			text = trimPadding(text)
		}
		if len(text) == 0 || string(text) == settings.Null {
			dst.AppendNull()
			return nil
		}
	}
	switch kind {
	case schema.String:
		if settings.View.EscapeFormulas {
			text = unescapeFormula(text)
		}
		dst.AppendBytes(text)
		return nil
	case schema.Binary:
		return r.binary(dst, text)
	}
	if text = bytes.TrimSpace(text); len(text) == 0 {
		dst.AppendNull()
		return nil
	}
	if marker := nullMarker(text); marker != "" && form == codec.Bare && takesNullMarkers(kind) {
		r.note(remark{"read %s as null in columns of numbers, dates or booleans", marker})
		dst.AppendNull()
		return nil
	}
	fault := r.typed(dst, column, text, form)
	if fault != nil && isNullWord(text) {
		if string(text) == settings.Null { // in quotes, which cannot make it a value of this type
			dst.AppendNull()
			return nil
		}
		fault.Remedy = "if it means that there is no value, " + codec.SetProperty("null", strconv.Quote(string(text)))
	}
	return fault
}

func isNullWord(text []byte) bool {
	switch strings.ToLower(refusal.Shorten(text)) {
	case "null", "na", "n/a", "#n/a", "none", "nil", "nan", "nat", `\n`, "-", "?", ".":
		return true
	}
	return false
}

func (r *cellReader) typed(dst *batch.Column, column *boundColumn, text []byte, form codec.CellKind) *refusal.Fault {
	switch kind := column.Type.Kind; {
	case kind == schema.Void:
		return notA(column.Type)
	case kind == schema.Boolean:
		return r.boolean(dst, text)
	case isNumeric(kind) && form == codec.Number:
		return r.sheetNumber(dst, text)
	case isNumeric(kind):
		return r.formattedNumber(dst, column, text)
	case isTemporal(kind) && form == codec.Number:
		return r.sheetDate(dst, text)
	case isTemporal(kind):
		return r.dateTime(dst, text, r.settings.DateFormat, func(shortYear bool) codec.DateFormat { return r.dateOrder(column, text, shortYear) })
	}
	return r.document(dst, column.target, text)
}

// sheetNumber appends a sheet's number. Spreadsheets calculate in doubles and show 15
// digits, so that a sum of money may be stored as 0.30000000000000004.
func (r *cellReader) sheetNumber(dst *batch.Column, text []byte) *refusal.Fault {
	const shownDigits = 15
	fault := r.number(dst, text, false)
	if fault != nil && bytes.IndexByte(text, '.') >= 0 {
		if v, err := strconv.ParseFloat(string(text), 64); err == nil && v < 1e12 && v > -1e12 {
			r.scratch[0] = strconv.AppendFloat(r.scratch[0][:0], v, 'g', shownDigits, 64)
			return r.number(dst, r.scratch[0], false)
		}
	}
	return fault
}

// sheetDate appends a sheet's number that is not formatted as a date. It may be a year or
// a count of seconds, so it is taken for days only if the table says so.
func (r *cellReader) sheetDate(dst *batch.Column, text []byte) *refusal.Fault {
	format := r.settings.DateFormat
	if format == codec.Serial1900 || format == codec.Serial1904 {
		format = r.region.dates
	}
	fault := r.dateTime(dst, text, format, nil)
	if fault != nil && fault.Kind == refusal.AmbiguousValue {
		fault.Rule = "ambiguous date: the cell is a number that is not formatted as a date"
		fault.Remedy = "format it as a date, or " + codec.SetProperty("dateFormat", "excel")
	}
	return fault
}

// formattedNumber appends a number in any spelling that has one reading.
func (r *cellReader) formattedNumber(dst *batch.Column, column *boundColumn, text []byte) *refusal.Fault {
	if v, ok := nonFinite(text); ok && isFloat(dst.Type.Kind) {
		dst.AppendFloat(v)
		return nil
	}
	text, unit := cutUnit(text)
	plain, fault := r.plainNumber(column, text, unit)
	if fault == nil && unit != "" {
		fault = r.checkUnit(column, unit)
	}
	if fault != nil {
		return fault
	}
	if unit == percentSign && r.settings.Percent == codec.PercentAsFraction {
		plain = append(plain, "e-2"...)
	}
	return r.number(dst, plain, false)
}

// plainNumber respells a number in plain notation, until the next call.
func (r *cellReader) plainNumber(column *boundColumn, text []byte, unit string) ([]byte, *refusal.Fault) {
	if mark := r.settings.Decimal; mark != 0 {
		plain, ok := codec.RespellNumber(r.scratch[0][:0], text, mark)
		if r.scratch[0] = plain; !ok {
			fault := notA(column.Type)
			fault.Rule += ", given that " + codec.SettingsPrefix + "decimal is " + strconv.QuoteRune(rune(mark))
			return nil, fault
		}
		return plain, nil
	}
	withPoint, withComma, shown := readBothWays(&r.scratch, text)
	mark := shown
	switch shown {
	case 0:
		return nil, notA(column.Type)
	case eitherPoint, eitherComma:
		mark = r.conventions.decimalMark(column, shown)
		if mark == 0 && shown == eitherComma && r.conventions.impliesThousands(column, text, unit) {
			mark = showsPoint
			r.note(remark{"column %q: read the commas as separating thousands", column.path})
		}
	case showsComma:
		if !r.conventions.allowsComma() {
			mark = 0
		}
	}
	switch mark {
	case showsComma:
		if r.region.delimiter == ',' {
			r.note(remark{"column %q: read the commas as decimal marks", column.path})
		}
		return withComma, nil
	case showsPoint, sawNumber:
		return withPoint, nil
	}
	rule := "ambiguous number: it could be " + string(withPoint) + " or " + string(withComma)
	if shown == showsComma {
		rule = "ambiguous numbers: this has a decimal comma, so the points in others may separate thousands"
	}
	return nil, &refusal.Fault{Kind: refusal.AmbiguousValue, Rule: rule, Remedy: codec.SetProperty("decimal", "point or comma")}
}

// readBothWays respells text with each decimal mark. It says showsPoint or showsComma if
// only that one gives a number, eitherPoint or eitherComma if they give two, sawNumber if
// they agree, and 0 if neither gives any.
func readBothWays(scratch *[2][]byte, text []byte) (withPoint, withComma []byte, shown traits) {
	withPoint, point := codec.RespellNumber(scratch[0][:0], text, '.')
	withComma, comma := codec.RespellNumber(scratch[1][:0], text, ',')
	scratch[0], scratch[1] = withPoint, withComma
	switch {
	case point && !comma:
		shown = showsPoint
	case comma && !point:
		shown = showsComma
	case !point:
	case bytes.Equal(withPoint, withComma):
		shown = sawNumber
	case bytes.IndexByte(withPoint, '.') >= 0:
		shown = eitherPoint
	default:
		shown = eitherComma
	}
	return withPoint, withComma, shown
}
