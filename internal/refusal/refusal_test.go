package refusal

import (
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestFaultsKeepTheEarliestOfEachFileInOrder(t *testing.T) {
	var faults Faults
	testkit.Must(t, faults.Err())
	for line := int64(19); line > 0; line-- {
		faults.Add(Fault{File: "z", Line: line, Rule: "bad"})
	}
	faults.Add(Fault{File: "a", Line: 9, Rule: "bad"})
	faults.Add(Fault{File: "a", Line: 2, Rule: "bad"})
	faults.Add(Fault{File: "b", Line: 1, Rule: "bad"})
	lines := strings.Split(faults.Err().Error(), "\n")
	if lines[0] != "z, line 1: bad" || lines[19] != "a, line 2: bad" || lines[20] != "22 faults in all; the first 20 are shown" {
		t.Fatal(lines)
	}
}

func TestAFaultIsOneShortLineWithoutControlCharacters(t *testing.T) {
	got := New(Fault{File: "a\x1b[2J\n", Column: "c", Value: "x" + strings.Repeat("é", 500), Rule: "bad", Remedy: "fix it"}).Error()
	if want := `a\x1b[2J\n, column "c", value "x` + strings.Repeat("é", 59) + `...": bad; fix it`; got != want {
		t.Fatal(got)
	}
}
