package engine_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
)

func (v viewed) growing(first int64, format engine.Format) *engine.GrowingFile {
	v.t.Helper()
	file, err := v.Cached().ChangesFrom(v.ctx, first, format)
	v.ok(nil, err)
	return file
}

// grown brings a file up to date, and reads it in small steps.
func (v viewed) grown(file *engine.GrowingFile) (string, error) {
	latest, err := v.Latest(v.ctx)
	if err == nil {
		err = file.Grow(v.ctx, latest)
	}
	reader := file.Open()
	defer reader.Close()
	var text []byte
	for buf := make([]byte, 61); err == nil; {
		var n int
		n, err = reader.ReadAt(v.ctx, buf, int64(len(text)))
		text = append(text, buf[:n]...)
	}
	if err == io.EOF && int64(len(text)) == file.Size() { //nolint:errorlint // a wrapped EOF is a failure
		err = nil
	}
	return string(text), err
}

func (v viewed) mustGrow(file *engine.GrowingFile) string {
	v.t.Helper()
	text, err := v.grown(file)
	v.ok(nil, err)
	return text
}

func (v viewed) followed(first int64, format engine.Format, opts engine.ScanOptions) string {
	v.t.Helper()
	var out bytes.Buffer
	v.ok(nil, v.FollowChanges(v.ctx, &out, first, format, opts, 0))
	return out.String()
}

func (v viewed) commitPath(version int) string {
	return filepath.Join(v.Location(), "_delta_log", fmt.Sprintf("%020d.json", version))
}

func TestAGrowingFileHasTheSameBytesHoweverItGrew(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		v := newViewed(t, dir, engine.Definition{Schema: testkit.Schema(t, "a int, b int"), Properties: map[string]string{
			"delta.enableDeletionVectors": fmt.Sprint(rapid.Bool().Draw(t, "vectors")),
			"delta.enableChangeDataFeed":  fmt.Sprint(rapid.Bool().Draw(t, "feed")),
		}})
		first, format := rapid.Int64Range(0, 1).Draw(t, "first"), rapid.SampledFrom([]engine.Format{engine.CSV, engine.JSONL}).Draw(t, "format")
		file, text := v.growing(first, format), ""
		steps := testkit.Scale(3, 12)
		for step := range steps {
			if step > 0 && rapid.IntRange(0, 4).Draw(t, "widens") == 0 {
				v.load("more.jsonl", fmt.Sprintf(`{"a":1,"c%d":true}`, step), engine.AppendOptions{MergeSchema: true})
			} else {
				changeViewedAtRandom(t, v, step)
			}
			if step == steps-1 || rapid.Bool().Draw(t, "looks") {
				before := text
				if text = v.mustGrow(file); !strings.HasPrefix(text, before) {
					t.Fatalf("the bytes changed from\n%sto\n%s", before, text)
				}
			}
		}
		var each string
		for version := first; version <= v.Cached().Version(); version++ {
			each += v.text(v.Changes(v.ctx, version, version, engine.JSONL))
		}
		if format == engine.JSONL && text != each || format == engine.CSV && strings.Count(text, "\n") != strings.Count(each, "\n")+1 {
			t.Fatalf("got\n%sbut the versions have\n%s", text, each)
		}
		if atOnce, streamed := v.mustGrow(v.growing(first, format)), v.followed(first, format, engine.ScanOptions{}); atOnce != text || streamed != text {
			t.Fatalf("in steps\n%sat once\n%sstreamed\n%s", text, atOnce, streamed)
		}
	})
}

func TestAGrowingCSVKeepsItsFirstColumnsAndDialect(t *testing.T) {
	v := newViewedPlayers(t, map[string]string{"delta.columnMapping.mode": "name", "deltafs.view.encoding": "utf-8-bom"})
	file := v.growing(3, engine.CSV)
	v.want(v.mustGrow(file), "")
	v.load("3.csv", "number,name\n1,Cech\n", engine.AppendOptions{})
	v.ok(v.Alter(v.ctx, engine.Alteration{Set: map[string]string{"deltafs.view.delimiter": "|"}, RenameColumns: map[string]string{"name": "player"}}))
	v.load("5.jsonl", `{"number":2,"player":"Bellerin","name":"new"}`, engine.AppendOptions{MergeSchema: true})
	v.ok(v.Update(v.ctx, engine.UpdateOptions{Set: []string{"name='newer'"}, Where: "number = 2"}))
	v.ok(v.Alter(v.ctx, engine.Alteration{DropColumns: []string{"player", "name"}}))
	v.load("8.jsonl", `{"number":3}`, engine.AppendOptions{})
	v.load("9.jsonl", `{"number":"four"}`, engine.AppendOptions{OverwriteSchema: true})
	const start = "\ufeffnumber,name," + viewedChangeColumns +
		"1,Cech,insert,3,T\n2,Bellerin,insert,5,T\n2,Bellerin,delete,6,T\n2,Bellerin,insert,6,T\n3,,insert,8,T\n"
	text := v.mustGrow(file)
	v.want(text[:strings.Index(text, "9,,delete,9")], start)
	v.want(text[strings.LastIndex(text, "3,,delete"):], "3,,delete,9,T\nfour,,insert,9,T\n")
	v.want(v.followed(3, engine.CSV, engine.ScanOptions{Columns: []string{"name"}, Where: "_change_type = 'insert'", Limit: 2}), "\ufeffname\nCech\nBellerin\n")
}

func TestAGrowingFileFailsRatherThanSkips(t *testing.T) {
	v := newViewedPlayers(t, nil)
	testkit.WantError(t, testkit.ErrOf(v.Cached().ChangesFrom(v.ctx, 4, engine.CSV)), engine.ErrNoVersion)
	testkit.WantError(t, v.FollowChanges(v.ctx, io.Discard, 3, engine.CSV, engine.ScanOptions{Where: "nmber > 1"}, time.Hour), engine.ErrBadSelection)
	wantFailure := func(file *engine.GrowingFile, phrase string) {
		t.Helper()
		if _, err := v.grown(file); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got %v, want %q", err, phrase)
		}
	}

	file := v.growing(1, engine.JSONL)
	data, _ := filepath.Glob(v.Location() + "/*.parquet")
	v.ok(nil, os.Rename(data[0], data[0]+".away"))
	wantFailure(file, filepath.Base(data[0]))
	v.ok(nil, os.Rename(data[0]+".away", data[0]))
	v.want(fmt.Sprint(strings.Count(v.mustGrow(file), "\n")), "4")

	// Early bytes are made again from the log, and must come out the same.
	for range 4 {
		v.load("more.csv", "number,name\n1,Cech\n", engine.AppendOptions{})
		v.mustGrow(file)
	}
	v.ok(nil, os.Chtimes(v.commitPath(1), time.Time{}, time.Now().Add(-time.Hour)))
	wantFailure(file, "no longer gives")

	// A cleanup may take every version that the file has seen, but none that it has not.
	caughtUp, behind := v.growing(7, engine.JSONL), v.growing(6, engine.JSONL)
	other := v
	var err error
	other.Table, err = engine.Open(v.ctx, v.Location(), engine.Options{CacheDir: t.TempDir()})
	v.ok(nil, err)
	other.load("7.csv", "number,name\n7,Rosicky\n", engine.AppendOptions{})
	v.ok(other.Checkpoint(v.ctx))
	for version := range 7 {
		v.ok(nil, os.Remove(v.commitPath(version)))
	}
	v.want(v.mustGrow(caughtUp), `{"number":7,"name":"Rosicky","_change_type":"insert","_commit_version":7,"_commit_timestamp":"T"}`+"\n")
	wantFailure(behind, "version 6")

	v.ok(nil, os.RemoveAll(v.Location()))
	for range 9 {
		other.load("new.csv", "id\n1\n", engine.AppendOptions{})
	}
	testkit.WantError(t, testkit.ErrOf(v.grown(caughtUp)), engine.ErrReplaced)
}
