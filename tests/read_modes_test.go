package tests

import (
	"bytes"
	endian "encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// padDataFile puts a hole before the footer of a new table's one file, and returns the file's path.
func padDataFile(e *env, table string, hole int) string {
	path := filepath.Join(e.dir, e.sh(fmt.Sprintf(`printf 'n\n1\n' | deltafs append %s; ls %[1]s/*.parquet`, table)))
	data, err := os.ReadFile(path)
	must(e.t, err)
	footer := len(data) - 8 - int(endian.LittleEndian.Uint32(data[len(data)-8:]))
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(e.t, err)
	defer file.Close()
	_, err = file.WriteAt(data[footer:], int64(footer+hole))
	must(e.t, err)
	e.sh(fmt.Sprintf(`sed -i 's/"size":%d/"size":%d/' %s/_delta_log/*.json`, len(data), len(data)+hole, table))
	return path
}

func TestEveryWayOfServingADataFileGivesItsBytes(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	stored := map[string]string{"large": padDataFile(e, "src/large", 2<<20), "huge": padDataFile(e, "src/huge", 256<<20)}
	for _, flag := range []string{"--no-passthrough=false", "--no-passthrough"} {
		d := e.mount(flag)
		for table, path := range stored {
			served := filepath.Join(e.dir, e.sh("ls mnt/"+table+"/latest/*"))
			// The second round follows a reader whose small reads and stats change how the file is served.
			for range 2 {
				e.sh(fmt.Sprintf("cat %s | cmp - %s", served, path))
				file, err := os.Open(served)
				must(t, err)
				var info os.FileInfo
				for i := range 1100 {
					_, err = file.ReadAt(make([]byte, 10), int64(i))
					must(t, err)
					info, err = file.Stat()
					must(t, err)
				}
				mapped, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
				must(t, err)
				if !bytes.HasPrefix(mapped, []byte("PAR1")) || !bytes.HasSuffix(mapped, []byte("PAR1")) {
					t.Errorf("%s with %s: the mapping lacks Parquet's marks", table, flag)
				}
				must(t, syscall.Munmap(mapped))
				must(t, file.Close())
			}
		}
		d.stop()
	}
}
