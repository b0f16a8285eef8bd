package engine

import (
	"time"

	"github.com/deltafs/deltafs/internal/dataset"
)

// DatasetOptions chooses the form of a Dataset.
type DatasetOptions struct {
	// PartitionsAsColumns gives a flat tree with the partition values inside
	// the files, in place of Hive directories.
	PartitionsAsColumns bool
	// KeepInt96 serves INT96 timestamps as they are stored, and not as microseconds.
	KeepInt96 bool
}

// Dataset is a snapshot as a tree of plain Parquet files, from which a reader
// that knows nothing of Delta gets the table's rows. Paths are separated by
// slashes, and the root is "". It is safe for concurrent use.
type Dataset struct {
	dataset *dataset.Dataset
}

// DatasetEntry is a file or a directory of a Dataset.
type DatasetEntry struct {
	Name    string
	ModTime time.Time
	// File is nil for a directory.
	File *File
}

// Dataset lays the snapshot out from its log alone. A data file that plain
// readers would misread is corrected when its size or bytes are first needed.
// If a partition value is too long for a directory's name, the tree is flat,
// as under PartitionsAsColumns.
func (s *Snapshot) Dataset(opts DatasetOptions) (*Dataset, error) {
	d, err := dataset.New(s.table, s.snap, s.datasets, dataset.Options(opts))
	if err != nil {
		return nil, err
	}
	return &Dataset{d}, nil
}

// ReadDir lists a directory in the order of its names, or fails with fs.ErrNotExist.
func (d *Dataset) ReadDir(dir string) ([]DatasetEntry, error) {
	found, err := d.dataset.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	entries := make([]DatasetEntry, len(found))
	for i, e := range found {
		entries[i] = datasetEntry(e)
	}
	return entries, nil
}

// Lookup finds a file or a directory, or fails with fs.ErrNotExist. It also
// finds those that have left the snapshot while the log remembers them, so
// that a reader which listed an earlier version can finish.
func (d *Dataset) Lookup(path string) (DatasetEntry, error) {
	e, err := d.dataset.Lookup(path)
	return datasetEntry(e), err
}

func datasetEntry(e dataset.Entry) DatasetEntry {
	entry := DatasetEntry{Name: e.Name, ModTime: e.ModTime}
	if e.File != nil {
		entry.File = &File{file: e.File}
	}
	return entry
}
