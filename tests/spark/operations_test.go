//go:build spark

package spark

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/internal/codec/jsonl"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

// operation changes the table, and the model alike.
type operation struct {
	engine, name string
	run          func(*model)
}

// operations all run on each table, in a random order. To check another, list it here.
var operations = []operation{
	{"deltafs", "append", func(m *model) { m.deltafs("append", m.inputFile(m.add())) }},
	{"deltafs", "drop into a mount", (*model).dropFile},
	{"deltafs", "follow a log", (*model).followLog},
	{"deltafs", "skip a bad row", (*model).skipBadRow},
	{"deltafs", "overwrite", func(m *model) {
		m.rows = nil
		m.deltafs("append", "--overwrite", m.inputFile(m.add()))
	}},
	{"deltafs", "overwrite the schema", (*model).overwriteSchema},
	{"deltafs", "append Hive directories", (*model).appendDirectories},
	{"deltafs", "upsert", func(m *model) {
		replaced := m.edit(m.someRows(), func(r row) { copy(r[1:], m.drawRow()[1:]) })
		m.deltafs("append", "--upsert", "id", m.inputFile(m.columns, append(replaced, m.addRows(2)...)))
	}},
	{"deltafs", "replace", (*model).replace},
	{"deltafs", "overwrite where", func(m *model) {
		from := pick(m, m.rows...)[0].(int64)
		m.rows = slices.DeleteFunc(slices.Clone(m.rows), func(r row) bool { return r[0].(int64) >= from })
		m.deltafs("append", "--overwrite", "--where", fmt.Sprint("id >= ", from), m.inputFile(m.add()))
	}},
	{"deltafs", "delete by keys", func(m *model) {
		id := pick(m, m.rows...)[0]
		if len(m.rows) < 5 { // later conditions need rows to choose from
			id = int64(-1)
		}
		m.rows = slices.DeleteFunc(slices.Clone(m.rows), func(r row) bool { return r[0] == id })
		m.deltafs("append", "--delete", "id", m.inputFile(m.columns[:1], []row{{id}}))
	}},
	{"deltafs", "update by keys", func(m *model) {
		i, first := 1+m.dice.IntN(len(m.columns)-1), pick(m, m.rows...)[0]
		var values []row
		m.edit(condition{matches: func(r row) bool { return r[0] == first || m.dice.IntN(3) == 0 }}, func(r row) {
			r[i] = m.drawValue(m.columns[i])
			values = append(values, row{r[0], r[i]})
		})
		m.deltafs("append", "--update", "id", m.inputFile(schema.Schema{m.columns[0], m.columns[i]}, values))
	}},
	{"deltafs", "apply", (*model).applyChanges},
	{"deltafs", "save a working copy", (*model).saveCopy},
	{"deltafs", "delete", func(m *model) { m.deltafs("delete", "--where", m.delete()) }},
	{"deltafs", "update", func(m *model) {
		set, where := m.update()
		m.deltafs("update", "--set", set, "--where", where)
	}},
	{"deltafs", "alter", func(m *model) {
		property := pick(m, "delta.enableDeletionVectors=true", "delta.enableRowTracking=true", "delta.enableInCommitTimestamps=true",
			"delta.checkpointPolicy=v2", "delta.parquet.compression.codec=zstd")
		m.deltafs("alter", "--add-column", m.addColumn(), "--set", property, "--add-constraint", "ours="+m.constraint())
	}},
	{"deltafs", "change columns", (*model).changeColumns},
	{"deltafs", "optimize", func(m *model) {
		if m.has("clustering") || m.dice.IntN(2) == 0 {
			m.deltafs("optimize")
		} else {
			m.deltafs("optimize", "--zorder-by", "id")
		}
	}},
	{"deltafs", "restore", func(m *model) {
		earlier := m.history[max(0, len(m.history)-2-m.dice.IntN(3))]
		m.deltafs("restore", "--version", fmt.Sprint(earlier.version))
		m.state = earlier
	}},
	{"deltafs", "tag", func(m *model) { m.deltafs("tag", "q1") }},
	{"deltafs", "checkpoint", func(m *model) {
		m.deltafs("checkpoint")
		m.keepOnlyCheckpoint()
	}},
	{"deltafs", "clone", func(m *model) {
		m.deltafs("clone", m.dir+"-copy")
		m.dir += "-copy"
	}},
	{"deltafs", "vacuum", func(m *model) {
		ageFiles(m.t, m.dir)
		m.deltafs("vacuum", "--retain", "0", "--force")
		m.history = nil
	}},

	{"Spark", "insert", (*model).insert},
	{"Spark", "delete", func(m *model) { m.sql("DELETE FROM %s WHERE %s", m.delete()) }},
	{"Spark", "update", func(m *model) {
		set, where := m.update()
		m.sql("UPDATE %s SET %s WHERE %s", set, where)
	}},
	{"Spark", "alter", (*model).alterInSpark},
	{"Spark", "optimize", func(m *model) { m.sql("OPTIMIZE %s") }},
	{"Spark", "vacuum", func(m *model) {
		ageFiles(m.t, m.dir)
		m.sql("VACUUM %s")
	}},
}

func (op operation) String() string { return op.engine + " " + op.name }

func (m *model) drawRow() row {
	m.lastID++
	r, part := row{m.lastID}, int(m.lastID)%m.partitions
	for _, f := range m.columns[1:] {
		if m.isPartition(f) {
			r = append(r, m.choices[f.Name][part])
		} else {
			r = append(r, m.drawValue(f))
		}
	}
	return r
}

func (m *model) addRows(n int) (rows []row) {
	for range n {
		rows = append(rows, m.drawRow())
	}
	m.rows = slices.Concat(m.rows, rows)
	return rows
}

// add puts rows for each partition into the model, and returns them for a writer, often without the column "state".
func (m *model) add() (schema.Schema, []row) {
	rows := m.addRows(max(9, m.partitions))
	if m.dice.IntN(2) == 0 {
		return m.columns, rows
	}
	omitted, shorter := m.columns.Index("state"), []row{}
	for _, r := range rows {
		if r[omitted] = nil; m.has("defaults") {
			r[omitted] = "new"
		}
		shorter = append(shorter, slices.Concat(r[:omitted], r[omitted+1:]))
	}
	return slices.Concat(m.columns[:omitted], m.columns[omitted+1:]), shorter
}

// inputFile writes rows as Parquet or as JSON, and returns the file's path.
func (m *model) inputFile(columns schema.Schema, rows []row) string {
	return m.namedInput(pick(m, "rows.parquet", "rows.jsonl"), columns, rows)
}

func (m *model) namedInput(name string, columns schema.Schema, rows []row) string {
	var data bytes.Buffer
	b := testkit.Batch(m.t, columns, rows...)
	if name == "rows.parquet" {
		w, err := parquetio.NewWriter(&data, columns, parquetio.WriteOptions{})
		testkit.Must(m.t, err)
		testkit.Must(m.t, errors.Join(w.Write(b), w.Close()))
	} else {
		w, err := jsonl.NewEncoder(&data, columns.Names())
		testkit.Must(m.t, err)
		testkit.Must(m.t, errors.Join(w.Write(b), w.Close()))
	}
	path := filepath.Join(filepath.Dir(m.dir), name)
	testkit.Must(m.t, os.WriteFile(path, data.Bytes(), 0o644))
	return path
}

func (m *model) followLog() {
	columns, rows := m.add()
	log, err := os.ReadFile(m.namedInput("rows.jsonl", columns, rows))
	testkit.Must(m.t, err)
	mountpoint := m.t.TempDir()
	m.deltafs("mount", "--daemon", "--flush", "1h", mountpoint)
	defer deltafs(m.t, "unmount", mountpoint)
	testkit.Must(m.t, os.WriteFile(filepath.Join(mountpoint, "incoming", "lines", "app.log"), log, 0o644))
}

func (m *model) skipBadRow() {
	columns, rows := m.add()
	path := m.namedInput("rows.jsonl", columns, rows)
	good, err := os.ReadFile(path)
	testkit.Must(m.t, errors.Join(err, os.WriteFile(path, append(good, `{"id": "no number"}`+"\n"...), 0o644)))
	m.deltafs("append", "--max-errors", "1", "--rejected", filepath.Join(m.t.TempDir(), "bad.jsonl"), path)
}

func (m *model) dropFile() {
	path, mountpoint := m.inputFile(m.add()), m.t.TempDir()
	m.deltafs("mount", "--daemon", mountpoint)
	defer deltafs(m.t, "unmount", mountpoint)
	data, err := os.ReadFile(path)
	testkit.Must(m.t, err)
	if err := os.WriteFile(filepath.Join(mountpoint, "incoming", filepath.Base(path)), data, 0o644); err != nil {
		reason, _ := os.ReadFile(filepath.Join(mountpoint, "rejected", filepath.Base(path)+".error"))
		m.t.Fatalf("%v\n%s", err, reason)
	}
}

// overwriteSchema gives the table one more column, and takes from it those that writers compute, and its defaults.
func (m *model) overwriteSchema() {
	m.features = slices.DeleteFunc(slices.Clone(m.features), func(f feature) bool { return f.column != "" || f.name == "defaults" })
	m.addColumn()
	m.rows, m.history = nil, nil
	m.deltafs("append", "--overwrite-schema", m.namedInput("rows.parquet", m.columns, m.addRows(max(9, m.partitions))))
}

// appendDirectories loads files whose directories give a column of text: a partition column, if there is one.
func (m *model) appendDirectories() {
	at := slices.IndexFunc(m.columns, func(f schema.Field) bool {
		return f.Type.Kind == schema.String && (m.isPartition(f) || f.Name == "state")
	})
	top := m.t.TempDir()
	for i, r := range m.addRows(m.partitions) {
		value, _ := r[at].(string)
		if value == "" { // which a directory cannot tell from null
			r[at] = nil
		}
		file := m.inputFile(slices.Concat(m.columns[:at], m.columns[at+1:]), []row{slices.Concat(r[:at], r[at+1:])})
		dir := filepath.Join(top, partition.Directory(m.columns[at].Name, value))
		data, err := os.ReadFile(file)
		testkit.Must(m.t, errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, fmt.Sprint(i, filepath.Ext(file))), data, 0o644)))
	}
	m.deltafs("append", top)
}

// replace reloads partitions or, without them, the rows of a state.
func (m *model) replace() {
	name := append(slices.Clip(m.partitionBy), "state")[0]
	column, old := m.columns.Index(name), m.rows
	key := func(r row) string {
		b := testkit.Batch(m.t, m.columns[column:column+1], row{r[column]})
		return string(scalar.AppendKey(nil, b.Columns[0], 0))
	}
	m.rows = nil
	fresh := m.addRows(3)
	m.rows = slices.Concat(fresh, slices.DeleteFunc(slices.Clone(old), func(r row) bool {
		return slices.ContainsFunc(fresh, func(f row) bool { return key(f) == key(r) })
	}))
	quoted := `"` + strings.ReplaceAll(name, `"`, `""`) + `"` // the flag's list is a line of CSV
	m.deltafs("append", "--replace", quoted, m.inputFile(m.columns, fresh))
}

func (m *model) applyChanges() {
	var changes []row
	record := func(kind string, rows []row) {
		for _, r := range rows {
			changes = append(changes, append(slices.Clip(r), kind))
		}
	}
	gone := m.someRows()
	record("delete", m.matching(gone))
	m.rows = slices.DeleteFunc(slices.Clone(m.rows), gone.matches)
	record("insert", m.addRows(4))
	record("update_postimage", m.edit(m.someRows(), func(r row) { copy(r[1:], m.drawRow()[1:]) }))
	columns := append(slices.Clip(m.columns), schema.Field{Name: "_change_type", Type: schema.Type{Kind: schema.String}})
	m.deltafs("append", "--apply", "id", m.inputFile(columns, changes))
}

func (m *model) insert() {
	columns, rows := m.add()
	m.sql("INSERT INTO %s (%s) VALUES %s", joined(columns, func(_ int, f schema.Field) string { return quoteName(f.Name) }),
		joined(rows, func(_ int, r row) string { return sqlRow(r, columns) }))
}

// delete takes some rows from the model, and returns their condition.
func (m *model) delete() string {
	c := m.someRows()
	m.rows = slices.DeleteFunc(slices.Clone(m.rows), c.matches)
	return c.sql
}

// edit changes copies of the model's rows, since earlier versions share them, and returns those that it changed.
func (m *model) edit(c condition, change func(row)) (changed []row) {
	m.rows = slices.Clone(m.rows)
	for i, r := range m.rows {
		if c.matches(r) {
			m.rows[i] = slices.Clone(r)
			change(m.rows[i])
			changed = append(changed, m.rows[i])
		}
	}
	return changed
}

// update sets a column of some rows in the model, often a partition column.
func (m *model) update() (set, where string) {
	c, i := m.someRows(), pick(m, leaves(m.columns, "")[1:]...).path[0]
	if m.has("partitions") && m.dice.IntN(2) == 0 {
		i = m.columns.Index(pick(m, m.partitionBy...))
	}
	f := m.columns[i]
	value := m.drawValue(f)
	m.edit(c, func(r row) { r[i] = value })
	return quoteName(f.Name) + " = " + sqlValue(value, f.Type), c.sql
}

// addColumn adds a column to the model, and returns its declaration.
func (m *model) addColumn() string {
	f := m.drawField(m.drawType(2))
	m.columns, m.rows = append(slices.Clip(m.columns), f), slices.Clone(m.rows)
	for i, r := range m.rows {
		m.rows[i] = append(slices.Clip(r), nil)
	}
	return declaration(f)
}

// changeColumns adds a column of digits and NA, and makes it a number. Under column
// mapping, it then takes the name of another that is dropped.
func (m *model) changeColumns() {
	f := schema.Field{Name: "digits", Type: schema.Type{Kind: schema.Long}, Nullable: true}
	m.deltafs("alter", "--add-column", "digits string, spare string")
	m.deltafs("update", "--set", "digits = if(id % 2 = 0, 'NA', cast(id as string))", "--where", "true")
	m.deltafs("alter", "--set-type", "digits=long")
	spare := schema.Schema{{Name: "spare", Type: schema.Type{Kind: schema.String}, Nullable: true}}
	if mode := m.snapshot().Properties()["delta.columnMapping.mode"]; mode == "name" || mode == "id" {
		m.deltafs("alter", "--drop-column", "spare", "--rename-column", "digits=spare")
		f.Name, spare = "spare", nil
	}
	m.columns, m.rows = slices.Concat(m.columns, schema.Schema{f}, spare), slices.Clone(m.rows)
	for i, r := range m.rows {
		if m.rows[i] = slices.Concat(r, make(row, 1+len(spare))); r[0].(int64)%2 != 0 {
			m.rows[i][len(r)] = r[0]
		}
	}
}

// constraint draws a condition that every row passes, with an awkward name and value in it.
func (m *model) constraint() string {
	return "id > 0 OR " + m.comparison(pick(m, leaves(m.columns, "")...), pick(m, m.rows...)).sql
}

func (m *model) alterInSpark() {
	m.sql("ALTER TABLE %s ADD COLUMN (%s)", m.addColumn())
	m.sql("ALTER TABLE %s ADD CONSTRAINT theirs CHECK (%s)", m.constraint())
	if m.has("widening") {
		wider := map[schema.Kind]schema.Kind{schema.Byte: schema.Integer, schema.Short: schema.Long, schema.Float: schema.Double, schema.Date: schema.TimestampNTZ}
		// Spark cannot change a column that a constraint names.
		constraints := fmt.Sprint(m.snapshot().Properties())
		for _, i := range m.dice.Perm(len(m.columns)) {
			f := &m.columns[i] // addColumn has copied them
			if kind, ok := wider[f.Type.Kind]; ok && !m.isPartition(*f) && !strings.Contains(constraints, strings.Split(f.Name, "`")[0]) {
				f.Type.Kind = kind
				m.sql("ALTER TABLE %s ALTER COLUMN %s TYPE %s", quoteName(f.Name), sqlType(f.Type))
				break
			}
		}
	}
}

// keepOnlyCheckpoint leaves Spark no way around the latest checkpoint. It removes the
// log's earlier files, and moves the table, since Spark caches a log by its path.
func (m *model) keepOnlyCheckpoint() {
	log := filepath.Join(m.dir, "_delta_log")
	entries, err := os.ReadDir(log)
	testkit.Must(m.t, err)
	for _, entry := range entries {
		number, _, _ := strings.Cut(entry.Name(), ".")
		if version, err := strconv.ParseInt(number, 10, 64); err == nil && version < m.version {
			testkit.Must(m.t, os.Remove(filepath.Join(log, entry.Name())))
		}
	}
	testkit.Must(m.t, os.Rename(m.dir, m.dir+"-moved"))
	m.dir, m.history = m.dir+"-moved", nil
}
