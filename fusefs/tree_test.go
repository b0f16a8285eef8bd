package fusefs

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/live"
	"github.com/deltafs/deltafs/internal/testkit"
)

func TestTree(t *testing.T) {
	m := mount(t)
	table := m.table("shop/t", "day")
	table.append("id,day\n1,a\n")
	between := time.Now().Add(20 * time.Millisecond)
	time.Sleep(50 * time.Millisecond)
	table.append("id,day\n2,b/c\n")

	m.wantNames("", "shop")
	m.wantNames("shop/t", "README at changes history.csv history.jsonl incoming latest latest.csv rejected schema.json versions")
	m.wantNames("shop/t/versions", "0 1 2")
	m.wantNames("shop/t/latest", "day=a day=b%2Fc")
	m.wantNames("shop/t/at/"+between.Format(time.RFC3339Nano), "day=a")
	m.wantNames("shop/t/changes", "")
	m.wantContent("shop/t/at/now.tsv", "id\tday\n1\ta\n2\tb/c\n")
	m.wantContent("shop/t/versions/1.csv", "id,day\n1,a\n")
	m.wantContent("shop/t/versions/0.schema.json", m.read("shop/t/schema.json"))
	if changes := m.read("shop/t/changes/2.csv"); !strings.Contains(changes, "\n2,b/c,insert,2,") {
		t.Errorf("changes/2.csv holds %q", changes)
	}
	for _, name := range strings.Fields("versions/3 versions/3.csv at/2001-01-01 changes/3.csv error.txt _delta_log latest/day=z") {
		testkit.WantError(t, errOf(os.Stat(m.path("shop/t/"+name))), syscall.ENOENT)
	}
	for _, name := range strings.Fields("latest.csv latest/new versions/0/new new") {
		testkit.WantError(t, os.WriteFile(m.path("shop/t/"+name), nil, 0o644), syscall.EROFS)
	}
	testkit.WantError(t, os.Remove(m.path("shop/t/latest.csv")), syscall.EROFS)
	testkit.WantError(t, os.Rename(m.path("shop/t/latest.csv"), m.path("shop/t/incoming/x")), syscall.EROFS)

	if at, ok := Locate(m.path("shop/t")); !ok || at != (Location{Source: m.src, Dir: "shop/t"}) {
		t.Errorf("Locate gives %+v, %v", at, ok)
	}
	var disk syscall.Statfs_t
	if must(t, syscall.Statfs(m.mnt, &disk)); disk.Blocks == 0 || disk.Bavail > disk.Blocks {
		t.Errorf("statfs gives %+v", disk)
	}
}

func TestBrokenTableIsEIOAndAffectsNoOther(t *testing.T) {
	m := mount(t)
	m.table("good").append("id\n1\n")
	m.table("bad").append("id\n2\n")
	m.wantContent("bad/latest.csv", "id,day\n2,\n")
	commit := m.src + "/bad/_delta_log/00000000000000000002.json"
	must(t, os.WriteFile(commit, []byte(`{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["teleport"],"writerFeatures":["teleport"]}}`), 0o644))

	testkit.WantError(t, errOf(os.ReadDir(m.path("bad/latest"))), syscall.EIO)
	testkit.WantError(t, errOf(os.ReadFile(m.path("bad/latest.csv"))), syscall.EIO)
	if reason := m.read("bad/error.txt"); !strings.Contains(reason, "teleport") || !strings.Contains(m.log.String(), "teleport") {
		t.Errorf("error.txt holds %q, and the log %q", reason, m.log)
	}
	m.wantContent("bad/versions/1.csv", "id,day\n2,\n")
	m.wantContent("good/latest.csv", "id,day\n1,\n")

	must(t, os.Remove(commit))
	m.wantContent("bad/latest.csv", "id,day\n2,\n")
	testkit.WantError(t, errOf(os.Stat(m.path("bad/error.txt"))), syscall.ENOENT)
}

func TestTableMadeAgainIsNoticed(t *testing.T) {
	m := mount(t, func(o *Options) { o.Refresh = 100 * time.Millisecond })
	for _, day := range []string{"a", "bb"} {
		must(t, os.RemoveAll(m.src+"/t"))
		m.table("t", "day").append("id,day\n1," + day + "\n")
		time.Sleep(120 * time.Millisecond)
		m.wantNames("t/latest", "day="+day)
		m.wantNames("t/versions/1", "day="+day)
		m.wantContent("t/latest.csv", "id,day\n1,"+day+"\n")
		m.wantContent("t/versions/1.csv", "id,day\n1,"+day+"\n")
	}
}

func TestOwnCommitShowsAtOnceAndOthersAfterRefresh(t *testing.T) {
	m := mount(t, func(o *Options) { o.Refresh = time.Hour })
	must(t, os.Mkdir(m.path("t"), 0o755))
	other := m.table("t")
	must(t, os.WriteFile(m.path("t/incoming/a.csv"), []byte("id\n1\n"), 0o644))
	m.wantContent("t/latest.csv", "id,day\n1,\n")
	files := len(m.list("t/latest"))
	other.append("id\n2\n")
	m.wantContent("t/latest.csv", "id,day\n1,\n")
	must(t, os.WriteFile(m.path("t/incoming/a.csv"), []byte("id\n3\n"), 0o644))
	m.wantContent("t/at/now.csv", "id,day\n1,\n2,\n3,\n")
	if got := len(m.list("t/latest")); got != files+2 {
		t.Errorf("latest/ went from %d files to %d", files, got)
	}
}

func TestFirstDropsRaceToCreateATable(t *testing.T) {
	m := mount(t)
	var drops sync.WaitGroup
	for i := range 8 {
		drops.Go(func() {
			if err := os.WriteFile(m.path(fmt.Sprintf("incoming/%d.csv", i)), []byte("id\n1\n"), 0o644); err != nil {
				t.Error(err)
			}
		})
	}
	drops.Wait()
	m.wantContent("latest.csv", "id\n"+strings.Repeat("1\n", 8))
}

// partitions returns rows in n partitions whose names start with prefix.
func partitions(prefix string, n int) string {
	rows := "id,day\n"
	for i := range n {
		rows += fmt.Sprintf("1,%s%0200d\n", prefix, i)
	}
	return rows
}

func TestOneListingShowsOneVersion(t *testing.T) {
	const n = 100 // several requests' worth
	m := mount(t)
	table := m.table("t", "day")
	table.append(partitions("a", n))
	dir, err := os.Open(m.path("t/latest"))
	must(t, err)
	defer dir.Close()
	old, err := dir.Readdirnames(1)
	must(t, err)
	left := filepath.Join("t/latest", old[0], m.list("t/latest/" + old[0])[0])

	table.write(partitions("b", n), engine.AppendOptions{Overwrite: true})
	during := m.list("t/latest")
	rest, err := dir.Readdirnames(-1)
	must(t, err)
	dir.Close()
	for i, names := range [][]string{append(old, rest...), during, m.list("t/latest"), m.list("t/latest")} {
		prefix := "day=" + string("abbb"[i])
		if len(names) != n || strings.Count(strings.Join(names, " "), prefix) != n {
			t.Errorf("listing %d has %d names, not all %s", i, len(names), prefix)
		}
	}
	if !strings.HasPrefix(m.read(left), "PAR1") {
		t.Error("a file that has left latest/ does not open")
	}
}

func TestOpenViewKeepsItsVersion(t *testing.T) {
	m := mount(t)
	table := m.table("t")
	table.append("id\n1\n")
	view, err := os.Open(m.path("t/latest.csv"))
	must(t, err)
	defer view.Close()
	for range live.KeptVersions + 2 {
		table.append("id\n2\n")
		m.read("t/latest.csv")
	}
	info, err := view.Stat()
	must(t, err)
	content, err := io.ReadAll(view)
	if must(t, err); string(content) != "id,day\n1,\n" || info.Size() != int64(len(content)) {
		t.Errorf("got %q, of size %d", content, info.Size())
	}
}

// noise returns rows that do not compress.
func noise(rows int) string {
	random := rand.New(rand.NewPCG(1, 2))
	var b strings.Builder
	b.WriteString("id,day\n")
	for i := range rows {
		fmt.Fprintf(&b, "%d,x%x%x\n", i, random.Uint64(), random.Uint64())
	}
	return b.String()
}

func TestLookupsDoNotSpoilASizeThatIsBeingMeasured(t *testing.T) {
	m := mount(t)
	rows := noise(60_000)
	m.table("t").append(rows)
	var readers sync.WaitGroup
	for i := range 8 {
		readers.Go(func() {
			time.Sleep(time.Duration(i) * time.Millisecond)
			view, err := os.Open(m.path("t/latest.csv"))
			if err != nil {
				t.Error(err)
				return
			}
			defer view.Close()
			if end, err := view.Seek(0, io.SeekEnd); end != int64(len(rows)) {
				t.Errorf("the end is at %d (%v), want %d", end, err, len(rows))
			}
		})
	}
	readers.Wait()
	m.wantContent("t/latest.csv", rows)
}

func TestHeadDoesNotWaitForTheSize(t *testing.T) {
	m := mount(t)
	table := m.table("t")
	table.append(noise(60_000))
	first, _ := filepath.Glob(m.src + "/t/*.parquet")
	table.append("id\n1\n")
	all, _ := filepath.Glob(m.src + "/t/*.parquet")
	for _, file := range all {
		if file != first[0] {
			must(t, os.Remove(file))
		}
	}
	fd, err := syscall.Open(m.path("t/latest.csv"), syscall.O_RDONLY, 0)
	must(t, err)
	defer syscall.Close(fd)
	head := make([]byte, 9)
	if must(t, errOf(syscall.Read(fd, head))); string(head) != "id,day\n0," {
		t.Errorf("the view starts with %q", head)
	}
	testkit.WantError(t, errOf(os.Stat(m.path("t/latest.csv"))), syscall.EIO)
}

func TestOpenDataFileOutlivesItsRemoval(t *testing.T) {
	for _, noPassthrough := range []bool{false, true} {
		m := mount(t, func(o *Options) { o.NoPassthrough = noPassthrough })
		m.table("t").append(noise(60_000))
		stored, _ := filepath.Glob(m.src + "/t/*.parquet")
		want, err := os.ReadFile(stored[0])
		if must(t, err); len(want) < passthroughSize {
			t.Fatalf("the file has only %d bytes", len(want))
		}
		name := "t/latest/" + m.list("t/latest")[0]
		file, err := os.Open(m.path(name))
		must(t, err)
		second, err := os.Open(m.path(name))
		must(t, err)
		second.Close()
		must(t, os.Remove(stored[0]))
		got, err := io.ReadAll(file)
		file.Close()
		if must(t, err); string(got) != string(want) {
			t.Errorf("read %d bytes of %d, or others", len(got), len(want))
		}
		testkit.WantError(t, errOf(os.ReadFile(m.path(name))), syscall.EIO)
	}
}

func TestMissingSmallFileIsEIOOnceItHasLeftMemory(t *testing.T) {
	m := mount(t)
	m.table("t").append("id\n1\n")
	stored, _ := filepath.Glob(m.src + "/t/*.parquet")
	want, err := os.ReadFile(stored[0])
	must(t, err)
	name := "t/latest/" + m.list("t/latest")[0]
	m.wantContent(name, string(want))
	must(t, os.Remove(stored[0]))
	m.wantContent(name, string(want))
	testkit.Eventually(t, "the file fails", func() bool {
		for range smallFileSweeps + 1 {
			m.fs.sweep()
		}
		return errors.Is(errOf(os.ReadFile(m.path(name))), syscall.EIO)
	})
}
