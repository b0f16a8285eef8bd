package tests

import (
	"syscall"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestCommitsRecordWhoWrote(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	other := e.asSecondUser()
	nameless := e.in(t)
	nameless.user = &syscall.Credential{Uid: 54321, Gid: 54321}
	e.sh(`deltafs create --schema 'id long' src/t; chmod 777 src/t`)
	e.mount("--allow-other")
	const in = "cd mnt/t; umask 0; "

	other.sh(in + `printf 'id\n1\n' > incoming/a.csv`)
	nameless.sh(in + `printf 'id\n2\n' > incoming/b.csv`)
	e.sh(in + `printf 'id\n3\n' > incoming/c.tmp; chown nobody incoming/c.tmp; mv incoming/c.{tmp,csv}`)
	other.sh(in + `printf 'id\n4\n' > incoming/upsert/id/d.csv`)
	other.sh(in + `printf 'id\n5\n' > incoming/lines/e.csv; sync ..`)
	e.sh(in + `mkdir -m 777 edit/fix incoming/.both; chmod 666 edit/fix/rows.csv; printf 'id\n7\n' > incoming/.both/1.csv`)
	other.sh(in + `echo 6 >> edit/fix/rows.csv; printf 'id\n8\n' > incoming/.both/2.csv; mv -T incoming/{.,}both`)
	e.sh(`deltafs delete mnt/t --where 'id = 1'`)

	const users = `["root","nobody","54321","root","nobody","nobody","nobody","nobody, root","root"]`
	e.want(`jq -sc 'map(.user)' mnt/t/history.jsonl; deltafs history src/t --json | jq -c 'reverse | map(.user)'`, users, users)
	e.want(`deltafs history src/t | awk '$1 == "VERSION" || $1 == 1 { print $NF }'`, "USER", "nobody")
	e.want(`head -n 1 mnt/t/history.csv; grep -c nobody mnt/t/history.csv || true`,
		"version,timestamp,operation,parameters,rows_added,rows_removed,files_added,files_removed,source", "0")

	const script = `
import json, sys
import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
print(json.dumps([commit["userName"] for commit in reversed(DeltaTable(sys.argv[1]).history())], separators=(",", ":")), end="")
write_deltalake(sys.argv[1], pa.table({"id": [9]}), mode="append")`
	if got := testkit.Python(t, script, e.src+"/t"); got != users {
		t.Errorf("delta-rs finds the users %s", got)
	}
	e.want(`sync mnt/t; tail -n 1 mnt/t/history.jsonl | jq -c '[.version, .user]'`, "[9,null]")
}
