package tests

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

var (
	firstFour  = []string{"9,Lacazette,France", "14,Aubameyang,Gabon", "17,Iwobi,Nigeria", "23,Welbeck,England"}
	secondFour = []string{"10,Ozil,Germany", "11,Torreira,Uruguay", "15,Maitland-Niles,England", "34,Xhaka,Switzerland"}
)

func squadCSV(rows ...string) string {
	return "number,name,country\n" + strings.Join(rows, "\n") + "\n"
}

func TestWalkthrough(t *testing.T) {
	for name, makeEnv := range map[string]func(*testing.T) *env{"ThisUser": newEnv, "OrdinaryUser": newUserEnv} {
		t.Run(name, func(t *testing.T) {
			e := makeEnv(t)
			walkThrough(e, e.src)

			table := filepath.Join(e.src, "arsenal")
			before := e.sh("cat mnt/arsenal/latest.csv")
			t.Run("DeltaRSReadsEveryVersion", func(t *testing.T) { checkWalkthroughVersions(t, table) })
			e.sh("rm src/arsenal/_delta_log/0000000000000000000?.json")
			e.want("deltafs cat src/arsenal", before)
			e.want("cat mnt/arsenal/latest.csv", before)
			t.Run("DeltaRSReadsTheCheckpoint", func(t *testing.T) {
				if got, want := testkit.DeltaRows(t, table, -1)[0], walkthroughRows(10); !slices.Equal(got, want) {
					t.Errorf("got %q, want %q", got, want)
				}
			})
			e.want("cd src/arsenal/_delta_log; ls *.checkpoint.*", "00000000000000000010.checkpoint.parquet")
		})
	}
}

// walkThrough mounts source, and takes the table arsenal in it to version 10.
func walkThrough(e *env, source string) {
	e.write("first.csv", squadCSV(firstFour...))
	e.write("second.csv", squadCSV(secondFour...))
	e.write("ramsey.jsonl", `{"number":"8","name":"Ramsey","country":"Wales"}`+"\n")
	e.write("next.csv", "number,name,country,next_club\n8,Ramsey,Wales,Juventus\n")
	e.sh(`deltafs create typed --schema 'number int, name string, country string'; deltafs append typed first.csv
		deltafs cat typed --format parquet > first.parquet
		deltafs append mistyped ramsey.jsonl; deltafs cat mistyped --format parquet > ramsey.parquet`)
	e.mountAt(source, e.mnt)

	e.sh("mkdir mnt/arsenal; cp first.parquet mnt/arsenal/incoming/")
	// An object store's clock counts whole seconds.
	between := e.sh("sleep 1.1; date -u +%FT%T.%3NZ; sleep 1.1")
	eight := squadCSV(slices.Concat(firstFour, secondFour)...)
	e.want("cp second.csv mnt/arsenal/incoming/; cat mnt/arsenal/latest.csv; echo", eight)
	e.want("cmp first.csv mnt/arsenal/versions/0.csv; cmp first.csv mnt/arsenal/at/" + between + ".csv")
	e.want("basename $(realpath mnt/arsenal/at/"+between+")", "0")
	e.want("cd mnt/arsenal; diff versions/0.csv versions/1.csv | sed -n 's/^[<>] //p'", secondFour...)

	for _, name := range []string{"ramsey.jsonl", "ramsey.parquet"} {
		e.wantFailure("cp "+name+" mnt/arsenal/incoming/", name)
		wantPhrases(e.t, e.sh("cat mnt/arsenal/rejected/"+name+".error"), "number", "string", "integer")
		e.want("cmp "+name+" mnt/arsenal/rejected/"+name+"; cat mnt/arsenal/latest.csv; echo", eight)
	}

	e.wantFailure("cp next.csv mnt/arsenal/incoming/", "next.csv")
	wantPhrases(e.t, e.sh("cat mnt/arsenal/rejected/next.csv.error"), "country string", "next_club string", "merge-schema/")
	e.sh("cd mnt/arsenal; mv rejected/next.csv incoming/merge-schema/")
	e.want("sed -n '1,2p;$p' mnt/arsenal/latest.csv", "number,name,country,next_club", "9,Lacazette,France,", "8,Ramsey,Wales,Juventus")
	e.want("cat mnt/arsenal/versions/1.csv; echo", eight)

	e.sh(`for n in $(seq 3 10); do printf 'number,name\n%d,Youth\n' $((n + 40)) > youth.csv; cp youth.csv mnt/arsenal/incoming/$n.csv; done`)
	e.want("ls mnt/arsenal/versions | sort -n | xargs", "0 1 2 3 4 5 6 7 8 9 10")
}

// walkthroughRows returns a version's rows as testkit.DeltaRows spells them.
func walkthroughRows(version int) []string {
	var rows []string
	for _, line := range slices.Concat(firstFour, secondFour)[:4*min(version+1, 2)] {
		cells := strings.Split(line, ",")
		rows = append(rows, fmt.Sprintf(`[%s,%q,%q%s]`, cells[0], cells[1], cells[2], strings.Repeat(",null", min(version/2, 1))))
	}
	if version >= 2 {
		rows = append(rows, `[8,"Ramsey","Wales","Juventus"]`)
	}
	for n := 3; n <= version; n++ {
		rows = append(rows, fmt.Sprintf(`[%d,"Youth",null,null]`, n+40))
	}
	slices.Sort(rows)
	return rows
}

func checkWalkthroughVersions(t *testing.T, location string) {
	versions := testkit.DeltaRows(t, location, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10)
	for version := range 11 {
		if want := walkthroughRows(version); !slices.Equal(versions[version], want) {
			t.Errorf("version %d: got %q, want %q", version, versions[version], want)
		}
	}
}

// TestDemo runs the commands that the demo prints, as they are.
func TestDemo(t *testing.T) {
	e := newUserEnv(t)
	d := e.serve(filepath.Join(e.dir, "demo", "mnt"), "demo", "demo")
	eventually(t, "the demo prints its guide", func() bool { return strings.Contains(d.log(), "Ctrl-C") })
	wantPhrases(t, e.sh("deltafs describe demo/mnt/arsenal"), "number integer, name string, country string")
	var commands []string
	for line := range strings.Lines(d.log()) {
		if strings.HasPrefix(line, "  ") {
			commands = append(commands, line)
		}
	}
	o := e.try("set +e\n" + strings.Join(commands, ""))
	wantPhrases(t, o.stdout, squadCSV(slices.Concat(firstFour, secondFour)...), "name\nWelbeck\nXhaka\n", "009LACAZETTE       France      \n",
		`column "number"`, "10,Ozil,Germany,delete,3,", "10,Oezil,Germany,insert,3,", "signing.csv", "> 34,Xhaka")
	if failures := strings.Count(o.stderr, "\n"); failures != strings.Count(d.log(), "# fails") {
		t.Errorf("%d commands failed:\n%s", failures, o.stderr)
	}
	if status := d.signal(syscall.SIGINT); status != 0 {
		t.Errorf("exit status %d", status)
	}
	e.want("ls", "mnt", "src")
}

func TestAnotherWritersCommitShowsAfterTheRefreshInterval(t *testing.T) {
	e := newEnv(t)
	const write = `
import sys, deltalake, pyarrow
deltalake.write_deltalake(sys.argv[1], pyarrow.table({"n": [int(sys.argv[2])]}), mode="append")`
	testkit.Python(t, write, e.src, "1")
	e.mount()
	// The reader keeps every cache fresh up to the moment of the commit.
	testkit.Python(t, `
import os, sys, threading
def look():
    while True:
        os.listdir(sys.argv[3] + "/latest"), os.listdir(sys.argv[3] + "/versions"), open(sys.argv[3] + "/latest.csv").read()
threading.Thread(target=look, daemon=True).start()`+write, e.src, "2", e.mnt)
	e.want("sleep 1; cat mnt/latest.csv; ls mnt/latest | wc -l; ls mnt/versions", "n", "1", "2", "2", "0", "1")
}
