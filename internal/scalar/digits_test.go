package scalar

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine/batch"
)

func TestFastNumbersAgreeWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, n := range rapid.SliceOfN(rapid.Int64(), 50, 50).Draw(t, "numbers") {
			if got := string(AppendInt(nil, n)); got != strconv.FormatInt(n, 10) {
				t.Fatalf("%d is %s", n, got)
			}
			for scale := range 39 {
				d := batch.Decimal{Unscaled: batch.Int128Of(n), Scale: scale}
				if got := string(AppendDecimal(nil, d.Unscaled, scale)); got != d.String() {
					t.Fatalf("%s is %s", d, got)
				}
				v := float64(n) / math.Pow10(scale)
				if abs := math.Abs(v); abs >= 1e-4 && abs < 1e16 {
					want := strconv.FormatFloat(v, 'f', -1, 64)
					if got := string(AppendFloat(nil, v, 64)); strings.TrimSuffix(got, ".0") != want {
						t.Fatalf("%s is %s", want, got)
					}
				}
			}
		}
	})
}

func TestFastTimesAgreeWithTheStandardLibrary(t *testing.T) {
	const step = 13*MicrosPerDay + 3_723_000_451
	for micros := int64(-719528) * MicrosPerDay; micros < 2932896*MicrosPerDay; micros += step {
		want := time.UnixMicro(micros).UTC().Format("2006-01-02T15:04:05.000000Z")
		if got := string(AppendTimestamp(nil, micros, true)); got != want {
			t.Fatalf("%s is %s", want, got)
		}
	}
}

func FuzzAppendJSONString(f *testing.F) {
	for _, seed := range []string{"", "eight by\"tes \\ and more", "\x00\x1f\t\r\n é😀", "12345678\xff", `1234567\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted, err := AppendJSONString(nil, []byte(text))
		if (err == nil) != utf8.ValidString(text) {
			t.Fatalf("%q: error %v", text, err)
		}
		var back string
		if err == nil && (json.Unmarshal(quoted, &back) != nil || back != text) {
			t.Fatalf("%q became %s", text, quoted)
		}
	})
}
