// Package dataset shows a snapshot as plain Parquet files in Hive directories,
// from which a reader that knows nothing of Delta gets the table's rows.
//
// Names come from the log alone. A data file that is right as it is stored is
// served byte for byte. Any other is corrected when first needed, and cached.
package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// Options chooses the form of a dataset.
type Options struct {
	// PartitionsAsColumns gives a flat tree, with partition values inside the files.
	PartitionsAsColumns bool
	// KeepInt96 serves INT96 timestamps as they are stored.
	KeepInt96 bool
}

// Entry is a directory, or a file if File is not nil.
type Entry struct {
	Name    string
	ModTime time.Time
	File    served.File
}

// Dataset is one snapshot's tree. It is safe for concurrent use.
type Dataset struct {
	table  *table.Table
	snap   *txlog.Snapshot
	memory *Memory
	live   *tree
	// departed holds the names that earlier versions may have listed.
	departed func() []*tree
	// expected is the tag of the file that a reader who copies a directory will open next.
	expected atomic.Uint64
	copying  atomic.Pointer[copyOrder]
	// corrected is the large file whose correction a reader asked for last.
	corrected atomic.Pointer[file]
}

// New lays out a snapshot, without I/O. The datasets of one table should share a Memory.
func New(t *table.Table, snap *txlog.Snapshot, memory *Memory, options Options) (*Dataset, error) {
	live, err := memory.layOut(newShape(snap, options, options.PartitionsAsColumns), snap)
	if errors.Is(err, errNameTooLong) {
		t.Logger.Info("serving partition values as columns", "version", snap.Version(), "reason", err)
		live, err = memory.layOut(newShape(snap, options, true), snap)
	}
	if err != nil {
		return nil, err
	}
	d := &Dataset{table: t, snap: snap, memory: memory, live: live}
	d.departed = sync.OnceValue(d.findDeparted)
	memory.addShape(live.shape)
	return d, nil
}

// ReadDir lists a directory by name. The root is "". A directory that only
// removed files were in is empty.
func (d *Dataset) ReadDir(dir string) ([]Entry, error) {
	if dir == "" && d.snap.NumFiles() == 0 {
		if len(d.snap.Schema()) == 0 {
			return nil, nil // Parquet cannot hold a schema without columns
		}
		entry, err := d.emptyFile()
		return []Entry{entry}, err
	}
	if dir != "" && !d.hasDirectory(dir) {
		return nil, &fs.PathError{Op: "readdir", Path: dir, Err: fs.ErrNotExist}
	}
	files := d.live.filesIn(dir)
	entries := make([]Entry, 0, len(files))
	for _, f := range files {
		entries = append(entries, d.entry(d.live.shape, dir, f))
	}
	for _, name := range d.live.subdirectories(dir) {
		entries = append(entries, Entry{Name: name, ModTime: d.snap.Timestamp()})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

// Lookup finds a path that this version lists, or that an earlier one listed
// for a file that the log still remembers. It fails with fs.ErrNotExist.
func (d *Dataset) Lookup(name string) (Entry, error) {
	dir, base := path.Split(name)
	dir = strings.TrimSuffix(dir, "/")
	if name == "" || d.hasDirectory(name) {
		return Entry{Name: base, ModTime: d.snap.Timestamp()}, nil
	}
	if name == d.live.shape.emptyName() {
		return d.emptyFile()
	}
	if f, ok := d.live.find(dir, base); ok {
		return d.entry(d.live.shape, dir, f), nil
	}
	if _, ok := tagOf(base); ok {
		for _, t := range d.departed() {
			if f, ok := t.find(dir, base); ok {
				return d.entry(t.shape, dir, f), nil
			}
		}
	}
	return Entry{}, &fs.PathError{Op: "lookup", Path: name, Err: fs.ErrNotExist}
}

func (d *Dataset) hasDirectory(dir string) bool {
	if !strings.Contains(path.Base(dir), "=") {
		return false
	}
	return d.live.hasDirectory(dir) || slices.ContainsFunc(d.departed(), func(t *tree) bool { return t.hasDirectory(dir) })
}

func (d *Dataset) entry(s *shape, dir string, f treeFile) Entry {
	return Entry{
		Name: f.name(), ModTime: time.UnixMilli(f.add.ModificationTime),
		File: &file{dataset: d, shape: s, dir: dir, treeFile: f},
	}
}

// emptyFile holds the schema, partition columns included, and no rows.
func (d *Dataset) emptyFile() (Entry, error) {
	var data bytes.Buffer
	w, err := parquetio.NewWriter(&data, d.snap.Schema(), parquetio.WriteOptions{KeepVoid: true})
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		return Entry{}, fmt.Errorf("the file of an empty snapshot: %w", err)
	}
	name := d.live.shape.emptyName()
	return Entry{Name: name, ModTime: d.snap.Timestamp(), File: served.Bytes(name, data.Bytes())}, nil
}
