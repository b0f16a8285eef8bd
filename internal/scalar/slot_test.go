package scalar

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine/batch"
)

func TestSlotWritesWhatAppendDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s Slot
		check := func(n int, want []byte, usual bool) {
			if (n > 0 || usual) && string(s[:n]) != string(want) {
				t.Fatalf("got %q, want %q", s[:n], want)
			}
		}
		for _, v := range rapid.SliceOfN(rapid.Int64(), 50, 50).Draw(t, "values") {
			short := v > -1e16 && v < 1e16
			check(s.PutInt(v), AppendInt(nil, v), short)
			for scale := range 19 {
				check(s.PutDecimal(v, scale), AppendDecimal(nil, batch.Int128Of(v), scale), short && scale < 8)
			}
			for _, micros := range []int64{v, v * 999_983, v%9 + firstSlotDay*MicrosPerDay, v%9 + (lastSlotDay+1)*MicrosPerDay} {
				check(s.PutTimestamp(micros, v%2 == 0), AppendTimestamp(nil, micros, v%2 == 0), micros > -1e16 && micros < 1e17)
			}
			cents := float64(v%1e10) / 100
			check(s.PutDouble(cents), AppendFloat(nil, cents, 64), true)
			for _, f := range []float64{math.Float64frombits(uint64(v)), float64(v) / 1e6, -cents} {
				check(s.PutDouble(f), AppendFloat(nil, f, 64), false)
			}
		}
	})
}

func TestSlotWritesEveryDate(t *testing.T) {
	var s Slot
	var want []byte
	for days := int64(firstSlotDay); days <= lastSlotDay; days++ {
		if want = AppendDate(want[:0], days); string(s[:s.PutDate(days)]) != string(want) {
			t.Fatalf("got %q, want %q", s[:], want)
		}
	}
	if s.PutDate(firstSlotDay-1)+s.PutDate(lastSlotDay+1) != 0 {
		t.Error("a date out of range was written")
	}
}
