package fusefs

import (
	"maps"
	"slices"
	"strconv"
)

var _ directory = tagsDir{}

// tagsDir is tags/, whose names are links into versions/.
type tagsDir struct{ tableSubdir }

// tagsEntry resolves tags/, which exists only while it holds something.
func (d sourceDir) tagsEntry() (entry, error) {
	v, err := d.Table().Head().Newest()
	if err == nil && len(v.Snapshot.Tags()) == 0 {
		err = errNotFound
	}
	return entry{node: tagsDir{tableSubdir{d}}}, err
}

// taggedVersion returns the version that a tag names now.
func (d sourceDir) taggedVersion(name string) (int64, error) {
	v, err := d.Table().Head().Newest()
	if err != nil {
		return 0, err
	}
	if number, ok := v.Snapshot.Tags()[name]; ok {
		return number, nil
	}
	return 0, errNotFound
}

func (d tagsDir) lookup(_ request, name string) (entry, error) {
	stem, _ := cutExtension(name, versionExtensions)
	number, err := d.table.taggedVersion(stem)
	if err != nil {
		return entry{}, err
	}
	return d.link(number, name[len(stem):]), nil
}

func (d tagsDir) link(number int64, suffix string) entry {
	target := "../versions/" + strconv.FormatInt(number, 10) + suffix
	return entry{node: symlink{target, d.table.fs.born}, stamp: target}
}

func (d tagsDir) list() (listing, error) {
	v, err := d.table.Table().Head().Newest()
	if err != nil {
		return listing{}, err
	}
	tags := v.Snapshot.Tags()
	names := slices.Sorted(maps.Keys(tags))
	return listing{len: len(names), at: func(i int) (string, entry) { return names[i], d.link(tags[names[i]], "") }}, nil
}
