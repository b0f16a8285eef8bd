package tests

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// What a dropEnv's files hold: good.csv fits the table, and bad.csv does not.
const (
	goodRows = "id,name\n1,one\n2,two\n"
	badRows  = "id,name\n1,one\ntwo,2\n"
)

// dropEnv is an env with a mount of tables (id long, name string), all empty at version 0.
type dropEnv struct {
	*env
	daemon *daemon
}

func newDropEnv(t *testing.T, flags ...string) dropEnv {
	t.Helper()
	return dropEnvIn(newEnv(t), flags...)
}

func dropEnvIn(e *env, flags ...string) dropEnv {
	e.t.Helper()
	e.write("good.csv", goodRows)
	e.write("bad.csv", badRows)
	e.sh(`deltafs create --schema 'id long, name string' empty && cp -r empty src/t`)
	e.vars = append(e.vars, "in=mnt/t/incoming", "rej=mnt/t/rejected")
	return dropEnv{e, e.mount(flags...)}
}

// subtable returns the env for a subtest, with a fresh table in $in and $rej.
func (e dropEnv) subtable(t *testing.T) (sub dropEnv, table string) {
	t.Helper()
	dir, err := os.MkdirTemp(e.src, "t")
	must(t, err)
	name := strings.TrimPrefix(dir, e.src+"/")
	sub = dropEnv{e.in(t), e.daemon}
	sub.vars = append(sub.vars, "in=mnt/"+name+"/incoming", "rej=mnt/"+name+"/rejected")
	sub.sh(`cp -r empty/. src/` + name)
	return sub, name
}

// wantTable checks the version and the rows that the mount shows now.
func (e dropEnv) wantTable(version string, rows ...string) {
	e.t.Helper()
	e.want(`basename $(readlink $in/../at/now); tail -n +2 $in/../latest.csv`, append([]string{version}, rows...)...)
}

// await waits until a script succeeds.
func (e dropEnv) await(script string) {
	e.t.Helper()
	eventually(e.t, script, func() bool { return e.try(script).status == 0 })
}

func TestDropCreatesATableInANewDirectory(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("good.csv", goodRows)
	e.mount()
	e.want(`ls mnt`, "incoming", "rejected")
	e.want(`mkdir -p mnt/shop/sales; ls mnt mnt/shop mnt/shop/sales`,
		"mnt:", "shop", "", "mnt/shop:", "sales", "", "mnt/shop/sales:", "incoming", "rejected")
	e.want(`cp good.csv mnt/shop/sales/incoming/; cat mnt/shop/sales/latest.csv`, "id,name", "1,one", "2,two")
	e.wantFailure(`mkdir mnt/shop/sales/x`, "Read-only file system")
	e.wantFailure(`rmdir mnt/shop/sales`, "not empty")
	e.want(`mkdir mnt/shop/x; rmdir mnt/shop/x; ls src/shop`, "sales")
}

func TestTemporaryNamesWaitForARename(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	const names = `.x _x x._COPYING_ x.tmp x.part x.partial x.crdownload x.filepart 'x~' '~$x'`
	e.sh(`for name in ` + names + `; do cp -T good.csv "$in/$name"; done; mv $in/.x $in/.y; cmp good.csv $in/.y`)
	e.wantTable("0")
	e.sh(`echo 3,three >> $in/x.part; mv $in/x.part $in/x.csv`)
	e.wantTable("1", "1,one", "2,two", "3,three")
	e.sh(`mv $in/x.csv $in/y.csv; rm $in/x.tmp`) // neither commits
	e.wantTable("1", "1,one", "2,two", "3,three")
	e.want(`grep -c x.csv $in/../history.csv`, "1")
}

func TestFilesWithoutRowsWait(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`touch $in/f.csv; echo id,name > $in/f.csv; echo id,name > $in/.g; mv $in/.g $in/g.csv; test -s $in/g.csv`)
	e.wantTable("0")
	e.sh(`echo 1,one >> $in/f.csv`)
	e.wantTable("1", "1,one")
	e.wantFailure(`echo 2,two >> $in/f.csv`, "Operation not permitted")
	e.wantTable("1", "1,one")
	wantPhrases(t, e.daemon.log(), "is committed, and cannot be added to")
}

func TestCommittedNameLingersAndGoes(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.want(`cp good.csv $in/f.csv; chmod 600 $in/f.csv; touch -c -d 2001-02-03 $in/f.csv; cmp good.csv $in/f.csv
		stat -c '%a %s %Y' $in/f.csv`, "600 20 981158400")
	e.sh(`cp good.csv $in/f.csv`) // every drop appends
	e.wantTable("2", "1,one", "2,two", "1,one", "2,two")
	e.await(`test ! -e $in/f.csv`)
	e.want(`ls -A $in; ls .local/state/deltafs/mounts/*`, "apply", "delete", "lines", "merge-schema", "once", "overwrite", "replace", "update", "upsert", "lock")
}

func TestDirectories(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`mkdir -p batch/sub; printf 'id\n1\n' > batch/a.csv; echo '{"id":2}' > batch/sub/b.jsonl
		touch batch/_SUCCESS; echo crc > batch/.a.csv.crc; cp -r batch $in/.batch`)
	e.wantTable("0")
	e.sh(`mv $in/.batch $in/batch`)
	e.wantTable("1", "1,", "2,")

	e.sh(`cp -r batch $in/.batch; cp bad.csv $in/.batch`)
	e.wantFailure(`mv -T $in/.batch $in/batch`, "Bad message")
	e.wantTable("1", "1,", "2,")
	e.sh(`grep -q bad.csv $rej/batch.error; rm $rej/batch/bad.csv; mv $rej/batch $in/again`)
	e.wantTable("2", "1,", "2,", "1,", "2,")
	e.want(`ls -A $rej`)

	e.sh(`cp -r batch $in/visible`) // each file by itself
	e.want(`readlink $in/../at/now`, "../versions/4")
}

func TestDirectoryOfMoreFilesThanDescriptors(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	testkit.Tool(t, "prlimit")
	e.sh(`prlimit --nofile=128:128 --pid ` + strconv.Itoa(e.daemon.cmd.Process.Pid))
	e.want(`mkdir $in/.d; for i in $(seq 200); do printf 'id\n%d\n' $i > $in/.d/$i; done; mv $in/.d $in/d
		readlink $in/../at/now; tail -n +2 $in/../latest.csv | sort -u | wc -l`, "../versions/1", "200")
}

func TestNullRowBelowAHeaderWithASpaceCommits(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh("deltafs create --schema '`a b` int' --property deltafs.view.delimiter=space --property delta.columnMapping.mode=name src/one")
	e.want(`printf 'a b\n\n' > mnt/one/incoming/f.tsv; cat mnt/one/latest.tsv`, "a b", "")
}

func TestWaysToWrite(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`cp good.csv $in/once/; cp good.csv $in/once/`)
	e.wantTable("1", "1,one", "2,two")
	wantPhrases(t, e.daemon.log(), "skipped")

	e.sh(`printf 'id,name\n2,deux\n3,trois\n' > new.csv; cp new.csv $in/upsert/id/`)
	e.want(`tail -n +2 $in/../latest.csv | sort`, "1,one", "2,deux", "3,trois")
	e.wantFailure(`cp new.csv $in/upsert/nothing/`, "Bad message")
	e.want(`grep -c nothing $rej/new.csv.error; ls $in/upsert`, "1", "id")

	e.wantFailure(`cp good.csv $in/overwrite/`, "Operation not permitted")
	e.sh(`grep -q 'mv incoming/overwrite/.new' $rej/good.csv.error; mv $rej/good.csv $in/overwrite/`)
	e.wantTable("3", "1,one", "2,two")
	e.sh(`cp new.csv $in/overwrite/.new; mv $in/overwrite/.new $in/overwrite/new.csv`)
	e.wantTable("4", "2,deux", "3,trois")

	e.wantFailure(`printf 'id,club\n4,x\n' > wide.csv; cp wide.csv $in/`, "Bad message")
	e.sh(`grep -q merge-schema/ $rej/wide.csv.error; mv $rej/wide.csv $in/merge-schema/`)
	e.wantTable("5", "2,deux,", "3,trois,", "4,,x")
	e.wantFailure(`rmdir $in/once`, "Operation not permitted")
}

func TestRejectedFilesAreKept(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`for i in 1 2; do cp bad.csv $in/ 2>/dev/null && exit 1; done; test ! -e $in/bad.csv`)
	e.daemon.stop()
	e.mount()
	e.want(`cmp bad.csv $rej/bad.csv; ls $rej`, "bad.csv", "bad.csv.1", "bad.csv.1.error", "bad.csv.error")
	wantPhrases(t, e.sh(`cat $rej/bad.csv.error`), "bad.csv", "3", "id", "two")
	e.wantFailure(`mv $rej/bad.csv $in/`, "Bad message")
	e.wantFailure(`mv $rej/bad.csv.error $in/`, "Operation not permitted")
	e.wantFailure(`echo x > $rej/bad.csv`, "Read-only file system")
	e.want(`rm $rej/bad.csv.1; ls $rej`, "bad.csv", "bad.csv.error")
	e.want(`rm $rej/*; ls $rej`)
	e.wantTable("0")
}

func TestControlCharactersInNamesAreEscaped(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.wantFailure(`cp bad.csv $in/$'a\e[2J\nb.csv'`)
	for _, text := range []string{e.sh(`cat $rej/*.error`), e.daemon.log()} {
		if strings.Contains(text, "\x1b") || strings.Contains(text, "\nb.csv") || !strings.Contains(text, "b.csv") {
			t.Errorf("the name is not escaped in %q", text)
		}
	}
}

func TestSettle(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t, "--settle", "1s")
	e.sh(`echo id,name > $in/f.csv; echo 1,one >> $in/f.csv; echo 2,two >> $in/f.csv; cp bad.csv $in/`)
	e.await(`test -e $rej/bad.csv && test -e $in/../versions/1`)
	e.wantTable("1", "1,one", "2,two")
	e.sh(`cp good.csv $in/.g; mv $in/.g $in/g.csv`) // a rename does not wait
	e.wantTable("2", "1,one", "2,two", "1,one", "2,two")
}

func TestSpoolLimitIsENOSPC(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t, "--spool-size", "100000")
	e.sh(`(echo id; seq 30000) > big.csv; head -n 12000 big.csv > half.csv`)
	e.wantFailure(`cp big.csv $in/`, "No space left on device")
	e.wantFailure(`cat half.csv big.csv > $in/f.csv`, "No space left on device")
	e.wantTable("0")
	wantPhrases(t, e.daemon.log(), "--spool-size")
	// Committed files take no room from the next.
	e.want(`for i in 1 2 3; do cp half.csv $in/$i.csv; done; readlink $in/../at/now`, "../versions/3")
}

func TestFullDiskIsENOSPC(t *testing.T) {
	t.Parallel()
	for _, full := range []string{"src", ".local"} {
		t.Run(full, func(t *testing.T) {
			t.Parallel()
			plain := newEnv(t)
			if o := plain.try(`mkdir -p ` + full + `; mount -t tmpfs -o size=256k tmpfs ` + full); o.status != 0 {
				testkit.Skip(t, "needs the right to mount a tmpfs: %s", o.stderr)
			}
			t.Cleanup(func() { plain.sh(`umount -l ` + full) })
			e := dropEnvIn(plain)
			e.sh(`(echo id,name; head -c 600000 /dev/urandom | base64 | sed 's/^/1,x/') > big.csv`)
			e.wantFailure(`cp big.csv $in/`, "No space left on device")
			e.sh(`deltafs verify src/t; cp good.csv $in/`)
			e.wantTable("1", "1,one", "2,two")
			if full == "src" {
				e.sh(`cmp big.csv $rej/big.csv`)
			}
		})
	}
}

func TestConcurrentDropsEachGetTheirOwnAnswer(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.want(`for i in $(seq 12); do
			printf 'id\n%s\n' $i > $i.csv
			(cp $i.csv $in/; cp bad.csv $in/bad$i.csv 2>/dev/null || echo refused) &
		done | uniq -c | tr -d ' '
		tail -n +2 $in/../latest.csv | sort -n | tr -d '\n,'; echo; ls $rej | wc -l`, "12refused", "123456789101112", "24")
}

func TestTwoWritersOfOneNameDoNotMix(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.wantFailure(`exec 3> $in/f.csv; printf 'id\n7\n' >&3; cp good.csv $in/f.csv || { exec 3>&-; exit 1; }`, "busy")
	e.wantTable("1", "7,")
}

func TestWriterThatOpenedFirstCannotSpoilAnothersFile(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.wantFailure(`exec 3> $in/f.csv; cp good.csv $in/f.csv 3>&-`, "busy")
	e.wantTable("0")
	// One program may open its own file again, but not write over what it wrote there.
	e.wantFailure(`exec 3> $in/g.csv; cp good.csv $in/g.csv; sleep 0.2; env printf 'id,name\n7' >&3`, "busy")
	e.await(`test -e $in/../versions/1`)
	e.sh(`tee /dev/fd/3 < good.csv 3> $in/h.csv`)
	e.wantTable("2", "1,one", "2,two", "1,one", "2,two")
}

func TestFileRenamedWhileOpenCommitsAtItsClose(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.want(`exec 3> $in/.f; printf 'id\n1\n' >&3; mv $in/.f $in/f.csv; readlink $in/../at/now; echo 2 >&3; exec 3>&-`, "../versions/0")
	e.wantTable("1", "1,", "2,")
	e.sh(`exec 3> $in/g.csv; cat good.csv >&3; rm $in/g.csv; exec 3>&-`)
	e.wantTable("1", "1,", "2,")
}

func TestAutoCompactRunsAfterDrops(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`deltafs alter src/t --set delta.autoOptimize.autoCompact=true; for i in $(seq 60); do cat good.csv > $in/$i.csv; done`)
	e.await(`grep -q OPTIMIZE $in/../history.csv`)
	e.want(`wc -l < $in/../latest.csv`, "121")
}
