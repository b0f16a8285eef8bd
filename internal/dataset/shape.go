package dataset

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// shape is all that decides a served file's name and bytes, apart from the
// data file itself. Versions with the same schema have equal shapes.
type shape struct {
	options    Options
	identity   string
	mapping    schema.Mapping
	columns    schema.Schema // of each file
	partitions schema.Schema
	flat       bool // no directories: the partition columns are among the columns
	digest     [sha256.Size]byte
}

func newShape(snap *txlog.Snapshot, options Options, flat bool) *shape {
	all, names := snap.Schema(), snap.PartitionColumns()
	s := &shape{options: options, identity: snap.Identity(), mapping: snap.Mapping(), columns: all}
	for _, name := range names {
		s.partitions = append(s.partitions, all[all.Index(name)])
	}
	// A Parquet file needs a column.
	if s.flat = len(names) > 0 && (flat || len(names) == len(all)); !s.flat {
		s.columns = slices.DeleteFunc(slices.Clone(all), func(f schema.Field) bool { return slices.Contains(names, f.Name) })
	}
	h := sha256.New()
	fmt.Fprintf(h, "%q %d %t %t %q", snap.Metadata().ID, s.mapping, s.flat, options.KeepInt96, names)
	s.describe(h, all)
	h.Sum(s.digest[:0])
	return s
}

// describe spells what matters of fields, which leaves out comments and the like.
func (s *shape) describe(w io.Writer, fields schema.Schema) {
	for _, f := range fields {
		id, _ := f.ID()
		fmt.Fprintf(w, "(%q %q %d %t %s %d %d", f.Name, f.StoredName(s.mapping), id, f.Nullable, f.Type.Kind, f.Type.Precision, f.Type.Scale)
		s.describe(w, f.Type.Fields)
		fmt.Fprint(w, ")")
	}
}

func (s *shape) emptyName() string { return fmt.Sprintf("empty-%x%s", s.digest[:8], fileSuffix) }

// appendIdentity adds what tells a file's served bytes from those of the table's other files.
func (s *shape) appendIdentity(dst []byte, add *txlog.Add) []byte {
	dst = append(dst, s.digest[:16]...)
	dst = appendText(appendText(dst, add.Path), add.DeletionVector.UniqueID())
	if s.flat {
		for _, f := range s.partitions {
			dst = appendText(dst, s.partitionText(add, f))
		}
	}
	return dst
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// partitionText returns a partition value as the log spells it.
func (s *shape) partitionText(add *txlog.Add, f schema.Field) string {
	return partition.Lookup(add.PartitionValues, f.StoredName(s.mapping))
}

func (s *shape) partitionValue(add *txlog.Add, f schema.Field) (*batch.Column, error) {
	value, err := partition.Parse(s.partitionText(add, f), f.Type)
	if err != nil {
		return nil, fmt.Errorf("file %q, column %q: %w", add.Path, f.Name, err)
	}
	return value, nil
}

// target says what the served form of a data file must show.
func (s *shape) target(add *txlog.Add) (target parquetio.Target, err error) {
	target = parquetio.Target{Schema: s.columns, Mapping: s.mapping, KeepInt96: s.options.KeepInt96}
	if !s.flat {
		return target, nil
	}
	target.Constants = make([]*batch.Column, len(s.columns))
	for _, f := range s.partitions {
		if target.Constants[s.columns.Index(f.Name)], err = s.partitionValue(add, f); err != nil {
			break
		}
	}
	return target, err
}
