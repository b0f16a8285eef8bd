package tests

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"testing"
)

// Every job is larger than this budget, so each runs alone. One stream's reader never
// reads on, and one file stays open unread.
func TestTinyMemoryBudget(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.makeBulkyTable(6000, 6000)
	e.sh(`deltafs delete src/t --where 'id = 7'; deltafs cat src/t > all.csv; deltafs cat src/t --format parquet > all.parquet
		awk -F, '{print $0 "," (NR == 1 ? "part" : $1 % 3)}' rows.csv > parts.csv
		for n in 1 2 3; do deltafs create src/p$n --schema 'id long, note string, part int' --partition-by part; done`)
	d := e.mount("-o", "memory=1K", "--metrics", "127.0.0.1:0")
	e.sh(`exec 3< mnt/t/stream/latest.csv 4< mnt/t/latest.jsonl
		dd bs=100 count=1 status=none <&3 > resumed.csv
		pids=()
		run() { "$@" & pids+=($!); }
		for n in 1 2 3; do run cp parts.csv mnt/p$n/incoming/; done
		run cp parts.csv mnt/p1/incoming/upsert/id,part/
		run cmp all.csv mnt/t/latest.csv
		run cmp all.parquet mnt/t/latest.parquet
		run cmp all.csv mnt/t/stream/latest.csv
		run cp -r mnt/t/latest corrected
		for pid in ${pids[@]}; do wait $pid; done
		cat <&3 >> resumed.csv; cmp all.csv resumed.csv
		for n in 2 3; do cmp <(sort parts.csv) <(sort mnt/p$n/latest.csv); done
		cmp <(sort parts.csv) <(sort -u mnt/p1/latest.csv)`)

	log, err := os.ReadFile(d.logPath)
	must(t, err)
	url := string(regexp.MustCompile(`http://\S+/metrics`).Find(log))
	eventually(t, "jobs have waited, and all memory is back", func() bool {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		must(t, err)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		must(t, err)
		return regexp.MustCompile(`(?s)\ndeltafs_memory_reserved_bytes 0\n.*_wait_seconds_count [1-9].*_waiting_requests 0\n`).Match(text)
	})
}
