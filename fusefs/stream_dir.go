package fusefs

var (
	_ directory = streamDir{}
	_ directory = streamRoot{}
)

// streamDir is stream/ or a directory below it. It shows the row views of another
// directory as streams, and lists nothing. Links are relative, so they stay in stream/.
type streamDir struct{ directory }

func (d streamDir) list() (listing, error) { return listing{}, nil }

func (d streamDir) lookup(r request, name string) (e entry, err error) {
	if snapshot, ok := d.directory.(snapshotDir); ok {
		e, err = snapshot.selectionEntry(name) // data files do not stream
	} else {
		e, err = d.directory.lookup(r, name)
	}
	if err != nil {
		return entry{}, err
	}
	switch n := e.node.(type) {
	case symlink, textFile:
	case remover: // it is for writing
		return entry{}, errNotFound
	case directory:
		e.node = streamDir{n}
	case *contentFile:
		e.node = streamFile{n}
	default:
		return entry{}, errNotFound
	}
	return e, nil
}

// streamRoot is the part of a table's directory that stream/ shows.
type streamRoot struct{ tableSubdir }

func (d streamRoot) list() (listing, error) { return listing{}, nil }

func (d streamRoot) lookup(_ request, name string) (entry, error) {
	if name == "stream" {
		return entry{}, errNotFound
	}
	return d.table.tableEntry(name)
}
