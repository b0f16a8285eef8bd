package expr

import (
	"errors"
	"fmt"
	"math"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

func mismatch(left, right *node) error {
	return fmt.Errorf("the operator does not apply to %s and %s", left.typ, right.typ)
}

// intervalwise is the node for a strict function that gives an interval.
func intervalwise(kind unit, fn func(r *row) (int64, bool), args ...*node) *node {
	return rowwise(kind.typ(), func(r *row) error {
		if v, ok := fn(r); ok && kind.holds(v) {
			return r.putInt(v)
		}
		return errors.New("the interval is too long, or is divided by zero")
	}, args...)
}

// intervalOf is the node for checked arithmetic on two longs that gives an interval.
func intervalOf(kind unit, op func(a, b int64) (int64, bool), args ...*node) *node {
	return intervalwise(kind, func(r *row) (int64, bool) { return op(r.int(0), r.int(1)) }, args...)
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
	if base.typ.Kind == schema.Void && step.unit != noUnit {
		base = nullOf(step.typ)
	}
	switch {
	case step.calendar != nil && base.unit == noUnit:
		return moveByCalendar(base, step.calendar, op)
	case base.unit != noUnit && step.unit != noUnit && base.unit.isMonths() == step.unit.isMonths():
		return intervalOf(base.unit.join(step.unit), op, base, step), nil
	case base.unit != noUnit:
		return nil, mismatch(base, step)
	case step.unit == noUnit && base.typ.Kind == schema.Date && step.typ.Kind.IsInteger():
		return rowwise(dateType, func(r *row) error { return r.putChecked(op(r.int(0), r.int(1))) }, base, step), nil
	case step.unit == noUnit:
		return nil, mismatch(base, step)
	}
	isText := base.typ.Kind == schema.String && !step.unit.isMonths()
	base, err := temporal(base)
	if err == nil && base.typ.Kind == schema.Date && step.unit > unitDay {
		base, err = convert(base, timestampType)
	}
	if err != nil {
		return nil, err
	}
	moved := rowwise(base.typ, func(r *row) error {
		amount, ok := op(0, r.int(1))
		if !ok {
			return r.overflow()
		}
		return r.putMoved(0, step.unit, amount)
	}, base, step)
	if isText {
		return convert(moved, stringType)
	}
	return moved, nil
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
	year, month = int(scalar.FloorDiv(total, 12)), int(floorMod(total, 12))+1
	return scalar.Days(year, month, min(day, scalar.DaysIn(year, month)))
}

func multiplyInterval(left, right *node) (*node, error) {
	if left.unit == noUnit {
		left, right = right, left
	}
	return scaleInterval(left, right, false)
}

func divideInterval(left, right *node) (*node, error) { return scaleInterval(left, right, true) }

// scaleInterval multiplies or divides by a number, rounding half up. The result has every field.
func scaleInterval(interval, number *node, divides bool) (*node, error) {
	factor, err := numeric(number)
	if interval.unit == noUnit || number.unit != noUnit || err != nil {
		return nil, mismatch(interval, number)
	}
	kind := unitMicro
	if interval.unit.isMonths() {
		kind = unitMonth
	}
	return intervalwise(kind, func(r *row) (int64, bool) {
		switch {
		case divides && isZero(r.at(1)):
			return 0, false
		case isFloat(factor.typ.Kind) && divides:
			return truncate(math.Round(float64(r.int(0)) / r.float(1)))
		case isFloat(factor.typ.Kind):
			return truncate(math.Round(float64(r.int(0)) * r.float(1)))
		}
		above, below := r.large(&r.y, 1, r.scale(1)), powersOfTen[r.scale(1)]
		if divides {
			above, below = below, above
		}
		r.divide(r.x.Mul(r.z.SetInt64(r.int(0)), above), below, halfUp)
		return r.x.Int64(), r.x.IsInt64()
	}, interval, factor), nil
}

var noAmount = intOf(intType, 0)

// totalOf is the interval that is the sum of its arguments, each times its length.
func totalOf(kind unit, args []*node, lengths ...int64) *node {
	return intervalwise(kind, func(r *row) (total int64, ok bool) {
		for i, length := range lengths {
			part, partFits := mulChecked(r.int(i), length)
			if total, ok = addChecked(total, part); !ok || !partFits || !kind.holds(part) {
				return 0, false
			}
		}
		return total, true
	}, args...)
}

// secondsType holds seconds as a count of microseconds.
var secondsType = schema.DecimalOf(18, 6)

func makeYearMonthInterval(args []*node) (*node, error) {
	if err := coerceEach(args, intType); err != nil {
		return nil, err
	}
	return totalOf(unitMonth, args, 12, 1), nil
}

func makeDayTimeInterval(args []*node) (*node, error) {
	if err := coerceEach(args, intType, intType, intType, secondsType); err != nil {
		return nil, err
	}
	return totalOf(unitMicro, args, microsPerDay, microsPerHour, microsPerMinute, 1), nil
}

// makeCalendarInterval takes years, months, weeks, days, hours, minutes and seconds.
func makeCalendarInterval(args []*node) (*node, error) {
	if err := coerceEach(args, intType, intType, intType, intType, intType, intType, secondsType); err != nil {
		return nil, err
	}
	n := apply(node{typ: unitMicro.typ(), args: args}, func([]*batch.Column) (*batch.Column, error) {
		return nil, fmt.Errorf("make_interval can only be added to a time: %w", errors.ErrUnsupported)
	})
	n.calendar = []*node{
		totalOf(unitMonth, args[:2], 12, 1),
		totalOf(unitDay, args[2:4], 7*microsPerDay, microsPerDay),
		totalOf(unitMicro, args[4:], microsPerHour, microsPerMinute, 1),
	}
	return n, nil
}

// moveByCalendar moves by months, then days, then the rest. A date stays a date, and so takes no rest.
func moveByCalendar(base *node, steps []*node, op func(a, b int64) (int64, bool)) (*node, error) {
	moved, err := temporal(base)
	if err != nil {
		return nil, err
	}
	if base.typ.Kind == schema.Date {
		steps = []*node{steps[0], rowwise(steps[1].typ, func(r *row) error {
			if r.int(1) != 0 {
				return errors.New("hours, minutes and seconds cannot be added to a date")
			}
			return r.putInt(r.int(0))
		}, steps[1:]...)}
	}
	for _, step := range steps {
		if moved, err = moveTime(moved, step, op); err != nil {
			return nil, err
		}
	}
	if base.typ.Kind == schema.String {
		return convert(moved, stringType)
	}
	return moved, nil
}
