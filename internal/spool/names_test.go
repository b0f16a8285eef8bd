package spool

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestTemporary(t *testing.T) {
	for _, name := range strings.Fields(".x _x x._COPYING_ x.tmp X.TMP x.part x.partial x.crdownload x.filepart x~ ~$x") {
		if !temporary(name) {
			t.Errorf("%s is not temporary", name)
		}
	}
	for _, name := range strings.Fields("x.csv tmp part-0.parquet x.tmp.csv ~x x_") {
		if temporary(name) {
			t.Errorf("%s is temporary", name)
		}
	}
}

func FuzzName(f *testing.F) {
	for _, seed := range []string{"a.csv", "a.error", "\x1b[2J\n", "\xff%41", "a\u202eb", strings.Repeat("é", 127), "id,day"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		first, second := rejectedName(name, 0), rejectedName(name, 1)
		if first == second || len(second+reasonSuffix) > maxName || strings.HasSuffix(first, reasonSuffix) {
			t.Errorf("%q is rejected as %q, then %q", name, first, second)
		}
		var back rawText
		if text, err := json.Marshal(rawText(name)); err != nil || json.Unmarshal(text, &back) != nil || string(back) != name {
			t.Errorf("%q is recorded as %q (%v)", name, back, err)
		}
	})
}

func TestRecordSurvivesTheLossOfItsNextLine(t *testing.T) {
	if r, _ := parseRecord([]byte(`{"stage":"committing","path":"a","files":[{"data":"1"}]}` + "\x00\x00")); r.Stage != stageCommitting {
		t.Errorf("got %+v", r)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte(`{"stage":"waiting","path":"a","files":[{"data":"1"}]}` + "\n" + `{"stage":"comm`))
	f.Add([]byte(`{"stage":"waiting","path":"a","files":[{"data":"../1"}]}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		r, ok := parseRecord(content)
		if !ok {
			return
		}
		if strings.HasPrefix(r.Files[0].Data, "../") || new(Spool).interrupted(r) == "" {
			t.Errorf("accepted %+v", r)
		}
	})
}
