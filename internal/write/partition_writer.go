package write

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/spill"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/txlog"
)

// partitionWriter writes the files of one partition, one after another.
type partitionWriter struct {
	files  *Files
	values map[string]string
	dir    string

	open    *openFile
	written []*dataFile

	routed  []int32 // its rows in the batch being written
	waiting spill.Bucket
}

// dataFile is a file that may exist in the store.
type dataFile struct {
	name string
	add  txlog.Add
}

// openFile is a data file that is taking rows.
type openFile struct {
	name    string
	object  storage.Writer
	encoder *parquetio.Writer
}

// write stores b, in pieces if it is large beside the target size.
func (s *partitionWriter) write(b *batch.Batch) error {
	pieces := int64(b.MemorySize()) * 4 / s.files.spec.TargetSize
	if pieces <= 1 {
		return s.encode(b)
	}
	piece, step := batch.New(b.Schema), max(1, b.Len/int(pieces))
	for from := 0; from < b.Len; from += step {
		piece.Reset()
		piece.AppendRange(b, from, min(from+step, b.Len))
		if err := s.encode(piece); err != nil {
			return err
		}
	}
	return nil
}

func (s *partitionWriter) encode(b *batch.Batch) error {
	return s.extend(func(w *parquetio.Writer) error { return w.Write(b) })
}

// extend has add put some rows into the current file, which then ends if it is large enough.
func (s *partitionWriter) extend(add func(*parquetio.Writer) error) error {
	if err := context.Cause(s.files.ctx); err != nil {
		return err
	}
	if s.open == nil {
		if err := s.start(); err != nil {
			return err
		}
	}
	if err := add(s.open.encoder); err != nil {
		return err
	}
	if s.open.encoder.Size() < s.files.spec.TargetSize {
		return nil
	}
	return s.finish()
}

func (s *partitionWriter) start() error {
	spec := s.files.spec
	name := spec.nextName(s.dir)
	object, err := s.files.table.Store.Create(s.files.ctx, name)
	if err != nil {
		return fmt.Errorf("creating a data file: %w", err)
	}
	s.open = &openFile{name: name, object: object}
	s.open.encoder, err = parquetio.NewWriter(object, spec.stored, spec.encoding)
	return err
}

// finish ends the current file, and makes it durable in the background.
func (s *partitionWriter) finish() error {
	open, spec := s.open, s.files.spec
	if open == nil {
		return nil
	}
	if open.encoder.Rows() == 0 {
		open.object.Abort()
		s.open = nil
		return nil
	}
	if err := open.encoder.Close(); err != nil {
		return err
	}
	file := &dataFile{name: open.name, add: txlog.Add{
		Path:             partition.EncodePath(open.name),
		PartitionValues:  s.values,
		Size:             open.encoder.Size(),
		ModificationTime: time.Now().UnixMilli(),
		DataChange:       spec.DataChange,
	}}
	if !spec.ChangeData {
		file.add.Stats = filestats.Format(spec.stats, open.encoder.Rows(), open.encoder.Stats())
	}
	s.open, s.written = nil, append(s.written, file)
	object := open.object
	s.files.syncs.Go(func() error {
		defer object.Abort()
		// No other writer has this name, so only a repeated request can find it taken.
		if err := object.Commit(); err != nil && !errors.Is(err, fs.ErrExist) {
			return s.files.failOn(fmt.Errorf("storing a data file: %w", err))
		}
		return nil
	})
	return nil
}

// drain stores the rows that have waited, and ends the last file.
func (s *partitionWriter) drain(waiting *spill.Store) error {
	if err := waiting.Replay(&s.waiting, s.write); err != nil {
		return err
	}
	return s.finish()
}
