package live

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/viewdef"
)

// ViewsFile is a file of named views, which may change. A nil one has no views.
type ViewsFile struct {
	path   string // empty for a pipe, which can be read only once
	logger *slog.Logger

	mu      sync.Mutex
	data    []byte // as last read, good or not
	failure string // as last logged
	views   engine.Views
}

// OpenViews reads a views file, which must have no mistake.
func OpenViews(path string, logger *slog.Logger) (*ViewsFile, error) {
	f := &ViewsFile{logger: logger}
	info, err := os.Stat(path)
	if err == nil && info.Mode().IsRegular() {
		f.path, err = filepath.Abs(path)
	}
	if err == nil {
		err = f.read(path)
	}
	return f, err
}

// Current returns the views of the last good file. It compares the file's bytes, since two
// saves can have one size and time.
func (f *ViewsFile) Current() engine.Views {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.path == "" {
		return f.views
	}
	if err := f.read(f.path); err != nil && err.Error() != f.failure {
		f.failure = err.Error()
		f.logger.Error("the last good views stay in force", "error", printable.Line(f.failure))
	}
	return f.views
}

func (f *ViewsFile) read(path string) error {
	data, err := viewdef.ReadFile(path)
	if err != nil || bytes.Equal(data, f.data) {
		return err
	}
	f.data, f.failure = data, ""
	views, err := engine.ParseViews(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	f.views = views
	return nil
}

// NamedView returns the version's rows as a named view shows them.
func (v *Version) NamedView(view *engine.NamedView) (*engine.File, error) {
	return v.views.get("named/"+view.ID(), func() (*engine.File, error) { return v.Snapshot.NamedView(view) })
}
