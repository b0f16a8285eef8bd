package fusefs

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/printable"
)

const (
	// listedViewSize is the size of snapshot from which latest.csv is no longer listed.
	listedViewSize = 16 << 20
	// listedHistory is the version from which history.csv is no longer listed.
	listedHistory = 1000
)

//go:embed readme.txt
var readme string

// tableEntries lists a table's directory, but for incoming/ and rejected/. It
// leaves out the files whose size would make ls -l slow.
func (p *place) tableEntries() []namedEntry {
	names := []string{"README", "at", "changes", "latest", "versions"}
	if v := p.table().head().latest; v == nil {
		names = append(names, "error.txt")
	} else {
		names = append(names, schemaExtension)
		if v.number < listedHistory {
			names = append(names, "history.csv", "history.jsonl")
		}
		if v.snap.Size() < listedViewSize {
			names = append(names, "latest.csv")
		}
	}
	var entries []namedEntry
	for _, name := range names {
		if e, err := p.tableEntry(name); err == nil { // the others fail when asked for by name
			entries = append(entries, namedEntry{name, e})
		}
	}
	return entries
}

// tableEntry resolves a name in a table's directory. The kernel may cache none
// of those that mean the latest version, so a commit shows in them at once.
func (p *place) tableEntry(name string) (entry, error) {
	switch name {
	case "README":
		return textEntry(readme, p.fs.born), nil
	case "error.txt":
		if failure := p.table().head().failure; failure != nil {
			return textEntry(printable.Error(failure)+"\n", p.fs.born), nil
		}
		return entry{}, errNotFound
	case "latest":
		head := p.table().head()
		return entry{snapshotDir{place: p, number: latestVersion}, head.identity, head.ttl()}, nil
	case "versions":
		return entry{node: versionsDir{p}, ttl: p.table().head().ttl()}, nil
	case "at":
		return entry{node: atDir{p}, ttl: p.table().head().ttl()}, nil
	case "changes":
		return entry{node: changesDir{p}, ttl: p.table().head().ttl()}, nil
	}
	view, ok := latestView(name)
	if !ok {
		return entry{}, errNotFound
	}
	head := p.table().head()
	v, err := head.newest()
	if err != nil {
		return entry{}, err
	}
	return p.viewEntry(head.identity, v, view)
}

// view is a file that shows one version.
type view struct {
	extension string
	history   bool
}

// latestView parses the name of a view in a table's directory.
func latestView(name string) (view, bool) {
	if stem, extension := cutExtension(name, viewExtensions); stem == "latest" {
		return view{extension: extension}, true
	}
	if stem, extension := cutExtension(name, logExtensions); stem == "history" && extension != "" {
		return view{extension: extension, history: true}, true
	}
	return view{extension: schemaExtension}, name == schemaExtension
}

func (w view) of(v *version) (*engine.File, error) {
	name, render := "rows", v.snap.View
	if w.history {
		name, render = "history", v.snap.History
	}
	return v.views.get(name+w.extension, func() (*engine.File, error) { return render(engine.Format(w.extension)) })
}

func (p *place) viewEntry(identity string, v *version, w view) (entry, error) {
	if w.extension == schemaExtension {
		var text bytes.Buffer
		if err := json.Indent(&text, []byte(v.snap.Schema().JSON()), "", "  "); err != nil {
			return entry{}, err
		}
		return textEntry(text.String()+"\n", v.snap.Timestamp()), nil
	}
	file, err := w.of(v)
	if err != nil {
		return entry{}, err
	}
	number := v.number
	e := contentEntry(file, v.snap.Timestamp(), func() (*engine.File, error) {
		v, err := p.table().version(identity, number)
		if err != nil {
			return nil, err
		}
		return w.of(v)
	})
	// Versions with the same bytes still differ in their time.
	e.stamp += v.snap.Timestamp().Format(time.RFC3339Nano)
	return e, nil
}

// tableDirAttr is for the directories of a table that change with each commit.
func (p *place) tableDirAttr() (attributes, error) {
	a := attributes{mode: modeDir, modTime: p.fs.born}
	if v := p.table().head().latest; v != nil {
		a.modTime = v.snap.Timestamp()
	}
	return a, nil
}
