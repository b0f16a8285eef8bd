package fusefs

import (
	"strconv"
	"time"

	"github.com/deltafs/deltafs/internal/live"
)

var _ directory = versionsDir{}

// versionsDir is versions/.
type versionsDir struct{ tableSubdir }

func (d versionsDir) lookup(_ request, name string) (entry, error) {
	stem, extension := cutExtension(name, versionExtensions)
	number, ok := parseVersion(stem)
	if !ok {
		return entry{}, errNotFound
	}
	t := d.table.Table()
	head := t.Head()
	committed, err := t.CommitTime(head, number)
	if err != nil {
		return entry{}, err
	}
	if extension == "" {
		return d.entry(head, number, committed), nil
	}
	v, err := t.Load(head.Identity, number)
	if err != nil {
		return entry{}, err
	}
	e, err := d.table.viewEntry(v, view{extension: extension})
	e.ttl = head.TTL()
	return e, err
}

// entry lasts only until the next refresh, which may find another table here.
// What is below it lasts as long as its inode.
func (d versionsDir) entry(head live.Head, number int64, committed time.Time) entry {
	dir := snapshotDir{tableSubdir: d.tableSubdir, identity: head.Identity, number: number, modTime: committed}
	return entry{dir, head.Identity, head.TTL()}
}

func (d versionsDir) list() (listing, error) {
	t := d.table.Table()
	head := t.Head()
	versions, err := t.ListVersions(head, true, 0)
	if err == nil && len(versions) == 0 {
		_, err = head.Newest()
	}
	dirs := listing{len: len(versions), at: func(i int) (string, entry) {
		return strconv.FormatInt(versions[i].Number, 10), d.entry(head, versions[i].Number, versions[i].Timestamp)
	}}
	return d.table.fs.withListedViews(dirs, versions, viewExtensions), err
}
