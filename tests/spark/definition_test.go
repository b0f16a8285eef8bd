//go:build spark

package spark

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

// feature is something that a table may have.
type feature struct {
	name       string
	properties []string
	column     string // one that the model leaves out, since writers compute it
	holds      string // is true of every row
	onlyBy     string // the one engine that can create it
}

var features = []feature{
	{name: "partitions"},
	{name: "clustering", onlyBy: "Spark"},
	{name: "variant"},
	{name: "vectors", properties: []string{"delta.enableDeletionVectors=true"}},
	{name: "feed", properties: []string{"delta.enableChangeDataFeed=true"}},
	{name: "tracking", properties: []string{"delta.enableRowTracking=true"}},
	{name: "v2", properties: []string{"delta.checkpointPolicy=v2"}},
	{name: "clock", properties: []string{"delta.enableInCommitTimestamps=true"}},
	{name: "widening", properties: []string{"delta.enableTypeWidening=true"}},
	{name: "defaults", properties: []string{"delta.feature.allowColumnDefaults=supported"}},
	{name: "vacuum-check", properties: []string{"delta.feature.vacuumProtocolCheck=supported"}},
	{name: "structs", properties: []string{"delta.checkpoint.writeStatsAsStruct=true", "delta.checkpointInterval=3"}},
	{name: "all-statistics", properties: []string{"delta.dataSkippingNumIndexedCols=-1"}},
	{name: "prefixes", properties: []string{"delta.randomizeFilePrefixes=true"}},
	{name: "generated", column: "twice long GENERATED ALWAYS AS (id * 2)", holds: "twice = id * 2", onlyBy: "deltafs"},
	{name: "identity", column: "serial long GENERATED ALWAYS AS IDENTITY", holds: "count(serial) OVER (PARTITION BY serial) = 1", onlyBy: "deltafs"},
}

// drawFeatures gives each odd seed the features that the seed before it lacks, but for the table's layout.
func (m *model) drawFeatures(seed int) {
	m.creator = []string{"deltafs", "deltafs", "Spark", "Spark"}[seed%4]
	m.mapping = []string{"none", "name", "none", "id", "none"}[seed%5]
	bits := rand.New(rand.NewPCG(uint64(seed/2), 1)).Uint64()
	for i, f := range features {
		wanted := int(bits>>i&1) == seed%2
		switch f.name {
		case "partitions": // five tables in six
			wanted = seed%3 > 0 || seed%2 == 0
		case "clustering":
			wanted = !m.has("partitions")
		}
		if wanted && (f.onlyBy == "" || f.onlyBy == m.creator) {
			m.features = append(m.features, f)
		}
	}
}

func (m *model) has(name string) bool {
	return slices.ContainsFunc(m.features, func(f feature) bool { return f.name == name })
}

var (
	awkwardNames = []string{"größe", "名前", "😀", "a.b", "select", "UPPER", "_under", "1st", "a-b", "50%", "a/b", "it's", `"q"`, "a`b", "a:b", "[x]", `a\b`, "#", "a+b"}
	// Spark takes these only with column mapping.
	mappedNames = []string{"two words", "a,b", "f(x)", "a=b", "{;}"}

	awkwardPartitions = []string{
		"Zürich", "東京😀", "e\u0301", "a b", " edge ", "a/b", "a=b", "50%", "%20", "a+b", "a:b", "?#&", "[*]{}", `a\b`, `"it's"`,
		"a\nb\t", "..", "_x", "null", "NULL", "007", "US", "us", "<|>^`~", "\u00a0\u2028",
	}
	// Spark's filters miss 5 to 14 October 1582, which Java's old calendar lacks.
	awkwardTimes = []string{
		"0001-01-01 00:00:00", "1582-10-04 12:00:00", "1899-12-31 23:59:59.9995", "2024-02-29 01:02:03.000001", "9999-12-31 23:59:59.999999",
	}
	variants = []string{`1`, `-1.5`, `"é"`, `true`, `[1,"a",null,[]]`, `{}`, `{"a":{"b":[false]},"é":12345678901}`}
)

// drawName draws a name that the table does not have.
func (m *model) drawName() string {
	names := awkwardNames
	if m.mapping != "none" {
		names = slices.Concat(names, mappedNames)
	}
	name := pick(m, names...)
	if m.has("feed") { // Spark's UPDATE then fails on a backtick
		name = strings.ReplaceAll(name, "`", "~")
	}
	if m.names[name]++; m.names[name] > 1 {
		name += fmt.Sprint(m.names[name])
	}
	return name
}

// example draws from one of testkit's generators.
func example[T any](m *model, draw func(*rapid.T) T) T {
	return rapid.Custom(draw).Example(m.dice.Int())
}

// drawField names a type and its fields. Everything in it is nullable, as in Spark's SQL.
func (m *model) drawField(t schema.Type) schema.Field {
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i] = m.drawField(f.Type)
		if t.Kind != schema.Struct {
			t.Fields[i].Name, t.Fields[i].Nullable = f.Name, f.Name != "key"
		}
	}
	return schema.Field{Name: m.drawName(), Type: t, Nullable: true}
}

func (m *model) drawType(depth int) schema.Type {
	return example(m, func(t *rapid.T) schema.Type { return testkit.DrawSchema(t, depth)[0].Type })
}

// drawColumns gives the table an id and a column of each type. If it has
// partitions, they are by a string and by the given number of other types.
func (m *model) drawColumns(partitionTypes int) {
	precision := 1 + m.dice.IntN(schema.MaxPrecision)
	types := []schema.Type{
		schema.ArrayOf(m.drawType(1), true), schema.MapOf(m.drawType(0), m.drawType(1), true),
		schema.StructOf(schema.Field{Type: m.drawType(0)}, schema.Field{Type: m.drawType(2)}),
		schema.DecimalOf(precision, m.dice.IntN(precision+1)),
	}
	for kind := schema.Boolean; kind <= schema.Variant; kind++ {
		if kind != schema.Decimal && (kind != schema.Variant || m.has("variant")) {
			types = append(types, schema.Type{Kind: kind})
		}
	}
	m.dice.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
	m.columns = testkit.Schema(m.t, "id long NOT NULL")
	for _, t := range types {
		m.columns = append(m.columns, m.drawField(t))
	}
	if m.has("partitions") {
		primitives := slices.DeleteFunc(types, func(t schema.Type) bool { return t.Kind >= schema.Variant || t.Kind == schema.String })
		for _, t := range slices.Insert(primitives[:partitionTypes], m.dice.IntN(partitionTypes+1), schema.Type{Kind: schema.String}) {
			m.addPartitionColumn(m.drawField(t))
		}
	}
	m.columns = append(m.columns, testkit.Schema(m.t, "code char(3), state varchar(5)")...)
	m.choices["code"], m.choices["state"] = []any{"abc", "é  ", nil}, []any{"new", "older", "", nil}
}

// addPartitionColumn gives a column a value for each partition, one of them null.
func (m *model) addPartitionColumn(f schema.Field) {
	values := []any{nil}
	for _, i := range m.dice.Perm(len(awkwardPartitions))[:m.partitions-1] {
		switch text := awkwardPartitions[i]; f.Type.Kind {
		case schema.String:
			values = append(values, text)
		case schema.Binary:
			values = append(values, []byte(text))
		default:
			values = append(values, m.drawValue(f))
		}
	}
	m.dice.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
	m.columns = slices.Insert(m.columns, 1+m.dice.IntN(len(m.columns)), f)
	m.partitionBy, m.choices[f.Name] = append(m.partitionBy, f.Name), values
}

func (m *model) isPartition(f schema.Field) bool { return slices.Contains(m.partitionBy, f.Name) }

func (m *model) drawValue(f schema.Field) any {
	if choices := m.choices[f.Name]; choices != nil {
		return pick(m, choices...)
	} else if f.Type.Kind == schema.Variant {
		value, err := fromText(pick(m, nil, new(pick(m, variants...)), new(pick(m, variants...))), f.Type)
		testkit.Must(m.t, err)
		return value
	} else if f.Type.Kind >= schema.Date && f.Type.Kind <= schema.TimestampNTZ && m.dice.IntN(2) == 0 {
		text := pick(m, awkwardTimes...)
		if f.Type.Kind == schema.Date {
			text = text[:len(time.DateOnly)]
		}
		value, err := fromText(&text, f.Type)
		testkit.Must(m.t, err)
		return value
	}
	return example(m, func(t *rapid.T) row { return testkit.DrawBatch(t, schema.Schema{f}, 1, 1).Row(0) })[0]
}

func declaration(f schema.Field) string {
	typ, ok := f.Text("__CHAR_VARCHAR_TYPE_STRING")
	if !ok {
		typ = sqlType(f.Type)
	}
	if !f.Nullable {
		typ += " NOT NULL"
	}
	return quoteName(f.Name) + " " + typ
}

// csvField spells a name for a flag that takes a list.
func csvField(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (m *model) create() {
	columns := joined(m.columns, func(_ int, f schema.Field) string { return declaration(f) })
	if m.has("defaults") {
		columns += " DEFAULT 'new'"
	}
	properties := []string{"delta.columnMapping.mode=" + m.mapping}
	for _, f := range m.features {
		properties = append(properties, f.properties...)
		if f.column != "" {
			columns += ", " + f.column
		}
	}
	if m.creator == "deltafs" {
		args := []string{"--schema", columns}
		if m.has("partitions") {
			for _, name := range m.partitionBy {
				args = append(args, "--partition-by", csvField(name))
			}
		}
		for _, p := range properties {
			args = append(args, "--property", p)
		}
		m.deltafs("create", args...)
		return
	}
	layout := ""
	if m.has("partitions") {
		layout = "PARTITIONED BY (" + joined(m.partitionBy, func(_ int, name string) string { return quoteName(name) }) + ")"
	}
	m.sql("CREATE TABLE %s (%s) USING delta %s TBLPROPERTIES (%s)", columns, layout,
		joined(properties, func(_ int, p string) string { return "'" + strings.Replace(p, "=", "' = '", 1) + "'" }))
	if m.has("clustering") { // Delta cannot parse this clause in a statement that holds an emoji
		m.sql("ALTER TABLE %s CLUSTER BY (id)")
	}
}
