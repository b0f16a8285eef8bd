package fusefs

import (
	"strconv"
	"time"
)

var _ directory = versionsDir{}

// versionsDir is versions/.
type versionsDir struct{ place *place }

func (d versionsDir) attr() (attributes, error) { return d.place.tableDirAttr() }

func (d versionsDir) lookup(_ request, name string) (entry, error) {
	stem, extension := cutExtension(name, versionExtensions)
	number, ok := parseVersion(stem)
	if !ok {
		return entry{}, errNotFound
	}
	t := d.place.table()
	head := t.head()
	committed, err := t.commitTime(head, number)
	if err != nil {
		return entry{}, err
	}
	if extension == "" {
		return d.entry(head, number, committed), nil
	}
	v, err := t.version(head.identity, number)
	if err != nil {
		return entry{}, err
	}
	e, err := d.place.viewEntry(head.identity, v, view{extension: extension})
	e.ttl = head.ttl()
	return e, err
}

// entry lasts only until the next refresh, which may find another table here.
// What is below it lasts as long as its inode.
func (d versionsDir) entry(head head, number int64, committed time.Time) entry {
	dir := snapshotDir{place: d.place, identity: head.identity, number: number, modTime: committed}
	return entry{dir, head.identity, head.ttl()}
}

func (d versionsDir) list() (listing, error) {
	t := d.place.table()
	head := t.head()
	versions, err := t.versions(head, true, 0)
	if err == nil && len(versions) == 0 {
		_, err = head.newest()
	}
	return listing{len: len(versions), at: func(i int) (string, entry) {
		return strconv.FormatInt(versions[i].Number, 10), d.entry(head, versions[i].Number, versions[i].Timestamp)
	}}, err
}
