package scalar_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

func TestCalendarAgreesWithPackageTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		days := int64(rapid.Int32().Draw(t, "days"))
		year, month, day := time.Unix(days*86400, 0).UTC().Date()
		if y, m, d := scalar.Civil(days); y != year || m != int(month) || d != day {
			t.Fatalf("day %d is %d-%d-%d, want %d-%d-%d", days, y, m, d, year, month, day)
		}
		if back, err := scalar.ParseDate(scalar.AppendDate(nil, days)); back != days || err != nil {
			t.Fatalf("day %d came back as %d, %v", days, back, err)
		}
		micros := rapid.Int64().Draw(t, "micros")
		if back, zoned, err := scalar.ParseTimestamp(scalar.AppendTimestamp(nil, micros, true)); back != micros || !zoned || err != nil {
			t.Fatalf("timestamp %d came back as %d, %v", micros, back, err)
		}
	})
}

func TestParseTimestamp(t *testing.T) {
	for text, want := range map[string]any{
		"2020-02-29":                     "2020-02-29T00:00:00.000000",
		"2020-01-01 1:02":                "2020-01-01T01:02:00.000000",
		"2020-01-01 00:00:00.5+00":       "2020-01-01T00:00:00.500000Z",
		"2020-01-01T00:00:00 +0530":      "2019-12-31T18:30:00.000000Z",
		"9999-12-31T23:59:59.999999000Z": "9999-12-31T23:59:59.999999Z",
		"2020-01-01T00:00:00.0000001":    scalar.ErrInexact,
		"2021-02-29":                     scalar.ErrRange,
		"2020-01-01 24:00:00":            scalar.ErrRange,
		"+300000-01-01":                  scalar.ErrRange,
		"2020-01-01 10:00 PM":            scalar.ErrSyntax,
		"2020-01-01 10:00+19":            scalar.ErrSyntax,
		"20-01-01":                       scalar.ErrSyntax,
	} {
		micros, zoned, err := scalar.ParseTimestamp([]byte(text))
		got := any(err)
		if err == nil {
			got = string(scalar.AppendTimestamp(nil, micros, zoned))
		}
		if got != want {
			t.Errorf("%s gives %v, want %v", text, got, want)
		}
	}
}

func TestAppendFloat(t *testing.T) {
	for want, v := range map[string]float64{
		"1.0": 1, "-0.0": math.Copysign(0, -1), "0.1": 0.1, "1e+16": 1e16, "1.5e-07": 1.5e-7,
		"NaN": math.NaN(), "-Infinity": math.Inf(-1),
	} {
		if got := string(scalar.AppendFloat(nil, v, 64)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.Float64().Draw(t, "v")
		if back, err := strconv.ParseFloat(string(scalar.AppendFloat(nil, v, 64)), 64); back != v || err != nil {
			t.Fatalf("%v came back as %v, %v", v, back, err)
		}
	})
}

func TestDecimalRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := schema.DecimalOf(38, rapid.IntRange(0, 38).Draw(t, "scale"))
		d := testkit.DrawValue(t, schema.Field{Type: typ}).(batch.Decimal)
		text := scalar.AppendDecimal(nil, d.Unscaled, d.Scale)
		if back, err := scalar.ParseDecimal(text, 38, d.Scale); string(text) != d.String() || back != d.Unscaled || err != nil {
			t.Fatalf("%v is spelt %s and came back as %v, %v", d, text, back, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1.50", "-.5", "1200e-3", "0.001", "999.99", "1000", "0e99", "1e", "", "2020-01-01T00:00Z"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if micros, zoned, err := scalar.ParseTimestamp([]byte(text)); err == nil {
			if back, _, _ := scalar.ParseTimestamp(scalar.AppendTimestamp(nil, micros, zoned)); back != micros {
				t.Errorf("%q is %d, and then %d", text, micros, back)
			}
		}
		got, err := scalar.ParseDecimal([]byte(text), 5, 2)
		exact, ok := new(big.Rat).SetString(text)
		if !ok || errors.Is(err, scalar.ErrSyntax) {
			return
		}
		exact.Mul(exact, big.NewRat(100, 1))
		fits := exact.IsInt() && exact.Num().CmpAbs(big.NewInt(1e5)) < 0
		if fits != (err == nil) || fits && got.Big().Cmp(exact.Num()) != 0 {
			t.Errorf("%q gives %v, %v; it is %v hundredths", text, got.Big(), err, exact)
		}
	})
}

func TestKeysAreEqualExactlyWhenValuesAre(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := testkit.DrawBatch(t, testkit.DrawSchema(t, 2)[:1], 2, 6).Columns[0]
		for i := range c.Len {
			for j := range c.Len {
				order := scalar.Compare(c, i, c, j)
				same := bytes.Equal(scalar.AppendKey(nil, c, i), scalar.AppendKey(nil, c, j))
				if same != (order == 0) || order != -scalar.Compare(c, j, c, i) {
					t.Fatalf("%v and %v: order %d, same key %v", c.Value(i), c.Value(j), order, same)
				}
			}
		}
	})
}

func TestFloatsOrderAsInSpark(t *testing.T) {
	c := testkit.Batch(t, testkit.Schema(t, "v double"),
		[]any{nil}, []any{math.Inf(-1)}, []any{math.Copysign(0, -1)}, []any{0.0}, []any{math.Inf(1)}, []any{math.NaN()}).Columns[0]
	var orders []int
	for i := 1; i < c.Len; i++ {
		orders = append(orders, scalar.Compare(c, i-1, c, i))
	}
	if fmt.Sprint(orders) != "[-1 -1 0 -1 -1]" {
		t.Errorf("orders = %v", orders)
	}
}
