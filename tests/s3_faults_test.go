package tests

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

func always(fault testkit.Fault) func(testkit.Request) testkit.Fault {
	return func(testkit.Request) testkit.Fault { return fault }
}

// dropNumber drops one row, and reports whether the drop was acknowledged.
func dropNumber(table string, n int) error {
	return os.WriteFile(filepath.Join(table, "incoming", fmt.Sprint(n, ".csv")), fmt.Appendf(nil, "n\n%d\n", n), 0o644)
}

// makeBigTable makes $s3/big, of one file that takes a multipart upload.
func makeBigTable(e *env) {
	e.sh("(echo text; head -c 9000000 /dev/urandom | base64 -w 1000 | sed s/^/x/) > big.csv; deltafs append $s3/big big.csv")
}

func TestS3TwoMountsAndDeltaRSAppendAtOnce(t *testing.T) {
	server := testkit.MinIO(t)
	e, other := newS3Env(t, server), newS3Env(t, server)
	e.sh("deltafs create $s3/t --schema 'n long'")
	each := testkit.Scale(12, 200)
	var wg sync.WaitGroup
	defer wg.Wait()
	for i, mount := range []*env{e, other} {
		mount.mountAt(server.URL("tables/t"), mount.mnt)
		wg.Go(func() {
			// The mounts start when delta-rs has.
			for start := time.Now(); time.Since(start) < patience; time.Sleep(10 * time.Millisecond) {
				if _, err := os.Stat(filepath.Join(e.dir, "started")); err == nil {
					break
				}
			}
			for n := range each {
				if err := dropNumber(mount.mnt, (i+1)*each+n); err != nil {
					t.Error(err)
				}
			}
		})
	}
	server.Python(t, `
import sys, deltalake, pyarrow
patient = deltalake.CommitProperties(max_commit_retries=1000)
for n in range(int(sys.argv[2])):
    deltalake.write_deltalake(sys.argv[1], pyarrow.table({"n": [n]}), mode="append", commit_properties=patient)
    open(sys.argv[3], "w").close()`, server.URL("tables/t"), fmt.Sprint(each), filepath.Join(e.dir, "started"))
	wg.Wait()

	want := e.sh(fmt.Sprint("seq 0 ", 3*each-1))
	e.want("sleep 1; sed 1d mnt/latest.csv | sort -n; deltafs verify $s3/t > /dev/null", want)
	server.Setenv(t)
	if rows := testkit.DeltaRows(t, server.URL("tables/t"), -1)[0]; len(rows) != 3*each || len(slices.Compact(rows)) != 3*each {
		t.Errorf("delta-rs reads %q", rows)
	}
}

func TestS3ThroughAFaultyProxy(t *testing.T) {
	server := testkit.MinIO(t)
	proxy := server.Proxy(t)
	e, direct := newS3Env(t, proxy.S3), newS3Env(t, server)
	const seed = 7
	t.Log("seed", seed)
	quick := testkit.RandomFaults(seed, 0.2, testkit.LoseReply, testkit.LoseReply, testkit.Conflict, testkit.Unavailable, testkit.CutBody, testkit.Drop)
	slow := testkit.RandomFaults(seed+1, 0.01, testkit.Stall, testkit.StallBody)
	proxy.SetPageSize(3)
	var lastStall time.Time
	proxy.SetFaults(func(r testkit.Request) testkit.Fault {
		// A request that stalls twice rightly gives up.
		if fault := slow(r); fault != testkit.NoFault && time.Since(lastStall) > 8*time.Second {
			lastStall = time.Now()
			return fault
		}
		return quick(r)
	})
	makeBigTable(e)
	e.sh("deltafs create $s3/t --schema 'n long'")
	e.mountAt(server.URL("tables"), e.mnt)

	drops := testkit.Scale(15, 300)
	for n := range drops {
		must(t, dropNumber(filepath.Join(e.mnt, "t"), n))
	}
	want := e.sh(fmt.Sprint("seq 0 ", drops-1))
	e.want("sed 1d mnt/t/latest.csv", want)
	direct.want("deltafs cat $s3/t | sed 1d; deltafs verify --deep $s3/t > /dev/null", want)

	e.write("stored.parquet", string(server.Get(t, server.Keys(t, "tables/big/part")[0])))
	e.sh("cmp stored.parquet mnt/big/latest/*.parquet; cmp big.csv mnt/big/latest.csv")
}

func TestS3LostRepliesToEveryWriteCommitOnce(t *testing.T) {
	server := testkit.MinIO(t)
	proxy := server.Proxy(t)
	e := newS3Env(t, proxy.S3)
	sent := map[testkit.Request]bool{}
	proxy.SetFaults(func(r testkit.Request) testkit.Fault {
		if r.Operation != "PUT" && r.Operation != "POST" || sent[r] {
			return testkit.NoFault
		}
		sent[r] = true
		return testkit.LoseReply
	})
	makeBigTable(e)
	e.write("n.csv", "n\n1\n2\n")
	e.sh(`deltafs cat $s3/big | cmp - big.csv; deltafs append $s3/t n.csv; deltafs alter $s3/t --set delta.enableDeletionVectors=true
		deltafs delete $s3/t --where 'n = 1'; deltafs checkpoint $s3/t; deltafs restore $s3/t --version 1; deltafs verify --deep $s3/t`)
	e.want("deltafs cat $s3/t", "n", "1", "2")
	if commits := server.Keys(t, "tables/t/_delta_log/00000000000000000004"); len(commits) > 0 {
		t.Errorf("a commit was doubled: %q", commits)
	}
}

func TestS3OutageGivesEIOKeepsTheDropAndEnds(t *testing.T) {
	t.Parallel()
	// stated is the time that docs/stores.md gives.
	const stated = 30 * time.Second
	server := testkit.FakeS3(t)
	proxy := server.Proxy(t)
	e := newS3Env(t, proxy.S3)
	e.sh(`printf 'n\n1\n' > 1.csv; printf 'n\n2\n' > 2.csv; deltafs append $s3/t 1.csv`)
	e.mountAt(server.URL("tables"), e.mnt)
	e.sh("ls mnt/t/latest")

	proxy.SetFaults(always(testkit.Stall))
	for _, script := range []string{"cp 2.csv mnt/t/incoming/", "ls mnt/t/latest/"} {
		start := time.Now()
		e.wantFailure(script, "Input/output error")
		if took := time.Since(start); took > stated {
			t.Errorf("%s failed after %v", script, took)
		}
	}
	proxy.SetFaults(nil)
	eventually(t, "the mount recovers", func() bool { return e.try("cat mnt/t/latest.csv").stdout == "n\n1\n" })
	e.want("mv mnt/t/rejected/2.csv mnt/t/incoming/; cat mnt/t/latest.csv", "n", "1", "2")
}

func TestS3CommitOfUnknownOutcomeKeepsItsDataAndIsNotRepeated(t *testing.T) {
	t.Parallel()
	server := testkit.FakeS3(t)
	proxy := server.Proxy(t)
	e := newS3Env(t, proxy.S3)
	e.sh(`printf 'n\n1\n' > 1.csv; deltafs create $s3/t --schema 'n int'`)
	e.mountAt(server.URL("tables/t"), e.mnt)
	then := testkit.NoFault
	proxy.SetFaults(func(r testkit.Request) testkit.Fault {
		if then == testkit.NoFault && r.Operation == "PUT" && strings.HasSuffix(r.Key, "1.json") {
			then = testkit.Drop
			return testkit.LoseReply
		}
		return then
	})
	e.wantFailure("cp 1.csv mnt/incoming/", "Input/output error")
	proxy.SetFaults(nil)
	eventually(t, "the mount recovers", func() bool { return e.try("cat mnt/latest.csv").stdout == "n\n1\n" })
	e.want("mv mnt/rejected/1.csv mnt/incoming/; deltafs cat $s3/t", "n", "1")
}

func TestS3StoreThatIgnoresTheConditionIsOnlyRead(t *testing.T) {
	server := testkit.FakeS3(t)
	proxy := server.Proxy(t)
	e := newS3Env(t, proxy.S3)
	e.sh(`printf 'n\n1\n' > n.csv; deltafs append $s3/t n.csv`)
	before := server.Keys(t, "")
	proxy.SetFaults(always(testkit.IgnoreCondition))
	e.wantFailure("deltafs append $s3/t n.csv", "If-None-Match")
	e.wantFailure("deltafs alter $s3/t --set a=b", "If-None-Match")
	e.want("deltafs cat $s3/t", "n", "1")
	if after := server.Keys(t, ""); !slices.Equal(before, after) {
		t.Errorf("the bucket went from %q to %q", before, after)
	}
}

func TestS3RequestCountsAndMetrics(t *testing.T) {
	server := testkit.FakeS3(t)
	proxy := server.Proxy(t)
	e := newS3Env(t, proxy.S3)
	makeBigTable(e)
	e.sh("deltafs create $s3/unseen --schema 'n int'")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	proxy.Take()
	e.mountAt(server.URL("tables"), e.mnt, "--metrics", listener.Addr().String())
	// count returns the requests since it last did, apart from listings, and the listings.
	count := func() (others, lists []testkit.Request) {
		for _, r := range proxy.Take() {
			if strings.Contains(r.Key, "unseen") {
				t.Errorf("a table that nobody looks at costs %v", r)
			}
			if r.Operation == "LIST" {
				lists = append(lists, r)
			} else {
				others = append(others, r)
			}
		}
		return others, lists
	}
	file := "mnt/big/latest/" + e.sh("ls -f mnt/big/latest | grep parquet")
	count()
	e.sh("tail -c 8 " + file)
	if others, _ := count(); len(others) != 1 {
		t.Errorf("a footer costs %v", others)
	}
	sum := e.sh("cksum " + file)
	count()
	e.want("dd if="+file+" iflag=nocache count=0 status=none; cksum "+file+"; deltafs cat $s3/big | cmp - big.csv", sum)
	if others, _ := count(); slices.ContainsFunc(others, func(r testkit.Request) bool { return !strings.Contains(r.Key, "_delta_log") }) {
		t.Errorf("a second read costs %v", others)
	}

	time.Sleep(2500 * time.Millisecond)
	if idle := proxy.Take(); len(idle) > 0 {
		t.Errorf("an idle mount makes %v", idle)
	}
	e.sh("stat mnt/big/latest")
	if others, lists := count(); len(others) > 0 || len(lists) != 1 {
		t.Errorf("a refresh costs %v and %v", lists, others)
	}

	response, err := http.Get("http://" + listener.Addr().String() + "/metrics")
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	wantPhrases(t, string(text), `deltafs_store_requests_total{operation="get",status="206"}`,
		`deltafs_store_bytes_total{direction="read"}`, "deltafs_store_request_seconds_bucket", `deltafs_cache_lookups_total{result="hit"}`)
}

func TestS3CopyingOneFileFetchesTheNextOnes(t *testing.T) {
	proxy := testkit.FakeS3(t).Proxy(t)
	e := newS3Env(t, proxy.S3)
	e.sh(`(echo text; head -c 5000000 /dev/urandom | base64 | sed s/^/x/) > in.csv; for n in 1 2 3 4; do deltafs append $s3 in.csv; done`)
	e.mountAt(proxy.URL("tables"), e.mnt)
	files, fetched := strings.Fields(e.sh("echo mnt/latest/*")), map[string]bool{}
	for i, file := range files {
		e.sh("cat " + file + " > /dev/null")
		want := min(i+3, len(files))
		eventually(t, "the next two files are fetched", func() bool {
			for _, r := range proxy.Take() {
				if r.Operation == "GET" && strings.HasSuffix(r.Key, ".parquet") {
					fetched[r.Key] = true
				}
			}
			return len(fetched) >= want
		})
		if len(fetched) != want {
			t.Fatalf("%d files fetched after file %d, want %d", len(fetched), i, want)
		}
	}
}

func TestS3AnUploadThatConflictsIsMadeAgain(t *testing.T) {
	server := testkit.MinIO(t)
	proxy := server.Proxy(t)
	e := newS3Env(t, proxy.S3)
	doomed := map[string]bool{} // every other upload
	proxy.SetFaults(func(r testkit.Request) testkit.Fault {
		if r.Operation != "POST" || !strings.Contains(r.Detail, "uploadId") {
			return testkit.NoFault
		}
		if _, seen := doomed[r.Detail]; !seen {
			doomed[r.Detail] = len(doomed)%2 == 0
		}
		if doomed[r.Detail] {
			return testkit.Conflict
		}
		return testkit.NoFault
	})
	makeBigTable(e)
	e.sh(`deltafs update $s3/big --set 'text = lower(text)' --where true
		deltafs cat $s3/big | cmp - <(tr A-Z a-z < big.csv)`)
	if files := server.Keys(t, "tables/big/part-"); len(files) != 2 {
		t.Errorf("the data files are %q, want one for each commit", files)
	}
}
