package tests

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/deltafs/deltafs/internal/testkit"
)

// viewTools check the view $v against the file $want.
var viewTools = map[string]string{
	"cat":         `cat $v | cmp - $want`,
	"cat to file": `cat $v > out; cmp out $want`,
	"cp":          `cp $v out; cmp out $want`,
	"tar":         `tar -cf out $v; tar -xOf out | cmp - $want`,
	"sparse tar":  `tar -cSf out $v; tar -xOf out | cmp - $want`,
	"rsync":       `rsync -a $v out; cmp out $want`,
	"tail":        `cmp <(tail -n 3 $v) <(tail -n 3 $want)`,
	"tail -c":     `cmp <(tail -c 300000 < $v) <(tail -c 300000 $want)`,
	"tac":         `cmp <(tac $v) <(tac $want)`,
	"wc -c":       `test $(wc -c < $v) = $(wc -c < $want)`,
	"sort":        `cmp <(sort $v) <(sort $want)`,
	"dd":          `dd if=$v bs=70001 status=none | cmp - $want`,
	"head":        `head -c 99999999 $v | cmp - $want`,
}

// viewCalls check an open view with system calls, none of which follows a stat.
var viewCalls = map[string]func(t *testing.T, fd int, want string){
	"mmap shared":  func(t *testing.T, fd int, want string) { checkMapping(t, fd, want, unix.MAP_SHARED) },
	"mmap private": func(t *testing.T, fd int, want string) { checkMapping(t, fd, want, unix.MAP_PRIVATE) },
	"random reads": func(t *testing.T, fd int, want string) {
		const seed = 1
		random := rand.New(rand.NewPCG(seed, 0))
		for range testkit.Scale(50, 5000) {
			off, buf := random.IntN(len(want)+100_000), make([]byte, 1+random.IntN(200_000))
			n, err := unix.Pread(fd, buf, int64(off))
			if must(t, err); string(buf[:n]) != want[min(off, len(want)):min(off+len(buf), len(want))] {
				t.Fatalf("%d bytes at %d differ (seed %d)", n, off, seed)
			}
		}
	},
	"seek to the end": func(t *testing.T, fd int, want string) {
		if end, err := unix.Seek(fd, 0, unix.SEEK_END); end != int64(len(want)) {
			t.Errorf("the end is at %d (%v), want %d", end, err, len(want))
		}
	},
	"sendfile": func(t *testing.T, fd int, want string) {
		out, err := unix.Open(t.TempDir()+"/out", unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
		must(t, err)
		defer unix.Close(out)
		total := 0
		for n := 1; n > 0; total += n {
			n, err = unix.Sendfile(out, fd, new(int64(total)), 1<<30)
			must(t, err)
		}
		if total != len(want) {
			t.Fatalf("sent %d bytes, want %d", total, len(want))
		}
		checkMapping(t, out, want, unix.MAP_SHARED)
	},
}

func checkMapping(t *testing.T, fd int, want string, flags int) {
	data, err := unix.Mmap(fd, 0, len(want), unix.PROT_READ, flags)
	must(t, err)
	if string(data) != want {
		t.Error("the mapped bytes differ")
	}
	must(t, unix.Munmap(data))
}

// openBare opens a file without the stat that libraries add.
func openBare(t *testing.T, path string) int {
	t.Helper()
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { _ = unix.Close(fd) })
	return fd
}

func TestToolsSeeTheSameBytesInAViewNeverReadBefore(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "rsync")
	e := newEnv(t)
	all := e.makeBulkyTable(6000, 10, 1, 1500)
	e.mount("--refresh", "0")
	copies := 0
	// Nothing is cached for a table at another path.
	unread := func(t *testing.T, extension string) (*env, string) {
		copies++
		sub, view := e.in(t), fmt.Sprintf("mnt/%d/latest.%s", copies, extension)
		sub.vars = append(sub.vars, "v="+view, "want=all."+extension)
		sub.sh(fmt.Sprintf("rm -f out; cp -al src/t src/%d", copies))
		return sub, view
	}
	const sizeIsTrue = `test $(stat -c %s $v) = $(stat -c %s $want)`
	for name, script := range viewTools {
		t.Run(name, func(t *testing.T) {
			e, _ := unread(t, "csv")
			e.want("exec 2>&1; " + script + "; " + sizeIsTrue) // a warning is a failure too
		})
	}
	for name, check := range viewCalls {
		t.Run(name, func(t *testing.T) {
			e, view := unread(t, "csv")
			check(t, openBare(t, e.dir+"/"+view), all)
			e.sh(sizeIsTrue)
		})
	}
	for _, format := range []string{"tsv", "jsonl", "parquet", "xlsx"} {
		t.Run(format, func(t *testing.T) {
			e.in(t).sh(fmt.Sprintf("deltafs cat src/t --format %[1]s > all.%[1]s", format))
			for _, tool := range []string{"cp", "head"} {
				e, _ := unread(t, format)
				e.sh(viewTools[tool] + "; " + sizeIsTrue)
			}
		})
	}
}

func TestHandleKeepsItsVersionAcrossCommits(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.makeBulkyTable(6000, 1000)
	e.mount("--refresh", "0")
	// One handle has read a little, and the other nothing. Neither has asked for the size.
	e.want(`exec 3< mnt/t/latest.csv 4< mnt/t/latest.csv
		head -c 100 <&3 > start
		cp rows.csv mnt/t/incoming/
		deltafs delete src/t --where 'id > 0'
		wc -l < mnt/t/latest.csv
		cat start - <&3 | cmp - all.csv
		cmp - all.csv <&4
		test $(stat -L -c %s /dev/fd/4) = $(stat -c %s all.csv)`, "2")
}

// Read-ahead past the end races with the read that finds the end, and only seldom wins.
func TestSendfileNeverPadsAViewOfUnknownSize(t *testing.T) {
	t.Parallel()
	e, want := newEnv(t), bulkyRows(0, 8000)
	e.write("rows.csv", want)
	const copies = 150
	e.sh(fmt.Sprintf("deltafs append table rows.csv; for n in $(seq %d); do cp -al table src/$n; done", copies))
	e.mount("--cache-size", "8M")
	for n := 1; n <= copies; n++ {
		fd, err := unix.Open(fmt.Sprintf("%s/%d/versions/0.csv", e.mnt, n), unix.O_RDONLY|unix.O_CLOEXEC, 0)
		must(t, err)
		viewCalls["sendfile"](t, fd, want)
		must(t, unix.Close(fd))
	}
}
