package scalar

import (
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/txlog/schema"
)

// intervalField is one number in the text of an interval.
type intervalField struct {
	name      string
	unit      uint64 // in months or microseconds
	separator byte   // what comes before it, unless it is first
	digits    int    // the fewest
}

var intervalFields = map[schema.Kind][]intervalField{
	schema.YearMonthInterval: {{"YEAR", 12, 0, 1}, {"MONTH", 1, '-', 1}},
	schema.DayTimeInterval:   {{"DAY", MicrosPerDay, 0, 1}, {"HOUR", 3600e6, ' ', 2}, {"MINUTE", 60e6, ':', 2}, {"SECOND", 1e6, ':', 2}},
}

// fieldsOf returns the fields that a range such as "hour to second" covers, or nil.
func fieldsOf(kind schema.Kind, span string) []intervalField {
	all := intervalFields[kind]
	index := func(name string) int {
		return slices.IndexFunc(all, func(f intervalField) bool { return strings.EqualFold(f.name, name) })
	}
	first, _, _ := strings.Cut(span, " ")
	from, to := index(first), index(span[strings.LastIndexByte(span, ' ')+1:])
	if from < 0 || to < from {
		return nil
	}
	return all[from : to+1]
}

// appendInterval appends Spark's text, such as INTERVAL '1 02:03:04.5' DAY TO SECOND.
func appendInterval(dst []byte, v int64, t schema.Type) []byte {
	dst = append(dst, "INTERVAL '"...)
	rest := uint64(v)
	if v < 0 {
		dst, rest = append(dst, '-'), -rest
	}
	fields := fieldsOf(t.Kind, strings.TrimPrefix(t.String(), "interval "))
	if n := len(fields); n == 0 || fields[n-1].name != "SECOND" && rest%fields[n-1].unit != 0 {
		fields = intervalFields[t.Kind] // the value is finer than its type
	}
	for i, f := range fields {
		if i > 0 {
			dst = append(dst, f.separator)
		}
		dst, rest = appendPadded(dst, rest/f.unit, f.digits), rest%f.unit
	}
	if rest > 0 {
		dst = appendPadded(append(dst, '.'), rest, 6)
		for dst[len(dst)-1] == '0' {
			dst = dst[:len(dst)-1]
		}
	}
	dst = append(append(dst, "' "...), fields[0].name...)
	if len(fields) > 1 {
		dst = append(append(dst, " TO "...), fields[len(fields)-1].name...)
	}
	return dst
}

var intervalText = regexp.MustCompile(`(?i)^INTERVAL '(-?)(\d+(?:[- :]\d+)*)(?:\.(\d{1,6}))?' (\w+(?: TO \w+)?)$`)

// ParseInterval reads the text that AppendText gives an interval of the kind.
func ParseInterval(text string, kind schema.Kind) (int64, error) {
	match := intervalText.FindStringSubmatch(text)
	if match == nil {
		return 0, ErrSyntax
	}
	negative, fraction, fields := match[1] != "", match[3], fieldsOf(kind, match[4])
	numbers := strings.FieldsFunc(match[2], func(r rune) bool { return r < '0' || r > '9' })
	if len(numbers) != len(fields) || fraction != "" && fields[len(fields)-1].name != "SECOND" {
		return 0, ErrSyntax
	}
	limit := uint64(math.MaxInt64)
	if kind == schema.YearMonthInterval {
		limit = math.MaxInt32
	}
	if negative {
		limit++
	}
	total, _ := strconv.ParseUint((fraction + "000000")[:6], 10, 64) // six digits
	for i, f := range fields {
		n, err := strconv.ParseUint(numbers[i], 10, 64)
		high, part := bits.Mul64(n, f.unit)
		if err != nil || high > 0 || part > limit-total {
			return 0, ErrRange
		}
		total += part
	}
	if negative {
		total = -total
	}
	return int64(total), nil
}
