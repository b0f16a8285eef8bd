package tests

import (
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// writers are ways to copy $a to $f. Each has the exit status that it gives for a refused file.
var writers = []struct {
	name, script string
	refused      int
}{
	{"cp", `cp $a $f`, 1},
	{"cp -p", `cp -p $a $f`, 1},
	{"install", `install -m 600 $a $f`, 1},
	{"tee", `tee $f < $a`, 1},
	{"mv", `cp $a $a.$$; mv $a.$$ $f || { test -e $a.$$ && exit 1; exit 9; }`, 1},
	{"dd", `dd if=$a of=$f bs=7 conv=fsync`, 1},
	{"rsync", `rsync -a $a $f`, 23},
	{"rsync inplace", `rsync -a --inplace $a $f`, 11},
	{"temporary name", `cat $a > $in/.tmp && mv $in/.tmp $f`, 1},
	{"bash cat", `cat $a > $f`, 1},
	{"bash exec", `sh -c 'exec cat $a' > $f`, 1},
	{"bash gzip", `gzip -c $a > $a.$$; gzip -dc < $a.$$ > $f`, 1},
	{"bash touch", `touch $f; cat $a > $f`, 1},
	{"dash cat", `dash -c 'cat $a > $f'`, 0},
	{"dash touch", `dash -c 'touch $f; cat $a > $f'`, 0},
	{"pipeline", `cat $a | sort -s -k9 > $f`, 2},
	{"subshell", `(head -n 2 $a; sleep 0.1; tail -n +3 $a) > $f`, 1},
	{"echo", `echo "$(cat $a)" > $f`, 0},
	{"group", `{ head -n 2 $a; tail -n +3 $a; } > $f`, 0},
	{"descriptor", `exec 3> $f; head -n 2 $a >&3; tail -n +3 $a >&3; exec 3>&-`, 0},
	{"bystander that fails", `{ head -n 2 $a; /bin/false || true; tail -n +3 $a; } > $f`, 0},
	{"background child", `exec 3> $f; head -n 2 $a >&3; (sleep 0.2; tail -n +3 $a >&3) & exec 3>&-; wait`, 0},
	{"orphan", `( exec 3> $f; head -n 2 $a >&3; (sleep 0.2; tail -n +3 $a >&3) & ) | cat; sleep 0.1`, 0},
	{"python close", python(`f.write(data); f.close()`), 1},
	{"python subprocess", python(`f.write(data[:14]); subprocess.run("true"); f.write(data[14:]); f.close()`), 1},
	{"python exit", python(`f.write(data); os._exit(0)`), 0},
	{"python threads", python(`threading.Thread(target=time.sleep, args=[60]).start(); f.write(data); os._exit(0)`), 0},
	{"python seek", python(`f.seek(14); f.write(data[14:]); f.seek(0); f.write(data[:14]); f.close()`), 1},
	{"python ftruncate", python(`f.truncate(999); f.write(data + b"junk"); f.truncate(len(data)); f.close()`), 1},
	{"python fallocate", python(`os.posix_fallocate(f.fileno(), 0, len(data)); f.write(data); f.close()`), 1},
	{"python mmap", python(`f.truncate(len(data)); m = mmap.mmap(f.fileno(), 0); m[:] = data; m.close(); f.close()`), 1},
}

// late names the writers whose last close comes after their script has ended.
var late = map[string]bool{"orphan": true}

// python returns a script that runs code with f open on $f, unbuffered, and data read from $a.
func python(code string) string {
	return `$python -S -c 'import mmap, os, subprocess, threading, time
data = open(os.environ["a"], "rb").read(); f = open(os.environ["f"], "w+b", 0)
` + code + `'`
}

func newToolEnv(t *testing.T) dropEnv {
	t.Helper()
	testkit.Tool(t, "rsync")
	testkit.Tool(t, "dash")
	interpreter := testkit.PythonPath(t)
	e := newDropEnv(t)
	e.vars = append(e.vars, "python="+interpreter)
	return e
}

func TestEachToolCommitsOnceOrReportsTheRefusal(t *testing.T) {
	t.Parallel()
	mount := newToolEnv(t)
	for _, w := range writers {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			e, _ := mount.subtable(t)
			if o := e.try("export a=bad.csv f=$in/bad.csv\n" + w.script); o.status != w.refused {
				t.Errorf("a refused file gave exit status %d, want %d\n%s", o.status, w.refused, o.stderr)
			}
			if late[w.name] {
				e.await(`test -e $rej/bad.csv`)
			}
			e.want(`cmp bad.csv $rej/bad.csv; ls $rej`, "bad.csv", "bad.csv.error")
			e.wantTable("0")

			e.sh("export a=good.csv f=$in/good.csv\n" + w.script)
			if late[w.name] {
				e.await(`test -e $in/../versions/1`)
			}
			e.wantTable("1", "1,one", "2,two")
		})
	}
}

func TestWriterThatDiesCommitsNothingAndItsFileIsKept(t *testing.T) {
	t.Parallel()
	mount := newToolEnv(t)
	// The writer reads from a pipe that stays open, and is signalled once its rows have arrived.
	const signalled = `mkfifo pipe.$$; exec 4<> pipe.$$; cat good.csv >&4; set -m
		WRITER & until test -s $f; do sleep 0.01; done; kill -SIGNAL $!; set +m; wait $! || true`
	scripts := map[string]string{
		"exit 1":             python(`f.write(data); os._exit(1)`) + ` || true`,
		"exit 1 redirected":  `bash -c 'echo "$(cat $a)"; exit 1' > $f || true`,
		"exit 1 in a group":  `{ bash -c 'echo "$(cat $a)"; exit 1' || true; } > $f`,
		"cut gzip":           `(echo id; seq 100000) | gzip > cut.$$; truncate -s 100000 cut.$$; gzip -dc < cut.$$ > $f || true`,
		"killed bystander":   `{ cat $a; bash -c 'kill -9 $$' || true; echo 3,three && exit 1; } > $f || true`,
		"temporary name":     `bash -c 'echo "$(cat $a)"; kill -9 $$' > $in/.tmp || true; ! mv $in/.tmp $f`,
		"interrupted rsync":  `(echo id; seq 200000) > big.$$; timeout 0.5 rsync -a --bwlimit=100 big.$$ $f || true`,
		"killed with thread": python(`threading.Thread(target=time.sleep, args=[60]).start(); f.write(data); os.kill(os.getpid(), 9)`) + ` || true`,
	}
	for _, signal := range []string{"KILL", "TERM", "INT"} {
		for name, writer := range map[string]string{"cp": `cp pipe.$$ $f`, "redirected": `cat pipe.$$ > $f`} {
			scripts[signal+" "+name] = strings.NewReplacer("WRITER", writer, "SIGNAL", signal).Replace(signalled)
		}
		scripts[signal+" in a group"] = `{ bash -c 'echo "$(cat $a)"; kill -` + signal + ` $$' || true; } > $f`
	}
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e, _ := mount.subtable(t)
			e.sh("export a=good.csv f=$in/f.csv\n" + script)
			e.await(`test -z "$(find $in -type f)"`)
			if name != "interrupted rsync" { // which deletes its temporary file itself
				e.want(`cd $rej; reason=$(ls -A | grep error); grep -c 'may be cut short' $reason; head -c 2 ${reason%.error}`, "1", "id")
			}
			e.sh(`printf 'id\n9\n' > $in/f.csv`) // the name is free again, and comes after anything late
			e.wantTable("1", "9,")
		})
	}
}

// A writer that closes and then fails cannot be told from one that succeeds.
func TestWriterThatClosesFirstCommitsWhatItWrote(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.wantFailure(`cat good.csv missing > $in/.tmp && mv $in/.tmp $in/f.csv`, "missing")
	e.wantTable("0")
	e.wantFailure(`cat good.csv missing > $in/f.csv`, "missing")
	e.wantTable("1", "1,one", "2,two")
}

func TestHandledSignalsDoNotCancelACommit(t *testing.T) {
	t.Parallel()
	e := newToolEnv(t)
	e.sh(`(echo id; seq 200000) > big.csv; export a=big.csv f=$in/f.csv
		` + python(`import signal; signal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(0, 0.001, 0.001)
f.write(data); f.close(); signal.setitimer(0, 0)`))
	e.want(`wc -l < $in/../latest.csv`, "200001")
}

func TestDropsOfAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	e := dropEnvIn(newUserEnv(t))
	e.wantFailure(`cp bad.csv $in/`, "Bad message")
	e.sh(`bash -c 'echo "$(cat good.csv)"; kill -9 $$' > $in/killed.csv || true`)
	e.sh(`bash -c 'echo "$(cat good.csv)"; exit 1' > $in/failed.csv || true`)
	// A program that its user may not read is not dumpable, and so cannot be inspected.
	e.wantFailure(`install -m 111 /bin/cp cp; ./cp good.csv $in/`, "Operation not permitted")
	e.wantTable("0")
	e.sh(`./cp good.csv $in/.f; mv $in/.f $in/f.csv; cat good.csv > $in/g.csv`)
	e.wantTable("2", "1,one", "2,two", "1,one", "2,two")
	e.want(`ls $rej | grep -v error`, "bad.csv", "failed.csv", "good.csv", "killed.csv")
}

func needPidNamespaces(e *env) {
	e.t.Helper()
	if o := e.try(`unshare -pf --mount-proc true`); o.status != 0 {
		testkit.Skip(e.t, "needs the right to make pid namespaces: %s", o.stderr)
	}
}

func TestWriterInAChildPidNamespace(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	needPidNamespaces(e.env)
	e.wantFailure(`unshare -pf cp bad.csv $in/`, "Bad message")
	e.sh(`unshare -pf cp good.csv $in/`)
	e.wantTable("1", "1,one", "2,two")
}

// To a daemon in a pid namespace of its own, every caller has pid 0.
func TestWriterThatCannotBeInspected(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	needPidNamespaces(e.env)
	e.daemon.stop()
	mount := func(flags string) {
		e.sh(`unshare -pf --kill-child deltafs mount ` + flags + ` src mnt > /dev/null 2>&1 &`)
		e.await(`test -d $in`)
	}
	t.Cleanup(func() { e.try(`deltafs unmount mnt`) })

	mount("")
	e.wantFailure(`cp good.csv $in/`, "Operation not permitted")
	wantPhrases(t, e.sh(`cat $rej/good.csv.error`), "temporary name", "--settle 5s")
	e.wantFailure(`cp bad.csv $in/.tmp; mv $in/.tmp $in/bad.csv`, "Bad message")
	e.sh(`cp good.csv $in/.tmp; mv $in/.tmp $in/good.csv`)
	e.wantTable("1", "1,one", "2,two")
	e.sh(`deltafs unmount mnt`)

	mount("--settle 200ms")
	e.sh(`cp good.csv $in/`)
	e.await(`test -e $in/../versions/2`)
}
