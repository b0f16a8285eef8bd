package tests

import (
	"encoding/hex"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
)

// bulkyRows returns a CSV file of rows of 200 bytes that do not compress.
func bulkyRows(first, n int) string {
	random := rand.NewChaCha8([32]byte{byte(first), byte(first >> 8), byte(first >> 16)})
	text, noise := []byte("id,note\n"), make([]byte, 95)
	for id := first; id < first+n; id++ {
		_, _ = random.Read(noise)
		text = append(hex.AppendEncode(fmt.Appendf(text, "%d,x", id), noise), '\n')
	}
	return string(text)
}

// makeBulkyTable creates src/t with a version and a data file for each count of
// rows, and writes all.csv, which its view must equal.
func (e *env) makeBulkyTable(counts ...int) string {
	e.t.Helper()
	e.sh(`deltafs create src/t --schema 'id long, note string' --property delta.enableDeletionVectors=true`)
	all, next := "id,note\n", 0
	for _, n := range counts {
		rows := bulkyRows(next, n)
		e.write("rows.csv", rows)
		e.sh("deltafs append src/t rows.csv")
		all, next = all+strings.TrimPrefix(rows, "id,note\n"), next+n
	}
	e.write("all.csv", all)
	return all
}

// makeCorrectedTable makes a src/t of 8 files of 200 kB that all need correcting.
// reference/ gets the files that a mount with a healthy cache serves.
func (e *env) makeCorrectedTable() {
	e.t.Helper()
	e.makeBulkyTable(1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000)
	e.sh(`deltafs delete src/t --where 'id % 1000 = 0'; deltafs cat src/t > all.csv`)
	d := e.mount("--cache-dir", "reference-cache")
	e.sh("cp -r mnt/t/latest reference; chmod -R u+w reference")
	d.stop()
}

func readsAll(mount string) string {
	return fmt.Sprintf("cmp all.csv %[1]s/t/latest.csv; diff -r reference %[1]s/t/latest", mount)
}

// cacheUse returns the bytes in a cache directory.
func (e *env) cacheUse(dir string) (bytes int64) {
	_ = filepath.WalkDir(filepath.Join(e.dir, dir), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil // a file may go meanwhile
	})
	return bytes
}

func TestCacheSizeHolds(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.makeCorrectedTable()
	for _, limit := range []int64{1 << 20, 100 << 10} { // some of the files fit, and none
		dir := fmt.Sprint("cache-", limit)
		d := e.mount("--cache-dir", dir, "--cache-size", fmt.Sprint(limit))
		e.sh(readsAll("mnt") + "; cat mnt/t/versions/{1..8}.jsonl > /dev/null")
		d.stop()
		if used := e.cacheUse(dir); used == 0 || used > limit {
			t.Errorf("the cache holds %d bytes, with a limit of %d", used, limit)
		}
	}
}

func TestTwoMountsShareACache(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.makeCorrectedTable()
	e.sh("mkdir other")
	mountBoth := func(flags ...string) (a, b *daemon) {
		return e.mount(flags...), e.mountAt(e.src, e.dir+"/other", flags...)
	}

	a, b := mountBoth("--cache-dir", "cache")
	const entries = `find cache -type f ! -name '*.note' -printf '%i %f\n' | sort`
	made := e.sh(readsAll("mnt") + "; " + entries)
	e.want(readsAll("other")+"; "+entries, made)
	a.stop()
	b.stop()

	// Each now evicts what the other is making or reading.
	mountBoth("--cache-dir", "tight", "--cache-size", "1M")
	e.sh(fmt.Sprintf("(%s) & a=$!; (%s) & wait $!; wait $a", readsAll("mnt"), readsAll("other")))
}

func TestTableSwappedAtOnePathIsNeverStale(t *testing.T) {
	t.Parallel()
	// The twin has the same id, versions, file names, sizes and times, as a test fixture or a repaired backup may.
	swaps := map[string]string{
		"made again": `build new`,
		"diverged":   `cp -a base new; fill new`,
		"twin":       `cp -a src/t new; touch -r new/*.parquet stamp; sed -i s/old/new/g new/*.parquet; touch -r stamp new/*.parquet; sed -i s/old/new/g new/_delta_log/*.json`,
	}
	const define = `
		fill() { printf 'id,name\n1,%s\n2,%s\n3,%s\n' $1 $1 $1 | deltafs append $1; deltafs alter $1 --add-column 'extra int'; }
		build() { deltafs create $1 --schema 'id long, name string'; cp -a $1 base; fill $1; }
	`
	const names = `tail -qn 1 mnt/t/{latest,versions/1,changes/1}.csv | cut -d, -f2; cat mnt/t/{latest,versions/?}/* | grep -ao 'old\|new' | sort -u`
	for name, swap := range swaps {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.sh(define + "build old; mv old src/t")
			d := e.mount("--refresh", "0")
			e.want(names, "old", "old", "old", "old")
			e.sh(define + swap + "; mv src/t old; mv new src/t")
			e.want(names, "new", "new", "new", "new")
			d.stop()
			e.sh("mv src/t new; mv old src/t")
			e.mount()
			e.want(names, "old", "old", "old", "old")
		})
	}
}

func TestDeletingTheCacheLosesNothing(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.makeCorrectedTable()
	d := e.mount("--cache-dir", "cache")
	e.sh(`exec 3< mnt/t/latest.csv; ls -l mnt/t/latest mnt/t/latest.csv; rm -r cache; cmp all.csv - <&3; ` + readsAll("mnt"))
	d.stop()

	e.mount("--cache-dir", "cache")
	e.sh(`(while test ! -e stop; do rm -rf cache 2> /dev/null || true; done) > /dev/null & trap 'touch stop; wait' EXIT
		` + readsAll("mnt") + `
		for n in {1..8}; do deltafs cat src/t --version $n --format tsv | cmp - mnt/t/versions/$n.tsv; done`)
}

func TestTruncatedCacheEntriesAreMadeAgain(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.makeCorrectedTable()
	e.sh("deltafs cat src/t --format parquet > all.parquet")
	const starts = "cmp <(head mnt/t/latest.csv) <(head all.csv); "
	for _, damage := range []string{"true", "truncate -s 100 cache/*/*", "truncate -s 0 cache/*/*"} {
		e.sh(damage)
		d := e.mount("--cache-dir", "cache")
		e.sh(starts + readsAll("mnt") + "; cmp all.parquet mnt/t/latest.parquet")
		d.stop()
	}
}

func TestUnwritableCacheCostsOnlyTime(t *testing.T) {
	t.Parallel()
	e := newUserEnv(t)
	e.makeCorrectedTable()
	d := e.mount("--cache-dir", "cache")
	defer e.sh("chmod -R u+w cache")
	e.sh("cat mnt/t/versions/1.csv > /dev/null; chmod -R a-w cache")
	e.sh("ls -l mnt/t; " + readsAll("mnt") + "; cp rows.csv mnt/t/incoming/")
	wantPhrases(t, d.log(), "--cache-dir", "permission denied")
}

func TestCacheOnAFullDiskCostsOnlyTime(t *testing.T) {
	t.Parallel()
	needRoot(t, "to mount a small disk")
	e := newEnv(t)
	e.makeCorrectedTable()
	e.sh("mkdir disk; mount -t tmpfs -o size=1m none disk")
	t.Cleanup(func() { e.sh("umount disk") })
	d := e.mount("--cache-dir", "disk/cache")
	e.sh(readsAll("mnt"))
	wantPhrases(t, d.log(), "--cache-size", "no space left")

	e.sh("cat /dev/zero > disk/ballast || true")
	e.sh("deltafs cat src/t --format jsonl | cmp - mnt/t/latest.jsonl; cp rows.csv mnt/t/incoming/")

	e.sh("rm disk/ballast; cat mnt/t/versions/1.tsv > /dev/null")
	if used := e.cacheUse("disk/cache"); used < 100_000 {
		t.Errorf("with room again, the cache holds only %d bytes", used)
	}
}

// Whatever is rendered enters the cache, so its growth measures the work.
func TestLookingAtALargeTableRendersLittle(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	all := e.makeBulkyTable(45_000, 45_000)
	d := e.mount("--cache-dir", "cache")
	wantCost := func(script string, least, most int) {
		t.Helper()
		before := e.cacheUse("cache")
		e.sh(script)
		if cost := int(e.cacheUse("cache") - before); cost < least || cost > most {
			t.Errorf("%s\nrendered %d bytes, want %d to %d", script, cost, least, most)
		}
	}
	wantCost("ls -lR mnt; du -a mnt; find mnt -size +1", 0, 4<<10) // the history is listed
	wantCost("cmp <(head mnt/t/latest.csv) <(head all.csv); read line < mnt/t/latest.csv", 1, 32<<10)
	wantCost("head -n 1 mnt/t/latest.jsonl mnt/t/changes/1-2.csv", 1, 64<<10)
	wantCost("stat mnt/t/latest.csv", len(all)-100, len(all)+4<<10)

	e.write("new.csv", bulkyRows(90_000, 100))
	const afterAppend = `cp new.csv mnt/t/incoming/; tail -n +2 new.csv >> all.csv
		test $(stat -c %s mnt/t/latest.csv) = $(stat -c %s all.csv); cmp <(tail mnt/t/latest.csv) <(tail all.csv)`
	wantCost(afterAppend, 19_000, 24<<10)

	// Sizes outlive both the mount and the bytes.
	d.stop()
	e.sh(`find cache -type f ! -name '*.note' -delete`)
	e.mount("--cache-dir", "cache")
	wantCost(afterAppend, 19_000, 24<<10)
}
