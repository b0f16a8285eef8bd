package fusefs

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/deltafs/deltafs/engine"
)

func TestParseTime(t *testing.T) {
	for text, want := range map[string]string{
		"2019-05-01":                "2019-05-01T00:00:00Z",
		"2019-05-01T12:30":          "2019-05-01T12:30:00Z",
		"2019-05-01 12:30:15":       "2019-05-01T12:30:15Z",
		"2019-05-01T12:30:15.25Z":   "2019-05-01T12:30:15.25Z",
		"2019-05-01T12:30:15+02:00": "2019-05-01T10:30:15Z",
		"2019-05-01T12:30:15-0130":  "2019-05-01T14:00:15Z",
		"20190501":                  "2019-05-01T00:00:00Z",
		"20190501T1230":             "2019-05-01T12:30:00Z",
		"20190501T123015Z":          "2019-05-01T12:30:15Z",
		"20190501T1230+0200":        "2019-05-01T10:30:00Z",
		"20190230":                  "",
		"201905011":                 "",
		"2019-02-30":                "",
		"05/01/2019":                "",
	} {
		at, ok := parseTime(text)
		if got := at.UTC().Format(time.RFC3339Nano); ok != (want != "") || ok && got != want {
			t.Errorf("%s: got %s, %v", text, got, ok)
		}
	}
}

// Any path through a sound table is there, is not, or is a bad selection, and none is a failure.
func FuzzLookup(f *testing.F) {
	for _, seed := range []string{
		"t/latest/day=a", "t/latest/day=a/x.parquet", "t/latest.csv", "t/latest.", "t/versions/0.schema.json", "t/versions/01",
		"t/versions/99999999999999999999", "t/at/2019-05-01.csv", "t/at/9999-01-01T00:00:00Z", "t/at/now.xlsx", "t/changes/0-1.jsonl",
		"t/changes/1-0.csv", "t/changes/0-9.csv", "t/history", "t/incoming/upsert/id,day", "t/incoming/upsert/,", "t/rejected/x.error",
		"t/where/id>0.csv", "t/where/id>.csv.error", "t/select/`id`,day/where/day='a'.jsonl", "t/stream/versions/0/select/,.csv", "t/count",
		"t/_delta_log", "\x1b\n/\xff", "t/rejected/" + strings.Repeat("x", 300),
	} {
		f.Add(seed)
	}
	dir := f.TempDir()
	newTable(f, dir+"/src/t", "day").append("id,day\n1,a\n")
	opts := testOptions(dir)
	source, err := engine.OpenSource(context.Background(), dir+"/src", opts.Engine)
	must(f, err)
	fs := newFilesystem(source, opts)
	must(f, fs.openState(dir+"/mnt"))
	f.Cleanup(func() { must(f, errors.Join(fs.spool.Close(), source.Close())) })

	f.Fuzz(func(t *testing.T, path string) {
		var at node = fs.sourceDir("")
		for name := range strings.SplitSeq(path, "/") {
			dir, ok := at.(directory)
			if !ok || name == "" || name == "." || name == ".." || strings.Contains(name, "\x00") {
				return // the kernel asks for none of these
			}
			e, err := dir.lookup(request{fs: fs}, name)
			if err != nil {
				if code, _ := toErrno(err); code != syscall.ENOENT && code != syscall.EINVAL {
					t.Fatalf("%q: %v", path, err)
				}
				return
			}
			at = e.node
		}
		if _, err := at.attr(); err != nil {
			t.Fatalf("%q: %v", path, err)
		}
	})
}
