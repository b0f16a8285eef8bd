package change

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
	"github.com/deltafs/deltafs/txlog"
)

func TestOptimizePacksEachPartitionInOrder(t *testing.T) {
	f := newTable(t, "p int, v int", "p")
	f.append("p,v 1,3 2,1", "p,v 1,1 2,2", "p,v 1,2 3,1")
	want(t, "one partition", f.ok(f.optimize("p = 1")), "rows +0 -0, files +1 -3")
	want(t, "rows", strings.Join(f.read(f.adds()[3:], scan.Options{}), " "), "1,3 1,1 1,2")
	want(t, "the rest", f.ok(f.optimize("")), "rows +0 -0, files +1 -2")
	want(t, "again", f.ok(f.optimize("")), "nothing")
	commit := f.commit(5)
	want(t, "data change", commit.Adds[0].DataChange || commit.Removes[0].DataChange, false)
}

func TestOptimizeJoinsSpellingsOfOnePartition(t *testing.T) {
	f := newTable(t, "p decimal(3,2), v int", "p")
	f.append("p,v 1.5,1", "p,v 1.5,2")
	respelt := *f.adds()[0]
	respelt.PartitionValues = map[string]string{"p": "1.5"}
	tabletest.Commit(t, f.Table, &txlog.Transaction{Adds: []*txlog.Add{&respelt}})
	want(t, "result", f.ok(f.optimize("")), "rows +0 -0, files +1 -2")
}

func TestOptimizeComesToRest(t *testing.T) {
	f := newTable(t, "id long", "delta.targetFileSize=64kb")
	for i := range 12 {
		f.append(numbers("id", i*5000, (i+1)*5000))
	}
	f.ok(f.optimize(""))
	want(t, "fewer files, but several", len(f.adds()) > 1 && len(f.adds()) < 12, true)
	want(t, "again", f.ok(f.optimize("")), "nothing")
	want(t, "rows", len(f.read(f.adds(), scan.Options{})), 60_000)
}

func TestAutoCompact(t *testing.T) {
	f := newTable(t, "p int, v int", "p")
	for range autoCompactFiles - 1 {
		f.append("p,v 1,1")
	}
	f.append("p,v 2,1", "p,v 2,1")
	compact := func() string { return f.ok(AutoCompact(t.Context(), f.Table)) }
	ask := func(value string) {
		f.alter(definition.Alteration{Set: map[string]string{"delta.autoOptimize.autoCompact": value}})
	}
	ask("true")
	want(t, "too few", compact(), "nothing")
	f.append("p,v 1,1")
	ask("false")
	want(t, "not asked", compact(), "nothing")
	ask("true")
	want(t, "enough", compact(), "rows +0 -0, files +1 -50")
}

func TestZOrderLetsBothColumnsSkip(t *testing.T) {
	f := newTable(t, "x int, s struct<y string>", "delta.targetFileSize=8kb")
	var text []string
	for _, n := range rand.New(rand.NewPCG(1, 1)).Perm(200 * 200) {
		text = append(text, fmt.Sprintf(`{"x":%d,"s":{"y":"k%03d"}}`, n/200-100, n%200))
	}
	f.append(strings.Join(text, " "))
	before := sorted(f.read(f.adds(), scan.Options{}))
	f.ok(f.optimize("", "x", "s.y"))
	want(t, "the rows are the same", sorted(f.read(f.adds(), scan.Options{})) == before, true)
	for _, where := range []string{"x = -70", "s.y = 'k170'"} {
		filter, err := scan.NewFilter(f.snap(), where)
		must(t, err)
		if skipped := slices.DeleteFunc(f.adds(), filter.MayMatch); len(skipped) < len(f.adds())/2 || len(skipped) == 0 {
			t.Errorf("%s skips %d of %d files", where, len(skipped), len(f.adds()))
		}
	}
}

func TestZOrderSortsMoreThanFitsInMemory(t *testing.T) {
	const rows = 100_000
	f := newTable(t, "n long")
	text := []string{"n"}
	for _, n := range rand.New(rand.NewPCG(1, 1)).Perm(rows) {
		text = append(text, strconv.Itoa(n))
	}
	f.append(strings.Join(text, " "))
	f.ok(run(t.Context(), f.Table, nil, func(w *work) (operation, error) {
		o, err := newOptimizer(w, OptimizeOptions{ZOrderBy: []string{"n"}}, false)
		o.curve.memory = 64 << 10
		return o.stage, err
	}))
	got := f.read(f.adds(), scan.Options{})
	want(t, "rows", len(got), rows)
	for i, row := range got {
		want(t, "row", row, strconv.Itoa(i))
	}
}

func TestZOrderRefusals(t *testing.T) {
	f := newTable(t, "p int, v int, a array<int>", "p")
	f.refused("partition column")(f.optimize("", "p"))
	f.refused("no statistics")(f.optimize("", "a"))
	f.refused("unknown column")(f.optimize("", "w"))
	f.refused("not a column")(f.optimize("", "v + 1"))
	f.refused("at most 8")(f.optimize("", slices.Repeat([]string{"v"}, 9)...))
}
