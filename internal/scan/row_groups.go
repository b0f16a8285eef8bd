package scan

import (
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/txlog"
)

// rowGroups lists the row groups of a file that may hold a matching row. For a nil filter, all do.
func (f *Filter) rowGroups(add *txlog.Add, file *parquetio.File) []int {
	groups := make([]int, 0, file.NumRowGroups())
	for group := range file.NumRowGroups() {
		if f == nil || f.Expr == nil || f.Expr.MayMatch(f.rowGroupBounds(add, file, group)) {
			groups = append(groups, group)
		}
	}
	return groups
}

// rowGroupBounds is Bounds for one row group, from the file's footer. It knows top-level columns only.
func (f *Filter) rowGroupBounds(add *txlog.Add, file *parquetio.File, group int) func([]string) expr.Bounds {
	known := map[string]expr.Bounds{}
	find := func(name string) expr.Bounds {
		columns := f.snap.Schema()
		i := columns.Index(name)
		if i < 0 || isPartition(f.snap, name) {
			return Bounds(f.snap, add)([]string{name})
		}
		stats, ok := file.RowGroupStats(group, columns[i], f.snap.Mapping())
		if !ok {
			return unknownBounds
		}
		b := expr.Bounds{Min: stats.Min, Max: stats.Max, Nulls: -1, Rows: file.RowGroupRows(group)}
		if stats.Nulls > 0 { // zero may mean that the writer did not count them
			b.Nulls = stats.Nulls
		}
		return b
	}
	return func(path []string) expr.Bounds {
		if len(path) != 1 {
			return unknownBounds
		}
		if _, ok := known[path[0]]; !ok {
			known[path[0]] = find(path[0])
		}
		return known[path[0]]
	}
}
