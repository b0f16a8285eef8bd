package scalar

import (
	"errors"
	"math"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

func TestIntervalsAreSpeltAsSparkDoes(t *testing.T) {
	for _, c := range []struct {
		span  string
		value int64
		text  string
	}{
		{"year to month", -2, "INTERVAL '-0-2' YEAR TO MONTH"},
		{"year", 36, "INTERVAL '3' YEAR"},
		{"month", -14, "INTERVAL '-14' MONTH"},
		{"day to hour", 26 * 3600e6, "INTERVAL '1 02' DAY TO HOUR"},
		{"hour", 100 * 3600e6, "INTERVAL '100' HOUR"},
		{"minute", 300e6, "INTERVAL '05' MINUTE"},
		{"minute to second", 303_250_000, "INTERVAL '05:03.25' MINUTE TO SECOND"},
		{"second", 5e6, "INTERVAL '05' SECOND"},
		{"day to second", math.MinInt64, "INTERVAL '-106751991 04:00:54.775808' DAY TO SECOND"},
		{"day", 1, "INTERVAL '0 00:00:00.000001' DAY TO SECOND"}, // Spark stores no such value
	} {
		s, err := schema.Parse(`{"type":"struct","fields":[{"name":"a","type":"interval ` + c.span + `"}]}`)
		testkit.Must(t, err)
		if got := string(appendInterval(nil, c.value, s[0].Type)); got != c.text {
			t.Errorf("%d as %s is %s, want %s", c.value, c.span, got, c.text)
		}
		if got, err := ParseInterval(c.text, s[0].Type.Kind); got != c.value || err != nil {
			t.Errorf("%s is %d, %v; want %d", c.text, got, err, c.value)
		}
	}
}

func TestBadIntervalsAreRefused(t *testing.T) {
	for text, want := range map[string]error{
		"5": ErrSyntax, "INTERVAL '1' YEAR": ErrSyntax, "INTERVAL '1.5' DAY": ErrSyntax, "INTERVAL '1' DAY TO HOUR": ErrSyntax,
		"INTERVAL '106751991 04:00:54.775808' DAY TO SECOND": ErrRange,
	} {
		if _, err := ParseInterval(text, schema.DayTimeInterval); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
}

func FuzzInterval(f *testing.F) {
	f.Add("INTERVAL '-1 02:03:04.5' DAY TO SECOND")
	f.Add("INTERVAL '1-2' YEAR TO MONTH")
	f.Fuzz(func(t *testing.T, text string) {
		for kind := range intervalFields {
			if v, err := ParseInterval(text, kind); err == nil {
				if back, err := ParseInterval(string(appendInterval(nil, v, schema.Type{Kind: kind})), kind); back != v || err != nil {
					t.Errorf("%d came back as %d, %v", v, back, err)
				}
			}
		}
	})
}
