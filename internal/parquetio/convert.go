package parquetio

import (
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// conversion turns a leaf's decoded values into those of the wanted type, in place.
type conversion []conversionStep

type conversionStep func(*denseValues) *badValue

// badValue is the first value that a step could not convert.
type badValue struct {
	index       int
	value, rule string
}

func (c conversion) apply(v *denseValues) *badValue {
	for _, step := range c {
		if bad := step(v); bad != nil {
			return bad
		}
	}
	return nil
}

func isTimestampKind(k schema.Kind) bool { return k == schema.Timestamp || k == schema.TimestampNTZ }
func isTemporalKind(k schema.Kind) bool  { return k == schema.Date || isTimestampKind(k) }
func isFloatKind(k schema.Kind) bool     { return k == schema.Float || k == schema.Double }
func isBytesKind(k schema.Kind) bool     { return k == schema.String || k == schema.Binary }

func isNumberKind(k schema.Kind) bool {
	return k.IsInteger() || k == schema.Decimal || isFloatKind(k)
}

// holdsInterval reports whether a leaf is the plain integer that stores an interval of the kind.
func holdsInterval(leaf *node, k schema.Kind) bool {
	return leaf.storage == storedAsIs && (k == schema.YearMonthInterval && leaf.typ.Kind == schema.Integer ||
		k == schema.DayTimeInterval && leaf.typ.Kind == schema.Long)
}

// newConversion plans the conversion of a bound leaf, or returns a *TypeError.
func (f *File) newConversion(b *binding, opts ReadOptions) (conversion, error) {
	from, to, exact := b.node.typ.Kind, b.field.Type.Kind, opts.Exact
	switch {
	case to == schema.Long && b.inVariant && isOpaqueTime(b.node):
		return nil, nil
	case b.node.misfit != "":
	case from == schema.Boolean && to == schema.Boolean, holdsInterval(b.node, to):
		return nil, nil
	case isNumberKind(from) && isNumberKind(to):
		return numberConversion(b.node, b.field.Type, exact), nil
	case isTemporalKind(from) && isTemporalKind(to):
		return f.timeConversion(b.node, to, exact && !opts.TruncateTimes), nil
	case b.node.storage == storedUUID && to == schema.String:
		return conversion{spellUUIDs}, nil
	case isBytesKind(from) && to == schema.String && exact:
		return conversion{checkUTF8}, nil
	case isBytesKind(from) && isBytesKind(to):
		return nil, nil
	}
	return nil, b.mismatch()
}

func checkUTF8(v *denseValues) *badValue {
	splitsRune := func(offset int32) bool { return int(offset) < len(v.Bytes) && !utf8.RuneStart(v.Bytes[offset]) }
	if utf8.Valid(v.Bytes) && !slices.ContainsFunc(v.Offsets, splitsRune) {
		return nil
	}
	for i := range v.Len {
		if text := v.BytesAt(i); !utf8.Valid(text) {
			return &badValue{i, strconv.Quote(string(text[:min(len(text), 40)])), "is not valid UTF-8"}
		}
	}
	return nil
}

// spellUUIDs replaces each UUID by its usual text, working from the last so that none is overwritten.
func spellUUIDs(v *denseValues) *badValue {
	const textBytes = 36
	extendBy(&v.Bytes, v.Len*(textBytes-uuidBytes))
	for i := v.Len - 1; i >= 0; i-- {
		scalar.AppendUUID(v.Bytes[i*textBytes:][:0], [uuidBytes]byte(v.Bytes[i*uuidBytes:]))
		v.Offsets[i+1] = int32((i + 1) * textBytes)
	}
	return nil
}

func (f *File) timeConversion(leaf *node, to schema.Kind, exact bool) (steps conversion) {
	switch leaf.storage {
	case storedMillis:
		steps = append(steps, scaleTimes(1000, "milliseconds"))
	case storedNanos:
		steps = append(steps, func(v *denseValues) *badValue { return nanosToMicros(v, exact) })
	case storedInt96:
		steps = append(steps, func(v *denseValues) *badValue { return int96ToMicros(v, exact) })
	}
	if leaf.legacy {
		steps = append(steps, f.rebaseStep(leaf))
	}
	switch from := leaf.typ.Kind; {
	case from == schema.Date && to != schema.Date:
		steps = append(steps, scaleTimes(scalar.MicrosPerDay, "days"))
	case from != schema.Date && to == schema.Date:
		steps = append(steps, timestampsToDates)
	}
	return steps
}

func scaleTimes(factor int64, unit string) conversionStep {
	limit := math.MaxInt64 / factor
	return func(v *denseValues) *badValue {
		for i, t := range v.Ints {
			if t > limit || t < -limit {
				return &badValue{i, strconv.FormatInt(t, 10) + " " + unit, "is out of range for a timestamp"}
			}
			v.Ints[i] = t * factor
		}
		return nil
	}
}

// RuleNanoseconds is the Rule of a ValueError that ReadOptions.TruncateTimes avoids.
const RuleNanoseconds = "has digits below a microsecond, which a Delta timestamp cannot keep"

func lostNanos(index int, micros, rest int64) *badValue {
	text := scalar.AppendTimestamp(nil, micros, false)
	return &badValue{index, string(text) + strconv.FormatInt(1000+rest, 10)[1:], RuleNanoseconds}
}

func nanosToMicros(v *denseValues, exact bool) *badValue {
	for i, nanos := range v.Ints {
		micros, rest := scalar.DivMod(nanos, 1000)
		if exact && rest != 0 {
			return lostNanos(i, micros, rest)
		}
		v.Ints[i] = micros
	}
	return nil
}

// julianDayOf1970 is the day number that INT96 gives to 1970-01-01.
const julianDayOf1970 = 2_440_588

// int96ToMicros lets its arithmetic wrap, which undoes the same wrap in Spark's
// writer near the end of the range. Days past that range are refused.
func int96ToMicros(v *denseValues, exact bool) *badValue {
	const limit = math.MaxInt64/scalar.MicrosPerDay + 1
	out := extendBy(&v.Ints, v.Len)
	for i, t := range v.Wides {
		if t.Hi < -limit || t.Hi > limit+julianDayOf1970 {
			return &badValue{i, "Julian day " + strconv.FormatInt(t.Hi, 10), "is out of range for a timestamp"}
		}
		micros, rest := scalar.DivMod(int64(t.Lo), 1000)
		out[i] = (t.Hi-julianDayOf1970)*scalar.MicrosPerDay + micros
		if exact && rest != 0 {
			return lostNanos(i, out[i], rest)
		}
	}
	v.form, v.Wides = batch.LayoutInts, v.Wides[:0]
	return nil
}

func timestampsToDates(v *denseValues) *badValue {
	for i, micros := range v.Ints {
		days, rest := scalar.SplitDay(micros)
		if rest != 0 {
			return &badValue{i, string(scalar.AppendTimestamp(nil, micros, false)), "has a time of day, which a date cannot keep"}
		}
		v.Ints[i] = days
	}
	return nil
}

func unsignedStep(physical format.Type) conversionStep {
	return func(v *denseValues) *badValue {
		if physical == format.Int32 {
			for i, n := range v.Ints {
				v.Ints[i] = int64(uint32(n))
			}
			return nil
		}
		for _, n := range v.Ints {
			v.Wides = append(v.Wides, batch.Int128{Lo: uint64(n)})
		}
		v.form, v.Ints = batch.LayoutWides, v.Ints[:0]
		return nil
	}
}
