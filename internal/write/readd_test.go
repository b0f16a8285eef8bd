package write

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog"
)

func TestACopyOfAFileThatLeftMeanwhileIsDiscarded(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(testkit.Root(), "tests/testdata/release1/exposed/plain"))))
	f := open(t, dir)
	stale, adds := f.snap(), f.adds()
	exposed := adds[slices.IndexFunc(adds, func(add *txlog.Add) bool { return f.Exposed(add.Path) })]
	_, err := f.Commit(t.Context(), stale, &txlog.Transaction{Removes: []*txlog.Remove{exposed.Remove(time.Now(), true)}})
	must(t, err)

	testkit.WantError(t, testkit.ErrOf(commit.Existing(t.Context(), f.Table, stale, &txlog.Transaction{Adds: adds})), txlog.ErrConflict)
	copies, _ := filepath.Glob(dir + "/*~*/*")
	wantEqual(t, "copies", len(copies), 0)
	wantEqual(t, "rows", len(f.rows(scan.Query{})), 2)
}
