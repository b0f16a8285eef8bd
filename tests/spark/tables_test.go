//go:build spark

package spark

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

var (
	tableCount = flag.Int("tables", 12, "how many random tables to check")
	firstSeed  = flag.Int("tables.seed", 0, "the seed of the first random table")
)

// row has a value for each column. The first is an id that no other row has.
type row = []any

// state is what a version must hold.
type state struct {
	version int64
	columns schema.Schema
	rows    []row
}

// model is a table that deltafs and Spark share, beside the rows that it must hold.
type model struct {
	state
	t     *testing.T
	spark *session
	dice  *rand.Rand
	dir   string

	creator, mapping string
	features         []feature
	partitionBy      []string
	partitions       int              // how many there are to draw rows for
	choices          map[string][]any // the values of the columns that have few
	names            map[string]int   // how often each name was drawn

	history []state // those that a restore may name
	lastID  int64
	rowIDs  map[int64]string // by id, under row tracking
}

func pick[T any](m *model, choices ...T) T { return choices[m.dice.IntN(len(choices))] }

// deltafs runs a command on the table.
func (m *model) deltafs(command string, args ...string) {
	m.t.Helper()
	m.t.Logf("deltafs %s %q", command, args)
	deltafs(m.t, append([]string{command, m.dir}, args...)...)
}

// sql runs a statement in Spark. The format's first verb takes the table's name.
func (m *model) sql(format string, args ...any) {
	m.t.Helper()
	statement := fmt.Sprintf(format, append([]any{tableName(m.dir)}, args...)...)
	m.t.Logf("%.1500s", statement)
	m.spark.sql(statement)
}

func (m *model) snapshot() *engine.Snapshot {
	m.t.Helper()
	table, err := engine.Open(m.t.Context(), m.dir, engine.Options{CacheDir: m.t.TempDir()})
	testkit.Must(m.t, err)
	snap, err := table.Latest(m.t.Context())
	testkit.Must(m.t, err)
	return snap
}

// do runs an operation, and checks that deltafs reads the model's rows. After one by deltafs, so must Spark.
func (m *model) do(name string) {
	m.t.Logf("on version %d: %s", m.version, name)
	op := operations[slices.IndexFunc(operations, func(op operation) bool { return op.String() == name })]
	before := m.state
	op.run(m)
	snap := m.snapshot()
	m.version = snap.Version()
	m.history = append(m.history, m.state)
	filter := m.narrowCondition()
	m.checkDeltafs(snap, everyRow)
	m.checkDeltafs(snap, filter)
	deltafs(m.t, "verify", "--deep", m.dir)
	if op.engine == "deltafs" {
		m.checkSpark(filter)
		if m.has("feed") && m.version > before.version && m.columns.Equal(before.columns) {
			m.checkFeed(before)
		}
	}
}

func newModel(t *testing.T, seed int) *model {
	m := &model{
		t: t, spark: newSession(t), dice: rand.New(rand.NewPCG(uint64(seed), 0)), dir: filepath.Join(t.ArtifactDir(), "table"),
		partitions: 4, choices: map[string][]any{}, names: map[string]int{}, rowIDs: map[int64]string{},
	}
	// With its padding on, Spark cannot update a table that has row tracking. The model's chars are full.
	m.spark.sql("SET spark.sql.readSideCharPadding = false")
	m.spark.sql("SET spark.sql.codegen.factoryMode = NO_CODEGEN") // compiling is most of the work on so few rows
	return m
}

// TestTables has deltafs and Spark take turns on random tables. -run 'Tables/seed=5$' repeats one, and -artifacts keeps it.
func TestTables(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*tableCount; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, seed)
			m.drawFeatures(seed)
			// Spark has two Parquet readers. The vectorized one cannot copy a variant under a deletion vector.
			m.spark.sql(fmt.Sprint("SET spark.sql.parquet.enableVectorizedReader = ", !m.has("variant")))
			m.drawColumns(4)
			m.create()
			m.do(map[string]string{"deltafs": "deltafs append", "Spark": "Spark insert"}[m.creator])
			for _, i := range m.dice.Perm(len(operations)) {
				m.do(operations[i].String())
			}
			m.do("Spark vacuum")
			m.checkAppendOnly()
			t.Logf("figure: seed %d: %d operations on a table by %s, with column mapping %s and %s", seed, len(operations)+2,
				m.creator, m.mapping, joined(m.features, func(_ int, f feature) string { return f.name }))
		})
	}
}

// TestPartitionValues partitions one table by every type, and has every awkward string among the values.
func TestPartitionValues(t *testing.T) {
	t.Parallel()
	m := newModel(t, 0)
	m.creator, m.mapping, m.partitions = "deltafs", "none", len(awkwardPartitions)+1
	m.features = slices.DeleteFunc(slices.Clone(features), func(f feature) bool {
		return !slices.Contains([]string{"partitions", "feed", "structs"}, f.name)
	})
	m.drawColumns(int(schema.TimestampNTZ - schema.Boolean))
	m.create()
	for _, name := range []string{
		"deltafs append", "Spark vacuum", "Spark insert", "deltafs checkpoint", "deltafs vacuum", "deltafs optimize",
		"deltafs update", "Spark delete", "Spark vacuum",
	} {
		m.do(name)
	}
}
