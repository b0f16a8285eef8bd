package tests

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// oddDisk shows a directory the way a network or foreign file system might. It
// remembers missing names for an hour, and has no RENAME_NOREPLACE. Like NFS, it
// refuses an exclusive lock on a file that is open only for reading.
type oddDisk struct {
	fuse.RawFileSystem
	interrupts float64 // the share of requests that fail with EINTR
	noLinks    bool

	mu       sync.Mutex
	random   *rand.Rand
	readOnly map[uint64]bool // by handle
}

// mountDisk shows the env's new directory real/ as disk/.
func (e *env) mountDisk(d *oddDisk) {
	e.t.Helper()
	needFUSE(e.t)
	e.sh("mkdir real disk")
	root, err := fs.NewLoopbackRoot(filepath.Join(e.dir, "real"))
	must(e.t, err)
	opts := &fs.Options{NegativeTimeout: new(time.Hour), MountOptions: fuse.MountOptions{EnableLocks: true, DisableReadDirPlus: true}}
	d.RawFileSystem, d.random, d.readOnly = fs.NewNodeFS(root, opts), rand.New(rand.NewPCG(1, 2)), map[uint64]bool{}
	server, err := fuse.NewServer(d, filepath.Join(e.dir, "disk"), &opts.MountOptions)
	must(e.t, err)
	go server.Serve()
	e.t.Cleanup(func() { e.sh("fusermount3 -uz disk") })
	must(e.t, server.WaitMount())
}

func (d *oddDisk) serve(request func() fuse.Status) fuse.Status {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.random.Float64() < d.interrupts {
		return fuse.EINTR
	}
	return request()
}

func (d *oddDisk) GetAttr(c <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return d.serve(func() fuse.Status { return d.RawFileSystem.GetAttr(c, in, out) })
}

func (d *oddDisk) Mkdir(c <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return d.serve(func() fuse.Status { return d.RawFileSystem.Mkdir(c, in, name, out) })
}

func (d *oddDisk) Create(c <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return d.serve(func() fuse.Status { return d.RawFileSystem.Create(c, in, name, out) })
}

func (d *oddDisk) Unlink(c <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return d.serve(func() fuse.Status { return d.RawFileSystem.Unlink(c, in, name) })
}

func (d *oddDisk) Flush(c <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	return d.serve(func() fuse.Status { return d.RawFileSystem.Flush(c, in) })
}

func (d *oddDisk) FsyncDir(c <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return d.serve(func() fuse.Status { return d.RawFileSystem.FsyncDir(c, in) })
}

func (d *oddDisk) Rename(c <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	if in.Flags != 0 {
		return fuse.EINVAL
	}
	return d.serve(func() fuse.Status { return d.RawFileSystem.Rename(c, in, from, to) })
}

func (d *oddDisk) Link(c <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	if d.noLinks {
		return fuse.EPERM
	}
	return d.serve(func() fuse.Status { return d.RawFileSystem.Link(c, in, name, out) })
}

func (d *oddDisk) Open(c <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return d.serve(func() fuse.Status {
		status := d.RawFileSystem.Open(c, in, out)
		d.readOnly[out.Fh] = int(in.Flags)&syscall.O_ACCMODE == os.O_RDONLY
		return status
	})
}

func (d *oddDisk) Release(c <-chan struct{}, in *fuse.ReleaseIn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.readOnly, in.Fh)
	d.RawFileSystem.Release(c, in)
}

func (d *oddDisk) SetLk(c <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return d.serve(func() fuse.Status {
		if in.Lk.Typ == syscall.F_WRLCK && d.readOnly[in.Fh] {
			return fuse.EBADF
		}
		return d.RawFileSystem.SetLk(c, in)
	})
}

func TestInterruptedCallsToTheSourceAreRepeated(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.mountDisk(&oddDisk{interrupts: 0.3})
	e.write("rows.csv", "n,p\n1,a\n2,b\n3,c\n")
	e.sh(`deltafs create disk/t --schema 'n long, p string' --partition-by p
		deltafs append disk/t rows.csv; deltafs append disk/t rows.csv; deltafs delete disk/t --where 'n = 2'
		deltafs optimize disk/t; deltafs checkpoint disk/t; deltafs vacuum disk/t --retain 0s --force; deltafs verify --deep disk/t`)
	e.want("deltafs cat disk/t | sort", "1,a", "1,a", "3,c", "3,c", "n,p")
	e.want("find real -name '*.tmp'; find real -name 'part-*' | wc -l", "2")
}

func TestCommitsShowThoughTheSourceRemembersMissingNames(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.mountDisk(&oddDisk{})
	e.sh("mkdir real/empty; printf 'n\n0\n' | deltafs append real/t")
	e.mountAt(e.dir+"/disk", e.mnt, "--refresh", "0")
	e.want(`test ! -e mnt/new; test ! -e mnt/empty/latest.csv; tail -1 mnt/t/latest.csv
		for n in 1 2; do printf "n\n$n\n" | deltafs append real/t > /dev/null; tail -1 mnt/t/latest.csv; done
		for t in new empty; do printf "n\n3\n" | deltafs append real/$t > /dev/null; done`, "0", "1", "2")
	eventually(t, "the new tables show", func() bool { return e.try("tail -qn1 mnt/{new,empty}/latest.csv").stdout == "3\n3\n" })
}

func TestADiskThatCannotCommitSafelySaysWhy(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.mountDisk(&oddDisk{noLinks: true})
	e.write("rows.csv", "n\n1\n")
	e.sh("deltafs append real/t rows.csv")
	before := e.sh("find real | sort")
	e.wantFailure("deltafs append disk/t rows.csv", "neither hard links nor RENAME_NOREPLACE")
	e.wantFailure("deltafs alter disk/t --add-column 'm int'", "neither hard links nor RENAME_NOREPLACE")
	e.want("find real | sort", before)
	e.want("deltafs cat disk/t", "n", "1")
}

func TestACacheOnANetworkDiskIsSweptOfWhatNobodyHolds(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.mountDisk(&oddDisk{})
	e.sh("printf 'n\n1\n' | deltafs append src/t; mkdir -m 700 real/v1; touch -d yesterday real/v1/{tmp-left,tmp-held,.nfs-held}")
	e.mount("--cache-dir", "disk")
	e.want("flock real/v1/tmp-held flock real/v1/.nfs-held cat mnt/t/latest.parquet > /dev/null; ls -A real/v1 | grep -e -left -e -held", ".nfs-held", "tmp-held")
}

func TestRowsThatWaitOutliveAFullCacheDisk(t *testing.T) {
	t.Parallel()
	needRoot(t, "to mount a small disk")
	e := newEnv(t)
	e.sh("mkdir disk; mount -t tmpfs -o size=3m none disk")
	t.Cleanup(func() { e.sh("umount disk") })
	e.sh(`deltafs create src/t --schema 'p int, note string' --partition-by p
		(echo p,note; head -c 30000000 /dev/urandom | base64 -w 4000 | awk '{print NR % 200 ",x" $0}') > rows.csv`)
	d := e.mount("--cache-dir", "disk/cache")
	e.sh("cp rows.csv mnt/t/incoming/; cmp <(deltafs cat src/t | sort) <(sort rows.csv)")
	wantPhrases(t, d.log(), "--cache-dir", "no space left")
}
