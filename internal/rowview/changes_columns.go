package rowview

import (
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// changeFields end each row of changes.
var changeFields = schema.Schema{
	{Name: deltakey.ChangeType, Type: schema.Type{Kind: schema.String}, Nullable: true},
	{Name: deltakey.CommitVersion, Type: schema.Type{Kind: schema.Long}},
	{Name: deltakey.CommitTimestamp, Type: schema.Type{Kind: schema.Timestamp}},
}

// changeColumns fits rows of several schemas under one header: the last version's columns, then
// those that only earlier changed rows had, then changeFields.
type changeColumns struct {
	all         schema.Schema
	projections map[*txlog.Snapshot]*projection
}

// projection places the columns of one schema under the header.
type projection struct {
	source
	key string
	// from holds, for each column of the header but changeFields, its position in source.columns or -1.
	from []int
	// output is the header, with this schema's type for a column whose type was later replaced.
	output schema.Schema
}

func newChangeColumns(t *table.Table, last *txlog.Snapshot, commits []commitChanges) changeColumns {
	c := changeColumns{all: slices.Clone(last.Schema()), projections: map[*txlog.Snapshot]*projection{}}
	for _, commit := range slices.Backward(commits) {
		for _, file := range slices.Backward(commit.files) {
			if c.projections[file.snap] == nil {
				c.projections[file.snap] = c.place(t, file.snap)
			}
		}
	}
	own := len(c.all)
	c.all = append(c.all, changeFields...)
	for i := range own {
		c.all[i].Nullable = true
		for slices.ContainsFunc(changeFields, sameName(c.all[i])) || slices.ContainsFunc(c.all[:i], sameName(c.all[i])) {
			c.all[i].Name = "_" + c.all[i].Name
		}
	}
	for _, p := range c.projections {
		p.output = slices.Clone(c.all)
		for i := range own {
			if i == len(p.from) {
				p.from = append(p.from, -1)
			}
			if p.from[i] >= 0 {
				p.output[i].Type = p.columns[p.from[i]].Type
			}
		}
		p.key = digest(schemaKey(p.snap), p.from)
	}
	return c
}

// place matches the columns of snap by physical name, which follows a rename, and then by name.
// It adds the others to the header.
func (c *changeColumns) place(t *table.Table, snap *txlog.Snapshot) *projection {
	p := &projection{source: source{table: t, snap: snap, columns: slices.Clone(snap.Schema())}, from: slices.Repeat([]int{-1}, len(c.all))}
	placed := make([]bool, len(p.columns))
	for _, same := range []func(schema.Field) func(schema.Field) bool{sameStoredName, sameName} {
		for k, field := range p.columns {
			if i := slices.IndexFunc(c.all, same(field)); !placed[k] && i >= 0 && p.from[i] < 0 {
				p.from[i], placed[k] = k, true
				if readableAs(field.Type, c.all[i].Type, snap.Mapping()) {
					p.columns[k].Type = c.all[i].Type
				}
			}
		}
	}
	for k, field := range p.columns {
		if !placed[k] {
			c.all, p.from = append(c.all, field), append(p.from, k)
		}
	}
	return p
}

func sameName(a schema.Field) func(schema.Field) bool {
	return func(b schema.Field) bool { return strings.EqualFold(a.Name, b.Name) }
}

func sameStoredName(a schema.Field) func(schema.Field) bool {
	return func(b schema.Field) bool { return strings.EqualFold(a.PhysicalName(), b.PhysicalName()) }
}

// readableAs reports whether files written with one type lose nothing when read with a later one.
func readableAs(old, later schema.Type, mapping schema.Mapping) bool {
	if old.Kind != later.Kind || !old.Kind.IsNested() {
		return old.Equal(later) || old.WidensTo(later)
	}
	for _, field := range old.Fields {
		if !slices.ContainsFunc(later.Fields, func(f schema.Field) bool {
			return strings.EqualFold(field.StoredName(mapping), f.StoredName(mapping)) && readableAs(field.Type, f.Type, mapping)
		}) {
			return false
		}
	}
	return true
}
