package dataset

import (
	"iter"
	"slices"

	"github.com/deltafs/deltafs/txlog"
)

// departedTrees holds the names that the versions before a snapshot may have listed: those
// of its removed files under its own shape, and those of all its files under each other shape.
type departedTrees struct {
	laidOut
	trees []*tree
}

// findDeparted returns a tree for each shape served lately. It derives those that
// another version has made, since making one takes a step for each tombstone.
func (d *Dataset) findDeparted() []*tree {
	m := d.memory
	m.mu.Lock()
	last := m.departed
	m.mu.Unlock()
	diff, derivable := last.diffTo(d.live.shape, d.snap)
	var trees []*tree
	for _, s := range m.relatedShapes(d.live.shape) {
		i := slices.IndexFunc(last.trees, func(t *tree) bool { return t.shape.digest == s.digest })
		if derivable && i >= 0 {
			trees = append(trees, d.deriveDeparted(last.trees[i], diff))
		} else {
			trees = append(trees, d.newDeparted(s))
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.departed.givesWayTo(d.snap) {
		m.departed = departedTrees{laidOut{d.live, d.snap}, trees}
	}
	return trees
}

func (d *Dataset) newDeparted(s *shape) *tree {
	var partitions []txlog.Partition
	if s.digest != d.live.shape.digest {
		partitions = d.snap.Partitions()
	}
	t, _ := newTree(s, partitions, true) // lenient, so neither can fail
	t, _ = t.with(nil, d.filesOf(d.snap.Tombstones()), true)
	return t
}

func (d *Dataset) deriveDeparted(t *tree, diff txlog.Diff) *tree {
	removed, added := d.filesOf(slices.Values(diff.RemovedTombstones)), d.filesOf(slices.Values(diff.AddedTombstones))
	if t.shape.digest != d.live.shape.digest {
		removed, added = append(removed, diff.RemovedFiles...), append(added, diff.AddedFiles...)
	}
	t, _ = t.with(removed, added, true) // lenient, so it cannot fail
	return t
}

// filesOf returns the files that tombstones stand for, as far as those tell their directories.
func (d *Dataset) filesOf(tombstones iter.Seq[*txlog.Remove]) (adds []*txlog.Add) {
	for r := range tombstones {
		if r.PartitionValues == nil && len(d.live.shape.partitions) > 0 {
			continue
		}
		add := &txlog.Add{
			Path: r.Path, PartitionValues: r.PartitionValues, Size: r.Size,
			ModificationTime: r.DeletionTimestamp, DeletionVector: r.DeletionVector,
		}
		if add.Size == 0 {
			add.Size = -1
		}
		adds = append(adds, add)
	}
	return adds
}
