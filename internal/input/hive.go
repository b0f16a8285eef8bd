package input

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// nullWord is how DuckDB spells null in a directory's name. In a column of text it stays text.
const nullWord = "NULL"

// hiveDir is a directory named COLUMN=VALUE.
type hiveDir struct {
	name, column string
	value        string // empty for null
}

// hiveDirs returns the COLUMN=VALUE directories in a path, from the outside in: those
// that directly enclose the file, and those that some other directory parts from it.
func hiveDirs(dir string) (direct, remote []hiveDir) {
	for name := range strings.SplitSeq(path.Clean(dir), "/") {
		if column, value, ok := partition.ParseDirectory(name); ok {
			direct = append(direct, hiveDir{name, column, value})
		} else {
			direct, remote = nil, append(remote, direct...)
		}
	}
	return direct, remote
}

// ColumnDirs returns the path of the COLUMN=VALUE directories that directly enclose src.
func (src Source) ColumnDirs() (dir string) {
	direct, _ := hiveDirs(src.Dir)
	for _, d := range direct {
		dir = path.Join(dir, d.name)
	}
	return dir
}

// DirValues spells the values that the directories of src give to columns of
// the table, or to any column if that is nil. It is empty if there are none.
func (src Source) DirValues(table schema.Schema) string {
	var values []string
	direct, _ := hiveDirs(src.Dir)
	for _, d := range direct {
		if table == nil || indexFields(table).find(d.column) >= 0 {
			values = append(values, partition.Directory(foldName(d.column), d.value))
		}
	}
	slices.Sort(values)
	return path.Join(slices.Compact(values)...)
}

// inferDirs returns the columns that the directories of the sources give.
func inferDirs(sources []Source, zoned bool) schema.Schema {
	var root profile
	p := profiler{settings: codec.Settings{Decimal: '.'}}
	for _, src := range sources {
		direct, _ := hiveDirs(src.Dir)
		for _, d := range direct {
			if g, _ := root.field(d.column); d.value != nullWord {
				p.cell(g, []byte(d.value), codec.Quoted)
				g.add(sawText, g.seen&hasFormatted != 0 || isLooseDate(g, d.value))
			}
		}
	}
	r := resolver{zoned: zoned}
	return r.fields(&root, "")
}

// isLooseDate reports whether a date is in another form than ISO 8601. The
// order of its parts cannot be learnt from one directory.
func isLooseDate(g *profile, value string) bool {
	_, _, err := scalar.ParseTimestamp([]byte(value))
	return g.seen&sawTime != 0 && err != nil
}

// dirColumn is a column of the table whose value a directory gives.
type dirColumn struct {
	hiveDir
	at     int           // in the table
	one    *batch.Column // the value
	filled *batch.Column // for the current chunk
}

// bindDirs reads the values of the directories around the file.
func (l *load) bindDirs(dir string) error {
	table := indexFields(l.Schema)
	direct, remote := hiveDirs(dir)
	l.remoteDirs = remote
	for _, d := range direct {
		at := table.find(d.column)
		if at < 0 {
			l.note("ignored the directories %s=…, since the table has no such column; merge-schema adds it", d.column)
			continue
		}
		f := l.Schema[at]
		one, fault := l.dirValue(f, d.value)
		earlier := slices.IndexFunc(l.dirColumns, func(c dirColumn) bool { return c.at == at })
		switch {
		case fault != nil:
			fault.Rule = "in the directory " + d.name + ": " + fault.Rule
		case earlier < 0:
			l.dirColumns = append(l.dirColumns, dirColumn{hiveDir: d, at: at, one: one, filled: batch.NewColumn(f.Type)})
		case scalar.Compare(one, 0, l.dirColumns[earlier].one, 0) != 0:
			fault = &refusal.Fault{Rule: fmt.Sprintf("the directories %s and %s disagree", l.dirColumns[earlier].name, d.name)}
		}
		if fault != nil {
			fault.Column = f.Name
			return refusal.New(*fault)
		}
	}
	return nil
}

// dirValue converts a directory's value. Programs write these, so of the table's settings only those for times apply.
func (l *load) dirValue(f schema.Field, text string) (*batch.Column, *refusal.Fault) {
	one := batch.NewColumn(f.Type)
	switch kind := f.Type.Kind; {
	case text == "", text == nullWord && kind != schema.String && kind != schema.Binary:
		one.AppendNull()
	case kind != schema.Binary && !utf8.ValidString(text):
		return nil, &refusal.Fault{Rule: "the value is not UTF-8"}
	case kind == schema.String || kind == schema.Binary:
		one.AppendString(text)
	default:
		var reader cellReader
		reader.settings = &codec.Settings{Decimal: '.', Zone: l.file.settings.Zone, DateFormat: l.file.settings.DateFormat}
		fault := reader.typed(one, &boundColumn{target: newTarget(f, f.Name)}, []byte(text), codec.Quoted)
		return one, fault
	}
	return one, nil
}

// withDirColumns gives a chunk the values of its directories, and takes out the rows that have others.
func (l *load) withDirColumns(chunk *Chunk) *Chunk {
	var bad []bool
	for _, c := range l.dirColumns {
		own, rows := chunk.Batch.Columns[c.at], chunk.Batch.Len
		var missing []bool
		if chunk.Missing != nil {
			missing = chunk.Missing[c.at]
			chunk.Missing = slices.Clone(chunk.Missing)
			chunk.Missing[c.at] = nil
		}
		for row := 0; own != nil && row < rows; row++ {
			if row < len(missing) && missing[row] || c.agrees(own, row) {
				continue
			}
			if bad == nil {
				bad = make([]bool, rows)
			}
			bad[row] = true
			l.fault(chunk.Line(row), c.disagreement(own, row))
		}
		if own == nil || len(missing) > 0 {
			c.filled.Reset()
			c.filled.AppendRepeat(c.one, 0, rows)
			chunk.Batch.Columns[c.at] = c.filled
		}
	}
	if l.noteRemoteDirs(chunk); bad == nil {
		return chunk
	}
	return chunk.Without(func(row int) bool { return bad[row] })
}

// agrees allows empty text where the directory says null, since Hive spells the two alike.
func (c dirColumn) agrees(own *batch.Column, row int) bool {
	if own.IsNull(row) {
		return c.one.IsNull(0) || c.value == nullWord
	}
	return scalar.Compare(own, row, c.one, 0) == 0 || c.value == "" && own.Type.Kind == schema.String && len(own.BytesAt(row)) == 0
}

func (c dirColumn) disagreement(own *batch.Column, row int) *refusal.Fault {
	value := "null"
	if !own.IsNull(row) {
		value = refusal.Shorten(scalar.AppendText(nil, own, row))
	}
	return &refusal.Fault{
		Column: c.column, Value: value,
		Rule: "the value differs from that of the file's directory, " + c.name, Remedy: "correct it, or move the file out of that directory",
	}
}

// noteRemoteDirs tells, once, of the directories that seem to give a column that the file lacks, and do not.
func (l *load) noteRemoteDirs(chunk *Chunk) {
	for _, d := range l.remoteDirs {
		if at := indexFields(l.Schema).find(d.column); at < 0 || chunk.Batch.Columns[at] == nil || chunk.Missing != nil && len(chunk.Missing[at]) > 0 {
			l.note("ignored the directories %s=…, which do not directly enclose the files", d.column)
		}
	}
	l.remoteDirs = nil
}

// layoutFor is the layout of a file that is being loaded. Without a header, its cells
// are all the table's columns, or else those that its directories do not give.
func (c cellFile) layoutFor(l *load, table fieldIndex) (*region, error) {
	whole, err := c.layout(l.ctx, table, false)
	if err != nil || whole == nil || l.file.settings.Header || len(l.dirColumns) == 0 || usualWidth(whole.sample) >= len(l.Schema) {
		return whole, err
	}
	var rest schema.Schema
	for i, f := range l.Schema {
		if !slices.ContainsFunc(l.dirColumns, func(c dirColumn) bool { return c.at == i }) {
			rest = append(rest, f)
		}
	}
	return c.layout(l.ctx, indexFields(rest), false)
}
