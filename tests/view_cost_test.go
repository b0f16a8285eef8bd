package tests

import "testing"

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
