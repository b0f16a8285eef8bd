package expr

import (
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

func TestAnotherTimeZone(t *testing.T) {
	const zone = "America/Los_Angeles"
	at := func(month, day, hour, minute int) time.Time {
		return time.Date(2020, time.Month(month), day, hour, minute, 0, 0, time.UTC)
	}
	// The second row is in the hour that the clocks repeat, and the third near the one that they skip.
	b := testkit.Batch(t, testkit.Schema(t, "ts timestamp, d date, n timestamp_ntz, s string"),
		[]any{at(1, 1, 7, 30), at(1, 1, 0, 0), at(1, 1, 0, 0), "2020-01-01 00:10:00"},
		[]any{at(11, 1, 9, 30), at(11, 1, 0, 0), at(11, 1, 1, 30), "2020-11-01T03:00:00Z"},
		[]any{at(3, 7, 10, 30), at(3, 8, 0, 0), at(3, 8, 2, 30), "2020-03-08"})
	evaluate := func(text, zone string) (values string, usesZone bool) {
		e, err := CompileIn(text, b.Schema, zone)
		if err == nil && e.Type().Kind == schema.Timestamp {
			e, err = CompileIn("unix_seconds("+text+")", b.Schema, zone)
		}
		if err != nil {
			return err.Error(), false
		}
		c, err := e.Eval(b)
		testkit.Must(t, err)
		var rows []string
		for row := range c.Len {
			rows = append(rows, string(appendText(nil, c, row)))
		}
		return strings.Join(rows, " | "), e.UsesZone()
	}
	for _, c := range readCases(t, "testdata/zones/los_angeles.txt") {
		text, want := c[0], c[1]
		if got, _ := evaluate(text, zone); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
		if got, usesZone := evaluate(text, ""); got != want && !usesZone {
			t.Errorf("%s gives %s in UTC, yet is said not to use the zone", text, got)
		}
	}
	for _, text := range []string{"year(d)", "hour(n)", "cast(ts as long)", "unix_timestamp(ts)", "ts > ts", "left(s, 4)", "cast(n as date)"} {
		if _, usesZone := evaluate(text, ""); usesZone {
			t.Errorf("%s is said to use the zone", text)
		}
	}
	if got, _ := evaluate("date_format(ts, 'HH XXX')", zone); !strings.Contains(got, "only in UTC") {
		t.Errorf("a zone in a format gives %s", got)
	}
}
