package fusefs

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/deltafs/deltafs/internal/testkit"
)

func (m mounted) fileInodes() (n int) {
	m.fs.inodes.mu.RLock()
	defer m.fs.inodes.mu.RUnlock()
	for _, in := range m.fs.inodes.byID {
		if in.cache == nil {
			n++
		}
	}
	return n
}

func TestIdleTableAndInodesAreGivenBack(t *testing.T) {
	m := mount(t)
	m.table("t").append("id\n1\n")
	name := "t/versions/1/" + m.list("t/versions/1")[0]
	content := m.read(name)
	m.read("t/latest.csv")
	must(t, os.WriteFile(m.path("t/incoming/.x"), []byte("id\n2\n"), 0o644))
	testkit.Eventually(t, "all is forgotten", func() bool {
		m.fs.sweep()
		return m.fileInodes() == 0 && m.fs.smallBytes.Load() == 0 && !m.fs.source.Dir("t").Loaded()
	})
	m.wantContent(name, content)
	must(t, os.Rename(m.path("t/incoming/.x"), m.path("t/incoming/x")))
	m.wantContent("t/latest.csv", "id,day\n1,\n2,\n")
}

func TestListingAFolderLoadsNoTable(t *testing.T) {
	m := mount(t)
	m.table("t")
	m.wantNames("", "t")
	must(t, errOf(os.Stat(m.path("t"))))
	testkit.WantError(t, errOf(os.Stat(m.path("missing"))), syscall.ENOENT)
	if m.fs.source.Dir("t").Loaded() || m.fs.source.Knows("missing") {
		t.Error("looking left state behind")
	}
}

type faultyDir struct{ changesDir }

func (faultyDir) list() (listing, error) { panic("a fault") }

func TestPanicIsEIO(t *testing.T) {
	m := mount(t)
	m.table("t")
	dir, err := os.Open(m.path("t"))
	must(t, err)
	defer dir.Close()
	inodes := m.fs.inodes
	inodes.mu.RLock()
	parent := inodes.byKey[inodeKey{parent: fuse.FUSE_ROOT_ID, name: "t"}]
	inodes.mu.RUnlock()
	inodes.add(parent, "changes", entry{node: faultyDir{changesDir{tableSubdir{m.fs.sourceDir("t")}}}})

	testkit.WantError(t, errOf(os.ReadDir(m.path("t/changes"))), syscall.EIO)
	testkit.WantError(t, errOf(await(request{fs: m.fs}, func() (int, error) { panic("a fault") })), errno(syscall.EIO))
	m.wantContent("t/latest.csv", "id,day\n")
	if strings.Count(m.log.String(), "internal error") != 2 {
		t.Errorf("the log is %s", m.log)
	}
}

func TestReadOnly(t *testing.T) {
	m := mount(t, func(o *Options) { o.ReadOnly = true })
	m.table("t")
	testkit.WantError(t, errOf(os.Stat(m.path("t/incoming"))), syscall.ENOENT)
	testkit.WantError(t, os.Mkdir(m.path("new"), 0o755), syscall.EROFS)
	testkit.WantError(t, errOf(os.Stat(m.fs.opts.StateDir)), syscall.ENOENT)
	readme, err := os.ReadFile(m.path("t/README"))
	must(t, err)
	tree, why, _ := strings.Cut(string(readme), "There is no incoming/ or edit/: ")
	if why != "the mount is read-only\n" || !strings.Contains(tree, "latest.csv") || strings.Contains(tree, "incoming") || strings.Contains(tree, "{") {
		t.Errorf("README holds:\n%s", readme)
	}
}

func TestUnmountWhileBusy(t *testing.T) {
	m := mount(t)
	m.table("t")
	file, err := os.Create(m.path("t/incoming/f.csv"))
	must(t, err)
	must(t, errOf(file.WriteString("id\n1\n")))
	must(t, m.Unmount())
	m.Wait()
	if _, ok := Locate(m.mnt); ok || file.Close() == nil {
		t.Error("the mount is still there, or the open file's close succeeded")
	}
	testkit.WantError(t, errOf(os.Stat(m.src+"/t/_delta_log/00000000000000000001.json")), syscall.ENOENT)
}

func TestUnmountFromOutside(t *testing.T) {
	m := mount(t)
	testkit.WantMessage(t, errOf(Mount(context.Background(), m.src, m.mnt, m.fs.opts)), "already")
	must(t, Unmount(m.mnt))
	m.Wait()
	if Unmount(m.mnt) == nil {
		t.Error("unmounted what is no mount")
	}
}

func TestOwnFilesMayNotLieInTheMount(t *testing.T) {
	dir := t.TempDir()
	must(t, os.MkdirAll(dir+"/mnt/src", 0o755))
	must(t, os.Symlink("mnt", dir+"/link"))
	for what, place := range map[string]func(source *string, o *Options){
		"source": func(source *string, _ *Options) { *source = dir + "/mnt/src" },
		"state":  func(_ *string, o *Options) { o.StateDir = dir + "/link/a/b" },
		"cache":  func(_ *string, o *Options) { o.Engine.CacheDir = dir + "/mnt" },
	} {
		source, opts := t.TempDir(), testOptions(dir)
		place(&source, &opts)
		if _, err := Mount(context.Background(), source, dir+"/mnt", opts); err == nil || !strings.Contains(err.Error(), "the "+what) {
			t.Errorf("%s: got %v", what, err)
		}
	}
}
