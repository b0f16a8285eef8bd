package rowview

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// source says how to read the data files of some versions of a table.
type source struct {
	table   *table.Table
	snap    *txlog.Snapshot // any version with the right schema
	columns schema.Schema
	filter  *scan.Filter // for skipping row groups; may be nil
}

// filePiece is the live rows of a data file.
type filePiece struct {
	*source
	add *txlog.Add
}

func (p filePiece) key() string   { return fileKey(p.add) }
func (p filePiece) weight() int64 { return p.add.Size }

func (p filePiece) open(ctx context.Context) (openPiece, error) {
	file, err := scan.OpenFile(ctx, p.table, p.snap, p.add, scan.Options{Columns: p.columns, Filter: p.filter})
	return openFile{file}, err
}

// fileKey avoids the reflection of digest, since each version's view needs the key of every file.
func fileKey(add *txlog.Add) string {
	data := binary.AppendVarint(binary.AppendVarint(make([]byte, 0, 256), add.Size), add.ModificationTime)
	texts := append(make([]string, 0, 8), add.Path, add.DeletionVector.UniqueID())
	if len(add.PartitionValues) > 0 {
		for _, column := range slices.Sorted(maps.Keys(add.PartitionValues)) {
			texts = append(texts, column, add.PartitionValues[column])
		}
	}
	for _, text := range texts {
		data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
	}
	return shortHash(data)
}

// schemaKey covers all that the metadata decides about the rows of a file.
func schemaKey(snap *txlog.Snapshot) string {
	return digest(snap.Metadata().SchemaString, snap.PartitionColumns(), int(snap.Mapping()))
}

func tableKey(t *table.Table, snap *txlog.Snapshot) string { return digest(t.URL, snap.Identity()) }

type openFile struct{ file *scan.File }

func (f openFile) parts() int { return f.file.Parts() }
func (f openFile) close()     { _ = f.file.Close() } // it was only read

func (f openFile) read(ctx context.Context, part int, emit emitFunc) error {
	return f.reader(part).Each(ctx, emit)
}

func (f openFile) reader(part int) *scan.Reader {
	if part == allParts {
		return f.file.ReadAll()
	}
	return f.file.Read(part)
}
