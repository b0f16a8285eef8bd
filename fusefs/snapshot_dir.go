package fusefs

import (
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/live"
)

// latestVersion is the number of a snapshotDir that follows the table.
const latestVersion = -1

var _ directory = snapshotDir{}

// snapshotDir is latest/, versions/N/, or a partition's directory in them.
type snapshotDir struct {
	tableSubdir
	identity string // unless it is in latest/
	number   int64
	path     string
	modTime  time.Time // unless it is in latest/
}

func (d snapshotDir) attr() (attributes, error) {
	if d.number == latestVersion {
		return d.tableSubdir.attr()
	}
	return attributes{mode: modeDir, modTime: d.modTime, ttl: forever}, nil
}

// shown is the version that a snapshotDir shows, and until when.
type shown struct {
	*live.Version
	dataset *engine.Dataset
	until   time.Time
}

func (d snapshotDir) current() (s shown, err error) {
	if t := d.table.Table(); d.number == latestVersion {
		head := t.Head()
		s.until = head.Until
		s.Version, err = head.Newest()
	} else {
		s.until = time.Now().Add(forever)
		s.Version, err = t.Load(d.identity, d.number)
	}
	if err == nil {
		s.dataset, err = s.Dataset()
	}
	return s, err
}

func (d snapshotDir) lookup(r request, name string) (entry, error) {
	// This hides no partition, whose directory is COLUMN=VALUE.
	if e, err := d.selectionEntry(name); err == nil {
		return e, nil
	}
	s, err := d.current()
	if err != nil {
		return entry{}, err
	}
	found, err := s.dataset.Lookup(path.Join(d.path, name))
	if err != nil {
		return entry{}, datasetErrno(err)
	}
	e := d.entry(s, name, found)
	if file, ok := e.node.(*contentFile); ok {
		// Whoever opens Parquet starts from its end, so the size cannot wait.
		err = file.measureFile(r, found.File)
	}
	return e, err
}

// selectionEntry resolves where/ and select/ at the top of a snapshot.
func (d snapshotDir) selectionEntry(name string) (entry, error) {
	if d.path != "" || name != whereName && name != selectName {
		return entry{}, errNotFound
	}
	return entry{node: selectionDir{tableSubdir: d.tableSubdir, identity: d.identity, number: d.number}.below(name), ttl: forever}, nil
}

func (d snapshotDir) list() (listing, error) {
	s, err := d.current()
	if err != nil {
		return listing{}, err
	}
	found, err := s.dataset.ReadDir(d.path)
	if err != nil {
		return listing{}, datasetErrno(err)
	}
	return listing{len: len(found), stamp: s.Serial, at: func(i int) (string, entry) {
		return found[i].Name, d.entry(s, found[i].Name, found[i])
	}}, nil
}

func datasetErrno(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errNotFound
	}
	return err
}

func (d snapshotDir) entry(s shown, name string, found engine.DatasetEntry) entry {
	child := d
	child.path = path.Join(d.path, name)
	if found.File == nil {
		return entry{node: child, ttl: time.Until(s.until)}
	}
	pinned := child
	pinned.identity, pinned.number = s.Identity, s.Number
	e := contentEntry(found.File, found.ModTime, func() (*engine.File, error) {
		// The latest version is in memory, and most likely still has the file.
		if child.number == latestVersion {
			if file, err := child.file(); err == nil {
				return file, nil
			}
		}
		return pinned.file()
	})
	e.node.(*contentFile).remote = d.table.fs.source.Remote()
	e.ttl = forever // a name's bytes never change, and it still opens after it has left
	return e
}

// file returns the file at d's path.
func (d snapshotDir) file() (*engine.File, error) {
	s, err := d.current()
	if err != nil {
		return nil, err
	}
	found, err := s.dataset.Lookup(d.path)
	if err != nil || found.File == nil {
		return nil, errStale
	}
	return found.File, nil
}
