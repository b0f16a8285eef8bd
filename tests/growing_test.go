package tests

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// awaiting defines two waits: for a file to have some lines, and for a process to have a growing file open.
const awaiting = `lines() { until [ "$(wc -l < $1)" -ge $2 ]; do sleep 0.02; done; }
	opened() { until ls -l /proc/$1/fd | grep -q -- '-\.[a-z]*$'; do sleep 0.02; done; }
`

func TestTailShowsEachChangeOnceAndInOrder(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	testkit.Tool(t, "jq")
	e.vars = append(e.vars, "python="+testkit.PythonPath(t))
	e.write("peer.py", `
import os
import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
write_deltalake("src/t", pa.table({"id": [3, 4]}), mode="append")
DeltaTable("src/t").optimize.compact()
DeltaTable("src/t").delete("id = 2")
write_deltalake("src/t", pa.table({"id": [5], "note": ["new"]}), mode="append", schema_mode="merge")
os._exit(0)
`)
	e.sh(`deltafs create --schema 'id long' src/t; printf 'id\n1\n' | deltafs append src/t`)
	d := e.mount("--refresh", "50ms")
	e.want(awaiting+`exec 2>&1; c=mnt/t/changes; readlink $c/follow.jsonl; stat -L -c %s $c/follow.csv; inode=$(stat -c %i $c/2-.jsonl)
		touch tail.out tail.csv cat.out; trap 'kill $json $csv $cat' EXIT
		tail -s 0.02 -f $c/follow.jsonl > >(jq --unbuffered -c '[._commit_version, ._change_type, .id, .note]' > tail.out) & json=$!
		tail -s 0.02 -f $c/follow.csv > tail.csv & csv=$!
		deltafs cat src/t --changes 2- --follow --refresh 20ms --format jsonl > cat.out 2> cat.err & cat=$!
		opened $json; opened $csv
		printf 'id\n2\n' > mnt/t/incoming/a.csv; lines tail.out 1
		exec 3< mnt/t/versions/1; old=$(stat -c %i mnt/t/versions/1)
		$python -B peer.py; lines tail.out 5
		test $old = $(stat -c %i mnt/t/versions/1); ls /dev/fd/3/ > /dev/null # it is the same table
		printf 'id,note\n6,x\n' > mnt/t/incoming/b.csv; deltafs optimize src/t 2> /dev/null
		printf 'id,note\n1,y\n' > mnt/t/incoming/upsert/id/c.csv
		lines tail.out 8; lines tail.csv 9; lines cat.out 8
		cat tail.out; cut -d, -f1-3 tail.csv; cmp tail.csv $c/2-.csv; cmp cat.out $c/2-.jsonl; cat $c/{2..9}.jsonl | cmp - cat.out
		test $inode = $(stat -c %i $c/2-.jsonl); readlink $c/follow.csv; ls -A $c`,
		"2-.jsonl", "0",
		`[2,"insert",2,null]`, `[3,"insert",3,null]`, `[3,"insert",4,null]`, `[5,"delete",2,null]`,
		`[6,"insert",5,"new"]`, `[7,"insert",6,"x"]`, `[9,"delete",1,null]`, `[9,"insert",1,"y"]`,
		"id,_change_type,_commit_version", "2,insert,2", "3,insert,3", "4,insert,3", "2,delete,5", "5,insert,6", "6,insert,7", "1,delete,9", "1,insert,9",
		"10-.csv")
	if n := strings.Count(d.log(), "column=note"); n != 1 {
		t.Errorf("the new column was logged %d times", n)
	}

	// Another mount, with nothing cached, gives the same bytes.
	d.stop()
	e.mount("--cache-dir", "other-cache", "--read-only", "--refresh", "50ms")
	e.want(`c=mnt/t/changes; head -c 9 $c/2-.jsonl; echo; cmp cat.out $c/2-.jsonl; cp $c/2-.csv copy; cmp tail.csv copy
		deltafs cat src/t --changes 2- 2> warning | cmp - copy; grep -c column=note warning`, `{"id":2,"`, "1")
	for _, name := range []string{"11-.csv", "-.csv", "02-.csv", "2--.csv", "2-", "2-.parquet", "follow", "follow.xlsx"} {
		e.wantFailure("cat mnt/t/changes/"+name, "No such file")
	}
	for flags, phrase := range map[string]string{
		"--follow":                         "--changes 5-",
		"--follow --changes 1-2":           "--changes 5-",
		"--changes 1- --refresh 1s":        "--follow",
		"--changes 11- --follow":           "the next is 10",
		"--changes 1- --format parquet":    "csv, tsv or jsonl",
		"--changes 10- --follow --where x": "x",
	} {
		e.wantFailure("deltafs cat src/t "+flags, phrase)
	}
	e.want(`deltafs cat src/t --changes 0- --follow --columns id --limit 3`, "id", "1", "2", "3")
	e.sh(`deltafs vacuum src/t --retain 0 --force`)
	e.wantFailure(`cat mnt/t/changes/1-.csv`, "Input/output error")
}

func TestAGrowingFileReadsOnWithoutAStatAndEndsWithItsTable(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.sh(`deltafs create --schema 'id long' src/t`)
	e.mount()
	e.want(`exec 3< mnt/t/changes/follow.csv; read -u 3 row || echo none
		for id in 1 2; do printf 'id\n%s\n' $id > mnt/t/incoming/$id.csv; while read -u 3 row; do echo ${row%%,*}; done; done
		rm -r src/t; for id in 5 6 7 8; do printf 'id\n%s\n' $id | deltafs append src/t; done; sync mnt/t
		head -n 3 mnt/t/changes/1-.csv | cut -d, -f1; cat <&3 2>&1 | grep -o 'Stale file handle'`,
		"none", "id", "1", "2", "id", "6", "7", "Stale file handle")
}

func TestAGrowingFileFetchesOnlyTheNewCommit(t *testing.T) {
	server := testkit.FakeS3(t)
	e := newS3Env(t, server)
	e.sh(`for id in 0 1 2; do printf 'id\n%s\n' $id | deltafs append $s3/t; done`)
	proxy := server.Proxy(t)
	e.mountAt(server.URL("tables"), e.mnt, "--s3-endpoint", proxy.Endpoint, "--s3-path-style", "--refresh", "1h")
	e.want(`wc -l < mnt/t/changes/1-.jsonl`, "2")
	for version := 3; version < 6; version++ {
		e.sh(`printf 'id\n9\n' | deltafs append $s3/t`)
		proxy.Take()
		e.want(`sync mnt/t; cat mnt/t/changes/1-.jsonl | wc -l`, strconv.Itoa(version))
		var fetched []string
		for _, request := range proxy.Take() {
			if request.Operation == "GET" {
				fetched = append(fetched, request.Key)
			}
		}
		if len(fetched) != 2 || !strings.Contains(fetched[0], strconv.Itoa(version)+".json") {
			t.Fatalf("version %d fetched %q", version, fetched)
		}
	}
}

func TestFollowersWaitOutAnOutage(t *testing.T) {
	t.Parallel()
	for name, suffix := range map[string]string{"whole store": "", "data files": ".parquet"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testkit.FakeS3(t)
			proxy, e := server.Proxy(t), newS3Env(t, server)
			e.vars = append(e.vars, "proxy="+proxy.Endpoint)
			e.sh(`printf 'id\n0\n' | deltafs append $s3/t`)
			d := e.mountAt(server.URL("tables"), e.mnt, "--s3-endpoint", proxy.Endpoint, "--s3-path-style", "--refresh", "50ms")
			for _, script := range []string{
				`tail -s 0.05 -n +1 -f mnt/t/changes/0-.jsonl > tail.out`,
				`deltafs cat $s3/t --s3-endpoint $proxy --s3-path-style --changes 0- --follow --refresh 50ms --format jsonl > cat.out 2> cat.err`,
			} {
				ctx, stop := context.WithCancel(t.Context())
				follower := e.command(ctx, "bash", "-c", "exec "+script)
				testkit.Must(t, follower.Start())
				defer func() { stop(); _ = follower.Wait() }() // it is killed
			}
			e.sh(awaiting + `touch tail.out cat.out; lines tail.out 1; lines cat.out 1`)

			proxy.SetFaults(func(r testkit.Request) testkit.Fault {
				if strings.HasSuffix(r.Key, suffix) {
					return testkit.Unavailable
				}
				return testkit.NoFault
			})
			e.sh(`printf 'id\n1\n' | deltafs append $s3/t; until [ -s cat.err ]; do sleep 0.05; done`)
			eventually(t, "the mount waits", func() bool { return strings.Contains(d.log(), "waiting for the store") })
			e.wantFailure("cat mnt/t/changes/0-.jsonl", "Input/output error")
			proxy.SetFaults(nil)
			e.want(awaiting+`lines tail.out 2; lines cat.out 2; cmp tail.out cat.out; cut -d, -f1 cat.out; grep -c waiting cat.err`, `{"id":0`, `{"id":1`, "1")
		})
	}
}
