package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/deltafs/deltafs/txlog/schema"
)

// CheckZone returns an error unless name is a time zone that CompileIn takes.
func CheckZone(name string) error {
	_, err := loadZone(name)
	return err
}

// sessionZone stands for the time zone of a Spark session. Every function works
// in UTC, so for another zone its timestamps are shifted on the way in and out.
type sessionZone struct {
	name string // empty for UTC
	now  time.Time
	used bool  // whether another zone could give another value
	err  error // the first failure to build a node
	// nowUsed says that the expression reads the current time.
	nowUsed bool
	// instantUsed says that it reads more of that than the date in UTC.
	instantUsed bool
}

func (z *sessionZone) noteNow(reading *node) {
	z.nowUsed = true
	z.instantUsed = z.instantUsed || reading.typ.Kind != schema.Date || z.name != ""
}

var (
	// zoneFree functions pass timestamps on, or treat them as instants.
	zoneFree = append(strings.Fields(`isnull isnotnull between hash xxhash64 typeof struct named_struct [] get
		element_at try_element_at size cardinality map_keys map_values array_min array_max sort_array
		array_sort array_distinct array_compact array_repeat arrays_zip slice flatten format_string printf
		map_entries map_from_arrays map_from_entries
		timestamp_seconds timestamp_millis timestamp_micros now current_timestamp`), "typed literal")
	// unifying functions turn the times and strings beside a timestamp into timestamps.
	unifying = append(strings.Fields("greatest least coalesce nvl ifnull nullif if iff array"), "case when")
	// instantReading functions take their first argument as an instant.
	instantReading = strings.Fields("unix_seconds unix_millis unix_micros from_utc_timestamp to_utc_timestamp")
	// dateReading functions turn a timestamp into a date or text first.
	dateReading = strings.Fields(`year quarter month day dayofmonth dayofweek weekday dayofyear weekofyear dayname monthname
		trunc date_add dateadd date_sub datediff date_diff add_months last_day next_day unix_date
		|| concat concat_ws substring substr left right replace length like split lpad rpad`)
	// clockReading functions read the local time from the arguments at these positions.
	clockReading = map[string][]int{
		"hour": {0}, "minute": {0}, "second": {0}, "date_format": {0}, "date_part": {1}, "datepart": {1},
		"date_trunc": {1}, "months_between": {0, 1}, "timestampdiff": {1, 2},
	}
)

func isCastFunction(name string) bool { _, ok := castFunctions[name]; return ok }

func hasInstant(n *node) bool { return n.typ.Contains(schema.Timestamp) }

// isLocal reports whether values of a kind need a zone to become timestamps.
func isLocal(k schema.Kind) bool {
	return k == schema.String || k == schema.Date || k == schema.TimestampNTZ
}

// keep returns n, or a stand-in if it could not be built.
func (z *sessionZone) keep(n *node, err error) *node {
	if z.err = cmp.Or(z.err, err); z.err != nil {
		return nullOf(timestampType)
	}
	return n
}

func (z *sessionZone) call(name string, args ...*node) *node {
	return z.keep(functions[name].build(slices.Clone(args)))
}

func (z *sessionZone) shift(function string, n *node) *node {
	if z.used = true; z.name == "" {
		return n
	}
	return z.call(function, n, bytesOf(stringType, z.name))
}

// local returns the timestamp whose reading in UTC is that of n in the zone.
func (z *sessionZone) local(n *node) *node { return z.shift("from_utc_timestamp", n) }

// instant undoes local.
func (z *sessionZone) instant(n *node) *node { return z.shift("to_utc_timestamp", n) }

func (z *sessionZone) unsupported(what string, inUTC *node) *node {
	if z.used = true; z.name == "" {
		return inUTC
	}
	return z.keep(nil, fmt.Errorf("%s is supported only in UTC, and not in the time zone %s", what, z.name))
}

// cast returns the conversion of n in the zone, given the one in UTC.
func (z *sessionZone) cast(n, inUTC *node, lenient bool) *node {
	from, to := n.typ, inUTC.typ
	switch {
	case from.Equal(to), !hasInstant(n) && !hasInstant(inUTC):
		return inUTC
	case from.Kind.IsNested():
		return z.unsupported("a cast of nested timestamps", inUTC)
	case isLocal(to.Kind):
		return z.keep(cast(z.local(n), to, lenient))
	case from.Kind == schema.String && z.name != "":
		const withoutZone = `^[^:]*(:[0-9:.]*)?\s*$`
		return z.call("if", z.call("rlike", n, bytesOf(stringType, withoutZone)), z.instant(inUTC), inUTC)
	case isLocal(from.Kind):
		return z.instant(inUTC)
	}
	return inUTC
}

func (z *sessionZone) timestamp(n *node) *node {
	return z.cast(n, z.keep(cast(n, timestampType, false)), false)
}

// move applies a step to the local time of n. Where the clocks repeat the
// result, it keeps the offset that n has.
func (z *sessionZone) move(n *node, step func(local *node) *node) *node {
	before := z.local(n)
	after := step(before)
	sameOffset := rowwise(timestampType, func(r *row) error { return r.putInt(r.int(0) - r.int(1) + r.int(2)) }, n, before, after)
	return z.call("if", z.call("=", z.local(sameOffset), after), sameOffset, z.instant(after))
}

// adjust returns the node for tree in the zone, given the one in UTC.
func (z *sessionZone) adjust(tree *syntax, args []*node, inUTC *node) (*node, error) {
	n := inUTC
	switch {
	case tree.form == formCast, tree.form == formTryCast:
		n = z.cast(args[0], inUTC, tree.form == formTryCast)
	case tree.form == formCall, tree.form == formColumn && inUTC.path == nil && inUTC.value != nil:
		n = z.function(strings.ToLower(tree.text), args, inUTC)
	}
	if z.name == "" {
		z.err = nil
		return inUTC, nil
	}
	if !n.typ.Equal(inUTC.typ) {
		z.unsupported(tree.text+" of these types", inUTC)
	}
	return n, z.err
}

func (z *sessionZone) function(name string, args []*node, inUTC *node) *node {
	takesInstant := slices.ContainsFunc(args, hasInstant)
	switch name {
	case "current_date", "curdate", "localtimestamp":
		return z.keep(cast(z.local(intOf(timestampType, z.now.UnixMicro())), inUTC.typ, false))
	case "to_date", "to_timestamp", "to_timestamp_ltz", "to_timestamp_ntz", "try_to_timestamp", "unix_timestamp", "to_unix_timestamp":
		return z.parse(name, args, inUTC)
	case "make_timestamp", "make_timestamp_ltz":
		if len(args) == 6 {
			return z.instant(inUTC)
		}
		return inUTC
	case "timestampadd":
		if hasInstant(inUTC) {
			return z.add(args[0], args[1], z.timestamp(args[2]))
		}
	case "from_unixtime":
		return z.readClock("date_format", []*node{z.call("timestamp_seconds", z.call("bigint", args[0])), append(args, defaultTimeFormat)[1]}, inUTC)
	}
	switch {
	case clockReading[name] != nil:
		return z.readClock(name, args, inUTC)
	case slices.Contains(instantReading, name):
		return z.call(name, append([]*node{z.timestamp(args[0])}, args[1:]...)...)
	case !takesInstant && !hasInstant(inUTC), slices.Contains(zoneFree, name):
		return inUTC
	case isCastFunction(name):
		return z.cast(args[0], inUTC, false)
	case name == "+", name == "-":
		return z.arithmetic(name, args, inUTC)
	case slices.Contains(dateReading, name) && !hasInstant(inUTC):
		return z.call(name, replaced(args, hasInstant, z.local)...)
	case slices.Contains(comparisons, name), slices.Contains(unifying, name):
		return z.call(name, replaced(args, func(n *node) bool { return isLocal(n.typ.Kind) }, z.timestamp)...)
	}
	return z.unsupported(name, inUTC)
}

func replaced(args []*node, which func(*node) bool, change func(*node) *node) []*node {
	args = slices.Clone(args)
	for i, arg := range args {
		if which(arg) {
			args[i] = change(arg)
		}
	}
	return args
}

// mayNameZone reports whether a time format may read or write a zone.
func mayNameZone(format *node) bool {
	text, err := literalText(format, "format")
	for i, part := range strings.Split(text, "'") {
		if i%2 == 0 && strings.ContainsAny(part, "XxZzVO") {
			return true
		}
	}
	return err != nil
}

func (z *sessionZone) readClock(name string, args []*node, inUTC *node) *node {
	switch {
	case name == "date_trunc":
		return z.move(z.timestamp(args[1]), func(local *node) *node { return z.call(name, args[0], local) })
	case name == "date_format" && mayNameZone(args[1]):
		return z.unsupported("a time format that may hold a zone", inUTC)
	}
	args = slices.Clone(args)
	for _, i := range clockReading[name] {
		if kind := args[i].typ.Kind; kind == schema.Timestamp || kind == schema.String {
			args[i] = z.local(z.timestamp(args[i]))
		}
	}
	return z.call(name, args...)
}

// parse serves the functions that convert a value, or read text by a format.
func (z *sessionZone) parse(name string, args []*node, inUTC *node) *node {
	isSeconds := inUTC.typ.Kind == schema.Long
	switch {
	case len(args) == 0, isSeconds && hasInstant(args[0]):
		return inUTC
	case !isSeconds && (len(args) == 1 || args[0].typ.Kind != schema.String):
		return z.cast(args[0], inUTC, name == "try_to_timestamp")
	case len(args) == 2 && args[0].typ.Kind == schema.String && mayNameZone(args[1]):
		if format, err := literalText(args[1], "format"); err != nil || strings.Contains(format, "[") || inUTC.typ.Kind == schema.Date {
			return z.unsupported("a time format that may hold a zone", inUTC)
		}
	case isSeconds:
		return z.call("unix_seconds", z.instant(z.call("timestamp_seconds", inUTC)))
	case hasInstant(inUTC):
		return z.instant(inUTC)
	}
	return inUTC
}

// add is timestampadd, which counts days and longer units by the local clock.
func (z *sessionZone) add(unit, amount, n *node) *node {
	step := func(n *node) *node { return z.call("timestampadd", unit, amount, n) }
	if p, _ := namedPeriod(unit); p.unit.isMonths() || p.length >= microsPerDay {
		return z.move(n, step)
	}
	return step(n)
}

// arithmetic counts days and months by the local clock, and less by the instant.
func (z *sessionZone) arithmetic(op string, args []*node, inUTC *node) *node {
	base, step := args[0], args[1]
	switch {
	case base.unit == noUnit && step.unit == noUnit:
		return z.call(op, z.local(z.timestamp(base)), z.local(z.timestamp(step)))
	case base.unit != noUnit:
		base, step = step, base
	}
	switch {
	case step.value == nil || base.typ.Kind == schema.String:
	case step.unit.isMonths() || step.value.Ints[0]%microsPerDay == 0:
		return z.move(z.timestamp(base), func(local *node) *node { return z.call(op, local, step) })
	case step.value.Ints[0]/microsPerDay == 0:
		return z.call(op, z.timestamp(base), step)
	}
	return z.unsupported("arithmetic with this interval", inUTC)
}
