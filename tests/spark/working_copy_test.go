//go:build spark

package spark

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/deltafs/deltafs/internal/testkit"
)

// saveCopy cuts a row out of a working copy. All the others must count as unchanged.
func (m *model) saveCopy() {
	if len(m.rows) < 2 { // a save without rows is refused
		m.dropFile()
		return
	}
	mountpoint, id := m.t.TempDir(), pick(m, m.rows...)[0]
	m.deltafs("mount", "--daemon", mountpoint)
	defer deltafs(m.t, "unmount", mountpoint)
	path := filepath.Join(mountpoint, "edit", "fix", "rows.csv")
	testkit.Must(m.t, os.Mkdir(filepath.Dir(path), 0o755))
	text, err := os.ReadFile(path)
	testkit.Must(m.t, err)
	var kept []byte
	for records := csv.NewReader(bytes.NewReader(text)); records.InputOffset() < int64(len(text)); {
		start := records.InputOffset()
		record, err := records.Read()
		testkit.Must(m.t, err)
		if record[0] != fmt.Sprint(id) {
			kept = append(kept, text[start:records.InputOffset()]...)
		}
	}
	m.rows = slices.DeleteFunc(slices.Clone(m.rows), func(r row) bool { return r[0] == id })
	if err := os.WriteFile(path, kept, 0o644); err != nil {
		reason, _ := os.ReadFile(filepath.Join(mountpoint, "rejected", "rows.csv.error"))
		m.t.Fatalf("%v\n%s", err, reason)
	}
}
