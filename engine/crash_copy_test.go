package engine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/storage/storagetest"
	"github.com/deltafs/deltafs/internal/testkit"
)

// crashDropLog leaves a directory of Parquet files.
func crashDropLog(_ context.Context, t *Table) error {
	return os.RemoveAll(filepath.Join(t.Location(), logDir))
}

func TestCrashInACloneLeavesAVersionOfTheSourceAndTheNextRunFinishes(t *testing.T) {
	var (
		create    = crashCreate([]string{"kind"}, crashProperties{"delta.enableDeletionVectors": "true"})
		add       = crashLoad(AppendOptions{}, crashRows(1, 3))
		remove    = crashCall((*Table).Delete, DeleteOptions{Where: "id = 1"})
		overwrite = crashLoad(AppendOptions{Overwrite: true}, crashRows(2))
		vacuum    = crashCall((*Table).Vacuum, VacuumOptions{Retain: new(time.Duration), Force: true})
	)
	for name, c := range map[string]struct{ copied, added []crashOp }{
		"first run":              {nil, []crashOp{create, add, remove, crashCheckpoint}},
		"later run":              {[]crashOp{create, add}, []crashOp{remove, overwrite}},
		"vacuumed":               {nil, []crashOp{create, add, overwrite, vacuum}},
		"vacuumed, a checkpoint": {nil, []crashOp{create, add, overwrite, crashCheckpoint, add, vacuum}},
		"vacuumed meanwhile":     {[]crashOp{create}, []crashOp{add, overwrite, vacuum}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, tally := t.Context(), &crashTally{dir: t.TempDir()}
			r := newCrashRun(t, crashCase{}, tally)
			source := r.open(t.TempDir(), nil)
			states := []crashState{{version: -1}}
			change := func(ops []crashOp) {
				for _, op := range ops {
					testkit.Must(t, op(ctx, source))
					states = append(states, r.mustRead(source))
				}
			}
			clone := func(ctx context.Context, dest *Table) error {
				_, err := source.Clone(ctx, dest, CloneOptions{})
				return err
			}
			if change(c.copied); c.copied != nil {
				r = newCrashRun(t, crashCase{setup: []crashOp{clone}}, tally)
				states = states[len(states)-1:]
			}
			change(c.added)
			last := states[len(states)-1:]
			check := func(when string, images []storagetest.Image, allowed []crashState) {
				for _, image := range images {
					if !r.isNew(fmt.Sprint(crashShape(image, false), len(allowed))) {
						continue
					}
					root := t.TempDir()
					testkit.Must(t, image.Write(root))
					dest := r.open(root, nil)
					if state, err := r.read(dest); err != nil || !slices.Contains(allowed, state) {
						t.Fatalf("%s: the copy shows %v, and not one of %v: %v", when, state, allowed, err)
					}
					testkit.Must(t, clone(ctx, dest))
					if _, err := r.check(dest, last); err != nil {
						t.Fatalf("%s, then another run: %v", when, err)
					}
				}
			}

			var cuts [][]storagetest.Image
			dest, disk := r.begin(func(disk *storagetest.Disk, _ local.Step) error {
				cuts = append(cuts, r.cut(disk))
				return nil
			})
			testkit.Must(t, clone(ctx, dest))
			check("power cut after success", r.cut(disk), last)
			for step, images := range cuts {
				check(fmt.Sprint("power cut before step ", step), images, states)
				count := 0
				dest, disk := r.begin(func(*storagetest.Disk, local.Step) error {
					if count++; count == step+1 {
						return syscall.EIO
					}
					return nil
				})
				if clone(ctx, dest) != nil {
					testkit.Must(t, clone(ctx, dest))
				}
				check(fmt.Sprint("failure of step ", step, ", a second run and a power cut"), r.cut(disk), last)
			}
		})
	}
}
