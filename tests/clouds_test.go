package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

// newCloudEnv returns an env whose commands reach the emulator, and in which $url is the URL of the prefix "tables".
func newCloudEnv(t *testing.T, server testkit.Cloud) *env {
	t.Helper()
	e := newEnv(t)
	e.vars = slices.Concat(e.vars, server.Env(), []string{"url=" + server.URL("tables")})
	return e
}

func onEachCloud(t *testing.T, test func(*testing.T, testkit.Cloud)) {
	for name, start := range map[string]func(testing.TB) testkit.Cloud{"Azure": testkit.Azurite, "GCS": testkit.FakeGCS} {
		t.Run(name, func(t *testing.T) { test(t, start(t)) })
	}
}

func TestCloudWalkthrough(t *testing.T) {
	t.Parallel()
	onEachCloud(t, func(t *testing.T, server testkit.Cloud) {
		t.Parallel()
		walkThrough(newCloudEnv(t, server), server.URL("tables"))
	})
}

// TestCloudCorpus takes a sample of the tables in its quick form.
func TestCloudCorpus(t *testing.T) {
	// Each run of the checker has a time limit of its own.
	patterns := [][]string{{"*[dv]"}, {"[a-c]*", "d*", "[e-q]*", "r*", "[s-z]*"}}[testkit.Scale(0, 1)]
	tables := slices.DeleteFunc(testkit.CorpusTables(t), func(name string) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := filepath.Match(pattern, name)
			return matches
		})
	})
	if all := len(testkit.CorpusTables(t)); len(tables) < testkit.Scale(10, all) {
		t.Fatalf("the patterns match %d of %d tables", len(tables), all)
	}
	onEachCloud(t, func(t *testing.T, server testkit.Cloud) {
		e := newCloudEnv(t, server)
		e.unpack(tables...)
		server.Upload(t, e.src, "tables")
		e.mountAt(server.URL("tables"), e.mnt)
		for _, pattern := range patterns {
			checkCorpus(e, "--mounted", e.mnt, "--only", pattern)
		}
	})
}

func TestCloudCommands(t *testing.T) {
	onEachCloud(t, func(t *testing.T, server testkit.Cloud) {
		t.Parallel()
		e := newCloudEnv(t, server)
		e.write("rows.csv", "n,p\n1,a b\n2,é/%20+\n3,\n4,a b\n")
		e.sh(`deltafs create $url/t --schema 'n int, p string' --partition-by p
			deltafs alter $url/t --set delta.enableDeletionVectors=true
			deltafs append $url/t rows.csv; deltafs append $url/t rows.csv
			deltafs delete $url/t --where 'n = 1'; deltafs optimize $url/t; deltafs checkpoint $url/t
			sleep 1.1; deltafs vacuum $url/t --retain 0s --force; deltafs verify --deep $url/t`)
		e.want("deltafs cat $url/t | sort -u", "2,é/%20+", "3,", "4,a b", "n,p")
		e.wantFailure("deltafs create $url/t --schema 'n int'", "exists")
		e.wantFailure("timeout 60 deltafs mount ${url/test-/none-} mnt", "does not exist")

		e.mountAt(server.URL("tables"), e.mnt)
		e.want("mkdir mnt/new mnt/new/t; ls mnt/new", "t")
		e.wantFailure("rmdir mnt/new", "not empty")
		e.want("rmdir mnt/new/t mnt/new; ls mnt", "t")
	})
}

// TestCloudAppendsRaceThroughFaults has two mounts, and on Azure delta-rs, append 200 times each in its long form.
func TestCloudAppendsRaceThroughFaults(t *testing.T) {
	onEachCloud(t, func(t *testing.T, server testkit.Cloud) {
		const seed = 17
		t.Log("seed", seed)
		proxy, faulty := server.Proxy(t)
		direct := newCloudEnv(t, server)
		direct.sh("deltafs create $url --schema 'n long'")
		proxy.SetFaults(testkit.RandomFaults(seed, 0.1, testkit.LoseReply, testkit.LoseReply, testkit.Conflict, testkit.Unavailable, testkit.CutBody, testkit.Drop))
		each, writers, withPeer := testkit.Scale(8, 200), 2, strings.HasPrefix(server.URL(""), "abfss")
		started := filepath.Join(direct.dir, "started")
		var wg sync.WaitGroup
		defer wg.Wait()
		for i := range writers {
			mount := newCloudEnv(t, faulty)
			mount.mountAt(server.URL("tables"), mount.mnt)
			wg.Go(func() {
				for n := range each {
					// A mount starts each append when delta-rs does, which otherwise loses every race.
					for start := time.Now(); withPeer && !t.Failed() && time.Since(start) < patience; time.Sleep(10 * time.Millisecond) {
						if _, err := os.Stat(fmt.Sprint(started, 2*each+n)); err == nil {
							break
						}
					}
					if err := dropNumber(mount.mnt, i*each+n); err != nil {
						t.Error(err)
					}
				}
			})
		}
		if withPeer {
			// delta-rs meets only refusals: how it takes a lost reply is not under test.
			peerProxy, refusing := server.Proxy(t)
			peerProxy.SetFaults(testkit.RandomFaults(seed, 0.02, testkit.Unavailable))
			refusing.Setenv(t)
			for part := range slices.Chunk(strings.Fields(direct.sh(fmt.Sprint("seq ", 2*each, " ", 3*each-1))), 50) {
				testkit.Python(t, `
import sys, deltalake, pyarrow
patient = deltalake.CommitProperties(max_commit_retries=1000)
for n in sys.argv[3:]:
    open(sys.argv[2] + n, "w").close()
    deltalake.write_deltalake(sys.argv[1], pyarrow.table({"n": [int(n)]}), mode="append", commit_properties=patient)`, append([]string{server.URL("tables"), started}, part...)...)
			}
			writers++
		}
		wg.Wait()

		direct.want("deltafs cat $url | sed 1d | sort -n; deltafs verify --deep $url > /dev/null", direct.sh(fmt.Sprint("seq 0 ", writers*each-1)))
		if withPeer {
			if rows := testkit.DeltaRows(t, server.URL("tables"), -1)[0]; len(rows) != writers*each || len(slices.Compact(rows)) != writers*each {
				t.Errorf("delta-rs reads %q", rows)
			}
		}
		t.Logf("figure: %d appends by %d writers each landed once, with a fault in a tenth of %d requests", writers*each, writers, len(proxy.Take()))
	})
}

func TestCloudLostRepliesToEveryWriteCommitOnce(t *testing.T) {
	onEachCloud(t, func(t *testing.T, server testkit.Cloud) {
		t.Parallel()
		proxy, faulty := server.Proxy(t)
		e, sent := newCloudEnv(t, faulty), map[testkit.Request]bool{}
		proxy.SetFaults(func(r testkit.Request) testkit.Fault {
			// fake-gcs-server, unlike Google, keeps a repeated part twice. Package gcs has tests for those.
			if r.Operation != "PUT" && r.Operation != "POST" || sent[r] || strings.HasSuffix(r.Detail, "/*") {
				return testkit.NoFault
			}
			sent[r] = true
			return testkit.LoseReply
		})
		e.sh("(echo text; head -c 9000000 /dev/urandom | base64 -w 1000 | sed s/^/x/) > big.csv; deltafs append $url/big big.csv")
		e.write("n.csv", "n\n1\n2\n")
		e.sh(`deltafs cat $url/big | cmp - big.csv; deltafs append $url/t n.csv; deltafs alter $url/t --set delta.enableDeletionVectors=true
			deltafs delete $url/t --where 'n = 1'; deltafs checkpoint $url/t; deltafs restore $url/t --version 1; deltafs verify --deep $url/t`)
		e.want("deltafs cat $url/t --version 3", "n", "1", "2")
		e.wantFailure("deltafs cat $url/t --version 4", "4")

		proxy.SetFaults(always(testkit.IgnoreCondition))
		e.wantFailure("deltafs append $url/t n.csv", "can only be read")
	})
}

func TestCloneThroughThreeCloudsAndBack(t *testing.T) {
	t.Parallel()
	s3, azure, gcs := testkit.FakeS3(t), testkit.Azurite(t), testkit.FakeGCS(t)
	e := newS3Env(t, s3)
	e.vars = slices.Concat(e.vars, azure.Env(), gcs.Env(), []string{"azure=" + azure.URL("t"), "gcs=" + gcs.URL("t")})
	e.sh(`(echo n,p,text; head -c 9000000 /dev/urandom | base64 -w 1000 | nl -w1 -s',é %/,x') > big.csv
		deltafs create src/t --schema 'n int, p string, text string' --partition-by p
		deltafs alter src/t --set delta.enableDeletionVectors=true --set delta.enableChangeDataFeed=true
		deltafs append src/t big.csv; deltafs checkpoint src/t; deltafs delete src/t --where 'n < 10'
		deltafs clone src/t $s3/t; deltafs clone $s3/t $azure; deltafs clone $azure $gcs; deltafs clone $gcs back`)
	e.want("diff -r src/t back; deltafs verify --deep back > /dev/null; diff <(deltafs history src/t --json) <(deltafs history back --json)")
}

func TestAzureSpellingsAndAbsolutePaths(t *testing.T) {
	t.Parallel()
	server := testkit.Azurite(t)
	e := newCloudEnv(t, server)
	wasbs := "wasbs://" + server.Bucket + "@" + testkit.AzureAccount + ".blob.core.windows.net"
	e.sh(`printf 'n\n1\n' > n.csv; deltafs append src/t n.csv; mkdir src/data; mv src/t/*.parquet src/data
		sed -i 's|"path":"|&` + wasbs + `/elsewhere/|' src/t/_delta_log/*.json`)
	server.Upload(t, filepath.Join(e.src, "t"), "tables")
	server.Upload(t, filepath.Join(e.src, "data"), "elsewhere")
	e.wantFailure("deltafs cat $url", "--allow-path")
	for _, root := range []string{wasbs, "az://" + server.Bucket, strings.Replace(server.URL(""), "abfss", "abfs", 1)} {
		e.want(fmt.Sprintf("deltafs cat %s/tables --allow-path %[1]s/elsewhere", root), "n", "1")
	}
}

func TestAMountKeepsItsEndpointAndShowsNoCredentials(t *testing.T) {
	onEachCloud(t, func(t *testing.T, server testkit.Cloud) {
		t.Parallel()
		proxy, elsewhere := server.Proxy(t)
		proxy.SetFaults(always(testkit.Drop))
		e := newCloudEnv(t, server)
		e.mountAt(server.URL("tables"), e.mnt, "--log-level", "debug")
		e.sh(`mkdir mnt/t; printf 'n\n1\n' > mnt/t/incoming/n.csv; cat mnt/t/latest.csv; deltafs clone $url/t copy`)
		e.vars = append(e.vars, elsewhere.Env()...)
		e.want("deltafs cat mnt/t", "n", "1")
		e.want("find . -path ./mnt -prune -o -type f -print -exec cat {} + | cat - /proc/mounts | grep -acF "+testkit.AzureKey[:20]+" || true", "0")
	})
}

func TestAzureRefusesAWrongKeyOrASignatureInTheURL(t *testing.T) {
	t.Parallel()
	e := newCloudEnv(t, testkit.Azurite(t))
	const secret = "aHVudGVyMg"
	for script, want := range map[string]string{
		"AZURE_STORAGE_CONNECTION_STRING+=';AccountKey=" + secret + "==' timeout 60 deltafs mount $url mnt": "Auth",
		"timeout 60 deltafs mount \"$url?sv=1&sig=" + secret + "\" mnt":                                     "AZURE_STORAGE_SAS_TOKEN",
		"deltafs cat \"$url?sv=1&sig=" + secret + "\"":                                                      "AZURE_STORAGE_SAS_TOKEN",
		"deltafs cat $url --allow-path \"$url?sv=1&sig=" + secret + "\"":                                    "AZURE_STORAGE_SAS_TOKEN",
		"deltafs clone src \"$url?sv=1&sig=" + secret + "\"":                                                "",
	} {
		if o := e.try(script); o.status == 0 || !strings.Contains(o.stderr, want) || strings.Contains(o.stderr, secret) {
			t.Errorf("%s: status %d: %s", script, o.status, o.stderr)
		}
	}
}

func TestAURLWithOneSlashMakesNoLocalTable(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.sh(`printf 'n\n1\n' > n.csv; deltafs append src/t n.csv`)
	for _, command := range []string{"append az:/c/t n.csv", "create gs:/b/t --schema 'n int'", "clone src/t s3:/b/t"} {
		e.wantFailure("deltafs "+command, "two slashes")
	}
	e.want("find . -maxdepth 1 -name '*:'")
	e.want("deltafs append ./gs:/b/t n.csv > /dev/null; deltafs cat gs:/b/t", "n", "1")
}

// The store answers no read until four ranges have been asked for, so a reader that waited for each would fail.
func TestCloudCopyAsksForSeveralRangesAtOnce(t *testing.T) {
	onEachCloud(t, func(t *testing.T, server testkit.Cloud) {
		t.Parallel()
		proxy, held := server.Proxy(t)
		e, ranges := newCloudEnv(t, held), map[string]bool{}
		e.sh(`(echo text; head -c 18000000 /dev/urandom | base64 -w 1000 | sed s/^/x/) > big.csv; deltafs append src/t big.csv`)
		server.Upload(t, filepath.Join(e.src, "t"), "tables")
		e.mountAt(server.URL("tables"), e.mnt)
		e.sh("ls -l mnt/latest/")
		proxy.SetFaults(func(r testkit.Request) testkit.Fault {
			if !strings.HasSuffix(r.Key, ".parquet") {
				return testkit.NoFault
			}
			if ranges[r.Detail] = true; len(ranges) < 4 {
				return testkit.Unavailable
			}
			return testkit.NoFault
		})
		e.sh("cat mnt/latest/*.parquet | cmp - src/t/*.parquet")
		proxy.SetFaults(nil)
		if len(ranges) < 4 || len(ranges) > 8 {
			t.Errorf("the copy asked for the ranges %v, want 4 to 8", ranges)
		}
	})
}
