package write

import (
	"iter"
	"net/url"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// hiveDirs yields each COLUMN=VALUE directory that a file came in, with its column.
func hiveDirs(src input.Source) iter.Seq2[string, string] {
	return func(yield func(dir, column string) bool) {
		for dir := range strings.SplitSeq(src.Dir, "/") {
			column, _, isHive := strings.Cut(dir, "=")
			if plain, err := url.PathUnescape(column); err == nil {
				column = plain
			}
			if isHive && column != "" && !yield(dir, column) {
				return
			}
		}
	}
}

// checkHiveColumns refuses a file of a Hive dataset that has left a column's
// values to the name of a directory, since they would be lost.
func checkHiveColumns(src input.Source, b *batch.Batch) error {
	for dir, column := range hiveDirs(src) {
		if i := b.Schema.Index(column); i >= 0 && b.Columns[i] == nil && b.Schema[i].Metadata[deltakey.Generated] == nil {
			return lostHiveColumn(src, dir, b.Schema[i].Name)
		}
	}
	return nil
}

// checkHiveSchema refuses to take a table's columns from files that have left
// one to the name of a directory, since the table would lack it.
func checkHiveSchema(sources []input.Source, inferred schema.Schema) error {
	for _, src := range sources {
		for dir, column := range hiveDirs(src) {
			if inferred.Index(column) < 0 {
				return lostHiveColumn(src, dir, column)
			}
		}
	}
	return nil
}

func lostHiveColumn(src input.Source, dir, column string) error {
	return refusal.New(refusal.Fault{
		File: src.Name, Column: column,
		Rule:   "the file lacks this column, and the name of its directory, " + dir + ", gives no values",
		Remedy: "put the column in the file, or move the file out of that directory to load it without",
	})
}
