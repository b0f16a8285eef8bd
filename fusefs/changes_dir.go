package fusefs

import (
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/engine"
)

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
	if extension == "" {
		return entry{}, errNotFound
	}
	if stem == "follow" {
		return d.followEntry(extension)
	}
	if first, ok := strings.CutSuffix(stem, "-"); ok {
		return d.growingEntry(first, extension)
	}
	from, to, ok := parseRange(stem)
	if !ok {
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

// followEntry links to the changes that are yet to come.
func (d changesDir) followEntry(extension string) (entry, error) {
	v, err := d.table.Table().Head().Newest()
	if err != nil {
		return entry{}, err
	}
	target := strconv.FormatInt(v.Number+1, 10) + "-." + extension
	return entry{node: symlink{target, d.table.fs.born}, stamp: target}, nil
}

// growingEntry makes an empty file. If the name has an inode, that keeps the one that has grown.
// The table's identity is no stamp for it, since the file can outlast a change of that.
func (d changesDir) growingEntry(version, extension string) (entry, error) {
	first, ok := parseVersion(version)
	if !ok {
		return entry{}, errNotFound
	}
	head := d.table.Table().Head()
	v, err := head.Newest()
	if err != nil {
		return entry{}, err
	}
	f := &growingFile{table: d.table}
	f.modTime.Store(new(v.Snapshot.Timestamp()))
	f.file, err = v.Snapshot.ChangesFrom(d.table.fs.ctx, first, engine.Format(extension))
	return entry{node: f, ttl: head.TTL()}, err
}
