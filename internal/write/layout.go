package write

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/txlog/schema"
)

const (
	defaultTargetSize   = 128 << 20
	defaultPrefixLength = 2
	maxPrefixLength     = 64

	// A directory's name may have 255 bytes on disk, and a whole key 1,024 on S3.
	maxDirectoryName = 255
	maxPartitionPath = 512
)

// layout decides the columns, encoding and names of new data files.
type layout struct {
	FilesOptions
	shape            shape
	stored           schema.Schema // the columns of a file
	storedColumns    []int         // their positions in a batch
	partitionColumns []int
	encoding         parquetio.WriteOptions
	stats            []statsField
	prefixLength     int // of random directories, which replace Hive's; or 0
	id               string
	named            atomic.Int64
}

func newLayout(s shape, opts FilesOptions) *layout {
	l := &layout{FilesOptions: opts, shape: s, id: uuid.NewString(), stats: chooseStats(s)}
	store := func(f schema.Field, position int) {
		l.stored, l.storedColumns = append(l.stored, f), append(l.storedColumns, position)
	}
	for i, f := range s.schema {
		if !s.isPartition(f.Name) {
			store(f, i)
		}
	}
	for _, name := range s.partitionBy {
		i := s.schema.Index(name)
		if l.partitionColumns = append(l.partitionColumns, i); s.materialize {
			store(s.schema[i], i)
		}
	}
	for i, f := range opts.Extra {
		store(f, len(s.schema)+i)
	}
	l.encoding = parquetio.WriteOptions{
		Mapping: s.mapping, DeclareCalendar: true, VariantValueFirst: true, Zstd: strings.EqualFold(s.properties[deltakey.Codec], "zstd"),
	}
	if len(s.partitionBy) > 0 {
		// Several partitions are encoded at once, each holding a row group.
		l.encoding.RowGroupBytes = parquetio.DefaultRowGroupBytes / 2
	}
	if l.TargetSize <= 0 {
		l.TargetSize = TargetSize(s.properties)
	}
	if s.enabled(deltakey.RandomPrefixes) {
		l.prefixLength = defaultPrefixLength
		if n, err := strconv.Atoi(s.properties[deltakey.RandomPrefixLength]); err == nil && n > 0 {
			l.prefixLength = min(n, maxPrefixLength)
		}
	}
	return l
}

// TargetSize returns the size that a table wants its data files to have.
func TargetSize(properties map[string]string) int64 {
	if size, err := parseSize(properties[deltakey.TargetFileSize]); err == nil {
		return size
	}
	return defaultTargetSize
}

// project returns the columns of b that files hold.
func (l *layout) project(b *batch.Batch) *batch.Batch {
	data := &batch.Batch{Schema: l.stored, Columns: make([]*batch.Column, len(l.stored)), Len: b.Len}
	for i, position := range l.storedColumns {
		data.Columns[i] = b.Columns[position]
	}
	return data
}

// partitionOf returns the partition values of a row, and their directory.
func (l *layout) partitionOf(b *batch.Batch, row int) (values map[string]string, dir string) {
	values = make(map[string]string, len(l.partitionColumns))
	names := make([]string, len(l.partitionColumns))
	for i, position := range l.partitionColumns {
		name, value := l.shape.schema[position].StoredName(l.shape.mapping), partition.Format(b.Columns[position], row)
		values[name], names[i] = value, partition.StoredDirectory(name, value)
	}
	return values, joinDirectories(names)
}

// joinDirectories returns the path of nested directories. Readers take partition
// values from the log, so a path that would be too long is replaced by a hash.
func joinDirectories(names []string) string {
	dir := strings.Join(names, "/")
	if len(dir) > maxPartitionPath || slices.ContainsFunc(names, func(n string) bool { return len(n) > maxDirectoryName }) {
		return fmt.Sprintf("partition-%.16x", sha256.Sum256([]byte(dir)))
	}
	return dir
}

// nextName returns a new name for a file of the partition in dir.
func (l *layout) nextName(dir string) string {
	if l.prefixLength > 0 {
		const letters = "abcdefghijklmnopqrstuvwxyz0123456789"
		prefix := make([]byte, l.prefixLength)
		for i := range prefix {
			prefix[i] = letters[rand.N(len(letters))]
		}
		dir = string(prefix)
	}
	kind, codec := "part", "snappy"
	if l.ChangeData {
		kind, dir = "cdc", path.Join(deltakey.ChangeDataDir, dir)
	}
	if l.encoding.Zstd {
		codec = "zstd"
	}
	return path.Join(dir, fmt.Sprintf("%s-%05d-%s.%s.parquet", kind, l.named.Add(1)-1, l.id, codec))
}
