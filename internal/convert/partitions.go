package convert

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// duckDBNull is how older versions of DuckDB name the directory of nulls.
const duckDBNull = "NULL"

// splitPaths reads the COLUMN=VALUE directories of each file, which must all name the same columns.
func (c *conversion) splitPaths() error {
	for i, f := range c.files {
		var names []string
		for dir := range strings.SplitSeq(path.Dir(f.name), "/") {
			if name, value, ok := partition.ParseDirectory(dir); ok {
				names, f.values = append(names, name), append(f.values, value)
			}
		}
		if i == 0 {
			c.partitions = names
		} else if !slices.EqualFunc(names, c.partitions, strings.EqualFold) {
			return refusal.New(refusal.Fault{
				File: f.name, Remedy: "move one of them",
				Rule: fmt.Sprintf("its directories give the columns %q, but those of %q give %q", names, c.files[0].name, c.partitions),
			})
		}
	}
	return nil
}

func (c *conversion) partitionIndex(column string) int {
	return slices.IndexFunc(c.partitions, func(name string) bool { return strings.EqualFold(name, column) })
}

func (c *conversion) withoutPartitions(columns schema.Schema) schema.Schema {
	return slices.DeleteFunc(slices.Clone(columns), func(f schema.Field) bool { return c.partitionIndex(f.Name) >= 0 })
}

// partitionColumns gives each partition column its declared type, or that which the files store, or else infers one.
func (c *conversion) partitionColumns(declared schema.Schema) (columns schema.Schema, err error) {
	for _, f := range declared {
		if c.partitionIndex(f.Name) < 0 {
			return nil, fmt.Errorf("%q is not a partition column: the directories give %q", f.Name, c.partitions)
		} else if !f.Nullable || len(f.Metadata) > 0 {
			return nil, fmt.Errorf("partition column %q takes only a plain type", f.Name)
		}
	}
	var inferred schema.Schema
	for i, name := range c.partitions {
		column, given := schema.Field{Name: name, Nullable: true}, declared.Index(name)
		if at := c.columns.fields.Index(name); at >= 0 && c.columns.fields[at].Type.Kind != schema.Void {
			if column = c.columns.fields[at]; given >= 0 && !declared[given].Type.Equal(column.Type) {
				return nil, fmt.Errorf("partition column %q cannot be %s, since the files hold it as %s", name, declared[given].Type, column.Type)
			}
		} else if given >= 0 {
			column.Type = declared[given].Type
		} else {
			column.Type = c.inferType(i)
			inferred = append(inferred, column)
		}
		if column.Type.Kind == schema.String && slices.ContainsFunc(c.files, func(f *dataFile) bool { return f.values[i] == duckDBNull }) {
			c.note("%s=%s is taken as text; the directory of nulls is %[1]s=%[3]s", name, duckDBNull, partition.NullDirectory)
		}
		columns = append(columns, column)
	}
	if len(inferred) > 0 {
		c.note("the directories' names give %s", inferred)
	}
	return columns, nil
}

// inferType returns a type that spells each value of a partition column as its directory does, so that 007 stays text.
func (c *conversion) inferType(column int) schema.Type {
	values := map[string]bool{}
	for _, f := range c.files {
		if text := f.values[column]; text != "" && text != duckDBNull {
			values[text] = true
		}
	}
	for _, kind := range []schema.Kind{schema.Long, schema.Date, schema.Boolean} {
		fits := len(values) > 0
		for text := range values {
			value, err := partition.Parse(text, schema.Type{Kind: kind})
			fits = fits && err == nil && partition.Format(value, 0) == text
		}
		if fits {
			return schema.Type{Kind: kind}
		}
	}
	return schema.Type{Kind: schema.String}
}

func (c *conversion) partitionValues(f *dataFile, columns schema.Schema) (map[string]string, error) {
	values := make(map[string]string, len(columns))
	for i, column := range columns {
		text := f.values[i]
		if text == duckDBNull && column.Type.Kind != schema.String {
			text = ""
		}
		fault := refusal.Fault{File: f.name, Column: column.Name, Value: text}
		value, err := partition.Parse(text, column.Type)
		switch {
		case !utf8.ValidString(text):
			fault.Rule = "the directory's value is not UTF-8"
		case err != nil:
			fault.Rule = "the directory's value is not of type " + column.Type.String()
		case slices.ContainsFunc(f.stored, func(stats filestats.Column) bool {
			return strings.EqualFold(stats.Path[0], column.Name) && contradicts(stats, f.rows, value)
		}):
			fault.Rule, fault.Remedy = "the file holds other values than its directory gives", "rename the directory"
		default:
			values[column.Name] = partition.Format(value, 0)
			continue
		}
		return nil, refusal.New(fault)
	}
	return values, nil
}

// contradicts reports whether a file's statistics show a row without the given value.
func contradicts(stats filestats.Column, rows int64, value *batch.Column) bool {
	if value.IsNull(0) {
		return stats.Nulls < rows && (stats.Max == nil || partition.Format(stats.Max, 0) != "")
	}
	if stats.Nulls > 0 || stats.Min == nil || !stats.Min.Type.Equal(value.Type) {
		return stats.Nulls > 0
	}
	// Writers cut long bounds short, and then those only enclose the value.
	const shortestCut = 60
	low, high := scalar.Compare(stats.Min, 0, value, 0), scalar.Compare(stats.Max, 0, value, 0)
	return low > 0 || high < 0 || (low != 0 || high != 0) && len(value.Bytes) < shortestCut
}
