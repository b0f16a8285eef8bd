package fusefs

import "github.com/deltafs/deltafs/engine"

var _ directory = changesDir{}

// changesDir is changes/. It lists nothing unless asked to, since every size in it is costly.
type changesDir struct{ tableSubdir }

func (d changesDir) list() (listing, error) {
	t := d.table.Table()
	head := t.Head()
	if _, err := head.Newest(); err != nil || len(d.table.fs.opts.ListViews) == 0 {
		return listing{}, err
	}
	versions, err := t.ListVersions(head, true, 0)
	return d.table.fs.withListedViews(listing{}, versions, logExtensions), err
}

func (d changesDir) lookup(_ request, name string) (entry, error) {
	stem, extension := cutExtension(name, logExtensions)
	from, to, ok := parseRange(stem)
	if !ok || extension == "" {
		return entry{}, errNotFound
	}
	t := d.table.Table()
	head := t.Head()
	committed, err := t.CommitTime(head, to)
	if err != nil {
		return entry{}, err
	}
	identity := head.Identity
	find := func() (*engine.File, error) {
		return d.table.Table().ChangesFile(identity, from, to, engine.Format(extension))
	}
	file, err := find()
	if err != nil {
		return entry{}, err
	}
	e := contentEntry(file, committed, find)
	e.ttl = head.TTL()
	return e, nil
}
