package expr

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	microsPerSecond = 1_000_000
	microsPerMinute = 60 * microsPerSecond
	microsPerHour   = 60 * microsPerMinute
	microsPerDay    = scalar.MicrosPerDay
)

// unit is the kind of an interval. Delta cannot store intervals, so they are
// longs that only arithmetic and comparisons accept.
type unit uint8

const (
	noUnit    unit = iota
	unitMonth      // a count of months
	unitDay        // microseconds that make whole days, so a date stays a date
	unitMicro
)

func (u unit) isMonths() bool { return u == unitMonth }

// period is a length of time such as a year or an hour.
type period struct {
	unit   unit
	length int64
}

var periods = map[string]period{
	"year": {unitMonth, 12}, "quarter": {unitMonth, 3}, "month": {unitMonth, 1},
	"week": {unitDay, 7 * microsPerDay}, "day": {unitDay, microsPerDay},
	"hour": {unitMicro, microsPerHour}, "minute": {unitMicro, microsPerMinute}, "second": {unitMicro, microsPerSecond},
	"millisecond": {unitMicro, 1000}, "microsecond": {unitMicro, 1},
}

// timeUnit looks up the name of a period, singular or plural.
func timeUnit(name string) (period, bool) {
	p, ok := periods[strings.TrimSuffix(strings.ToLower(name), "s")]
	return p, ok
}

// intervalLiteral reads amounts and units in turn, or a range of units such as
// "1 02:30 day to minute".
func intervalLiteral(text string) (*node, error) {
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(text), "interval"))
	if n := len(words); n > 3 && words[n-2] == "to" {
		words = spellRange(strings.Join(words[:n-3], " "), words[n-3], words[n-1])
	}
	malformed := fmt.Errorf("%s is not an interval such as 3 days", quote(text))
	if len(words) == 0 || len(words)%2 != 0 {
		return nil, malformed
	}
	kind, total := noUnit, int64(0)
	for ; len(words) > 0; words = words[2:] {
		p, known := timeUnit(words[1])
		amount, err := strconv.ParseInt(words[0], 10, 64)
		if p.length == microsPerSecond {
			micros, parseErr := scalar.ParseDecimal([]byte(words[0]), 18, 6)
			amount, p.length, err = int64(micros.Lo), 1, parseErr
		}
		if !known || err != nil {
			return nil, malformed
		}
		if kind != noUnit && kind.isMonths() != p.unit.isMonths() {
			return nil, fmt.Errorf("%s mixes months with shorter units: write two intervals", quote(text))
		}
		part, partFits := mulChecked(amount, p.length)
		sum, sumFits := addChecked(total, part)
		if !partFits || !sumFits {
			return nil, fmt.Errorf("the interval %s is too long", quote(text))
		}
		kind, total = max(kind, p.unit), sum
	}
	n := intOf(longType, total)
	n.unit = kind
	return n, nil
}

// spellRange pairs each number in value with its unit. It returns nil if they do not tally.
func spellRange(value, first, last string) []string {
	_, units, _ := strings.Cut(" year month | day hour minute second ", " "+first+" ")
	names := append([]string{first}, strings.Fields(units)...)
	value, negative := strings.CutPrefix(value, "-")
	numbers := strings.FieldsFunc(value, func(c rune) bool { return c == ' ' || c == ':' || c == '-' })
	if len(numbers) == 0 || len(numbers) > len(names) || names[len(numbers)-1] != last {
		return nil
	}
	var words []string
	for i, number := range numbers {
		words = append(words, strings.Repeat("-", toInt(negative))+number, names[i])
	}
	return words
}

func mismatch(left, right *node) error {
	return fmt.Errorf("the operator does not apply to %s and %s", left.typeName(), right.typeName())
}

// intervalOf is the node for checked arithmetic on two longs that gives an interval.
func intervalOf(kind unit, op func(a, b int64) (int64, bool), args ...*node) *node {
	return apply(node{typ: longType, unit: kind, args: args}, eachRow(longType, strict(func(r *row) error {
		return r.putChecked(op(r.int(0), r.int(1)))
	})))
}

func addTimes(left, right *node) (*node, error) {
	if right.unit == noUnit && (left.unit != noUnit || isTime(right.typ.Kind)) {
		left, right = right, left
	}
	return moveTime(left, right, addChecked)
}

func subtractTimes(left, right *node) (*node, error) {
	t, _ := widerType(left.typ, right.typ)
	if left.unit != noUnit || right.unit != noUnit || !isTime(t.Kind) {
		return moveTime(left, right, subChecked)
	}
	kind := unitMicro
	if t.Kind == schema.Date {
		kind = unitDay
	}
	args, err := unify([]*node{left, right})
	if err == nil {
		err = coerceEach(args, timestampType)
	}
	if err != nil {
		return nil, err
	}
	return intervalOf(kind, subChecked, args...), nil
}

// moveTime adds or subtracts an interval, or a number of days for a date.
func moveTime(base, step *node, op func(a, b int64) (int64, bool)) (*node, error) {
	switch {
	case base.unit != noUnit && step.unit != noUnit && base.unit.isMonths() == step.unit.isMonths():
		return intervalOf(max(base.unit, step.unit), op, base, step), nil
	case base.unit != noUnit:
		return nil, mismatch(base, step)
	case step.unit == noUnit && base.typ.Kind == schema.Date && step.typ.Kind.IsInteger():
		return rowwise(dateType, func(r *row) error { return r.putChecked(op(r.int(0), r.int(1))) }, base, step), nil
	case step.unit == noUnit:
		return nil, mismatch(base, step)
	}
	base, err := temporal(base)
	if err == nil && base.typ.Kind == schema.Date && step.unit == unitMicro {
		base, err = convert(base, timestampType)
	}
	if err != nil {
		return nil, err
	}
	return rowwise(base.typ, func(r *row) error {
		amount, ok := op(0, r.int(1))
		if !ok {
			return r.overflow()
		}
		return r.putMoved(0, step.unit, amount)
	}, base, step), nil
}

// putMoved appends a date or timestamp argument, moved by months or microseconds.
func (r *row) putMoved(arg int, kind unit, amount int64) error {
	days, rest := r.dayAndTime(arg)
	if kind.isMonths() {
		var ok bool
		if days, ok = addMonths(days, amount); !ok {
			return r.overflow()
		}
	} else {
		days, rest = days+amount/microsPerDay, rest+amount%microsPerDay
	}
	return r.putTime(days, rest)
}

// addMonths stops at the end of a month that is too short.
func addMonths(days, months int64) (int64, bool) {
	if months < math.MinInt32 || months > math.MaxInt32 {
		return 0, false
	}
	year, month, day := scalar.Civil(days)
	total := int64(year*12+month-1) + months
	year, month = int(floorDiv(total, 12)), int(floorMod(total, 12))+1
	return scalar.Days(year, month, min(day, daysInMonth(year, month)))
}

func scaleInterval(left, right *node) (*node, error) {
	if left.unit == noUnit {
		left, right = right, left
	}
	if left.unit == noUnit || right.unit != noUnit || !right.typ.Kind.IsInteger() {
		return nil, mismatch(left, right)
	}
	return intervalOf(left.unit, mulChecked, left, right), nil
}
