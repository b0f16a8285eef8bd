package tests

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"unicode"
	"unicode/utf8"
)

// Each table names, in its own way, a file or a log that lies in outside/.
func TestPathsThatLeaveTheSourceNeedAllowPath(t *testing.T) {
	t.Parallel()
	ways := map[string]string{
		"dots":           `name ../../outside/$file`,
		"escaped-dots":   `name %2E%2E%2F%2e%2e/outside/$file`,
		"inner-dots":     `mkdir d; name d/../../../outside/$file`,
		"absolute":       `name $HOME/outside/$file`,
		"uri":            `name file://$HOME/outside/$file`,
		"uri-with-dots":  `name file:$PWD/../../outside/$file`,
		"file-link":      `ln -s ../../outside/$file .`,
		"directory-link": `ln -s $HOME/outside d; name d/$file`,
		"link-chain":     `ln -s ../../outside a; ln -s a b; name b/$file`,
		"log-link":       `cp ~/outside/$file .; rm -r _delta_log; ln -s ~/outside/_delta_log .`,
		"commit-link":    `cp ~/outside/$file .; ln -sf ~/outside/_delta_log/*0.json _delta_log/`,
		"table-link":     `cd ..; rm -r table-link; ln -s ../outside table-link`,
	}
	e := newEnv(t)
	e.sh(`printf 'word\nsecret\n' | deltafs append outside; mkdir out; cp -a outside untouched`)
	for way, script := range ways {
		e.sh(fmt.Sprintf(`file=$(cd outside; ls *.parquet); mkdir src/%[1]s; cp -r outside/_delta_log src/%[1]s; cd src/%[1]s
			name() { sed -i "s|$file|$1|" _delta_log/*.json; }; %[2]s`, way, script))
	}
	// What a mount that was allowed leaves in the cache must not help one that is not.
	d := e.mount("--allow-path", "outside")
	for way := range ways {
		e.want(fmt.Sprintf("cd mnt/%s; cat latest.csv; cmp latest/* ~/outside/*.parquet", way), "word", "secret")
	}
	d.stop()
	for _, flags := range [][]string{{"--allow-path", "out"}, {"--cache-dir", "cold"}} { // out is not a parent of outside
		d = e.mount(flags...)
		for way := range ways {
			for _, read := range []string{"cat mnt/%s/latest.csv", "head mnt/%s/changes/0.csv", "cat mnt/%s/latest/*"} {
				if o := e.try(fmt.Sprintf(read, way)); o.status == 0 || strings.Contains(o.stdout, "secret") {
					t.Errorf("%s, with %s: status %d, output %q", fmt.Sprintf(read, way), flags, o.status, o.stdout)
				}
			}
		}
		wantPhrases(t, d.log(), "--allow-path")
		d.stop()
	}
	for way := range ways {
		if way != "table-link" { // a TABLE argument is its own source
			e.wantFailure("deltafs cat src/"+way, "--allow-path")
			e.try(fmt.Sprintf("deltafs delete src/%[1]s --where true; deltafs vacuum src/%[1]s --retain 0 --orphan-age 0 --force", way))
		}
	}
	e.sh("diff -r untouched outside")
}

func TestDeletionVectorOutsideTheSourceNeedsAllowPath(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.sh(`deltafs create src/t --schema 'id long' --property delta.enableDeletionVectors=true
		(echo id; seq 100) | deltafs append src/t; deltafs delete src/t --where 'id = 1'
		mkdir outside; mv src/t/deletion_vector_* outside/v.bin
		sed -i -E 's|"storageType":"u","pathOrInlineDv":"[^"]*"|"storageType":"p","pathOrInlineDv":"file://'$PWD'/outside/v.bin"|' src/t/_delta_log/*2.json`)
	d := e.mount()
	e.wantFailure("cat mnt/t/latest.csv", "Input/output error")
	e.wantFailure("cat mnt/t/latest/*", "Input/output error")
	wantPhrases(t, d.log(), "--allow-path")
	d.stop()
	e.mount("--allow-path", "outside")
	e.want("cat mnt/t/latest/* > /dev/null; sed -n 2p mnt/t/latest.csv", "2")
}

func TestWritesDoNotFollowLinksOutOfTheSource(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("rows.csv", "id,p\n1,a\n")
	e.sh(`deltafs create src/t --schema 'id long, p string' --partition-by p
		mkdir outside; ln -s ../../outside src/t/p=a; ln -s ../outside src/new`)
	e.mount()
	e.wantFailure("cp rows.csv mnt/t/incoming/")
	wantPhrases(t, e.sh("cat mnt/t/rejected/rows.csv.error"), "--allow-path")
	e.wantFailure("cp rows.csv mnt/new/incoming/")
	e.wantFailure("mkdir mnt/new/table")
	e.wantFailure("deltafs append src/t rows.csv", "--allow-path")
	e.want("ls -A outside")
}

func TestPartitionValuesAndNamesStayInsideTheTable(t *testing.T) {
	t.Parallel()
	values := []string{"..", ".", "../../../x", "/x", "..%2F..", `..\..`, "a/../../b", "_delta_log", "x\x1by"}
	e := newEnv(t)
	rows := "n,../p\n"
	for i, value := range values {
		rows += fmt.Sprintf("%d,%s\n", i, value)
	}
	e.write("rows.csv", rows)
	e.sh("deltafs create src/t --schema 'n long, `../p` string' --partition-by ../p --property delta.enableChangeDataFeed=true")
	e.mount("--refresh", "0")
	e.sh(`cp rows.csv mnt/t/incoming/; deltafs update src/t --set 'n = n' --where true; cmp <(sort rows.csv) <(sort mnt/t/latest.csv)`)
	e.want(`find . -path ./mnt -prune -o -name '*.parquet' ! -path './src/t/*=*/*' -print; ls src`, "t")
	n := fmt.Sprint(len(values))
	e.want(`cd mnt/t/latest; find . -mindepth 1 -type d | wc -l; find . -mindepth 2 -maxdepth 2 -type f | wc -l; cat ./.*=*/* > /dev/null`, n, n)

	// Another writer's log may hold a value that no path can.
	e.sh(`cp -r src/t src/u; sed -i 's|"../p":"/x"|"../p":"/\\u0000/"|' src/u/_delta_log/*.json`)
	e.want(`ls -A mnt/u/latest | grep -c '=%2F%00%2F$'`, "1")
}

func wantPrintable(t *testing.T, what, text string) {
	t.Helper()
	drives := func(r rune) bool {
		return r != '\n' && r != '\t' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}
	if strings.ContainsFunc(text, drives) || !utf8.ValidString(text) || strings.Contains(text, "\nforged") {
		t.Errorf("%s lets control characters through: %q", what, text)
	}
	if !strings.Contains(text, "forged") {
		t.Errorf("%s does not show the name: %q", what, text)
	}
}

func TestControlCharactersReachNoTerminalOrLog(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	// It would clear the screen in two ways, ring, reverse the text, and start a line of its own.
	const name = "a\x1b[2J\u009b2J\a\r\x7f\u202e\nforged"
	e.vars = append(e.vars, "x="+name, "t=src/"+name, "m=mnt/"+name)
	e.write("good"+name+".csv", fmt.Sprintf("id,\"%s\"\n1,\"%[1]s\"\n", name))
	e.write("bad\x9b"+name+".csv", fmt.Sprintf("id,\"%s\"\n\"%[1]s\",b\n", name))
	e.write("unknown.jsonl", `{"new\u001b[2J\u009b\u202e\nforged": 1}`)
	e.sh("deltafs create \"$t\" --schema \"id long, \\`$x\\` string\" --partition-by \"\\\"$x\\\"\" --property \"k$x=$x\"" + `
		deltafs alter "$t" --add-constraint "c=id > 0 or '$x' = ''"
		deltafs append "$t" --once good*; touch "$t/stray$x.parquet"
		cp -r "$t" src/lost; sed -i 's|"path":"|&\\u001b[2J\\u009b\\nforged|' src/lost/_delta_log/*2.json
		cp -r "$t" src/alien; echo '{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["\u001b[2J\u009b\nforged"],"writerFeatures":[]}}' > src/alien/_delta_log/00000000000000000003.json`)
	for _, command := range []string{
		`describe "$t"`, `describe "$t" --json`, `history "$t"`, `history "$t" --json`,
		`vacuum "$t" --dry-run --orphan-age 0`, `vacuum "$t" --dry-run --orphan-age 0 --json`,
		`verify src/lost`, `verify src/lost --json`, `cat src/lost > /dev/null`, `delete src/lost --where 'id = 1'`,
		`describe src/alien`, `checkpoint src/alien`, `restore src/alien --version 0`, `optimize src/alien`,
		`append "$t" --once good*`, `append "$t" --once good* --json`, `append "$t" bad*`, `append "$t" unknown.jsonl`,
		`append "$t" <<< $'id\n0'`, `append "$t" "$x"`, `append "$t" good* --upsert "\"no$x\""`,
		`create "$t" --schema 'id long'`, `alter "$t" --set "delta.$x=1"`, `alter "$t" --drop-constraint "$x"`,
		`update "$t" --set "id='$x'" --where true`, `delete "$t" --where "$x"`, `optimize "$t" --zorder-by "\"$x\""`,
		`cat "$t" --columns "\"no$x\""`, `cat "$x"`, `cat "$t" --timestamp "$x"`, `cat "$t" "--$x"`,
		`mount "$x" mnt`, `mount src "$x"`, `mount --daemon src "$x"`, `unmount "$x"`, `"$x"`, `help "$x"`, `completion "$x"`,
	} {
		o := e.try("deltafs " + command)
		wantPrintable(t, command, o.stdout+o.stderr)
	}

	d := e.mount("--log-level", "debug")
	e.sh(`cp good* "$m/incoming/once/"; cp good* "$m/incoming/"`)
	e.wantFailure(`cp bad* unknown.jsonl "$m/incoming/"`)
	e.wantFailure(`cat mnt/lost/latest.csv mnt/lost/latest/*/* mnt/alien/latest.csv`)
	for _, file := range []string{`"$m"/rejected/bad*.error`, `"$m"/rejected/unknown.jsonl.error`, "mnt/alien/error.txt"} {
		wantPrintable(t, file, e.sh("cat "+file))
	}
	d.stop()
	wantPrintable(t, "the log", d.log())
}

// asSecondUser returns the same env for commands of an ordinary user.
func (e *env) asSecondUser() *env {
	e.t.Helper()
	needRoot(e.t, "to be a second user")
	other := e.in(e.t)
	other.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	return other
}

func TestMountIsPrivateWithoutAllowOther(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh("chmod -R a+rwX src; ls -lR mnt")
	other := e.asSecondUser()
	for _, script := range []string{"ls mnt", "cat mnt/t/latest.csv", "stat mnt/t/latest", "cp good.csv $in/"} {
		other.wantFailure(script, "Permission denied")
	}
	e.wantTable("0")
}

func TestKernelChecksPermissionsWithAllowOther(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	other := e.asSecondUser()
	e.write("good.csv", goodRows)
	e.write("bad.csv", badRows)
	e.sh(`for t in public private shared closed/t; do deltafs append src/$t good.csv; done
		chmod 755 src/public; chmod 700 src/private src/closed; chmod 777 src/shared`)
	e.mount("--allow-other")
	e.wantFailure("ls -lR mnt; cp good.csv mnt/public/incoming/.waiting; cp bad.csv mnt/public/incoming/")

	other.sh("cmp good.csv mnt/public/latest.csv; cat mnt/public/{latest/*,at/now.jsonl,changes/0.csv,history.csv}")
	for _, script := range []string{
		"ls mnt/private", "cat mnt/private/latest.csv", "cat mnt/closed/t/versions/0.csv", "mkdir mnt/new",
		"cp good.csv mnt/public/incoming/", "cp good.csv mnt/public/incoming/once/", "cp good.csv mnt/public/incoming/upsert/id/",
		"mv mnt/public/incoming/.waiting mnt/public/incoming/overwrite/f.csv", "rm -f mnt/public/incoming/.waiting",
		"echo 3,three >> mnt/public/incoming/.waiting", "cat mnt/public/rejected/bad.csv", "rm -f mnt/public/rejected/bad.csv",
	} {
		other.wantFailure(script, "Permission denied")
	}
	other.wantFailure("chmod 777 mnt/public/incoming", "not permitted")

	other.wantFailure("cp good.csv mnt/shared/incoming/; cp bad.csv mnt/shared/incoming/", "bad.csv")
	other.want("ls mnt/shared/versions mnt/public/versions | xargs; cmp bad.csv mnt/shared/rejected/bad.csv", "mnt/public/versions: 0 mnt/shared/versions: 0 1")
}

func TestStateAndCacheArePrivate(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("good.csv", goodRows)
	e.write("bad.csv", badRows)
	e.expectBackgroundMount()
	e.sh(`umask 0; deltafs mount --daemon src mnt; cp good.csv mnt/incoming/; cp good.csv mnt/incoming/.waiting; cat mnt/latest.csv`)
	e.wantFailure("cp bad.csv mnt/incoming/")
	e.want("find .cache/deltafs .local/state/deltafs -perm /077")
}

func TestAnotherUsersStateAndCacheAreNotTrusted(t *testing.T) {
	t.Parallel()
	needRoot(t, "to make another user's files")
	e := newDropEnv(t, "--cache-dir", "cache", "--state-dir", "state")
	e.sh("cp good.csv $in/; cmp good.csv mnt/t/latest.csv")
	e.daemon.stop()
	e.sh(fmt.Sprintf("sed -i s/one/bad/ cache/*/*; chown -R %d cache state", nobody))

	e.wantFailure("deltafs mount --state-dir state src mnt", "--state-dir")
	d := e.mount("--cache-dir", "cache")
	e.want("cmp good.csv mnt/t/latest.csv; find cache -user root")
	wantPhrases(t, d.log(), "another user")
}

func TestStateAndCacheAreRefusedInsideTheMount(t *testing.T) {
	t.Parallel()
	needFUSE(t)
	e := newEnv(t)
	e.expectBackgroundMount()
	e.sh("ln -s mnt link")
	for _, mount := range []string{
		"deltafs mount --state-dir mnt/state", "deltafs mount --cache-dir link/a/b", "deltafs mount --log-file mnt/log",
		"XDG_CACHE_HOME=$PWD/mnt deltafs mount", "XDG_STATE_HOME=$PWD/link deltafs mount", "HOME=$PWD/mnt deltafs mount",
	} {
		for _, daemon := range []string{" --daemon", ""} {
			e.wantFailure(mount+daemon+" src mnt", "inside the mount")
			e.want("ls -A mnt")
		}
	}
}
