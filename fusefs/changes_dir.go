package fusefs

import "github.com/deltafs/deltafs/engine"

var _ directory = changesDir{}

// changesDir is changes/. It lists nothing, since every size in it is costly.
type changesDir struct{ place *place }

func (d changesDir) attr() (attributes, error) { return d.place.tableDirAttr() }

func (d changesDir) list() (listing, error) {
	_, err := d.place.table().head().newest()
	return listing{}, err
}

func (d changesDir) lookup(_ request, name string) (entry, error) {
	stem, extension := cutExtension(name, logExtensions)
	from, to, ok := parseRange(stem)
	if !ok || extension == "" {
		return entry{}, errNotFound
	}
	t := d.place.table()
	head := t.head()
	committed, err := t.commitTime(head, to)
	if err != nil {
		return entry{}, err
	}
	identity := head.identity
	find := func() (*engine.File, error) {
		t := d.place.table()
		if t.head().identity != identity {
			return nil, errStale
		}
		return t.changes.get(identity+name, func() (*engine.File, error) {
			return t.Changes(t.fs.ctx, from, to, engine.Format(extension))
		})
	}
	file, err := find()
	if err != nil {
		return entry{}, err
	}
	e := contentEntry(file, committed, find)
	e.ttl = head.ttl()
	return e, nil
}
