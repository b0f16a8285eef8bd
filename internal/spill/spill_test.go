package spill

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
)

func TestSpilledColumnsComeBackUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := testkit.DrawSchema(t, 2)
		back := batch.New(s)
		for range 2 {
			b := testkit.DrawBatch(t, s, 1, 5)
			rest := restoreColumns(back.Columns, dumpColumns(nil, b.Columns))
			if back.Len = b.Len; len(rest) > 0 || !slices.Equal(testkit.Rows(back), testkit.Rows(b)) {
				t.Fatalf("got %v, want %v", testkit.Rows(back), testkit.Rows(b))
			}
		}
	})
}

func TestRowsPastTheLimitGoToTheFile(t *testing.T) {
	s := New(tabletest.Open(t, t.TempDir()).Cache, 8<<10)
	defer s.Close()
	b := testkit.Batch(t, testkit.Schema(t, "n int"), []any{1})
	for range 1800 {
		testkit.Must(t, s.Add(&Bucket{}, b, []int32{0}))
		if s.held.MemorySize() >= s.limit {
			t.Fatal("memory is not bounded")
		}
	}
	if s.size == 0 {
		t.Error("nothing was spilled")
	}
}
