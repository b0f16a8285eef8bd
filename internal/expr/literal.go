package expr

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/deltafs/deltafs/txlog/schema"
)

var literalFunctions = catalog{
	"typed literal":  {1, 1, false, func(args []*node) (*node, error) { return args[0], args[0].failure() }},
	"field name":     {2, 2, false, func(args []*node) (*node, error) { return args[0], nil }},
	"binary literal": {1, 1, false, binaryLiteral},
	"interval literal": {1, 1, false, func(args []*node) (*node, error) {
		return intervalLiteral(string(args[0].value.BytesAt(0)))
	}},
}

func stringLiteral(text string) (*node, error) {
	if !utf8.ValidString(text) {
		return nil, fmt.Errorf("the string %s is not UTF-8", quote(text))
	}
	return bytesOf(stringType, text), nil
}

func binaryLiteral(args []*node) (*node, error) {
	digits := string(args[0].value.BytesAt(0))
	data, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
	if err != nil {
		return nil, fmt.Errorf("%s is not hexadecimal", quote(digits))
	}
	return bytesOf(binaryType, string(data)), nil
}

var numberSuffixes = map[string]schema.Type{
	"y": byteType, "s": shortType, "l": longType, "f": floatType, "d": doubleType, "bd": {Kind: schema.Decimal},
}

// numberLiteral gives a number the type of its suffix, or else the first of
// int, long and decimal that holds it. An exponent makes it a double.
func numberLiteral(text string) (*node, error) {
	unsigned := strings.TrimPrefix(text, "-")
	suffix := unsigned[numberLength(unsigned):]
	digits := strings.TrimSuffix(text, suffix)
	t, known := numberSuffixes[strings.ToLower(suffix)]
	switch whole, err := strconv.ParseInt(digits, 10, 64); {
	case known:
	case suffix != "":
		return nil, fmt.Errorf("%s is not a number; a name that starts with a digit needs backticks", quote(text))
	case err == nil && whole == int64(int32(whole)):
		t = intType
	case err == nil:
		t = longType
	case strings.ContainsAny(digits, "eE"):
		t = doubleType
	default:
		t.Kind = schema.Decimal
	}
	if t.Kind == schema.Decimal {
		number, ok := scanDecimal([]byte(digits))
		if t = number.exactType(); !ok || t.Precision > schema.MaxPrecision {
			return nil, fmt.Errorf("the number %s has more than %d digits", quote(text), schema.MaxPrecision)
		}
	}
	n, err := convert(bytesOf(stringType, digits), t)
	if err == nil && isFloat(t.Kind) && math.IsInf(n.value.Floats[0], 0) {
		return nil, fmt.Errorf("the number %s overflows type %s", quote(text), t)
	}
	if err == nil {
		n.literal = true
	}
	return n, err
}
