package tests

import (
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// stalledEnv is a mount of a table whose last data file lies on a stopped file
// system, so that the size of its view cannot be learnt until resume is called.
type stalledEnv struct {
	*env
	rows   string
	resume func()
}

func newStalledEnv(t *testing.T) stalledEnv {
	t.Helper()
	e := newEnv(t)
	rows := e.makeBulkyTable(6000, 10)
	e.sh("cp -a src/t stored; mkdir slow")
	slow := e.mountAt(e.dir+"/stored", e.dir+"/slow", "--refresh", "0")
	e.sh(`last=$(ls -S src/t/*.parquet | tail -n 1); ln -sf $PWD/$(ls -S slow/latest/* | tail -n 1) $last`)
	e.mount("--allow-path", "slow", "--refresh", "50ms")
	must(t, slow.cmd.Process.Signal(syscall.SIGSTOP))
	resume := func() { _ = slow.cmd.Process.Signal(syscall.SIGCONT) }
	t.Cleanup(resume)
	return stalledEnv{e, rows, resume}
}

// While one program waits for a view's size, others make the kernel hear of the
// file again. The provisional size in those answers must reach nobody.
func TestSizeBeingMeasuredSurvivesOtherRequests(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"latest.csv", "versions/2.csv", "at/now.csv"} {
		t.Run(name, func(t *testing.T) {
			e := newStalledEnv(t)
			view := e.mnt + "/t/" + name
			var waiters sync.WaitGroup
			defer waiters.Wait()
			defer e.resume()
			askForTheSize := func() {
				seeker, statter := openBare(t, view), openBare(t, view)
				wantSize := func(how string, size int64, err error) {
					if size != int64(len(e.rows)) {
						t.Errorf("%s gives %d (%v), want %d", how, size, err, len(e.rows))
					}
				}
				waiters.Go(func() {
					end, err := unix.Seek(seeker, 0, unix.SEEK_END)
					wantSize("SEEK_END", end, err)
				})
				waiters.Go(func() {
					var st unix.Stat_t
					err := unix.Fstat(statter, &st)
					wantSize("fstat", st.Size, err)
				})
			}
			for range 3 {
				askForTheSize()
				time.Sleep(60 * time.Millisecond) // entries expire
				for _, dir := range []string{"/t", "/t/versions", "/t/at"} {
					_, err := os.ReadDir(e.mnt + dir) // READDIRPLUS
					must(t, err)
				}
				e.want("head -n 1 "+view, "id,note")
			}
			e.resume()
			waiters.Wait()
			e.sh("cmp all.csv " + view)
		})
	}
}

func TestCommitDuringTheWaitForASize(t *testing.T) {
	t.Parallel()
	e := newStalledEnv(t)
	fd := openBare(t, e.mnt+"/t/latest.csv")
	ended := make(chan int64)
	go func() {
		end, _ := unix.Seek(fd, 0, unix.SEEK_END)
		ended <- end
	}()
	e.want("cp rows.csv mnt/t/incoming/; head -n 1 mnt/t/latest.csv", "id,note")
	e.resume()
	if end := <-ended; end != int64(len(e.rows)) {
		t.Errorf("the end is at %d, want %d", end, len(e.rows))
	}
	checkMapping(t, fd, e.rows, unix.MAP_SHARED)
	e.sh("tail -n +2 rows.csv | cat all.csv - | cmp - mnt/t/latest.csv")
}

func TestWaitForASizeCanBeGivenUp(t *testing.T) {
	t.Parallel()
	e := newStalledEnv(t)
	e.want("timeout 0.3 stat mnt/t/latest.csv || echo $?; cat mnt/t/versions/0.csv", "124", "id,note")
	e.resume()
	e.sh("cmp all.csv mnt/t/latest.csv")
}
