package tests

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/unitytest"
)

// catalogEnv is an env whose commands reach a fake Unity Catalog. Its bucket needs no loan.
type catalogEnv struct {
	*env
	*unitytest.Catalog
	bucket testkit.S3
}

func newCatalogEnv(t *testing.T) catalogEnv {
	bucket := testkit.FakeS3(t)
	e := catalogEnv{newEnv(t), unitytest.New(t, bucket), bucket}
	e.vars = append(e.vars, e.Env()...)
	return e
}

// makeTable makes src/NAME, with a version for each value of n.
func (e catalogEnv) makeTable(name string, values ...int) {
	e.t.Helper()
	for _, n := range values {
		e.sh(fmt.Sprintf("printf 'n\\n%d\\n' > rows.csv; deltafs append src/%s rows.csv", n, name))
	}
}

// register uploads src/NAME, and adds it to the catalog as main.sales.NAME.
func (e catalogEnv) register(name string, table unitytest.Table) {
	e.bucket.Upload(e.t, filepath.Join(e.src, name), name)
	table.Location = e.bucket.URL(name)
	e.Add("main.sales."+name, table)
}

// wantLoans compares the distinct loans so far, each a table's last name and an operation.
func (e catalogEnv) wantLoans(want ...string) {
	e.t.Helper()
	var got []string
	for _, loan := range e.Loans() {
		got = append(got, strings.TrimPrefix(loan.Table, "main.sales.")+" "+loan.Operation)
	}
	if slices.Sort(got); !slices.Equal(slices.Compact(got), want) {
		e.t.Fatalf("got the loans %q; want %q", got, want)
	}
}

func TestCatalogIsATreeOfTables(t *testing.T) {
	e := newCatalogEnv(t)
	e.makeTable("orders", 1)
	e.sh("cp -r src/orders src/prices")
	e.register("orders", unitytest.Table{})
	e.register("prices", unitytest.Table{Type: "MANAGED", ReadOnly: true})
	e.Add("main.sales.recent", unitytest.Table{Type: "VIEW"})
	e.Add("main.sales.raw", unitytest.Table{Format: "CSV", Location: e.bucket.URL("raw")})
	e.Add("main.sales.pay", unitytest.Table{Denied: true, Location: e.bucket.URL("pay")})
	e.Add("main.sales.secret", unitytest.Table{Hidden: true})
	e.Add("main.sales.far", unitytest.Table{Location: "r2://bucket/far"})
	e.AddFolder("other.empty")
	e.Configure(unitytest.Settings{DeltaAPIOnly: true})
	d := e.mountAt("uc://", e.mnt, "--refresh", "0s", "--log-level", "debug")

	e.want("cd mnt; ls . main main/sales other/empty; ls -l main/sales > /dev/null",
		".:", "main", "other", "", "main:", "sales", "", "main/sales:", "far", "orders", "pay", "prices", "raw", "recent", "", "other/empty:")
	e.wantLoans()
	e.want("cat mnt/main/sales/orders/latest.csv", "n", "1")
	e.wantLoans("orders READ")

	for name, reason := range map[string]string{
		"recent": "it is a view", "raw": "its format is CSV", "secret": "the catalog answers 403", "far": "the catalog lends no credentials",
		"pay": "no credentials are lent to read it: the catalog answers 403 (PERMISSION_DENIED: User does not have SELECT",
	} {
		if got := e.sh("cat mnt/main/sales/" + name + "/error.txt"); !strings.HasPrefix(got, "uc://main.sales."+name+": "+reason) {
			t.Errorf("error.txt of %s: %s", name, got)
		}
		e.want("ls mnt/main/sales/"+name+" | grep -x -e error.txt -e incoming -e latest.csv", "error.txt")
		e.wantFailure("cat mnt/main/sales/"+name+"/latest.csv", "Input/output error")
	}

	e.want("cd mnt/main/sales; ls prices | grep -x -e incoming -e rejected -e latest.csv; test ! -e prices/edit; cat prices/latest.csv", "latest.csv", "n", "1")
	e.wantFailure("cp rows.csv mnt/main/sales/prices/incoming/", "incoming")
	e.wantFailure("deltafs append mnt/main/sales/prices rows.csv", "does not have MODIFY")
	e.want("printf 'n\\n2\\n' > mnt/main/sales/orders/incoming/2.csv; cat mnt/main/sales/orders/latest.csv", "n", "1", "2")
	e.wantLoans("far READ", "far READ_WRITE", "orders READ", "orders READ_WRITE", "prices READ")
	e.wantFailure("mkdir mnt/main/sales/new", "Read-only")
	e.wantFailure("rmdir mnt/other/empty", "Read-only")
	e.wantFailure("ls mnt/main/sales/nothing", "No such file")

	// A command on a path in the mount asks the mount's catalog, and never with another's token.
	e.want("deltafs cat mnt/main/sales/orders", "n", "1", "2")
	e.wantFailure("DATABRICKS_HOST=http://127.0.0.1:1 deltafs cat mnt/main/sales/orders", "no token or client id is set for "+e.URL)

	e.Add("main.sales.orders", unitytest.Table{Location: e.bucket.URL("prices")})
	e.want("cat mnt/main/sales/orders/latest.csv", "n", "1")
	e.Drop("main.sales.orders")
	e.wantFailure("cat mnt/main/sales/orders/latest.csv", "No such file")

	e.want("cat /proc/mounts > mounts; grep -rl --exclude-dir=mnt -e " + unitytest.Token + " -e " + unitytest.SecretPrefix + " . || true")
	if refusals := e.Refusals(); len(refusals) > 0 {
		t.Errorf("the store refused %q\n%s", refusals, d.log())
	}
}

func TestCatalogKeepsRejectedFilesOfATableThatTurnsReadOnly(t *testing.T) {
	e := newCatalogEnv(t)
	e.makeTable("orders", 1)
	e.register("orders", unitytest.Table{})
	d := e.mountAt("uc://main.sales.orders", e.mnt)
	e.sh("test -d mnt/incoming")
	e.Update("main.sales.orders", func(table *unitytest.Table) { table.ReadOnly = true })
	e.wantFailure("cp rows.csv mnt/incoming/", "rows.csv")
	d.stop()
	e.mountAt("uc://main", e.mnt)
	e.want("cd mnt/sales/orders; test ! -e incoming; cat rejected/rows.csv latest.csv; grep -c MODIFY rejected/rows.csv.error", "n", "1", "n", "1", "1")
}

func TestCatalogsOnTwoServersKeepTheirStateApart(t *testing.T) {
	e := newCatalogEnv(t)
	e.makeTable("t", 1)
	e.register("t", unitytest.Table{})
	d := e.mountAt("uc://main.sales.t", e.mnt)
	e.wantFailure("printf 'n\\nx\\n' > bad.csv; cp bad.csv mnt/incoming/", "bad.csv")
	e.sh("test -f mnt/rejected/bad.csv")
	d.stop()

	other := unitytest.New(t, e.bucket)
	other.Add("main.sales.t", unitytest.Table{Location: e.bucket.URL("t")})
	e.vars = append(e.vars, other.Env()...)
	e.mountAt("uc://main.sales.t", e.mnt)
	e.want("cat mnt/latest.csv; ls mnt/rejected", "n", "1")
}

func TestCatalogFolderSaysWhyItCannotBeListed(t *testing.T) {
	e := newCatalogEnv(t)
	e.AddFolder("main.sales")
	e.Configure(unitytest.Settings{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
		denied := strings.HasSuffix(r.URL.Path, "/tables")
		if denied {
			http.Error(w, `{"error_code": "PERMISSION_DENIED", "message": "User does not have USE SCHEMA"}`, http.StatusForbidden)
		}
		return denied
	}})
	e.mountAt("uc://main", e.mnt)
	e.want("ls mnt/sales; grep -c 'USE SCHEMA' mnt/sales/error.txt", "error.txt", "1")
}

func TestCatalogCommands(t *testing.T) {
	e := newCatalogEnv(t)
	e.makeTable("t", 1, 2)
	// Vacuum must know that a file which the log names by its full URL is live.
	e.sh(`sed -i 's|"path":"|&` + e.bucket.URL("t") + `/|' src/t/_delta_log/*1.json`)
	e.register("t", unitytest.Table{})
	e.vars = append(e.vars, "t=uc://main.sales.t")
	e.want(`printf 'n\n3\n' > rows.csv; deltafs append $t rows.csv; deltafs delete $t --where 'n = 1'; deltafs checkpoint $t
		sleep 1.1; deltafs vacuum $t --retain 0s --force > /dev/null; deltafs verify --deep $t > /dev/null; deltafs cat $t | sort`, "2", "3", "n")
	if files := e.bucket.Keys(t, "t/part-"); len(files) != 2 {
		t.Errorf("vacuum left %q", files)
	}
	wantPhrases(t, e.sh("deltafs describe $t"), "uc://main.sales.t")

	e.wantFailure("deltafs append uc://main.sales.new rows.csv", "uc://main.sales.new", "Table not found")
	e.wantFailure("deltafs create uc://main.sales.new --schema 'n int'", "uc://main.sales.new")
	e.wantFailure("deltafs cat uc://main.sales", "uc://CATALOG.SCHEMA.TABLE")
	e.wantFailure("deltafs cat uc://a.b.c.d", "uc://CATALOG.SCHEMA.TABLE")
	e.wantFailure("deltafs mount uc://nothing mnt", "Catalog not found")
	e.wantFailure("DATABRICKS_TOKEN=wrong deltafs mount uc:// mnt", "401", "the login in the environment")
	e.wantFailure("DATABRICKS_HOST= deltafs cat $t", "set DATABRICKS_HOST")

	e.write(".databrickscfg", fmt.Sprintf("[robot]\nhost = %s\nclient_id = %s\nclient_secret = %s\n", e.URL, unitytest.ClientID, unitytest.ClientSecret))
	e.want("unset ${!DATABRICKS_*}; DATABRICKS_CONFIG_PROFILE=robot deltafs cat $t --version 3 | sort", "2", "3", "n")

	e.makeTable("a%b", 7)
	e.Add("main.sales.disk", unitytest.Table{Location: "file://" + e.src + "/a%25b"})
	e.wantFailure("deltafs cat uc://main.sales.disk", "--allow-path")
	e.want("deltafs append --allow-path src uc://main.sales.disk rows.csv; deltafs cat src/a%b", "n", "7", "7")
	e.want("deltafs clone --allow-path src uc://main.sales.disk copy; deltafs cat copy", "n", "7", "7")
}

func TestDeltaRsOpensATableThroughTheCatalog(t *testing.T) {
	e := newCatalogEnv(t)
	e.makeTable("t", 1)
	e.register("t", unitytest.Table{})
	e.sh("printf 'n\\n2\\n' > rows.csv; deltafs append uc://main.sales.t rows.csv")
	e.Take()
	const read = `
import os, signal
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
signal.alarm(4)
table = DeltaTable("uc://main.sales.t")
signal.alarm(0)
print(sorted(pa.table(QueryBuilder().register("t", table).execute("select n from t").read_all())["n"].to_pylist()), flush=True)
os._exit(0)
`
	// In some processes delta-rs deadlocks once it has the credentials, and the alarm ends those.
	got := e.S3.Python(t, `
import signal, subprocess, sys
env = {k: v for k, v in os.environ.items() if not k.startswith(("DATABRICKS_", "UNITY_"))}
env.update(DATABRICKS_HOST=sys.argv[1], DATABRICKS_TOKEN=sys.argv[2], UNITY_ALLOW_HTTP_URL="true")
for _ in range(12):
    status = subprocess.run([sys.executable, "-B", "-c", sys.argv[3]], env=env).returncode
    if status != -signal.SIGALRM:
        break
assert status == 0, status
`, e.URL, unitytest.Token, read)
	if requests := e.Take(); got != "[1, 2]\n" || !slices.Contains(requests, "POST /temporary-table-credentials") {
		t.Fatalf("delta-rs read %s with the requests %q", got, requests)
	}
}

func TestCatalogOfTenThousandTablesIsReadyAtOnce(t *testing.T) {
	e := newCatalogEnv(t)
	e.makeTable("t", 1)
	e.register("t", unitytest.Table{})
	for i := range 9999 {
		e.Add(fmt.Sprintf("main.sales.t%d", i), unitytest.Table{Location: e.bucket.URL("t")})
	}
	wantRequests := func(step string, most int) {
		t.Helper()
		requests := e.Take()
		if t.Logf("%s: %d requests", step, len(requests)); len(requests) > most {
			t.Fatalf("want at most %d: %q", most, requests[:min(len(requests), 20)])
		}
	}
	e.mountAt("uc://", e.mnt, "--refresh", "1m")
	wantRequests("mount", 1)
	e.want("cat mnt/main/sales/t5000/latest.csv", "n", "1")
	wantRequests("cat", 6)
	e.want("ls -l mnt/main/sales | grep -c ^d", "10000")
	wantRequests("ls -l", 101)
	e.wantLoans("t5000 READ")
}

func TestCatalogRenewsCredentialsUnderAnOpenFile(t *testing.T) {
	const lifetime, pieces = 500 * time.Millisecond, 5
	e := newCatalogEnv(t)
	e.sh("deltafs create src/t --schema 'n long'; seq 3 | sed 1in > rows.csv; deltafs append src/t rows.csv")
	// latest/ serves a file of the log as it is, once its footer is read. Noise before the footer makes it too large for read-ahead.
	files, err := filepath.Glob(e.src + "/t/*.parquet")
	must(t, err)
	small, err := os.ReadFile(files[0])
	must(t, err)
	footer := len(small) - 8 - int(small[len(small)-8]) - int(small[len(small)-7])<<8
	noise := make([]byte, 48<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	data := slices.Concat(small[:footer], noise, small[footer:])
	must(t, os.WriteFile(files[0], data, 0o644))
	e.sh(fmt.Sprintf(`sed -i 's/"size":%d/"size":%d/' src/t/_delta_log/*1.json`, len(small), len(data)))
	e.register("t", unitytest.Table{})
	e.Configure(unitytest.Settings{Lifetime: lifetime})
	e.mountAt("uc://main.sales.t", e.mnt, "--refresh", "1h")

	file, err := os.Open(filepath.Join(e.dir, e.sh("echo mnt/latest/*.parquet")))
	must(t, err)
	defer file.Close()
	for i := pieces - 1; i >= 0; i-- {
		if i == 0 {
			e.Configure(unitytest.Settings{})
		}
		loans, got, at := len(e.Loans()), make([]byte, 4096), i*len(data)/pieces+1<<20
		time.Sleep(lifetime)
		must(t, testkit.ErrOf(io.ReadFull(io.NewSectionReader(file, int64(at), 4096), got)))
		if !bytes.Equal(got, data[at:][:4096]) || len(e.Loans()) == loans {
			t.Fatalf("the read at %d gave other bytes, or borrowed nothing", at)
		}
	}
	e.ExpireLoans()
	e.want("sleep 1; sync mnt; cat mnt/count", "3")
}

// On S3 the files of a copy have the tags of the originals.
func TestAppendFollowsATableThatMovesUnderIt(t *testing.T) {
	e := newCatalogEnv(t)
	e.makeTable("t", 1)
	e.register("t", unitytest.Table{})
	e.bucket.Upload(t, filepath.Join(e.src, "t"), "moved")
	e.Configure(unitytest.Settings{Intercept: func(http.ResponseWriter, *http.Request) bool {
		if slices.ContainsFunc(e.Loans(), func(l *unitytest.Loan) bool { return l.Operation == "READ_WRITE" }) {
			e.Update("main.sales.t", func(table *unitytest.Table) { table.Location = e.bucket.URL("moved") })
		}
		return false
	}})
	e.want(`printf 'n\n2\n' > rows.csv; deltafs append uc://main.sales.t rows.csv; deltafs cat uc://main.sales.t | sort`, "1", "2", "n")
	if log := e.bucket.Keys(t, "moved/_delta_log/00000000000000000001.json"); len(log) != 1 {
		t.Errorf("the new location has the commits %q", log)
	}
}

func TestCloneRefusesTheDirectoryOfACatalogsTable(t *testing.T) {
	e := newCatalogEnv(t)
	e.makeTable("t", 1)
	e.Add("main.sales.t", unitytest.Table{Location: "file://" + e.src + "/t"})
	e.wantFailure("deltafs clone --allow-path src uc://main.sales.t src/t/backup", "the table's own directory")
	e.wantFailure("deltafs clone --allow-path src src/t uc://main.sales.t", "the table's own directory")
}

func TestURLIsNoPathInTheMountThatACommandRunsIn(t *testing.T) {
	e := newCatalogEnv(t)
	e.makeTable("t", 1)
	e.register("t", unitytest.Table{})
	e.mountAt(e.src, e.mnt)
	e.want("cd mnt; deltafs append uc://main.sales.t ../rows.csv; ls ../src; deltafs cat uc://main.sales.t; cd t; deltafs cat uc://main.sales.t",
		"t", "n", "1", "1", "n", "1", "1")
	e.wantFailure("cd mnt; deltafs append s3:/bucket/t ../rows.csv", "two slashes")
}

func TestCatalogDaemonKeepsTheMeaningOfARelativeAllowPath(t *testing.T) {
	e := newCatalogEnv(t)
	for _, name := range []string{"in", "out"} {
		e.makeTable(name, 1)
		e.Add("main.sales."+name, unitytest.Table{Location: "file://" + e.src + "/" + name})
	}
	e.expectBackgroundMount()
	e.sh("cd src/in; deltafs mount --daemon --allow-path . uc://main.sales ../../mnt")
	e.want("cat mnt/in/latest.csv; grep -c allow-path mnt/out/error.txt", "n", "1", "1")
}
