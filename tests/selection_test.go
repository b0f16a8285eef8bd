package tests

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

// makeSales makes a src/t of three versions, partitioned by a column named like a directory of the mount.
func (e *env) makeSales() {
	e.write("a.csv", "id,total,where\n1,50,north\n2,150,south\n")
	e.write("b.csv", "id,total,where\n3,250,north\n")
	e.sh(`deltafs create src/t --schema 'id int, total int, ` + "`where`" + ` string' --partition-by where --property delta.enableDeletionVectors=true
		deltafs append src/t a.csv; deltafs append src/t b.csv`)
}

func TestSelectionsByPath(t *testing.T) {
	e := newEnv(t)
	e.makeSales()
	e.mount()
	e.want(`sort 'mnt/t/where/total>100.csv'`, "2,150,south", "3,250,north", "id,total,where")
	e.want(`sort mnt/t/select/total,ID.csv`, "150,2", "250,3", "50,1", "total,id")
	e.want("cat 'mnt/t/select/`id`/where/total>200.5.jsonl'", `{"id":3}`)
	e.want(`cat mnt/t/versions/1/select/id/where/'total>100.csv' mnt/t/at/29990101T1200/select/id/where/id=3.csv`, "id", "2", "id", "3")
	e.want(`ls mnt/t/versions/1; ls mnt/t/versions/1/where=north | wc -l`, "where=north", "where=south", "1")
	e.sh(`for f in csv tsv jsonl parquet xlsx; do
		deltafs cat src/t --columns id --where 'total>100' --format $f > want
		cmp want "mnt/t/select/id/where/total>100.$f"; cat "mnt/t/stream/select/id/where/total>100.$f" | cmp want -
	done`)
	e.want(`cp b.csv mnt/t/incoming/; cat mnt/t/select/id/where/id=3.csv`, "id", "3", "3")
	e.sh(`for f in parquet xlsx; do
		deltafs cat src/t --columns id --where 'total>100' --format $f | cmp - "mnt/t/select/id/where/total>100.$f"
	done`)
	e.want(`cat "mnt/t/select/id/where/try_divide(total, id)=75 and ascii('\u002F')=47.csv"`, "id", "2")

	for name, cause := range map[string]string{
		"where/totl>1.csv":           "totl",
		"where/total.csv":            "boolean",
		"where/.csv":                 "nothing before",
		"where/1 div (id-1)>0.csv":   "zero",
		"select/id,nope.csv":         "nope",
		"select/id,ID.parquet":       "twice",
		"select/nope/where/id=1.csv": "nope",
		"where/" + strings.Repeat("(", 400) + "true" + strings.Repeat(")", 400) + ".csv": "expression",
	} {
		e.wantFailure("cat 'mnt/t/"+name+"'", "Invalid argument")
		wantPhrases(t, e.sh("cat 'mnt/t/"+name+".error'"), cause)
	}
	e.wantFailure("cat mnt/t/where/id=1.csv.error", "No such file")
	e.wantFailure("cat 'mnt/t/stream/where/1 div (id-1)>0.csv'", "Invalid argument")
}

func TestConditionsReadTheClockAtEachOpen(t *testing.T) {
	e := newEnv(t)
	e.makeSales()
	e.mount()
	// The row comes into the selection two seconds from now, and the first read may be on either side.
	due := time.Now().Add(2 * time.Second)
	name := fmt.Sprintf("select/id/where/id=1 and unix_micros(now())>%d.csv", due.UnixMicro())
	both := fmt.Sprintf("cat 'mnt/t/%s' 'mnt/t/stream/%[1]s'", name)
	if got := e.sh(both); time.Now().Before(due) && got != "id\nid" {
		t.Errorf("before the time: %q", got)
	}
	time.Sleep(time.Until(due))
	e.want(both, "id", "1", "id", "1")
	e.want(fmt.Sprintf("cp 'mnt/t/%s' copy; cat copy", name), "id", "1")
	e.want(`cat "mnt/t/select/id/where/id=1 and current_date>'2020-01-01'.csv"`, "id", "1")
}

func TestSelectionsSkipRowGroups(t *testing.T) {
	e := newEnv(t)
	// The first of the ten row groups is damaged, so only a read that skips it succeeds.
	testkit.Python(t, `
import sys, os, pyarrow as pa, pyarrow.parquet as pq
os.mkdir(sys.argv[1])
rows = {"id": list(range(1000)), "s": [None if i == 555 else f"s{i:03}" for i in range(1000)]}
pq.write_table(pa.table(rows), sys.argv[1] + "/a.parquet", row_group_size=100)`, e.src+"/t")
	e.sh("deltafs convert src/t; deltafs alter src/t --set delta.enableDeletionVectors=true; deltafs delete src/t --where id=700")
	e.want("deltafs cat src/t --where 's is null'", "id,s", "555,")
	e.sh("dd if=/dev/zero of=src/t/a.parquet bs=1 seek=4 count=40 conv=notrunc status=none")
	e.mount()
	e.wantFailure("cat mnt/t/where/id=5.csv", "Input/output error")
	e.want("cat 'mnt/t/where/id between 699 and 701.csv'", "id,s", "699,s699", "701,s701")
	e.want(`deltafs cat src/t --count --where "s >= 's899'"`, "101")
}

func TestUnlistedNamesStayOutOfWalks(t *testing.T) {
	e := newEnv(t)
	e.makeSales()
	e.mount()
	const walk = `cd mnt/t; shopt -s globstar; find . | sort; tar -cf - . | tar -tf - | sort; echo **/*.parquet`
	before := e.sh(walk)
	e.sh("cd mnt/t; cat count where/id=1.parquet select/id.parquet stream/latest.parquet versions/1/where/id=1.parquet")
	e.want(walk, before)
	for _, name := range []string{"where/", "select", "stream", "count"} {
		if strings.Contains(before, name) {
			t.Errorf("a walk finds %s:\n%s", name, before)
		}
	}
}

func TestCountReadsNoDataFile(t *testing.T) {
	e := newEnv(t)
	e.makeSales()
	e.sh(`deltafs append src/t a.csv; deltafs delete src/t --where id=3
		cp -r src/t src/bare; sed -i 's/\\"numRecords\\":/\\"other\\":/' src/bare/_delta_log/*.json; rm -f src/bare/_delta_log/*.crc
		rm src/t/*/*.parquet`)
	e.mount()
	e.want("cd mnt/t; cat count versions/{0,1,3}.count at/now.count ../bare/count", "4", "0", "2", "5", "4", "4")
	e.want("deltafs cat src/t --count --timestamp 29990101T1200", "4")
}

func TestStreams(t *testing.T) {
	e := newEnv(t)
	e.makeBulkyTable(30000, 10)
	e.mount()
	e.want("stat -c %s mnt/t/stream/latest.csv; cat mnt/t/stream/latest.csv | cmp - all.csv; cp mnt/t/stream/at/now.csv copy; cmp copy all.csv", "0")
	e.want("head -1 mnt/t/stream/latest.csv; grep -m1 -o '^7,' mnt/t/stream/latest.csv; wc -l < mnt/t/stream/changes/2.jsonl", "id,note", "7,", "10")
	e.sh("cmp <(tail -3 mnt/t/stream/latest.csv) <(tail -3 all.csv); cmp <(wc -c < mnt/t/stream/latest.csv) <(wc -c < all.csv)")
	all, err := os.ReadFile(e.src + "/../all.csv")
	must(t, err)
	file, err := os.Open(e.mnt + "/t/stream/latest.csv")
	must(t, err)
	defer file.Close()
	for _, off := range []int{5_500_000, 5_400_000, 3} {
		got := make([]byte, 1000)
		if _, err := file.ReadAt(got, int64(off)); err != nil || string(got) != string(all[off:off+len(got)]) {
			t.Errorf("wrong bytes at %d: %v", off, err)
		}
	}
}

func TestStreamFetchesLittleFromS3(t *testing.T) {
	server := testkit.FakeS3(t)
	proxy := server.Proxy(t)
	e := newS3Env(t, proxy.S3)
	// Its files have many columns, each of which could start a read-ahead of its own.
	testkit.Python(t, `
import sys, os, pyarrow as pa, pyarrow.parquet as pq
os.mkdir(sys.argv[1])
for n in range(2):
    columns = {f"c{i}": pa.Array.from_buffers(pa.int64(), 500_000, [None, pa.py_buffer(os.urandom(4_000_000))]) for i in range(10)}
    pq.write_table(pa.table(columns), f"{sys.argv[1]}/{n}.parquet", use_dictionary=False, compression="none")`, e.src+"/t")
	e.sh("deltafs convert src/t")
	server.Upload(t, e.src, "tables")
	e.mountAt(server.URL("tables"), e.mnt)
	e.want("set +o pipefail; cat mnt/t/stream/latest.csv | head | wc -l; deltafs unmount mnt", "10")
	var fetched int64
	for _, r := range proxy.Take() {
		var first, last int64
		if r.Operation != "GET" || !strings.HasSuffix(r.Key, ".parquet") {
			continue
		}
		if _, err := fmt.Sscanf(r.Detail, "bytes=%d-%d", &first, &last); err != nil {
			t.Fatalf("a read without bounds: %s", r)
		}
		fetched += last - first + 1
	}
	if t.Logf("fetched %d bytes", fetched); fetched == 0 || fetched > 32<<20 {
		t.Fail()
	}
}

func TestListedViewsThroughSamba(t *testing.T) {
	needRoot(t, "smbd")
	smbd, smbclient := testkit.Tool(t, "smbd"), testkit.Tool(t, "smbclient")
	e := newEnv(t)
	e.makeSales()
	e.sh("cd src/t/_delta_log; touch -d 2024-03-01T10:00Z *0.json; touch -d 2024-03-01T11:00Z *1.json; mkdir ../../../samba")
	e.wantFailure("deltafs mount --list-views pdf src mnt", `"pdf"`)
	e.mount("--list-views", "csv,xlsx")
	e.want("cd mnt/t; echo latest* changes/* versions/1*", "latest latest.csv latest.xlsx changes/0.csv changes/1.csv changes/2.csv versions/1 versions/1.csv versions/1.xlsx")
	e.want("find mnt/t/versions -maxdepth 1 -name '*.csv' -printf '%f %s\\n' | sort", "0.csv 15", "1.csv 38", "2.csv 50")

	probe, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := probe.Addr().(*net.TCPAddr)
	must(t, probe.Close())
	state := e.sh("realpath samba")
	config := fmt.Sprintf("[global]\ninterfaces = 127.0.0.1\nbind interfaces only = yes\nsmb ports = %d\ndisable netbios = yes\n"+
		"load printers = no\nmap to guest = bad user\nguest account = root\nlog file = %s/log\n", address.Port, state)
	for _, dir := range []string{"private dir", "lock directory", "state directory", "cache directory", "pid directory", "ncalrpc dir"} {
		config += dir + " = " + state + "\n"
	}
	e.write("samba/smb.conf", config+"[tables]\nguest ok = yes\npath = "+e.mnt+"\n")
	server := exec.Command(smbd, "--foreground", "--no-process-group", "--configfile", state+"/smb.conf", "--log-basename", state)
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, server.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL)
		_ = server.Wait()
	})
	testkit.Eventually(t, "Samba listens", func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
	listing := e.sh(fmt.Sprintf(`%s //127.0.0.1/tables -p %d -N -s samba/smb.conf -c 'cd t; ls; get latest.xlsx got.xlsx; get at/20240301T1200.csv past.csv'`, smbclient, address.Port))
	wantPhrases(t, listing, "latest.xlsx", " "+e.sh("stat -c %s mnt/t/latest.xlsx")+" ")
	e.want("deltafs cat src/t --format xlsx | cmp - got.xlsx; sort past.csv", "1,50,north", "2,150,south", "id,total,where")
}
