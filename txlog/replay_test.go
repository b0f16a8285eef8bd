package txlog

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/txlogtest"
)

func TestReplayCases(t *testing.T) {
	text := string(must(os.ReadFile("testdata/replay.txt"))(t))
	shortVersion := regexp.MustCompile(`\b\d\b`)
	for _, block := range strings.Split(text, "\n== ")[1:] {
		sections := strings.Split(strings.TrimSpace(block), "\n-- ")
		t.Run(sections[0], func(t *testing.T) {
			store := txlogtest.NewStore()
			for _, section := range sections[1 : len(sections)-1] {
				lines := strings.Split(section, "\n")
				name := shortVersion.ReplaceAllString(lines[0], strings.Repeat("0", versionDigits-1)+"$0")
				store.Put(logDir+"/"+strings.Replace(name, "U", strings.Repeat("u", uuidLength), 1), expand(lines[1:]...), time.Now())
			}
			warm := New(store, nil, Options{})
			for _, line := range strings.Split(sections[len(sections)-1], "\n")[1:] {
				query, want, _ := strings.Cut(line, ":")
				want = strings.TrimSpace(want)
				for _, log := range []*Log{warm, New(store, nil, Options{Remote: true})} {
					got, err := ask(t, log, query)
					if part, fails := strings.CutPrefix(want, "!"); fails != (err != nil) || fails && !strings.Contains(err.Error(), part) || !fails && got != want {
						t.Errorf("%s: got %q, %v; want %q", query, got, err, want)
					}
				}
			}
		})
	}
}

func ask(t *testing.T, log *Log, query string) (string, error) {
	if query == "versions" {
		versions, err := log.Versions(t.Context())
		var numbers []string
		for _, v := range versions {
			numbers = append(numbers, strconv.FormatInt(v.Number, 10))
		}
		return strings.Join(numbers, " "), err
	}
	var s *Snapshot
	version, err := strconv.ParseInt(query, 10, 64)
	if err == nil {
		s, err = log.Snapshot(t.Context(), version)
	} else {
		s, err = log.Latest(t.Context())
	}
	if err != nil {
		return "", err
	}
	return show(s), nil
}

func TestLargeCommitsAreCutOnlyBetweenLines(t *testing.T) {
	line := func(path string, length int) string {
		head, tail := fmt.Sprintf(`{"add":{"path":%q,"size":1,"stats":"`, path), `"}}`
		return head + strings.Repeat("x", length-len(head)-len(tail)-1) + tail
	}
	for shift := -2; shift <= 2; shift++ {
		store := txlogtest.NewStore()
		putCommit(store, 0, "start")
		putCommit(store, 1, line("a", chunkBytes+shift), "add b", line("c", 2*chunkBytes+lineSlack), "add d", "")
		if got := show(reopen(t, store)); got != "a b c d" {
			t.Errorf("shift %d: %s", shift, got)
		}
		if commit := must(New(store, nil, Options{}).ReadCommit(t.Context(), 1))(t); len(commit.Adds) != 4 {
			t.Errorf("shift %d: %d adds", shift, len(commit.Adds))
		}
	}
}

func TestAnEndlessLineIsRefused(t *testing.T) {
	store := txlogtest.NewStore()
	store.Put(commitPath(0), make([]byte, maxActionBytes+2*chunkBytes), time.Now())
	testkit.WantError(t, testkit.ErrOf(New(store, nil, Options{}).Latest(t.Context())), errLongLine)
}

func TestDamageNeverLooksLikeAMissingTable(t *testing.T) {
	store := txlogtest.NewStore()
	putCommit(store, 0, "start")
	store.Before = func(op, _ string) error {
		if op == "open" {
			return fs.ErrNotExist
		}
		return nil
	}
	if _, err := New(store, nil, Options{}).Latest(t.Context()); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
}

func TestFilesOfAPartitionShareOneMap(t *testing.T) {
	add := `{"add":{"path":%q,"partitionValues":{"p":"x","q":null},"size":1}}`
	store := txlogtest.NewStore()
	putCommit(store, 0, "start", fmt.Sprintf(add, "a"))
	putCommit(store, 1, fmt.Sprintf(add, "b"))
	s := reopen(t, store)
	a, b := s.File("a").PartitionValues, s.File("b").PartitionValues
	if fmt.Sprintf("%p", a) != fmt.Sprintf("%p", b) || !maps.Equal(a, map[string]string{"p": "x", "q": ""}) {
		t.Fatal(a, b)
	}
}

func TestExpiredTombstonesAreDroppedFromALongLivedLog(t *testing.T) {
	store := txlogtest.NewStore()
	recent := fmt.Sprintf(`{"remove":{"path":"recent","deletionTimestamp":%d}}`, time.Now().UnixMilli())
	putCheckpoint(store, pruneEvery-1, "start", `{"remove":{"path":"old","deletionTimestamp":1}}`, recent)
	log := New(store, nil, Options{})
	before := must(log.Latest(t.Context()))(t)
	after := must(log.Commit(t.Context(), before, appending()))(t)
	if got := []string{show(before), show(after)}; !slices.Equal(got, []string{"-old -recent", "-recent"}) {
		t.Fatal(got)
	}
}
