package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestOverwriteOfOnePartitionIsRefused(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`cp good.csv $in/; printf 'id,name\n3,one\n' > one.csv`)
	for _, script := range []string{
		`mkdir -p $o/name=one; cp one.csv $o/name=one/.f; mv $o/name=one/.f $o/name=one/f`,
		`mkdir -p $o/x/year=1/y; cp one.csv $in/.f; mv $in/.f $o/x/year=1/y/f`,
		`mkdir $in/.d; cp one.csv $in/.d; mv $in/.d $o/name=two`,
		`cp one.csv $in/.f; mv $in/.f $o/NAME=one.csv`,
		`mv $rej/f $o/name=one/`,
	} {
		e.wantFailure("o=$in/overwrite; "+script, "Operation not permitted")
		e.wantTable("1", "1,one", "2,two")
	}
	wantPhrases(t, e.sh(`cmp one.csv $rej/f; cat $rej/f.error`), "replace/name/", "name=one")

	// A whole dataset may replace the table, and so may a file that names no column.
	e.sh(`mkdir -p $in/.d/name=one; cp one.csv $in/.d/name=one; mv $in/.d $in/overwrite/all`)
	e.wantTable("2", "3,one")
	e.sh(`cp good.csv $in/.f; mv $in/.f $in/overwrite/export_v=2.csv`)
	e.wantTable("3", "1,one", "2,two")
}

func TestSeveralFilesIntoOverwriteAreRefused(t *testing.T) {
	t.Parallel()
	mount := newToolEnv(t)
	mount.sh(`mkdir -p dir/sub; printf 'id\n1\n' > dir/a.csv; printf 'id\n2\n' > dir/b.csv; printf 'id\n3\n' > dir/sub/c.csv`)
	for name, script := range map[string]string{
		"rsync":         `rsync -a dir/ $in/overwrite/`,
		"rsync delayed": `rsync -a --delay-updates dir/ $in/overwrite/`,
		"mv":            `cp -r dir $in/.d; mv $in/.d/*.csv $in/.d/sub/c.csv $in/overwrite/`,
	} {
		t.Run(name, func(t *testing.T) {
			e, _ := mount.subtable(t)
			e.wantFailure(script, "Operation not permitted")
			e.wantTable("1", "1,")
			wantPhrases(t, e.sh(`cat $rej/b.csv.error`), "overwrite/a.csv", "hidden directory")
			e.sh(`mv $rej/{b,c}.csv $in/`)
			e.wantTable("3", "1,", "2,", "3,")
		})
	}
	// One process may use one name again, or another once it has removed the first.
	mount.sh(`$python -c 'import os, shutil
os.chdir(os.environ["in"] + "/overwrite")
def put(source, name): shutil.copy(os.environ["HOME"] + "/dir/" + source, ".new"); os.rename(".new", name)
put("a.csv", "f"); put("b.csv", "f"); os.remove("f"); put("sub/c.csv", "g")'`)
	mount.wantTable("3", "3,")
}

func TestNamesThatSuggestAWayToWriteAreRefused(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	for _, dir := range strings.Fields(`As as/bank/as lines/as DELETE Overwrite once/Overwrite once/once once/merge-schema/once
		overwrite/upsert upsert/id/overwrite upsert/id/once/upsert day/delete .batch/update`) {
		e.wantFailure(`mkdir -p $in/`+dir, "Operation not permitted")
	}
	e.sh(`mkdir $in/.d; cp good.csv $in/.d; cp good.csv $in/.f; ! cp bad.csv $in/`)
	for _, script := range []string{`mv $in/.d $in/Delete`, `mv $in/.f $in/As`, `cp good.csv $in/DELETE`, `mv $rej/bad.csv $in/once/update`} {
		e.wantFailure(script, "Operation not permitted")
	}
	e.wantTable("0")
	wantPhrases(t, e.daemon.log(), "incoming/DELETE was refused", "overwrite/ has no meaning inside upsert/")

	e.want(`for f in deleted/f orders/lines/f us/as/f once/2024/f day/update delete.csv; do
			mkdir -p $in/$(dirname $f); cp good.csv $in/$f
		done; readlink $in/../at/now`, "../versions/6")
}

func TestWaysNestInAnyOrder(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`printf 'id,name,age\n1,one,9\n' > wide.csv; cp wide.csv $in/once/merge-schema/; cp wide.csv $in/merge-schema/once/`)
	e.wantTable("1", "1,one,9")
	e.sh(`printf 'id,city\n2,Oslo\n' > $in/.f; mv $in/.f $in/overwrite/once/merge-schema/f.csv`)
	e.wantTable("2", "2,,,Oslo")
	// A nested way is listed only while it holds something, so a walk ends soon.
	e.want(`ls $in/upsert/id/once/merge-schema; touch $in/upsert/name/once/.f; cd $in; find upsert`,
		"upsert", "upsert/name", "upsert/name/once", "upsert/name/once/.f")
}

func TestWriterKilledWhileTheMountHasNoDescriptorsCommitsNothing(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "prlimit")
	for _, settle := range []string{"0", "10ms"} {
		t.Run("settle "+settle, func(t *testing.T) {
			t.Parallel()
			e := newDropEnv(t, "--settle", settle)
			e.sh(fmt.Sprintf(`limit=$(prlimit --pid %[1]d --nofile --noheadings --output SOFT)
				bash -c 'exec > $in/f.csv; echo "$(cat good.csv)"; exec sleep 600' &
				until test -s $in/f.csv && test $(cat /proc/$!/comm) = sleep; do sleep 0.01; done
				prlimit --pid %[1]d --nofile=3:; kill -9 $!; wait $! || true; prlimit --pid %[1]d --nofile=$((limit)):`, e.daemon.cmd.Process.Pid))
			// There was no descriptor to move it with either.
			e.wantFailure(`mv $in/f.csv $in/g.csv`, "Input/output error")
			e.wantTable("0")
			wantPhrases(t, e.sh(`cmp good.csv $rej/g.csv; cat $rej/g.csv.error`), "may be cut short", "descriptors")
		})
	}
}

func TestSyncedLinesOfALoggerAreKept(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t, "--spool-size", "10000")
	e.vars = append(e.vars, "python="+testkit.PythonPath(t))
	e.sh(`(echo id; seq 300) > log.csv; export a=log.csv
		f=$in/ended.csv ` + python(`f.write(data); os.fsync(f.fileno()); os.kill(os.getpid(), 15)`) + ` || true
		f=$in/full.csv ` + python(`f.write(data); os.fsync(f.fileno()); f.write(bytes(10000))`) + ` || true`)
	e.wantTable("0")
	e.want(`cmp log.csv $rej/ended.csv; cmp -n $(wc -c < log.csv) log.csv $rej/full.csv; cat $rej/*.error | grep -c 'may be cut short'`, "2")
	e.want(`mv $rej/ended.csv $in/; wc -l < $in/../latest.csv`, "301")
}
