package filestats

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestStringBoundsEncloseTheValue(t *testing.T) {
	runes := rapid.RuneFrom([]rune("a\x00\x7f\"\u07ff\ud7ff\ufffd\uffff😀\U0010FFFF"))
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOfN(runes, maxBoundLength-2, maxBoundLength+3, -1).Draw(t, "value")
		for _, upper := range []bool{false, true} {
			spelt, ok := appendStringBound(nil, []byte(value), upper)
			if !ok {
				continue
			}
			var bound string
			testkit.Must(t, json.Unmarshal(spelt, &bound))
			if upper && bound < value || !upper && bound > value {
				t.Fatalf("bound %q excludes %q", bound, value)
			}
		}
	})
}

func TestStatisticsOfAFileWithAVectorCountItsRows(t *testing.T) {
	for _, stats := range []string{"", "null", "{", `{"numRecords":3,"tightBounds":true}`} {
		if got := Widen(stats, 7); got != `{"numRecords":7,"tightBounds":false}` {
			t.Errorf("%s gives %s", stats, got)
		}
	}
}
