package maintain

import (
	"strings"
	"testing"
)

func TestVerifyNamesAndMendsSQLThatSparkMisreads(t *testing.T) {
	f := newFixture(t, map[string]string{"delta.constraints.c": "name <> 'it''s'"})
	report, err := Verify(t.Context(), f.table, VerifyOptions{})
	f.check(err)
	if len(report.Faults) != 1 || !strings.Contains(report.Faults[0].Problem, "CHECK constraint c") {
		t.Fatalf("got faults %v", report.Faults)
	}
	report, err = Verify(t.Context(), f.table, VerifyOptions{Repair: true})
	f.check(err)
	if stored := f.latest().Property("delta.constraints.c"); len(report.Faults) > 0 || report.Version != 1 || stored != `name <> concat('it', chr(39), 's')` {
		t.Fatalf("got %+v and the constraint %s", report, stored)
	}
}
