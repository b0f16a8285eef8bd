package fusefs

import (
	"bytes"
	"encoding/json"
	"strconv"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/live"
)

// view is what a path asks of one version. Every directory of row views makes
// one from a name, and viewEntry turns it into a file.
type view struct {
	extension string
	history   bool
	selection *engine.ScanOptions // nil for all rows and columns
	named     *engine.NamedView   // if set, it alone decides the bytes
}

// latestView parses the name of a view in a table's directory.
func latestView(name string) (view, bool) {
	if stem, extension := cutExtension(name, viewExtensions); stem == "latest" {
		return view{extension: extension}, true
	}
	if stem, extension := cutExtension(name, logExtensions); stem == "history" && extension != "" {
		return view{extension: extension, history: true}, true
	}
	return view{extension: name}, name == schemaExtension || name == countExtension
}

func (w view) of(v *live.Version) (*engine.File, error) {
	switch format := engine.Format(w.extension); {
	case w.named != nil:
		return v.NamedView(w.named)
	case w.history:
		return v.History(format)
	case w.selection != nil:
		return v.Select(format, *w.selection)
	default:
		return v.Rows(format)
	}
}

func (d sourceDir) viewEntry(v *live.Version, w view) (entry, error) {
	switch {
	case w.named != nil:
	case w.extension == schemaExtension:
		var text bytes.Buffer
		if err := json.Indent(&text, []byte(v.Snapshot.Schema().JSON()), "", "  "); err != nil {
			return entry{}, err
		}
		return textEntry(text.String()+"\n", v.Snapshot.Timestamp()), nil
	case w.extension == countExtension:
		n, err := v.Count(d.fs.ctx)
		return textEntry(strconv.FormatInt(n, 10)+"\n", v.Snapshot.Timestamp()), err
	}
	return d.rowsEntry(v, w)
}

func (d sourceDir) rowsEntry(v *live.Version, w view) (entry, error) {
	file, err := w.of(v)
	if err != nil {
		return entry{}, err
	}
	identity, number, modTime, now := v.Identity, v.Number, v.Snapshot.Timestamp(), file.Now()
	if !now.IsZero() {
		pinned := *w.selection
		pinned.Now = now
		w.selection = &pinned
	}
	e := contentEntry(file, modTime, func() (*engine.File, error) {
		v, err := d.Table().Load(identity, number)
		if err != nil {
			return nil, err
		}
		return w.of(v)
	})
	content := e.node.(*contentFile)
	content.selected = w.selection != nil
	if !now.IsZero() {
		// Each reading of the clock gives another file. They share st_ino, or cp would
		// refuse the one that it opens for not being the one that it looked at.
		e.stamp = identity + "/" + strconv.FormatInt(number, 10)
		if now.After(modTime) {
			content.modTime = now
		}
	}
	// Versions with the same bytes still differ in their time.
	e.stamp += modTime.Format(time.RFC3339Nano)
	return e, nil
}
