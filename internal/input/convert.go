package input

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// converter appends single values to columns. Its methods return nil, or a
// fault with a rule and perhaps a remedy, and then have appended nothing.
type converter struct {
	settings *codec.Settings
	scratch  [2][]byte
	floats   floatChecker
	load     *load           // that takes its notes; may be nil
	remarks  map[remark]bool // those passed on
}

func notA(t schema.Type) *refusal.Fault {
	return &refusal.Fault{Kind: refusal.WrongType, Rule: "not a value of the column's type, " + t.String()}
}

func outOfRange(t schema.Type) *refusal.Fault {
	return &refusal.Fault{Kind: refusal.WrongType, Rule: "out of range for the column's type, " + t.String()}
}

func losesDigits(t schema.Type) *refusal.Fault {
	return &refusal.Fault{Kind: refusal.WrongType, Rule: "digits would be lost in the column's type, " + t.String()}
}

// suggestSetType adds the remedy for a column whose type may have been inferred from too few values.
func suggestSetType(fault *refusal.Fault) {
	if fault.Remedy == "" {
		fault.Remedy = "correct it"
	}
	fault.Remedy += ", or change the column with deltafs alter --set-type"
}

// faultOf words an error of package scalar.
func faultOf(err error, t schema.Type) *refusal.Fault {
	switch {
	case errors.Is(err, scalar.ErrRange):
		return outOfRange(t)
	case errors.Is(err, scalar.ErrInexact):
		return losesDigits(t)
	}
	return notA(t)
}

func isNumeric(kind schema.Kind) bool { return kind >= schema.Byte && kind <= schema.Decimal }

func isFloat(kind schema.Kind) bool { return kind == schema.Float || kind == schema.Double }

func isTemporal(kind schema.Kind) bool { return kind >= schema.Date && kind <= schema.TimestampNTZ }

// number appends a number in plain notation. A float may round it, unless it
// is written as an integer or exact is set.
func (c *converter) number(dst *batch.Column, plain []byte, exact bool) *refusal.Fault {
	t := dst.Type
	if isFloat(t.Kind) {
		return c.float(dst, plain, exact)
	}
	if t.Kind == schema.Decimal {
		v, err := scalar.ParseDecimal(plain, t.Precision, t.Scale)
		if err != nil {
			return faultOf(err, t)
		}
		dst.AppendDecimal(v)
		return nil
	}
	v, scale, negative, fits := scanNumber(plain)
	if negative {
		v = -v
	}
	if !fits || scale > 0 {
		wide, err := scalar.ParseDecimal(plain, schema.MaxPrecision, 0)
		if err != nil {
			return faultOf(err, t)
		}
		v, fits = wide.Int64()
	}
	if least, most := scalar.IntRange(t.Kind); !fits || v < least || v > most {
		return outOfRange(t)
	}
	dst.AppendInt(v)
	return nil
}

func (c *converter) float(dst *batch.Column, plain []byte, exact bool) *refusal.Fault {
	if digits, scale, negative, ok := scanNumber(plain); ok {
		if v, ok := exactFloat(digits, scale, negative, dst.Type.Kind); ok {
			dst.AppendFloat(v)
			return nil
		}
	}
	bits := 64
	if dst.Type.Kind == schema.Float {
		bits = 32
	}
	v, err := strconv.ParseFloat(string(plain), bits)
	if err != nil {
		return outOfRange(dst.Type)
	}
	if (exact || v == 0 || !bytes.ContainsAny(plain, ".eE")) && !c.floats.keepsDigits(plain, v, bits) {
		return losesDigits(dst.Type)
	}
	dst.AppendFloat(v)
	return nil
}

// floatChecker tells whether floats stand for the numbers that they were read from.
type floatChecker struct{ written, stored, text []byte }

// keepsDigits reports whether v prints as the number plain, at its shortest or
// at the length of plain.
func (f *floatChecker) keepsDigits(plain []byte, v float64, bits int) bool {
	const maxExactDigits = 767 // of any double
	f.written, _ = significant(f.written[:0], plain)
	if len(f.written) == 0 || v == 0 || len(f.written) > maxExactDigits {
		return len(f.written) == 0
	}
	for _, precision := range [...]int{-1, len(f.written) - 1} {
		f.text = strconv.AppendFloat(f.text[:0], v, 'e', precision, bits)
		if f.stored, _ = significant(f.stored[:0], f.text); bytes.Equal(f.stored, f.written) {
			return true
		}
	}
	return false
}

// significant appends the digits of a plain number without the zeros at either
// end, and returns how many of them stand before the point; that may be
// negative, or more than there are.
func significant(dst, plain []byte) (digits []byte, point int) {
	fraction := false
	for i, c := range plain {
		if c == 'e' || c == 'E' {
			exponent, _ := strconv.ParseInt(string(plain[i+1:]), 10, 32)
			point += int(exponent)
			break
		}
		switch {
		case c == '.':
			fraction = true
		case c == '0' && len(dst) == 0 && fraction:
			point--
		case c > '0' || c == '0' && len(dst) > 0:
			if dst = append(dst, c); !fraction {
				point++
			}
		}
	}
	if len(dst) == 0 {
		return dst, 0
	}
	return bytes.TrimRight(dst, "0"), point
}

// nonFinite reads the names of NaN and the infinities.
func nonFinite(text []byte) (v float64, ok bool) {
	if len(text) < len("nan") || len(text) > len("-infinity") || text[len(text)-1] <= '9' {
		return 0, false
	}
	switch strings.ToLower(string(text)) {
	case "nan", "-nan":
		return math.NaN(), true
	case "inf", "+inf", "infinity", "+infinity":
		return math.Inf(1), true
	case "-inf", "-infinity":
		return math.Inf(-1), true
	}
	return 0, false
}

func (c *converter) boolean(dst *batch.Column, text []byte) *refusal.Fault {
	switch strings.ToLower(string(text[:min(len(text), len("false")+1)])) {
	case "true", "t", "yes", "y", "1":
		dst.AppendBool(true)
	case "false", "f", "no", "n", "0":
		dst.AppendBool(false)
	default:
		return notA(dst.Type)
	}
	return nil
}

var strictBase64 = base64.StdEncoding.Strict()

func (c *converter) binary(dst *batch.Column, text []byte) *refusal.Fault {
	data, err := strictBase64.AppendDecode(c.scratch[0][:0], text)
	if c.scratch[0] = data; err != nil {
		return &refusal.Fault{Rule: "not base64, as a value of the column's type, binary, must be"}
	}
	dst.AppendBytes(data)
	return nil
}

// trimPadding takes spaces and tabs off both ends of text.
func trimPadding(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	for len(text) > 0 && (text[len(text)-1] == ' ' || text[len(text)-1] == '\t') {
		text = text[:len(text)-1]
	}
	return text
}

// unescapeFormula takes off the apostrophe that deltafs.view.escapeFormulas adds.
func unescapeFormula(text []byte) []byte {
	if bare := bytes.TrimLeft(text, "'"); len(bare) > 0 && len(bare) < len(text) && strings.IndexByte("=+-@\t\r", bare[0]) >= 0 {
		return text[1:]
	}
	return text
}

// mismatch refuses typed input that belongs to another family of types.
func mismatch(found string, t schema.Type) *refusal.Fault {
	return &refusal.Fault{
		Kind:   refusal.WrongType,
		Rule:   fmt.Sprintf("the file has %s where the table has %s", found, t),
		Remedy: "convert the value, since deltafs does not cast between kinds of types",
	}
}
