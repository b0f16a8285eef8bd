package tests

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const ordersColumns = "id long, customer long, placed timestamp, country string, status string, quantity int, price decimal(10,2), paid boolean, note string"

// ordersCSV returns n orders with ids from first on. Each has the given status.
func ordersCSV(first, n int, status string) string {
	random := rand.New(rand.NewPCG(uint64(first), 0))
	var text strings.Builder
	text.WriteString("id,customer,placed,country,status,quantity,price,paid,note\n")
	for id := first; id < first+n; id++ {
		fmt.Fprintf(&text, "%d,%d,2024-05-%02dT12:00:00.000000Z,c%d,%s,%d,%d.50,%v,n%x\n",
			id, random.IntN(1e5), 1+id%28, id%20, status, 1+id%9, random.IntN(1000), id%2 == 0, random.Uint64())
	}
	return text.String()
}

// makeOrders makes src/orders, with a version and a data file for each run of ids.
func (e *env) makeOrders(files, rowsEach int, flags string) {
	e.t.Helper()
	e.sh(`deltafs create src/orders --schema '` + ordersColumns + `' ` + flags)
	for i := range files {
		e.write("orders.csv", ordersCSV(i*rowsEach, rowsEach, "new"))
		e.sh(`deltafs append src/orders orders.csv`)
	}
}

func TestAThousandDropsBecomeOneFile(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	for first := 0; first < 1000; first += 100 {
		e.sh(fmt.Sprintf(`for n in $(seq %d %d); do printf 'id,name\n%%d,n%%d\n' $n $n > $in/$n.csv; done`, first, first+99))
	}
	const sameRows = `tail -n +2 mnt/t/latest.csv | diff - <(seq 0 999 | sed 's/.*/&,n&/')`
	e.want(sameRows+`; ls mnt/t/latest | wc -l; deltafs describe mnt/t | grep -c optimize`, "1000", "1")

	e.want(`deltafs optimize mnt/t; deltafs vacuum mnt/t --retain 0 --force | wc -l`, "1000")
	e.want(`find src/t -type f -not -path '*/_delta_log/*' | wc -l`, "1")
	e.await(`test $(ls mnt/t/latest | wc -l) = 1`)
	e.sh(sameRows + `; cmp mnt/t/latest/*.parquet src/t/*.parquet; deltafs verify --deep mnt/t`)
}

func TestReadersAcrossOptimizeAndVacuum(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--no-passthrough"}, {"--no-passthrough", "--cache-size", "64KiB"}} {
		t.Run(strings.Join(flags, " "), func(t *testing.T) {
			t.Parallel()
			e := newEnv(t)
			// Version 5 has plain files, one with a deletion vector, and a tiny one.
			e.makeOrders(3, 20000, "--property delta.enableDeletionVectors=true")
			e.write("tiny.csv", ordersCSV(1e6, 2, "new"))
			e.sh(`deltafs append src/orders tiny.csv; deltafs delete src/orders --where 'id = 7'`)

			// Another mount gives the right bytes, so that this one's caches stay cold.
			reference := e.mount("--cache-dir", "other-cache")
			e.sh(`mkdir right; cd mnt/orders; cp -r --no-preserve=mode --parents versions/{2,3,5} versions/{2,3,5}.{csv,jsonl,parquet} changes/{1,5}.csv ~/right`)
			reference.stop()
			e.mount(flags...)

			e.want(`
				# begin opens a file and reads a little. finish reads the rest, and says how that ended.
				declare -A fds
				begin() { mkdir -p got/${1%/*}; exec {fd}<mnt/orders/$1; fds[$1]=$fd; dd bs=100 count=1 status=none <&$fd >got/$1; }
				finish() { cat <&${fds[$1]} >>got/$1 2>errors && cmp got/$1 right/$1; }
				isEIO() { grep -q 'Input/output error' errors || { echo "$1: $(cat errors)"; false; }; }

				data=$(cd right; ls versions/5/*) views='versions/5.csv versions/3.jsonl versions/2.parquet changes/1.csv'
				for name in $data $views; do begin $name; done
				stat mnt/orders/versions/3.csv mnt/orders/versions/2/* >/dev/null
				deltafs optimize mnt/orders
				deltafs vacuum mnt/orders --retain 0 --force | grep -c parquet

				for name in $data; do finish $name || echo "$name: $(cat errors)"; done
				for name in $views; do finish $name || isEIO $name; done
				for name in $(cd right; find . -type f); do
					if cat mnt/orders/$name >whole 2>errors; then cmp whole right/$name; else isEIO $name; fi
				done`, "4")
			e.sh(`deltafs cat mnt/orders | cmp - right/versions/5.csv`)
		})
	}
}

func TestAutoCompactLosesNoDrop(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`deltafs alter src/t --set delta.autoOptimize.autoCompact=true
		drop() { for n in $(seq $1 $2); do printf 'id,name\n%d,x\n' $n > .$n; cp .$n $in/$n.csv; done; }
		drop 1 80 & first=$!
		drop 81 160; wait $first`)
	e.await(`test $(ls mnt/t/latest | wc -l) -lt 50`)
	e.want(`tail -n +2 mnt/t/latest.csv | cut -d, -f1 | sort -n | diff - <(seq 160)
		last=$(basename $(readlink mnt/t/at/now)); grep -c ,insert, mnt/t/changes/1-$last.csv; ls $rej`, "160")
}

func TestUpsertInOneFilesRangeReadsAndRewritesOnlyThatFile(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.makeOrders(5, 5000, "")
	e.write("changed.csv", ordersCSV(12000, 1000, "shipped"))
	e.mount()
	// With the other data files away, any read of them would fail.
	e.want(`deltafs cat src/orders --where 'id NOT BETWEEN 12000 AND 12999' | cat - <(tail -n +2 changed.csv) | sort > wanted
		paths() { grep "^{\"$1\"" src/orders/_delta_log/*0$2.json | grep -o '"path":"[^"]*' | cut -d'"' -f4; }
		mkdir away; for version in 1 2 4 5; do mv src/orders/$(paths add $version) away/; done
		cp changed.csv mnt/orders/incoming/upsert/id/
		mv away/* src/orders/
		diff <(paths remove 6) <(paths add 3)
		sort mnt/orders/latest.csv | cmp - wanted
		deltafs cat src/orders --columns id --version 6 | wc -l
		grep -c ,insert, mnt/orders/changes/6.csv; grep -c ,delete, mnt/orders/changes/6.csv`, "25001", "1000", "1000")
}
