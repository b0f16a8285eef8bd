package expr

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

var formatFunctions = catalog{
	"format_string": {1, many, false, formatString}, "printf": {1, many, false, formatString},
	"format_number": {2, 2, false, formatNumber},
	"to_char":       {2, 2, false, toChar}, "to_varchar": {2, 2, false, toChar},
	"to_number": {2, 2, false, toNumber},
}

// maxFormatDigits is the most digits that Java writes after a point.
const maxFormatDigits = 340

func groupDigits(digits string, size int) string {
	var out []byte
	for i := range len(digits) {
		if size > 0 && i > 0 && (len(digits)-i)%size == 0 {
			out = append(out, ',')
		}
		out = append(out, digits[i])
	}
	return string(out)
}

// fixedDigits spells the magnitude of v with some digits after the point.
func fixedDigits(v *big.Rat, places int, mode rounding) (whole, fraction string) {
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(places)), nil)
	digits := new(row).divide(n.Abs(n.Mul(n, v.Num())), v.Denom(), mode).String()
	digits = strings.Repeat("0", max(places+1-len(digits), 0)) + digits
	return digits[:len(digits)-places], digits[len(digits)-places:]
}

// shortestDecimal returns the decimal of fewest digits that reads back as v, which is finite.
func shortestDecimal(v float64) *big.Rat {
	exact, _ := new(big.Rat).SetString(strconv.FormatFloat(v, 'e', -1, 64))
	return exact
}

func exactValue(c *batch.Column, i int) *big.Rat {
	return new(big.Rat).SetFrac(c.DecimalAt(i).Big(), powersOfTen[c.Type.Scale])
}

// decimalPattern is a pattern of Java's DecimalFormat, such as $#,##0.00.
type decimalPattern struct {
	prefix, suffix                                string
	leastWhole, grouping, leastPlaces, mostPlaces int
}

var decimalPatternSyntax = regexp.MustCompile(`^([^#0-9,.;'%‰¤E]*)([#,]*[0,]*)(?:\.(0*)(#*))?([^#0-9,.;'%‰¤E]*)$`)

func compileDecimalPattern(text string) (decimalPattern, error) {
	if text == "" {
		text = "#,##0"
	}
	m := decimalPatternSyntax.FindStringSubmatch(text)
	if m == nil || m[2]+m[3]+m[4] == "" || strings.HasSuffix(m[2], ",") || len(text) > maxFormatDigits || strings.Contains(text, ".") && m[3]+m[4] == "" {
		return decimalPattern{}, fmt.Errorf("the number format %s is invalid or not supported", quote(text))
	}
	p := decimalPattern{m[1], m[5], strings.Count(m[2], "0"), 0, len(m[3]), len(m[3] + m[4])}
	if at := strings.LastIndex(m[2], ","); at >= 0 {
		p.grouping = len(m[2]) - at - 1
	}
	if !strings.Contains(text, "0") && m[4] != "" { // the digit next to the point counts as a 0
		p.leastWhole, p.leastPlaces = toInt(m[2] != ""), toInt(m[2] == "")
	}
	return p, nil
}

func formatNumber(args []*node) (*node, error) {
	value, err := numeric(args[0])
	if err != nil {
		return nil, err
	}
	if args[0] = value; args[1].typ.Kind == schema.String {
		return withPattern(stringType, compileDecimalPattern, putFormattedNumber, value.typ, stringType)(args)
	}
	return simple(stringType, func(r *row) error {
		if r.int(1) < 0 {
			return r.putNull()
		}
		places := int(min(r.int(1), maxFormatDigits))
		return putFormattedNumber(r, decimalPattern{leastWhole: 1, grouping: 3, leastPlaces: places, mostPlaces: places})
	}, value.typ, intType).build(args)
}

func putFormattedNumber(r *row, p decimalPattern) error {
	var v *big.Rat
	if !isFloat(r.args[0].Type.Kind) {
		if v = exactValue(r.at(0)); v.Sign() < 0 {
			p.prefix = "-" + p.prefix
		}
	} else {
		x := r.float(0)
		if math.Signbit(x) {
			p.prefix = "-" + p.prefix
		}
		if math.IsNaN(x) {
			return r.putString("NaN")
		} else if math.IsInf(x, 0) {
			return r.putString(p.prefix + "∞" + p.suffix)
		}
		// The binary value settles a rounding, but supplies no further digits.
		v = shortestDecimal(x)
		if places, _ := v.FloatPrec(); places > p.mostPlaces {
			v.SetFloat64(x)
		}
	}
	whole, fraction := fixedDigits(v, p.mostPlaces, halfEven)
	whole, fraction = strings.TrimLeft(whole, "0"), fraction[:p.leastPlaces]+strings.TrimRight(fraction[p.leastPlaces:], "0")
	whole = strings.Repeat("0", max(p.leastWhole-len(whole), toInt(whole+fraction == ""))) + whole
	return r.putString(p.prefix + strings.TrimSuffix(groupDigits(whole, p.grouping)+"."+fraction, ".") + p.suffix)
}

// formatSpecifier has the groups position, flags, width, precision and conversion.
var formatSpecifier = regexp.MustCompile(`%(?:(\d{1,6})\$)?([-#+ 0,(<]*)(\d{0,6})(?:\.(\d{1,3}))?(.?)`)

// formatString follows Java's Formatter.
func formatString(args []*node) (*node, error) {
	if err := coerceEach(args[:1], stringType); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(args, func(arg *node) bool { return !isAtomic(arg.typ.Kind) || arg.typ.Kind == schema.Binary }); i >= 0 {
		return nil, fmt.Errorf("values of type %s cannot be formatted", args[i].typ)
	}
	return nullAware(stringType, func(r *row) error {
		if r.isNull(0) {
			return r.putNull()
		}
		out, rest := r.buf[:0], string(r.bytes(0))
		for inTurn, arg := 0, 0; len(out) <= maxValueSize; {
			m := formatSpecifier.FindStringSubmatch(rest)
			if m == nil {
				return r.putBuilt(append(out, rest...))
			}
			before, after, _ := strings.Cut(rest, m[0])
			out, rest = append(out, before...), after
			switch {
			case m[0] == "%%":
				out = append(out, '%')
				continue
			case m[0] == "%n":
				out = append(out, '\n')
				continue
			case strings.Contains(m[2], "<"):
			case m[1] != "":
				arg, _ = strconv.Atoi(m[1])
			default:
				inTurn++
				arg = inTurn
			}
			if arg < 1 || arg >= len(r.args) {
				return fmt.Errorf("the format has no argument for %s", m[0])
			}
			s := specifier{flags: m[2], precision: -1, verb: strings.ToLower(m[5])}
			if s.width, _ = strconv.Atoi(m[3]); m[4] != "" {
				s.precision, _ = strconv.Atoi(m[4])
			}
			text, err := s.format(r.at(arg))
			if err != nil {
				return fmt.Errorf("the format %s does not take a value of type %s", m[0], r.args[arg].Type)
			}
			if s.verb != m[5] {
				text = strings.ToUpper(text)
			}
			out = append(out, s.pad(text)...)
		}
		return errValueSize
	}, args...), nil
}

type specifier struct {
	flags, verb      string
	width, precision int
}

func (s specifier) has(flag string) bool { return strings.Contains(s.flags, flag) }

// pad measures in UTF-16 units.
func (s specifier) pad(text string) string {
	spaces := strings.Repeat(" ", max(s.width-len(utf16.Encode([]rune(text))), 0))
	if s.has("-") {
		return text + spaces
	}
	return spaces + text
}

func (s specifier) cut(text string) (string, error) {
	if units := utf16.Encode([]rune(text)); s.precision >= 0 && s.precision < len(units) {
		text = strings.ReplaceAll(string(utf16.Decode(units[:s.precision])), "\uFFFD", "?")
	}
	return text, nil
}

// format takes a time for the count of days or microseconds that Spark holds.
func (s specifier) format(c *batch.Column, i int) (string, error) {
	kind := c.Type.Kind
	isWhole := kind.IsInteger() || isTime(kind)
	switch {
	case s.verb == "b":
		return s.cut(strconv.FormatBool(!c.IsNull(i) && (kind != schema.Boolean || c.Bools[i])))
	case c.IsNull(i):
		return s.cut("null")
	case s.verb == "s" && isWhole:
		return s.cut(strconv.FormatInt(c.Ints[i], 10))
	case s.verb == "s":
		return s.cut(string(appendJavaText(nil, c, i)))
	case s.verb == "c" && kind.IsInteger():
		return string(rune(c.Ints[i])), nil
	case s.verb == "d" && isWhole:
		digits, negative := strings.CutPrefix(strconv.FormatInt(c.Ints[i], 10), "-")
		return s.signed(negative, "", groupDigits(digits, 3*toInt(s.has(",")))), nil
	case s.verb == "x" && kind.IsInteger():
		return s.unsigned(c, i, 16, "0x"), nil
	case s.verb == "o" && kind.IsInteger():
		return s.unsigned(c, i, 8, "0"), nil
	case isFloat(kind) && (s.verb == "f" || s.verb == "e" || s.verb == "g"):
		return s.float(c.Floats[i]), nil
	}
	return "", errors.ErrUnsupported
}

func (s specifier) unsigned(c *batch.Column, i, base int, prefix string) string {
	unused := 64 - scalar.BitSize(c.Type.Kind)
	return s.signed(false, strings.Repeat(prefix, toInt(s.has("#"))), strconv.FormatUint(uint64(c.Ints[i])<<unused>>unused, base))
}

func (s specifier) signed(negative bool, prefix, digits string) string {
	switch {
	case negative && s.has("("):
		prefix, digits = "(", digits+")"
	case negative:
		prefix = "-"
	case s.has("+"):
		prefix = "+"
	case s.has(" "):
		prefix = " "
	}
	return prefix + strings.Repeat("0", max(s.width-len(prefix+digits), 0)*toInt(s.has("0"))) + digits
}

// float rounds the shortest decimal spelling half up.
func (s specifier) float(x float64) string {
	if math.IsNaN(x) {
		return "NaN"
	} else if math.IsInf(x, 0) {
		s.width = 0
		return s.signed(x < 0, "", "Infinity")
	}
	v, places, suffix := shortestDecimal(x), s.precision, ""
	if places < 0 {
		places = 6
	}
	if s.verb != "f" {
		places = max(places-toInt(s.verb == "g"), 0)
		mantissa, power, _ := strings.Cut(strconv.FormatFloat(x, 'e', -1, 64), "e")
		exponent, _ := strconv.Atoi(power)
		scaled, _ := new(big.Rat).SetString(mantissa)
		if whole, _ := fixedDigits(scaled, places, halfUp); whole == "10" {
			scaled, exponent = big.NewRat(1, 1), exponent+1
		}
		if s.verb == "g" && exponent >= -4 && exponent <= places {
			places -= exponent
		} else {
			v, suffix = scaled, fmt.Sprintf("e%+03d", exponent)
		}
	}
	whole, fraction := fixedDigits(v, places, halfUp)
	point := strings.Repeat(".", toInt(places > 0 || s.has("#")))
	return s.signed(math.Signbit(x), "", groupDigits(whole, 3*toInt(s.has(",")))+point+fraction+suffix)
}

// appendJavaText is appendText, but writes a decimal below 0.000001 with an exponent, as Java does.
func appendJavaText(dst []byte, c *batch.Column, i int) []byte {
	if c.Type.Kind == schema.Decimal {
		digits, negative := strings.CutPrefix(string(scalar.AppendDecimal(nil, c.DecimalAt(i), 0)), "-")
		if exponent := len(digits) - 1 - c.Type.Scale; exponent < -6 {
			return fmt.Appendf(dst, "%s%sE%d", strings.Repeat("-", toInt(negative)), strings.TrimSuffix(digits[:1]+"."+digits[1:], "."), exponent)
		}
	}
	return appendText(dst, c, i)
}
