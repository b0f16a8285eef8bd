package parquetio

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/testkit"
)

func TestConversionsKeepTheValueOrFail(t *testing.T) {
	decimal := func(text string, scale int) batch.Decimal {
		n, err := scalar.ParseDecimal([]byte(text), 38, scale)
		testkit.Must(t, err)
		return batch.Decimal{Unscaled: n, Scale: scale}
	}
	day := time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC)
	const misfit = "error: does not fit"
	for _, c := range []struct {
		from  string
		value any
		to    string
		want  string
	}{
		// The widenings of the Delta protocol.
		{"byte", -128, "short", "-128"},
		{"short", -32768, "int", "-32768"},
		{"int", math.MinInt32, "long", "-2147483648"},
		{"float", float32(0.1), "double", "0.10000000149011612"},
		{"int", math.MaxInt32, "double", "2.147483647e+09"},
		{"date", day, "timestamp_ntz", "1969-12-31T00:00:00Z"},
		{"decimal(4,2)", decimal("-99.99", 2), "decimal(6,3)", "-99.990"},
		{"decimal(18,0)", decimal("-999999999999999999", 0), "decimal(38,20)", "-999999999999999999.00000000000000000000"},
		{"decimal(30,1)", decimal("12345678901234567890123456789.5", 1), "decimal(38,9)", "12345678901234567890123456789.500000000"},
		{"byte", -5, "decimal(11,1)", "-5.0"},
		{"long", math.MinInt64, "decimal(20,0)", "-9223372036854775808"},
		// Other conversions within a family.
		{"long", 127, "byte", "127"},
		{"long", 128, "byte", misfit},
		{"long", math.MaxInt32 + 1, "int", misfit},
		{"long", 1<<53 + 1, "double", misfit},
		{"long", math.MaxInt64, "double", misfit},
		{"int", 1<<24 + 1, "float", misfit},
		{"int", 100, "decimal(2,0)", misfit},
		{"int", 10, "decimal(38,37)", misfit},
		{"double", 0.1, "float", misfit},
		{"double", 0.5, "float", "0.5"},
		{"double", 3.0, "int", "3"},
		{"double", float64(1 << 62), "long", "4611686018427387904"},
		{"double", 3.5, "int", misfit},
		{"double", math.NaN(), "int", misfit},
		{"double", 19.99, "decimal(4,2)", "19.99"},
		{"decimal(4,2)", decimal("19.99", 2), "double", "19.99"},
		{"decimal(20,2)", decimal("123456789012345678.91", 2), "double", misfit},
		{"decimal(30,2)", decimal("-1.50", 2), "decimal(2,1)", "-1.5"},
		{"decimal(4,2)", decimal("1.55", 2), "decimal(4,1)", misfit},
		{"decimal(30,0)", decimal("9223372036854775808", 0), "long", misfit},
		{"timestamp", day, "date", "1969-12-31T00:00:00Z"},
		{"timestamp", day.Add(time.Hour), "date", "error: has a time of day"},
		{"binary", []byte("é"), "string", `"é"`},
		{"binary", []byte{0xc3}, "string", "error: is not valid UTF-8"},
		{"string", "8", "int", "error: stored as string, which cannot be read as int"},
		{"long", 8, "timestamp", "error: cannot be read as timestamp"},
		{"boolean", true, "int", "error: cannot be read as int"},
	} {
		t.Run(c.from+" to "+c.to, func(t *testing.T) {
			if c.want[0] != 'e' {
				c.want = "[null] [" + c.want + "] [null]"
			}
			data := storeRows(t, "v "+c.from, []any{nil}, []any{c.value}, []any{nil})
			expectOutcome(t, outcome(data, ReadOptions{Schema: testkit.Schema(t, "v "+c.to), Exact: true}), c.want)
		})
	}
}

func TestAValueErrorNamesItsRowAndColumn(t *testing.T) {
	data := storeRows(t, "l array<long>", []any{[]any{1}}, []any{nil}, []any{[]any{}}, []any{[]any{2, nil, 3}}, []any{[]any{nil, 300}})
	_, err := decodeAll(data, ReadOptions{Schema: testkit.Schema(t, "L array<byte>"), BatchRows: 3})
	if bad, ok := errors.AsType[*ValueError](err); !ok || bad.Row != 4 || bad.Column != "L.element" || bad.Value != "300" {
		t.Errorf("got %v", err)
	}
}

type forgedInt96 struct {
	Nanos int64
	Day   int32
}

func TestStoredForms(t *testing.T) {
	unit := func(u format.TimeUnitValue) *format.TimestampType {
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: u}}
	}
	nanos, millis := unit(&format.NanoSeconds{}), unit(&format.MilliSeconds{})
	uuid := forgeColumn(format.FixedLenByteArray, &format.UUIDType{}, [16]byte{0: 0xab, 15: 1}, [16]byte{6: 0x40})
	uuid.schema[0].TypeLength = thrift.New[int32](16)
	for name, c := range map[string]struct {
		file  forged
		as    string
		exact bool
		want  string
	}{
		"INT96 in the years 1 and 9999": {
			file:  forgeColumn(format.Int96, nil, forgedInt96{0, 1_721_426}, forgedInt96{86_399_999_999_000, 5_373_484}),
			exact: true, want: "[0001-01-01T00:00:00Z] [9999-12-31T23:59:59.999999Z]",
		},
		"INT96 digits are not dropped":  {file: forgeColumn(format.Int96, nil, forgedInt96{7, julianDayOf1970}), exact: true, want: "error: 00.000000007 has digits"},
		"INT96 out of range":            {file: forgeColumn(format.Int96, nil, forgedInt96{0, math.MaxInt32}), want: "error: out of range"},
		"nanoseconds round down":        {file: forgeColumn(format.Int64, nanos, int64(-1)), want: "[1969-12-31T23:59:59.999999Z]"},
		"nanoseconds are not dropped":   {file: forgeColumn(format.Int64, nanos, int64(1000), int64(1)), exact: true, want: "error: row 2, column v"},
		"milliseconds out of range":     {file: forgeColumn(format.Int64, millis, int64(math.MaxInt64/999)), want: "error: out of range"},
		"uint8 170 widens":              {file: forgeColumn(format.Int32, &format.IntType{BitWidth: 8}, int32(170)), want: "[170]"},
		"uint8 170 is no byte":          {file: forgeColumn(format.Int32, &format.IntType{BitWidth: 8}, int32(170)), as: "byte", want: "error: 170 does not fit"},
		"uint32 is no int":              {file: forgeColumn(format.Int32, &format.IntType{BitWidth: 32}, int32(-1)), as: "int", want: "error: 4294967295 does not fit"},
		"uint64 2^63 widens":            {file: forgeColumn(format.Int64, &format.IntType{BitWidth: 64}, uint64(1<<63)), want: "[9223372036854775808]"},
		"uint64 2^63 is no long":        {file: forgeColumn(format.Int64, &format.IntType{BitWidth: 64}, uint64(1<<63)), as: "long", want: "error: does not fit"},
		"a byte beyond its annotation":  {file: forgeColumn(format.Int32, &format.IntType{BitWidth: 8, IsSigned: true}, int32(999)), want: "error: does not fit"},
		"a decimal beyond its digits":   {file: forgeColumn(format.Int32, &format.DecimalType{Precision: 2}, int32(100)), exact: true, want: "error: does not fit"},
		"a decimal of any length":       {file: forgeColumn(format.ByteArray, &format.DecimalType{Precision: 5, Scale: 1}, "\xff", "\x01\x00"), want: "[-0.1] [25.6]"},
		"a rune split between two rows": {file: forgeColumn(format.ByteArray, &format.StringType{}, "\xc3", "\xa9"), exact: true, want: "error: not valid UTF-8"},
		"a time of day":                 {file: forgeColumn(format.Int64, &format.TimeType{Unit: nanos.Unit}, int64(1)), want: "error: which Delta lacks"},
		"UUIDs":                         {file: uuid, want: `["ab000000-0000-0000-0000-000000000001"] ["00000000-0000-4000-0000-000000000000"]`},
	} {
		t.Run(name, func(t *testing.T) {
			opts := ReadOptions{Exact: c.exact}
			if c.as != "" {
				opts.Schema = testkit.Schema(t, "v "+c.as)
			}
			expectOutcome(t, outcome(c.file.bytes(t), opts), c.want)
		})
	}
}

func TestSparksLegacyCalendar(t *testing.T) {
	// In the Julian calendar: 0001-01-01, 1000-02-28, 1000-02-29 and 1582-10-04; then 1582-10-15.
	dates := forgeColumn(format.Int32, &format.DateType{}, int32(-719_164), int32(-354_222), int32(-354_221), int32(-141_428), int32(-141_427))
	const rebased = "[0001-01-01T00:00:00Z] [1000-02-28T00:00:00Z] [1000-03-01T00:00:00Z] [1582-10-04T00:00:00Z] [1582-10-15T00:00:00Z]"
	first := forgeColumn(format.Int32, &format.DateType{}, int32(-719_164))
	old, recent := forgeColumn(format.Int96, nil, forgedInt96{1000, 1_721_424}), forgeColumn(format.Int96, nil, forgedInt96{0, julianDayOf1970})
	for _, c := range []struct {
		file   forged
		footer map[string]string
		want   string
	}{
		{dates, map[string]string{sparkVersionKey: "2.4.8"}, rebased},
		{dates, map[string]string{sparkVersionKey: "3.5.1", sparkLegacyKey: ""}, rebased},
		{first, map[string]string{sparkVersionKey: "10.0.0", sparkLegacyInt96Key: ""}, "[0000-12-30T00:00:00Z]"},
		{first, nil, "[0000-12-30T00:00:00Z]"},
		{old, map[string]string{sparkVersionKey: "3.5.1", sparkLegacyInt96Key: "", sparkTimeZoneKey: "UTC"}, "[0001-01-01T00:00:00.000001Z]"},
		{old, map[string]string{sparkVersionKey: "3.5.1", sparkLegacyInt96Key: "", sparkTimeZoneKey: "Europe/Paris"}, "error: legacy calendar"},
		{old, map[string]string{sparkVersionKey: "3.0.1"}, "error: legacy calendar"},
		{old, map[string]string{sparkVersionKey: "3.1.0"}, "[0000-12-30T00:00:00.000001Z]"},
		{recent, map[string]string{sparkVersionKey: "2.4.8"}, "[1970-01-01T00:00:00Z]"},
	} {
		c.file.footer = c.footer
		expectOutcome(t, outcome(c.file.bytes(t), ReadOptions{}), c.want)
	}
}
