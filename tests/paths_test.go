package tests

import (
	"path/filepath"
	"testing"
)

func TestLinksFromTheSourceIntoTheMountAreNotFollowed(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t, "--refresh=0")
	e.want(`ln -s $PWD/mnt/t src/a; ln -s ../mnt/t/latest.csv src/b.csv; ls mnt; test ! -e mnt/a`, "t")
}

func TestMountPointInsideItsTable(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("good.csv", goodRows)
	e.write("bad.csv", badRows)
	e.sh(`mkdir src/m`)
	e.mountAt(e.src, filepath.Join(e.src, "m"))
	e.want(`cp good.csv src/m/incoming/; cat src/m/latest.csv`, "id,name", "1,one", "2,two")
	e.wantFailure(`cp bad.csv src/m/incoming/`, "Bad message")
	e.want(`deltafs vacuum --orphan-age 0 --force src >&2; ls src/m/rejected`, "bad.csv", "bad.csv.error")
}

func TestCommandsTakeOnlyATablesOwnDirectoryInAMount(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.want(`deltafs append mnt/t/ good.csv; cd mnt/t/latest; deltafs cat --columns id ..`, "id", "1", "2")
	e.sh(`mkdir mnt/new`)
	for _, dir := range []string{"t/incoming", "t/incoming/once/", "t/latest", "t/at/now", "new/incoming"} {
		e.wantFailure(`deltafs append mnt/`+dir+` good.csv`, "the table's own directory")
	}
	e.want(`find src -name _delta_log`, "src/t/_delta_log")
}

func TestTablesBelowANameLikeAPartitionsAreListed(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`mkdir -p src/a/env=prod src/b/env=prod/day=1 src/c/day=1; cp -r empty/. src/a/env=prod; cp -r empty src/b/env=prod/day=1/t`)
	e.want(`ls mnt/a; ls mnt/b; ls mnt/c`, "env=prod", "env=prod", "incoming", "rejected")
}

func TestDaemonKeepsNoHoldOnItsWorkingDirectory(t *testing.T) {
	e := withOneRow(newEnv(t))
	e.expectBackgroundMount()
	e.want(`mkdir here; cd here; XDG_STATE_HOME=relative deltafs mount --daemon --cache-dir c ../src/ ../mnt/; cd ..
		find /proc/[0-9]*/cwd -lname $PWD/here 2> /dev/null || true
		cat mnt/t/latest.csv; ls here; ls .local/state/deltafs/mount.log`, "n", "1", "c", ".local/state/deltafs/mount.log")
}
