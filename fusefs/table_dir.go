package fusefs

import (
	"errors"
	"slices"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/printable"
)

// tableEntries lists a table's directory, but for incoming/ and rejected/. It
// leaves out the files whose size would make ls -l slow.
func (d sourceDir) tableEntries() []namedEntry {
	names := []string{"README", "at", "changes", "latest", "tags", "versions", "views"}
	if v := d.Table().Head().Latest; v == nil {
		names = append(names, "error.txt")
	} else {
		names = append(names, schemaExtension)
		if d.Table().HasCheapHistory(v) {
			names = append(names, "history.csv", "history.jsonl")
		}
		if d.Table().HasCheapRows(v) {
			names = append(names, "latest.csv")
		}
		for _, extension := range d.fs.opts.ListViews {
			if name := "latest." + string(extension); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	var entries []namedEntry
	for _, name := range names {
		if e, err := d.tableEntry(name); err == nil { // the others fail when asked for by name
			entries = append(entries, namedEntry{name, e})
		}
	}
	return entries
}

// tableEntry resolves a name in a table's directory. The kernel may cache none
// of those that mean the latest version, so a commit shows in them at once.
func (d sourceDir) tableEntry(name string) (entry, error) {
	switch name {
	case "README":
		return textEntry(d.readme(), d.fs.born), nil
	case "error.txt":
		if failure := d.Table().Head().Failure; failure != nil {
			return textEntry(d.failureText(failure), d.fs.born), nil
		}
		return entry{}, errNotFound
	case "latest":
		head := d.Table().Head()
		return entry{snapshotDir{tableSubdir: tableSubdir{d}, number: latestVersion}, head.Identity, head.TTL()}, nil
	case "versions":
		return entry{node: versionsDir{tableSubdir{d}}, ttl: d.Table().Head().TTL()}, nil
	case "at":
		return entry{node: atDir{tableSubdir{d}}, ttl: d.Table().Head().TTL()}, nil
	case whereName, selectName:
		return entry{node: selectionDir{tableSubdir: tableSubdir{d}, number: latestVersion}.below(name), ttl: d.Table().Head().TTL()}, nil
	case "stream":
		return entry{node: streamDir{streamRoot{tableSubdir{d}}}, ttl: d.Table().Head().TTL()}, nil
	case "tags":
		return d.tagsEntry()
	case "views":
		return d.viewsEntry()
	case "changes":
		return entry{node: changesDir{tableSubdir{d}}, ttl: d.Table().Head().TTL()}, nil
	}
	view, ok := latestView(name)
	if !ok {
		return entry{}, errNotFound
	}
	v, err := d.Table().Head().Newest()
	if err != nil {
		return entry{}, err
	}
	return d.viewEntry(v, view)
}

// failureText is the text of a table's error.txt.
func (d sourceDir) failureText(failure error) string {
	text := printable.Error(failure)
	if errors.Is(failure, engine.ErrNoTable) && d.fs.source.IsCatalog() {
		text = printable.Line(d.Location()) + ": " + text + ": the catalog lists it, but its location has no commit in _delta_log"
	}
	return text + "\n"
}

// tableSubdir is a directory in a table's own, which changes with each commit.
type tableSubdir struct{ table sourceDir }

func (d tableSubdir) attr() (attributes, error) {
	a := attributes{mode: modeDir, modTime: d.table.fs.born}
	if v := d.table.Table().Head().Latest; v != nil {
		a.modTime = v.Snapshot.Timestamp()
	}
	return a, nil
}
