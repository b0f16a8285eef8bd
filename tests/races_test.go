package tests

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
)

// racer is an operation in a race, and how it ended.
type racer struct {
	op     modelOp
	result engine.Result
	err    error
}

// refill gives the table several files with rows in common, and perhaps deletion vectors.
func (m *modelTable) refill() {
	m.t.Helper()
	for _, kind := range []string{"overwrite", "append"} {
		m.do(modelOp{Kind: kind, Rows: m.dice.rows(25, false)})
	}
	m.do(modelOp{Kind: "delete", Where: "id % 7 = 0", matches: func(r modelRow) bool { return r.ID%7 == 0 }})
}

// drawRacers draws two operations for a table that was just refilled. A vacuum retains nothing.
func (m *modelTable) drawRacers(kinds ...string) (racers [2]racer) {
	for i, kind := range kinds {
		op := m.dice.op(kind, m.state())
		switch kind {
		case "restore":
			op.Version = m.latest() - 1 - m.dice.Int64N(2)
		case "vacuum":
			op.Retain = new(time.Duration(0))
		}
		racers[i].op = op
	}
	return racers
}

// settle wants the table to hold what the operations that succeeded leave, in one order or the other.
func (m *modelTable) settle(racers [2]racer) {
	m.t.Helper()
	m.journal = m.journal[max(0, len(m.journal)-3):]
	for _, r := range racers {
		m.note("racing on %d, by delta-rs %v: %v: %+v %v", m.latest(), r.op.byPeer, r.op, r.result, r.err)
	}
	snap, err := m.open().Latest(m.t.Context())
	must(m.t, err)
	rows, err := scanModelRows(m.t.Context(), snap)
	must(m.t, err)
	var mismatches []error
	for _, order := range [][2]racer{racers, {racers[1], racers[0]}} {
		state := m.state()
		for _, r := range order {
			if r.err == nil {
				state = r.op.apply(state, m.history)
			}
		}
		mismatches = append(mismatches, compareRows(rows, state.rows))
	}
	if !slices.Contains(mismatches, nil) {
		m.t.Fatalf("no order explains the table.\nAs listed: %v\nReversed: %v", mismatches[0], mismatches[1])
	}
	for m.latest() < snap.Version() { // nothing looks at a version in the middle of a race
		m.history, m.began = append(m.history, modelState{rows: rows}), append(m.began, time.Time{})
	}
}

// overtaken runs slow, and runs fast once slow has begun its work, or else after it.
func overtaken(slow func(progress func(done, total int64)), fast func()) {
	once := sync.OnceFunc(fast)
	slow(func(int64, int64) { once() })
	once()
}

func together(runs ...func()) {
	var wg sync.WaitGroup
	for _, run := range runs {
		wg.Go(run)
	}
	wg.Wait()
}

var raceFeatures = [][]string{
	{"feed"}, {"parts", "vectors", "tracking"}, {"vectors", "feed", "names", "v2"}, {"parts", "clock"},
}

func TestEachPairOfOperationsHasASerialOrder(t *testing.T) {
	t.Parallel()
	// A seed is a first operation and a set of features, and meets every second operation.
	forModelSeeds(t, len(modelKinds)*testkit.Scale(1, 8), func(t *testing.T, seed int) {
		m := newLocalModelTable(t, seed, raceFeatures[seed%len(raceFeatures)]...)
		for _, second := range modelKinds {
			for _, free := range []bool{false, true} {
				m.refill()
				racers := m.drawRacers(modelKinds[seed%len(modelKinds)], second)
				run := func(i int, progress func(done, total int64)) {
					racers[i].result, racers[i].err = racers[i].op.run(t.Context(), m.writers[i], progress)
				}
				if free {
					together(func() { run(0, nil) }, func() { run(1, nil) })
				} else {
					overtaken(func(progress func(done, total int64)) { run(0, progress) }, func() { run(1, nil) })
				}
				m.settle(racers)
				for i, r := range racers {
					if lostToVacuum := racers[1-i].op.Kind == "vacuum" && r.op.Kind == "restore" && isVacuumed(r.err); !lostToVacuum {
						must(t, r.err)
					}
				}
			}
		}
		m.verify()
	})
}

func TestEachOperationRacingDeltaRsHasASerialOrder(t *testing.T) {
	t.Parallel()
	peer := startDeltaRS(t)
	modes := []string{"delta-rs overtakes", "delta-rs is overtaken", "free"}
	for seed := range len(modelKinds) * testkit.Scale(1, 6) {
		ours, round := modelKinds[seed%len(modelKinds)], seed/len(modelKinds)
		t.Run(fmt.Sprintf("seed=%d,%s", seed, ours), func(t *testing.T) {
			m := newLocalModelTable(t, seed, [][]string{nil, {"parts", "feed"}}[seed%2]...)
			if len(m.features) > 0 {
				// Even in its own tables, delta-rs 1.5 cannot vacuum or checkpoint once a file of a null
				// partition is removed, and its merge doubles the rows in a directory whose name has an escape.
				m.dice.parts = []*string{new("a"), new("b"), new("x+(é)")}
			}
			for i, theirs := range modelKinds {
				if i%testkit.Scale(3, 1) != seed/3%testkit.Scale(3, 1) { // the quick form takes a third of the pairs
					continue
				}
				m.refill()
				racers, mode := m.drawRacers(ours, theirs), modes[(i/3+seed%len(modelKinds)+round)%len(modes)]
				m.note("%s", mode)
				racers[1].op.byPeer = true
				if theirs == "restore" { // delta-rs does not take turns with vacuum
					racers[0].op.Retain = nil
				}
				must(t, peer.load(m.location))
				runOurs := func(progress func(done, total int64)) {
					racers[0].result, racers[0].err = racers[0].op.run(t.Context(), m.writers[0], progress)
				}
				runTheirs := func() { racers[1].err = peer.operate(m.location, racers[1].op) }
				switch mode {
				case modes[0]:
					overtaken(runOurs, runTheirs)
				case modes[1]:
					runOurs(nil)
					runTheirs()
				default:
					together(func() { runOurs(nil) }, runTheirs)
				}
				m.settle(racers)
				must(t, racers[0].err)
				// delta-rs does not run an operation again, so it may lose a race, but not for another reason.
				if err := racers[1].err; err != nil && !lostARace(err) {
					t.Errorf("delta-rs: %s: %v", theirs, err)
				}
				must(t, peer.checkRows(m))
			}
			m.verify()
		})
	}
}

func lostARace(err error) bool {
	return slices.ContainsFunc([]string{"CommitFailedError", "already exists"}, func(cause string) bool { return strings.Contains(err.Error(), cause) })
}

// crowd runs each list of operations from a writer of its own, all at once. It then
// replays them in the order of their commits, and checks every version.
func (m *modelTable) crowd(lists [][]racer) {
	m.t.Helper()
	var runs []func()
	for _, list := range lists {
		table := m.open()
		runs = append(runs, func() {
			for i := range list {
				list[i].result, list[i].err = list[i].op.run(m.t.Context(), table, nil)
			}
		})
	}
	together(runs...)
	all := slices.Concat(lists...)
	slices.SortStableFunc(all, func(a, b racer) int { return int(a.result.Version - b.result.Version) })
	for _, r := range all {
		m.note("%v: %+v %v", r.op, r.result, r.err)
		if r.err == nil && r.result.Committed {
			m.history = append(m.history, r.op.apply(m.state(), m.history))
			if r.result.Version != m.latest() {
				m.t.Fatalf("%s reported version %d, where %d was due", r.op.Kind, r.result.Version, m.latest())
			}
		}
	}
	for _, r := range all {
		if r.err != nil && (r.op.Kind == "append" || !errors.Is(r.err, engine.ErrConflict)) {
			m.t.Fatalf("%s: %v", r.op.Kind, r.err)
		} else if found := m.history[r.result.Version]; r.err == nil && !r.result.Committed {
			must(m.t, compareRows(found.rows, r.op.apply(found, m.history).rows))
		}
	}
	m.checkAll()
	m.verify()
}

func (m *modelTable) drawRacerList(n int, kinds ...string) []racer {
	list := make([]racer, n)
	for i := range list {
		list[i].op = m.dice.op(drawOne(m.dice, kinds...), m.state())
		list[i].op.Version = m.dice.Int64N(m.latest() + 1)
	}
	return list
}

func TestManyWritersLeaveTheOrderOfTheirCommits(t *testing.T) {
	t.Parallel()
	forModelSeeds(t, testkit.Scale(3, 48), func(t *testing.T, seed int) {
		features := slices.DeleteFunc(modelFeatureSet(seed), func(name string) bool { return name == "short-log" })
		m := newLocalModelTable(t, seed, features...)
		m.refill()
		lists := make([][]racer, 4)
		for i := range lists {
			lists[i] = m.drawRacerList(10, append([]string{"append", "update", "upsert", "alter"}, modelKinds...)...)
		}
		m.crowd(lists)
	})
}

func TestAppendsNeverFailBecauseOfEachOtherOrOptimize(t *testing.T) {
	t.Parallel()
	forModelSeeds(t, testkit.Scale(2, 8), func(t *testing.T, seed int) {
		m := newLocalModelTable(t, seed, raceFeatures[seed%len(raceFeatures)]...)
		m.refill()
		n := testkit.Scale(4, 12)
		lists := [][]racer{m.drawRacerList(n, "optimize"), m.drawRacerList(n, "optimize")}
		for range 8 {
			lists = append(lists, m.drawRacerList(n, "append"))
		}
		m.crowd(lists)
	})
}
