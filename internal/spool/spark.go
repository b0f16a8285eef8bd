package spool

import (
	"iter"

	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/partition"
)

// A Spark or Hadoop job writes its files below jobWorkDir, renames them into the
// directory above, which commits them, and last writes jobMarker with its checksum.
const (
	jobWorkDir     = "_temporary"
	jobMarker      = "_SUCCESS"
	jobMarkerCheck = "._SUCCESS.crc"
)

// endSparkJob, if n marks the end of a job, lets what the job leaves go the way of its
// committed files: markers, checksums, files without rows, and then the directories.
func (n *Node) endSparkJob() {
	dir := n.parent
	if n.name != jobMarker && n.name != jobMarkerCheck || dir == nil || !dir.jobOutput || dir.hidden() {
		return
	}
	var leftovers []*drop
	for child := range dir.dataset() {
		d := child.drop
		if d != nil && d.state == pending && len(d.writers) == 0 && (input.Byproduct(child.name) || d.noRows && d.timer == nil) {
			d.removeRecord()
			d.linger()
		}
		if d != nil && d.state == committed {
			leftovers = append(leftovers, d)
		}
	}
	n.inbox.after(n.inbox.spool.opts.Linger, func() {
		for _, d := range leftovers {
			if d.state == committed {
				d.node.remove()
			}
		}
		for child := range dir.dataset() {
			if child.IsDir() && len(child.children) == 0 && !child.fixed {
				child.detach()
			}
		}
	})
}

// dataset yields the files of dir and of the COLUMN=VALUE directories below it, and each directory after its files.
func (dir *Node) dataset() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { dir.walkDataset(yield) }
}

func (n *Node) walkDataset(yield func(*Node) bool) bool {
	for name, child := range n.children {
		if _, _, isHive := partition.ParseDirectory(name); (isHive || !child.IsDir()) && !child.walkDataset(yield) {
			return false
		}
	}
	return yield(n)
}
