package spool

import (
	"path"
	"strings"
	"syscall"

	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/ways"
)

// provide attaches the directory of a way, which adds to the ways of dir itself.
// A way with an argument has two: its own, without args, and below that one with them.
func (dir *Node) provide(name string, w ways.Way, args []string) *Node {
	child := dir.inbox.newFixedDir(*dir.opts)
	if w.Arg != "" && args == nil {
		child.needsArg = new(w)
	} else {
		w.Apply(child.opts, args)
	}
	dir.attach(name, child)
	return child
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
		"The ways are %s, directly in incoming/. "+
		"To delete or update rows, use deltafs delete or deltafs update; for an ordinary name, choose another", printable.Line(name), strings.Join(dirs, ", "))
}
