package definition

import (
	"reflect"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

func FuzzDefinitionText(f *testing.F) {
	for _, seed := range []string{"a, b.c, `d``.e`", "128mb", "struct<a:char(2),b:array<string>>", "`"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if paths, err := parseColumnList(text); err == nil {
			var spelt []string
			for _, path := range paths {
				var names []string
				for _, name := range path {
					names = append(names, "`"+strings.ReplaceAll(name, "`", "``")+"`")
				}
				spelt = append(spelt, rules.Dotted(names))
			}
			again, _ := parseColumnList(strings.Join(spelt, ","))
			if !reflect.DeepEqual(again, paths) {
				t.Errorf("got %q, want %q", again, paths)
			}
		}
		if size, err := parseSize(text); err == nil && size <= 0 {
			t.Errorf("size %d", size)
		}
		_ = rules.ValidateLengths(schema.Field{Type: schema.Type{Kind: schema.String}}.With(deltakey.SizedType, text))
	})
}

// Spark refuses nanoseconds and most fractions, and delta-rs reads only the first unit.
func TestIntervalsAreStoredAsOneWholeUnit(t *testing.T) {
	for given, want := range map[string]string{
		"1.5 days": "interval 36 hours", "interval 1 day 12 hours": "interval 36 hours", "14 Days": "interval 14 days",
		"1e3 seconds": "interval 1000 seconds", "1 nanosecond": "interval 1 microseconds", "interval 1 week": "interval 1 week",
		"0.0 days": "interval 0 days",
	} {
		got, err := interval(given)
		testkit.Must(t, err)
		if got != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}
