package fusefs

import (
	"strconv"
	"time"
)

var (
	_ directory = atDir{}
	_ node      = symlink{}
)

// atDir is at/, whose names are times.
type atDir struct{ tableSubdir }

func (d atDir) lookup(_ request, name string) (entry, error) {
	stem, extension := cutExtension(name, versionExtensions)
	number, err := d.versionAt(stem)
	if err != nil {
		return entry{}, err
	}
	target := "../versions/" + strconv.FormatInt(number, 10)
	if extension != "" {
		target += "." + extension
	}
	return entry{node: symlink{target, d.table.fs.born}, stamp: target}, nil
}

func (d atDir) versionAt(text string) (int64, error) {
	at, ok := parseTime(text)
	if !ok && text != "now" {
		return 0, errNotFound
	}
	t := d.table.Table()
	v, err := t.Head().Newest()
	switch {
	case !ok && err != nil:
		return 0, err
	case !ok:
		return v.Number, nil
	}
	// The newest version's own time settles nothing: an earlier commit's file may be dated later.
	number, err := t.VersionAt(d.table.fs.ctx, at)
	if v != nil {
		number = min(number, v.Number) // versions/ knows of nothing newer yet
	}
	return number, err
}

func (d atDir) list() (listing, error) {
	now, err := d.lookup(request{}, "now")
	return listingOf([]namedEntry{{"now", now}}), err
}

// symlink is a name in at/.
type symlink struct {
	target  string
	modTime time.Time
}

func (l symlink) attr() (attributes, error) {
	return attributes{mode: modeLink, size: int64(len(l.target)), modTime: l.modTime, ttl: forever}, nil
}
