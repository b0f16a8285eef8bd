package tests

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
)

// modelFeatures are the properties that each feature of a model table sets.
var modelFeatures = map[string]map[string]string{
	"parts":     nil,
	"names":     {"delta.columnMapping.mode": "name"},
	"ids":       {"delta.columnMapping.mode": "id"},
	"vectors":   {"delta.enableDeletionVectors": "true"},
	"feed":      {"delta.enableChangeDataFeed": "true"},
	"tracking":  {"delta.enableRowTracking": "true"},
	"v2":        {"delta.checkpointPolicy": "v2"},
	"clock":     {"delta.enableInCommitTimestamps": "true"},
	"structs":   {"delta.checkpoint.writeStatsAsStruct": "true", "delta.checkpoint.writeStatsAsJson": "false", "delta.checkpointInterval": "3"},
	"small":     {"delta.targetFileSize": "2kb"},
	"short-log": {"delta.logRetentionDuration": "interval 1 millisecond", "delta.checkpointInterval": "4"},
}

// modelFeatureSet returns the nth set of features. Any 96 in a row hold every
// combination of the first six, and the other features come at random.
func modelFeatureSet(n int) []string {
	bits := n * 13 % 32 // spreads the first few sets over all the features
	features := [][]string{nil, {"names"}, {"ids"}}[n%3]
	for i, name := range []string{"parts", "vectors", "feed", "tracking", "v2"} {
		if bits>>i&1 == 1 {
			features = append(features, name)
		}
	}
	d := newModelDice(uint64(n))
	for _, name := range []string{"clock", "structs", "small", "short-log"} {
		if d.IntN(4) == 0 {
			features = append(features, name)
		}
	}
	return features
}

// modelTable is a table beside the rows that each of its versions must hold.
type modelTable struct {
	t        *testing.T
	dice     modelDice
	location string
	opts     engine.Options
	features []string
	writers  [2]*engine.Table
	history  []modelState
	began    []time.Time // a time before each version's operation began
	retained int64       // vacuum may have broken the versions below this one
	journal  []string
}

func newModelTable(t *testing.T, location string, opts engine.Options, seed int, features ...string) *modelTable {
	t.Helper()
	def := engine.Definition{Schema: testkit.Schema(t, modelColumns), Properties: map[string]string{}}
	for _, name := range features {
		maps.Copy(def.Properties, modelFeatures[name])
	}
	if slices.Contains(features, "parts") {
		def.PartitionBy = []string{"part"}
	}
	m := &modelTable{
		t: t, dice: newModelDice(uint64(seed)), location: location, opts: opts, features: features,
		history: []modelState{{}}, began: []time.Time{{}},
	}
	_, err := engine.Create(t.Context(), location, def, opts)
	must(t, err)
	m.writers = [2]*engine.Table{m.open(), m.open()}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d, features %v, operations:\n%s", seed, features, strings.Join(m.journal, "\n"))
		}
	})
	return m
}

func newLocalModelTable(t *testing.T, seed int, features ...string) *modelTable {
	t.Helper()
	dir := t.TempDir()
	return newModelTable(t, filepath.Join(dir, "table"), engine.Options{CacheDir: filepath.Join(dir, "cache")}, seed, features...)
}

func (m *modelTable) open() *engine.Table {
	m.t.Helper()
	table, err := engine.Open(m.t.Context(), m.location, m.opts)
	must(m.t, err)
	return table
}

func (m *modelTable) latest() int64     { return int64(len(m.history) - 1) }
func (m *modelTable) state() modelState { return m.history[m.latest()] }

func (m *modelTable) note(format string, args ...any) {
	m.journal = append(m.journal, fmt.Sprintf(format, args...))
}

// draw completes an operation of the dice. A restore goes to any version.
func (m *modelTable) draw(kind string) modelOp {
	op := m.dice.op(kind, m.state())
	switch kind {
	case "restore":
		op.Version = max(0, m.latest()-m.dice.Int64N(drawOne(m.dice, 4, 8, m.latest()+1)))
	case "vacuum":
		mark := m.began[max(0, m.latest()-m.dice.Int64N(8))]
		op.Retain = drawOne(m.dice, nil, new(time.Duration(0)), new(min(time.Since(mark), time.Hour)))
	}
	return op
}

// do runs an operation from either writer, and checks its report against the model.
func (m *modelTable) do(op modelOp) {
	m.t.Helper()
	w := m.dice.IntN(len(m.writers))
	if m.dice.IntN(6) == 0 {
		m.writers[w] = m.open()
	}
	began, before := time.Now(), m.state()
	result, err := op.run(m.t.Context(), m.writers[w], nil)
	m.note("on %d, writer %d: %v: %+v %v", m.latest(), w, op, result, err)
	if err != nil && op.Kind == "restore" && m.excusesRestore(op.Version, err) {
		return
	}
	must(m.t, err)
	after := op.apply(before, m.history)
	if op.Kind == "vacuum" && op.Retain != nil {
		// The log keeps times to the millisecond.
		cutoff := time.Now().Add(-*op.Retain + time.Millisecond)
		for m.retained < m.latest() && !m.began[m.retained+1].After(cutoff) {
			m.retained++
		}
	}
	if !result.Committed {
		if err := compareRows(before.rows, after.rows); err != nil {
			m.t.Fatalf("%s committed nothing: %v", op.Kind, err)
		}
		return
	}
	m.history, m.began = append(m.history, after), append(m.began, began)
	if grew := int64(len(after.rows) - len(before.rows)); result.Version != m.latest() || result.RowsAdded-result.RowsRemoved != grew {
		m.t.Fatalf("%s reported %+v, want version %d and %+d rows", op.Kind, result, m.latest(), grew)
	}
}

// isVacuumed reports whether a restore failed for want of a file.
func isVacuumed(err error) bool { return err != nil && strings.Contains(err.Error(), "is gone") }

func (m *modelTable) excusesRestore(version int64, err error) bool {
	return version < m.retained && isVacuumed(err) ||
		slices.Contains(m.features, "short-log") && errors.Is(err, engine.ErrNoVersion)
}

// check compares a version and its changes with the model. Vacuumed data may
// give an error, but never wrong rows.
func (m *modelTable) check(table *engine.Table, version int64) {
	m.t.Helper()
	ctx, want := m.t.Context(), m.history[version]
	snap, err := table.Snapshot(ctx, version)
	must(m.t, err)
	if hasNote := snap.Schema().Index("note") >= 0; hasNote != want.hasNote {
		m.t.Fatalf("version %d has the columns %v", version, snap.Schema())
	}
	for name, read := range modelReaders {
		rows, err := read(ctx, snap)
		if err == nil {
			err = compareRows(rows, want.rows)
		} else if version < m.retained && !errors.Is(err, errWrongSize) {
			continue
		}
		if err != nil {
			m.t.Fatalf("%s of version %d: %v", name, version, err)
		}
	}
	if version == 0 {
		return
	}
	changes, err := readModelChanges(ctx, table, version)
	if err == nil {
		err = checkChanges(m.history[version-1].rows, want.rows, changes)
	} else if version <= m.retained && !errors.Is(err, errWrongSize) {
		return
	} else if _, before := m.open().Snapshot(ctx, version-1); errors.Is(err, engine.ErrNoVersion) && errors.Is(before, engine.ErrNoVersion) {
		return // the log was cleaned up to this version
	}
	if err != nil {
		m.t.Fatalf("changes of version %d: %v", version, err)
	}
}

// checkAll checks every version that the log still has, with an empty cache.
func (m *modelTable) checkAll() {
	m.t.Helper()
	opts := m.opts
	opts.CacheDir = m.t.TempDir()
	table, err := engine.Open(m.t.Context(), m.location, opts)
	must(m.t, err)
	versions, err := table.Versions(m.t.Context())
	must(m.t, err)
	if versions[len(versions)-1].Number != m.latest() || len(versions) != len(m.history) && !slices.Contains(m.features, "short-log") {
		m.t.Fatalf("the log has the versions %v, want 0 to %d", versions, m.latest())
	}
	for _, version := range versions {
		m.check(table, version.Number)
	}
}

func (m *modelTable) verify() {
	m.t.Helper()
	report, err := m.open().Verify(m.t.Context(), engine.VerifyOptions{Deep: true})
	if err != nil || len(report.Faults) > 0 {
		m.t.Fatalf("verify: %+v, %v", report, err)
	}
}

// deck returns n kinds of operations. Each kind comes in every round.
func (m *modelTable) deck(n int) (kinds []string) {
	for len(kinds) < n {
		round := append(slices.Concat(modelKinds, modelLoads), "merge-schema", "alter", "retype", "append", "append", "follow", "save", "upsert", "delete", "update", "update")
		m.dice.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		kinds = append(kinds, round...)
	}
	return kinds[:n]
}

// runModel checks random operations on a new table at location against a list of rows.
func runModel(t *testing.T, location string, opts engine.Options, seed, operations int) {
	m := newModelTable(t, location, opts, seed, modelFeatureSet(seed)...)
	for _, kind := range m.deck(operations) {
		m.do(m.draw(kind))
		m.check(drawOne(m.dice, m.writers[:]...), m.latest())
		if kind == "vacuum" {
			m.checkAll()
		}
	}
	m.checkAll()
	m.verify()
}

// forModelSeeds runs a parallel subtest for each seed, so -run 'TestModel/seed=5$' repeats one.
func forModelSeeds(t *testing.T, seeds int, run func(t *testing.T, seed int)) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			run(t, seed)
		})
	}
}

func TestModel(t *testing.T) {
	t.Parallel()
	forModelSeeds(t, testkit.Scale(8, 192), func(t *testing.T, seed int) {
		dir := t.TempDir()
		runModel(t, filepath.Join(dir, "table"), engine.Options{CacheDir: filepath.Join(dir, "cache")}, seed, testkit.Scale(36, 54))
	})
}
