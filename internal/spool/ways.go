package spool

import (
	"path"
	"strings"
	"syscall"

	"github.com/deltafs/deltafs/internal/printable"
)

// wayNames are the names that say how a file is to be written, whether or not
// the inbox provides them. Those that are true say so at any depth, since to
// append their files would give wrong rows.
var wayNames = map[string]bool{
	"overwrite": true, "upsert": true, "once": true, "replace": true, "delete": true, "update": true, "apply": true,
	"merge-schema": false, "as": false, "lines": false,
}

// namesWay reports whether a new name would seem to choose a way to write. At
// the top, which is in a directory that the inbox provides, a file's name would
// too: "cp keys.csv incoming/delete" makes a file.
func namesWay(name string, isDir, atTop bool) bool {
	anyDepth, found := wayNames[strings.ToLower(name)]
	return found && (atTop || isDir && anyDepth)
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
	return refusal(syscall.EPERM, "incoming/%s was refused: its name suggests a way to write that deltafs does not have there. "+
		"The ways are once/, merge-schema/, overwrite/ and upsert/KEY/, directly in incoming/. "+
		"To delete or update rows, use deltafs delete or deltafs update; for an ordinary name, choose another", printable.Line(name))
}
