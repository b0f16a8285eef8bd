package expr

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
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

// unit is the type of an interval: the set of its fields, such as DAY TO MINUTE.
// Its values count months or else microseconds.
type unit uint8

const (
	fieldYear unit = 1 << iota
	fieldMonth
	fieldDay
	fieldHour
	fieldMinute
	fieldSecond

	noUnit    unit = 0
	unitMonth      = fieldYear | fieldMonth
	unitDay        = fieldDay // whole days, so a date stays a date
	unitMicro      = fieldDay | fieldHour | fieldMinute | fieldSecond
)

// fieldNames is in the order of the fields' bits.
var fieldNames = []string{"year", "month", "day", "hour", "minute", "second"}

func (u unit) isMonths() bool { return u&unitMonth != 0 }

// first and last return positions in fieldNames.
func (u unit) first() int { return bits.TrailingZeros8(uint8(u)) }
func (u unit) last() int  { return bits.Len8(uint8(u)) - 1 }

// join returns the fields of u and v, and those between them.
func (u unit) join(v unit) unit { return 2<<(u|v).last() - 1<<(u|v).first() }

// holds reports whether an interval may be so long. Months have 32 bits.
func (u unit) holds(v int64) bool { return !u.isMonths() || v == int64(int32(v)) }

// step returns the length of the last field.
func (u unit) step() int64 { return periods[fieldNames[u.last()]].length }

func (u unit) String() string {
	if u.first() == u.last() {
		return fieldNames[u.first()]
	}
	return fieldNames[u.first()] + " to " + fieldNames[u.last()]
}

// fieldRange returns the unit "first TO last", or noUnit if there is none.
func fieldRange(first, last string) unit {
	from, to := slices.Index(fieldNames, first), slices.Index(fieldNames, last)
	if from < 0 || to < from || unit(1<<from).isMonths() != unit(1<<to).isMonths() {
		return noUnit
	}
	return unit(1 << from).join(1 << to)
}

// unitNamed reads a type such as "interval day to hour". It returns noUnit for any other.
func unitNamed(name string) unit {
	switch words := strings.Fields(strings.ToLower(name)); {
	case len(words) == 2 && words[0] == "interval":
		return fieldRange(words[1], words[1])
	case len(words) == 4 && words[0] == "interval" && words[2] == "to":
		return fieldRange(words[1], words[3])
	}
	return noUnit
}

func unitOf(t schema.Type) unit {
	if !t.Kind.IsInterval() {
		return noUnit
	}
	return unitNamed(t.String())
}

// typ returns the type as a table's schema has it.
func (u unit) typ() schema.Type {
	s, _ := schema.Parse(`{"type":"struct","fields":[{"name":"i","type":"interval ` + u.String() + `"}]}`)
	return s[0].Type
}

// period is a length of time such as a year or an hour.
type period struct {
	unit   unit
	length int64
}

var periods = map[string]period{
	"year": {fieldYear, 12}, "quarter": {fieldMonth, 3}, "month": {fieldMonth, 1},
	"week": {fieldDay, 7 * microsPerDay}, "day": {fieldDay, microsPerDay},
	"hour": {fieldHour, microsPerHour}, "minute": {fieldMinute, microsPerMinute}, "second": {fieldSecond, microsPerSecond},
	"millisecond": {fieldSecond, 1000}, "microsecond": {fieldSecond, 1},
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
		if !partFits || !sumFits || !p.unit.holds(sum) {
			return nil, fmt.Errorf("the interval %s is too long", quote(text))
		}
		kind, total = kind.join(p.unit), sum
	}
	return intOf(kind.typ(), total), nil
}

// spellRange pairs each number in value with its unit. It returns nil if they do not tally.
func spellRange(value, first, last string) []string {
	fields := fieldRange(first, last)
	value, negative := strings.CutPrefix(value, "-")
	numbers := strings.FieldsFunc(value, func(c rune) bool { return c == ' ' || c == ':' || c == '-' })
	if fields == noUnit || len(numbers) != fields.last()-fields.first()+1 {
		return nil
	}
	names := fieldNames[fields.first():]
	var words []string
	for i, number := range numbers {
		words = append(words, strings.Repeat("-", toInt(negative))+number, names[i])
	}
	return words
}

// castInterval converts between an interval and a count of its last field, or drops the fields that a type lacks.
func castInterval(from, to schema.Type) rowFunc {
	source, target := unitOf(from), unitOf(to)
	switch {
	case from.Kind == to.Kind:
		step := target.step()
		if target&fieldSecond != 0 {
			step = 1
		}
		return func(r *row) error { return r.putInt(r.int(0) - r.int(0)%step) }
	case to.Kind == schema.Decimal && source&fieldSecond != 0:
		return func(r *row) error { return r.putNumber(r.int(0), 6) }
	case isExact(to.Kind):
		return func(r *row) error { return r.putNumber(r.int(0)/source.step(), 0) }
	case isExact(from.Kind):
		return func(r *row) error {
			r.x.Mul(r.large(&r.y, 0, r.scale(0)), r.x.SetInt64(target.step()))
			r.divide(&r.x, powersOfTen[r.scale(0)], halfUp)
			if target&fieldSecond == 0 && r.x.Int64()%target.step() != 0 {
				return errors.ErrUnsupported // Spark keeps a fraction that it does not show
			}
			return r.putChecked(r.x.Int64(), r.x.IsInt64() && target.holds(r.x.Int64()))
		}
	}
	return nil
}
