//go:build spark

package spark

import (
	"fmt"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

func sqlRow(r row, columns schema.Schema) string {
	return "(" + joined(columns, func(i int, f schema.Field) string { return sqlValue(r[i], f.Type) }) + ")"
}

// compare names the cells that differ.
func (m *model) compare(what string, got, want []row) {
	m.t.Helper()
	for i, f := range m.columns {
		cell := func(r row) string { return fmt.Sprintf("id %d: %s", r[0], sqlValue(r[i], f.Type)) }
		if err := testkit.CompareRows(got, want, cell); err != nil {
			m.t.Fatalf("%s, in column %s: %v", what, declaration(f), err)
		}
	}
}

func (m *model) checkDeltafs(snap *engine.Snapshot, c condition) {
	m.t.Helper()
	var got []row
	for b, err := range snap.Scan(m.t.Context(), engine.ScanOptions{Columns: m.columns.Names(), Where: c.sql}) {
		testkit.Must(m.t, err)
		for i := range b.Len {
			got = append(got, b.Row(i))
		}
	}
	m.compare("deltafs reads WHERE "+c.sql, got, m.matching(c))
}

// query returns the rows that Spark reads from a source, and for each the text of some more expressions.
func (m *model) query(source string, more ...string) (rows []row, extras [][]*string) {
	m.t.Helper()
	columns := joined(m.columns, func(_ int, f schema.Field) string { return toText(quoteName(f.Name), f.Type) })
	for _, texts := range m.spark.sql("SELECT " + strings.Join(append([]string{columns}, more...), ", ") + " FROM " + source) {
		r, err := fromTexts(texts[:len(m.columns)], m.columns)
		testkit.Must(m.t, err)
		rows, extras = append(rows, r), append(extras, texts[len(m.columns):])
	}
	return rows, extras
}

// checkSpark has Spark read the table whole, with a filter, and from its statistics.
func (m *model) checkSpark(filter condition) {
	m.t.Helper()
	rowID, rules := "id", []string{"true"}
	if m.has("tracking") {
		rowID = "_metadata.row_id"
	}
	for _, f := range m.features {
		if f.holds != "" {
			rules = append(rules, f.holds)
		}
	}
	rows, extras := m.query(tableName(m.dir), rowID, strings.Join(rules, " AND "))
	m.compare("Spark reads", rows, m.rows)
	for i, r := range rows {
		if holds := extras[i][1]; holds == nil || *holds != "true" {
			m.t.Fatalf("id %d breaks one of %q", r[0], rules)
		}
		m.checkRowID(r[0].(int64), *extras[i][0])
	}

	var got, want []string
	for _, texts := range m.spark.sql("SELECT id FROM " + tableName(m.dir) + " WHERE " + filter.sql) {
		got = append(got, *texts[0])
	}
	for _, r := range m.matching(filter) {
		want = append(want, fmt.Sprint(r[0]))
	}
	if err := testkit.CompareRows(got, want, func(id string) string { return "id " + id }); err != nil {
		m.t.Fatalf("Spark reads WHERE %s: %v", filter.sql, err)
	}
	m.checkAggregates()
}

// checkRowID requires that a row keeps its row id, and shares it with none.
func (m *model) checkRowID(id int64, rowID string) {
	m.t.Helper()
	for otherID, otherRowID := range m.rowIDs {
		if (otherID == id) != (otherRowID == rowID) {
			m.t.Fatalf("id %d has the row id %s, and id %d had %s", id, rowID, otherID, otherRowID)
		}
	}
	m.rowIDs[id] = rowID
}

// checkAggregates asks what Spark may answer from the log alone.
func (m *model) checkAggregates() {
	m.t.Helper()
	numbers := slices.DeleteFunc(leaves(m.columns, ""), func(l leaf) bool {
		return len(l.path) > 1 || !l.typ.Kind.IsInteger() && !slices.Contains([]schema.Kind{schema.Float, schema.Double, schema.Date}, l.typ.Kind)
	})
	bounds := joined(numbers, func(_ int, l leaf) string { return "min(" + l.sql + "), max(" + l.sql + ")" })
	got := m.spark.sql("SELECT count(*), " + bounds + " FROM " + tableName(m.dir))[0]
	if *got[0] != fmt.Sprint(len(m.rows)) {
		m.t.Fatalf("Spark counts %s rows, want %d", *got[0], len(m.rows))
	}
	for i, l := range numbers {
		var values []any
		for _, r := range m.rows {
			if l.of(r) != nil {
				values = append(values, l.of(r))
			}
		}
		if values == nil {
			continue
		}
		ends, err := fromTexts(got[1+2*i:3+2*i], schema.Schema{{Type: l.typ}})
		testkit.Must(m.t, err)
		least, most := slices.MinFunc(values, order), slices.MaxFunc(values, order)
		if slices.Contains(ends, nil) || order(ends[0], least) != 0 || order(ends[1], most) != 0 {
			m.t.Fatalf("Spark says that %s spans %v, want [%v %v]", l.sql, ends, least, most)
		}
	}
}

// checkFeed requires that the latest version's changes, as Spark reads them, lead from before to the model's rows.
func (m *model) checkFeed(before state) {
	m.t.Helper()
	source := fmt.Sprintf("table_changes(%s, %d, %[2]d)", stringLiteral(tableName(m.dir)), m.version)
	changes, extras := m.query(source, "_change_type IN ('insert', 'update_postimage')")
	withAdded, withRemoved := slices.Clone(before.rows), slices.Clone(m.rows)
	for i, r := range changes {
		if *extras[i][0] == "true" {
			withAdded = append(withAdded, r)
		} else {
			withRemoved = append(withRemoved, r)
		}
	}
	m.compare("Spark's change feed", withAdded, withRemoved)
}

func (m *model) checkAppendOnly() {
	m.t.Helper()
	m.deltafs("alter", "--set", "delta.appendOnly=true")
	if a := m.spark.try("DELETE FROM " + tableName(m.dir)); !strings.Contains(a.Error, "APPEND_ONLY") {
		m.t.Fatalf("Spark's DELETE from an append-only table: %+v", a)
	}
}
