package spool

import (
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/ways"
)

// provide attaches the directory of a way, which adds to the ways of dir itself.
// A way with an argument has two: its own, without args, and below that one with them.
func (dir *Node) provide(name string, w ways.Way, args []string) *Node {
	child := dir.inbox.newFixedDir(*dir.opts)
	child.ways = dir.ways
	if w.Arg != "" && args == nil {
		child.needsArg = new(w)
	} else {
		w.Apply(child.opts, args)
		child.ways = append(slices.Clip(dir.ways), w)
	}
	dir.attach(name, child)
	return child
}

// provideOnDemand attaches and returns the directory that a name stands for in
// dir, if any: a way's argument, or a further way that combines with those of dir.
func (dir *Node) provideOnDemand(name string) *Node {
	if args, ok := parseArgs(name); ok && dir.needsArg != nil {
		return dir.provide(name, *dir.needsArg, args)
	}
	if w, ok := ways.Find(name); ok && dir.fixed && w.Clash(dir.ways) == "" {
		return dir.provide(name, w, nil)
	}
	return nil
}

// onDemand reports whether n is a directory like upsert/id/ or once/upsert/, which a lookup made.
func (n *Node) onDemand() bool {
	return n.fixed && n.parent != nil && (n.parent != n.inbox.root || n.name == ways.As)
}

// unused reports whether lookups alone made n and all below it.
func (n *Node) unused() bool {
	for _, child := range n.children {
		if !child.unused() {
			return false
		}
	}
	return n.onDemand()
}

// refuseName says why a name that suggests a way cannot be made in dir.
func (dir *Node) refuseName(name string) error {
	if w, ok := ways.Find(name); ok && dir.fixed {
		if other := w.Clash(dir.ways); other != "" {
			return refusal(syscall.EPERM, "%s/%s was refused: %[2]s/ has no meaning inside %s/", dir.shownPath(), name, other)
		}
	}
	return unknownWay(path.Join(dir.path(), name))
}

// checkNearMiss refuses a new directory in dir whose name is probably a slip for that of a way.
func (dir *Node) checkNearMiss(name string) error {
	if w, near := ways.NearMiss(name); near && dir.fixed && !temporary(name) {
		return refusal(syscall.EPERM, "%s was refused: did you mean %s? For an ordinary directory, choose another name",
			path.Join(dir.shownPath(), printable.Line(name)), w.Dir())
	}
	return nil
}

// namesWay reports whether a new name would seem to choose a way to write. At
// the top, which is in a directory that the inbox provides, a file's name would
// too: "cp keys.csv incoming/delete" makes a file.
func namesWay(name string, isDir, atTop bool) bool {
	return (atTop || isDir) && ways.Reserved(name, !atTop)
}

// checkWays looks at the path of a file inside the directory top, which may
// have come whole from rejected/.
func checkWays(top, file string) error {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if namesWay(path.Base(dir), true, false) {
			return unknownWay(path.Join(top, dir))
		}
	}
	return nil
}

func unknownWay(name string) error {
	var dirs []string
	for _, w := range ways.Offered() {
		dirs = append(dirs, w.Dir())
	}
	return refusal(syscall.EPERM, "incoming/%s was refused: its name suggests a way to write that deltafs does not have there. "+
		"The ways are %s, directly in incoming/ or in each other. "+
		"For an ordinary name, choose another", printable.Line(name), strings.Join(dirs, ", "))
}
