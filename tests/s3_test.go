package tests

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// newS3Env returns an env whose commands reach the server, and in which $s3 is the URL of the prefix "tables".
func newS3Env(t *testing.T, server testkit.S3) *env {
	t.Helper()
	e := newEnv(t)
	e.vars = slices.Concat(e.vars, server.Env(), []string{"s3=" + server.URL("tables")})
	return e
}

func onEachServer(t *testing.T, test func(*env, testkit.S3)) {
	for name, start := range map[string]func(testing.TB) testkit.S3{"Fake": testkit.FakeS3, "MinIO": testkit.MinIO} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			test(newS3Env(t, server), server)
		})
	}
}

func TestS3Walkthrough(t *testing.T) {
	onEachServer(t, func(e *env, server testkit.S3) {
		walkThrough(e, server.URL("tables"))
		server.Setenv(e.t)
		checkWalkthroughVersions(e.t, server.URL("tables/arsenal"))

		before := e.sh("cat mnt/arsenal/latest.csv")
		server.Delete(e.t, "tables/arsenal/_delta_log/0000000000000000000")
		e.want("deltafs cat $s3/arsenal", before)
		e.want("deltafs cat mnt/arsenal", before)
	})
}

func TestS3Corpus(t *testing.T) {
	server := testkit.MinIO(t)
	e := newS3Env(t, server)
	e.unpack(testkit.CorpusTables(t)...)
	server.Upload(t, e.src, "tables")
	e.mountAt(server.URL("tables"), e.mnt)
	checkCorpus(e, "--mounted", e.mnt)
}

func TestS3Commands(t *testing.T) {
	onEachServer(t, func(e *env, server testkit.S3) {
		e.write("rows.csv", "n,p\n1,a b\n2,é/%20+\n3,\n4,a b\n")
		e.sh(`deltafs create $s3/t --schema 'n int, p string' --partition-by p
			deltafs alter $s3/t --set delta.enableDeletionVectors=true
			deltafs append $s3/t rows.csv; deltafs append $s3/t rows.csv
			deltafs delete $s3/t --where 'n = 1'; deltafs update $s3/t --set n=20 --where 'n = 2'
			deltafs optimize $s3/t; deltafs checkpoint $s3/t; deltafs verify --deep $s3/t; deltafs history $s3/t`)
		e.want("deltafs cat $s3/t | sort -u", "20,é/%20+", "3,", "4,a b", "n,p")
		e.wantFailure("deltafs create $s3/t --schema 'n int'", "exists")
		e.wantFailure("deltafs cat $s3/nothing", "nothing")
		wantPhrases(e.t, e.sh("deltafs describe ${s3/s3:/s3a:}/t/"), server.URL("tables/t"), "n integer")

		e.sh("deltafs restore $s3/t --version 2; sleep 1.1; deltafs vacuum $s3/t --retain 0s --force; deltafs verify --deep $s3/t")
		e.want("deltafs cat $s3/t | sort", "1,a b", "2,é/%20+", "3,", "4,a b", "n,p")
		data := slices.DeleteFunc(server.Keys(e.t, "tables/t/"), func(key string) bool { return strings.Contains(key, "_delta_log/0") })
		if len(data) != 4 {
			e.t.Fatalf("want three files and _last_checkpoint, got %q", data)
		}

		// The cache holds the files by now, and must not vouch for them.
		server.Put(e.t, data[1], []byte("short"))
		server.Delete(e.t, data[2])
		o := e.try("deltafs verify $s3/t")
		wantPhrases(e.t, o.stdout+o.stderr, "missing", "expected")
	})
}

func TestS3FoldersAndTablesAreFoundOneLevelAtATime(t *testing.T) {
	onEachServer(t, func(e *env, server testkit.S3) {
		e.write("n.csv", "n\n1\n")
		e.sh("deltafs append $s3/a/b/deep n.csv; deltafs append $s3/env=prod/t n.csv")
		server.Put(e.t, "tables/stray.txt", []byte("x"))
		e.mountAt(server.URL("tables"), e.mnt)
		e.want("ls mnt mnt/a; cat mnt/a/b/deep/latest.csv mnt/env=prod/t/latest.csv", "mnt:", "a", "env=prod", "", "mnt/a:", "b", "n", "1", "n", "1")
		e.wantFailure("ls mnt/stray.txt", "No such file")
		e.wantFailure("ls mnt/nothing", "No such file")
		e.want("mkdir mnt/new; ls mnt/new; mkdir mnt/new/t; ls mnt/new", "incoming", "rejected", "t")
		e.wantFailure("rmdir mnt/new", "not empty")
		e.want("rmdir mnt/new/t mnt/new; ls mnt", "a", "env=prod")
	})
}

func TestS3TableSwappedAtTheSamePrefix(t *testing.T) {
	server := testkit.FakeS3(t)
	e := newS3Env(t, server)
	// Both tables name their one file alike, and the files are of one size.
	for _, n := range []string{"1", "2"} {
		e.sh(fmt.Sprintf(`printf 'n\n%[1]s\n' > n.csv; deltafs append src/%[1]s n.csv; cd src/%[1]s
			f=$(echo *.parquet); mv $f f.parquet; sed -i "s/$f/f.parquet/" _delta_log/*.json`, n))
	}
	e.mountAt(server.URL("tables"), e.mnt, "--refresh", "0")
	for _, n := range []string{"1", "2"} {
		server.Upload(t, filepath.Join(e.src, n), "tables/t")
		eventually(t, "the mount shows table "+n, func() bool { return e.try("cat mnt/t/latest.csv").stdout == "n\n"+n+"\n" })
		e.want("cmp mnt/t/latest/*.parquet src/"+n+"/f.parquet; deltafs cat $s3/t", "n", n)
	}
}

func TestS3AbsolutePathsInALog(t *testing.T) {
	server := testkit.FakeS3(t)
	e := newS3Env(t, server)
	e.sh(`printf 'n\n1\n' > n.csv; deltafs append src/t n.csv; mkdir src/data; mv src/t/*.parquet src/data
		sed -i 's|"path":"|&s3a://` + server.Bucket + `/elsewhere/|' src/t/_delta_log/*.json`)
	server.Upload(t, filepath.Join(e.src, "t"), "tables/t")
	server.Upload(t, filepath.Join(e.src, "data"), "elsewhere")
	e.wantFailure("deltafs cat $s3/t", "--allow-path")
	e.want("deltafs cat $s3/t --allow-path "+server.URL("elsewhere"), "n", "1")
}

func TestS3MountFailsWithTheCause(t *testing.T) {
	server := testkit.MinIO(t)
	e := newS3Env(t, server)
	const mount = "timeout 60 deltafs mount "
	e.wantFailure(mount+"s3://no-such-bucket/t mnt", "the bucket does not exist")
	e.wantFailure("deltafs create src/t --schema 'n int'; deltafs clone src/t s3://no-such-bucket/t", "deltafs clone: list s3://no-such-bucket/t/_delta_log/: ")
	e.wantFailure("AWS_ACCESS_KEY_ID=unknown "+mount+"$s3 mnt", "refuses the credentials", "InvalidAccessKeyId")
	e.wantFailure("AWS_SECRET_ACCESS_KEY=mistyped "+mount+"$s3 mnt", "refuses the credentials", "SignatureDoesNotMatch")
	e.wantFailure("unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY; "+mount+"$s3 mnt", "no AWS credentials", "--s3-anonymous")
	e.wantFailure(mount+"--s3-anonymous $s3 mnt", "AccessDenied")
	byName := strings.Replace(server.Endpoint, "127.0.0.1", "localhost", 1)
	e.sh("deltafs create $s3/t --schema 'n int' --s3-path-style --s3-endpoint " + byName)
}

func TestS3WhollyCachedFileIsServedByPassthrough(t *testing.T) {
	needRoot(t, "for passthrough")
	server := testkit.FakeS3(t)
	e := newS3Env(t, server)
	makeBigTable(e)
	d := e.mountAt(server.URL("tables/big"), e.mnt)
	e.write("stored.parquet", string(server.Get(t, server.Keys(t, "tables/big/part")[0])))
	e.sh(`f=$(echo mnt/latest/*.parquet); cmp $f stored.parquet; sleep 0.5; dd if=$f iflag=nocache count=0 status=none`)
	// Only the kernel can answer while the daemon is stopped.
	e.sh(fmt.Sprintf(`exec 3< mnt/latest/*.parquet; trap 'kill -CONT %[1]d' EXIT; kill -STOP %[1]d
		timeout -s KILL 30 dd bs=1M count=2 of=head status=none <&3; cmp -n 2097152 head stored.parquet`, d.cmd.Process.Pid))
}

func TestATableInsideAMountIsReachedAtTheMountsEndpoint(t *testing.T) {
	server, other := testkit.FakeS3(t), testkit.FakeS3(t)
	e := newS3Env(t, server)
	e.sh(`printf 'n\n1\n' | deltafs append $s3/t`)
	e.vars = append(e.vars, other.Env()...)
	e.mountAt(server.URL("tables"), e.mnt, "--s3-endpoint", server.Endpoint, "--s3-path-style")
	e.want("deltafs cat mnt/t", "n", "1")
}
