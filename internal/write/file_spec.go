package write

import (
	"fmt"
	"math/rand/v2"
	"path"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/txlog/schema"
)

const defaultPrefixLength = 2

// fileSpec decides the columns, encoding and names of new data files.
type fileSpec struct {
	FilesOptions
	Shape            rules.Shape
	stored           schema.Schema // the columns of a file
	storedColumns    []int         // their positions in a batch
	partitionColumns []int
	encoding         parquetio.WriteOptions
	stats            []filestats.Field
	prefixLength     int // of random directories, which replace Hive's; or 0
	id               string
	named            atomic.Int64
}

func newFileSpec(s rules.Shape, opts FilesOptions) *fileSpec {
	spec := &fileSpec{FilesOptions: opts, Shape: s, id: uuid.NewString(), stats: definition.StatsFields(s)}
	store := func(f schema.Field, position int) {
		spec.stored, spec.storedColumns = append(spec.stored, f), append(spec.storedColumns, position)
	}
	for i, f := range s.Schema {
		if !s.IsPartition(f.Name) {
			store(f, i)
		}
	}
	for _, name := range s.PartitionBy {
		i := s.Schema.Index(name)
		if spec.partitionColumns = append(spec.partitionColumns, i); s.Materialize {
			store(s.Schema[i], i)
		}
	}
	for i, f := range opts.Extra {
		store(f, len(s.Schema)+i)
	}
	spec.encoding = parquetio.WriteOptions{
		Mapping: s.Mapping, DeclareCalendar: true, VariantValueFirst: true, Zstd: strings.EqualFold(s.Properties[deltakey.Codec], "zstd"),
	}
	if len(s.PartitionBy) > 0 {
		// Several partitions are encoded at once, each holding a row group.
		spec.encoding.RowGroupBytes = parquetio.DefaultRowGroupBytes / 2
	}
	if spec.TargetSize <= 0 {
		spec.TargetSize = definition.TargetSize(s.Properties)
	}
	if s.Enabled(deltakey.RandomPrefixes) {
		spec.prefixLength = defaultPrefixLength
		if n, err := strconv.Atoi(s.Properties[deltakey.RandomPrefixLength]); err == nil && n > 0 {
			spec.prefixLength = min(n, definition.MaxPrefixLength)
		}
	}
	return spec
}

// project returns the columns of b that files hold.
func (spec *fileSpec) project(b *batch.Batch) *batch.Batch {
	data := &batch.Batch{Schema: spec.stored, Columns: make([]*batch.Column, len(spec.stored)), Len: b.Len}
	for i, position := range spec.storedColumns {
		data.Columns[i] = b.Columns[position]
	}
	return data
}

// partitionOf returns the partition values of a row, and their directory.
func (spec *fileSpec) partitionOf(b *batch.Batch, row int) (values map[string]string, dir string) {
	values = make(map[string]string, len(spec.partitionColumns))
	names := make([]string, len(spec.partitionColumns))
	for i, position := range spec.partitionColumns {
		name, value := spec.Shape.Schema[position].StoredName(spec.Shape.Mapping), partition.Format(b.Columns[position], row)
		values[name], names[i] = value, partition.StoredDirectory(name, value)
	}
	return values, partition.JoinDirectories(names)
}

// nextName returns a new name for a file of the partition in dir.
func (spec *fileSpec) nextName(dir string) string {
	if spec.prefixLength > 0 {
		const letters = "abcdefghijklmnopqrstuvwxyz0123456789"
		prefix := make([]byte, spec.prefixLength)
		for i := range prefix {
			prefix[i] = letters[rand.N(len(letters))]
		}
		dir = string(prefix)
	}
	kind, codec := "part", "snappy"
	if spec.ChangeData {
		kind, dir = "cdc", path.Join(deltakey.ChangeDataDir, dir)
	}
	if spec.encoding.Zstd {
		codec = "zstd"
	}
	return path.Join(dir, fmt.Sprintf("%s-%05d-%s.%s.parquet", kind, spec.named.Add(1)-1, spec.id, codec))
}
