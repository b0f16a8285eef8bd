package fusefs

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/live"
)

var (
	_ directory = viewsDir{}
	_ directory = namedViewDir{}
	_ directory = viewVersionsDir{}
)

// viewsDir is views/, with a directory for each named view that the table has. The kernel
// caches no name in or below it, since the views file may change at any time.
type viewsDir struct{ tableSubdir }

// viewsEntry resolves views/, which exists only while it holds something.
func (d sourceDir) viewsEntry() (entry, error) {
	views, err := d.namedViews()
	if err == nil && len(views) == 0 {
		err = errNotFound
	}
	return entry{node: viewsDir{tableSubdir{d}}}, err
}

// namedViews fails if the table cannot be read, so that no program takes its view for one that does not exist.
func (d sourceDir) namedViews() (engine.Views, error) {
	views := maps.Clone(d.fs.source.Views.Current())
	if len(views) == 0 {
		return nil, nil
	}
	v, err := d.Table().Head().Newest()
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(views, func(_ string, view *engine.NamedView) bool { return !view.Shows(d.Path, v.Snapshot) })
	return views, nil
}

func (d viewsDir) lookup(_ request, name string) (entry, error) {
	dir := namedViewDir{d.tableSubdir, name}
	_, err := dir.view()
	return entry{node: dir}, err
}

func (d viewsDir) list() (listing, error) {
	views, err := d.table.namedViews()
	var entries []namedEntry
	for _, name := range slices.Sorted(maps.Keys(views)) {
		entries = append(entries, namedEntry{name, entry{node: namedViewDir{d.tableSubdir, name}}})
	}
	return listingOf(entries), err
}

// namedViewDir is views/NAME/.
type namedViewDir struct {
	tableSubdir
	name string
}

func (d namedViewDir) view() (*engine.NamedView, error) {
	views, err := d.table.namedViews()
	if err == nil && views[d.name] == nil {
		err = errNotFound
	}
	return views[d.name], err
}

func (d namedViewDir) lookup(r request, name string) (entry, error) {
	view, err := d.view()
	if err != nil {
		return entry{}, err
	}
	switch name {
	case "versions", "at", "tags":
		return entry{node: viewVersionsDir{d, name}}, nil
	case "latest." + view.Extension() + causeSuffix:
		return d.cause(r, d, strings.TrimSuffix(name, causeSuffix))
	case "latest." + view.Extension():
		v, err := d.table.Table().Head().Newest()
		if err != nil {
			return entry{}, err
		}
		return d.fileEntry(v, view)
	}
	return entry{}, errNotFound
}

// cause returns why the file of a name in dir fails. It renders the rows, since the size of a
// fixed-width view does not show whether every value fits.
func (d namedViewDir) cause(r request, dir directory, name string) (entry, error) {
	e, err := dir.lookup(r, name)
	if link, ok := e.node.(symlink); ok && err == nil {
		link.target += causeSuffix
		return entry{node: link, stamp: link.target}, nil
	}
	if content, ok := e.node.(*contentFile); ok && err == nil {
		ctx, cancel := context.WithCancel(r.fs.ctx)
		defer cancel()
		_, err = await(r, func() (struct{}, error) {
			file, err := content.engineFile()
			if err == nil {
				err = file.Stream(ctx, io.Discard)
			}
			return struct{}{}, err
		})
	}
	return d.table.fs.causeEntry(err, "")
}

func (d namedViewDir) fileEntry(v *live.Version, named *engine.NamedView) (entry, error) {
	return d.table.viewEntry(v, view{named: named})
}

// list leaves out the view of a large table, as the table's own directory does, unless its size is known.
func (d namedViewDir) list() (listing, error) {
	view, err := d.view()
	if err != nil {
		return listing{}, err
	}
	var entries []namedEntry
	for _, name := range []string{"at", "tags", "versions"} {
		entries = append(entries, namedEntry{name, entry{node: viewVersionsDir{d, name}}})
	}
	if v := d.table.Table().Head().Latest; v != nil {
		e, err := d.fileEntry(v, view) // a failure shows when it is asked for by name
		file, ok := e.node.(*contentFile)
		if err == nil && (ok && file.measured() || len(d.table.fs.opts.ListViews) > 0 || d.table.Table().HasCheapRows(v)) {
			entries = append(entries, namedEntry{"latest." + view.Extension(), e})
		}
	}
	return listingOf(entries), nil
}

// viewVersionsDir is versions/, at/ or tags/ of a named view. It takes the names that
// the table's own does, with the view's extension, and lists none.
type viewVersionsDir struct {
	namedViewDir
	kind string
}

func (d viewVersionsDir) list() (listing, error) { return listing{}, nil }

func (d viewVersionsDir) lookup(r request, name string) (entry, error) {
	view, err := d.view()
	if err != nil {
		return entry{}, err
	}
	if stem, ok := strings.CutSuffix(name, "."+view.Extension()+causeSuffix); ok {
		return d.cause(r, d, stem+"."+view.Extension())
	}
	stem, ok := strings.CutSuffix(name, "."+view.Extension())
	if !ok {
		return entry{}, errNotFound
	}
	if d.kind != "versions" {
		return d.link(r, stem, view.Extension())
	}
	number, ok := parseVersion(stem)
	if !ok {
		return entry{}, errNotFound
	}
	t := d.table.Table()
	head := t.Head()
	if _, err := t.CommitTime(head, number); err != nil {
		return entry{}, err
	}
	v, err := t.Load(head.Identity, number)
	if err != nil {
		return entry{}, err
	}
	return d.fileEntry(v, view)
}

// link leads to the version that the table's own at/ or tags/ gives for stem.
func (d viewVersionsDir) link(r request, stem, extension string) (entry, error) {
	e, err := d.table.tableEntry(d.kind)
	if dir, ok := e.node.(directory); ok && err == nil {
		e, err = dir.lookup(r, stem)
	}
	if err != nil {
		return entry{}, err
	}
	link, _ := e.node.(symlink)
	if _, ok := parseVersion(strings.TrimPrefix(link.target, "../versions/")); !ok {
		return entry{}, errNotFound
	}
	link.target += "." + extension
	return entry{node: link, stamp: link.target}, nil
}
