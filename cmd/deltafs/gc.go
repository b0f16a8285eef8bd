package main

import (
	"os"
	"runtime/debug"
)

// ballast is never touched, so it takes no memory. It only counts as live heap.
var ballast []byte //nolint:unused // being reachable is its use

// paceCollector lets the heap grow by 32 MiB plus half its size between
// collections, unless the user has chosen. Go's default, to double, collects a
// small heap too often and lets a large one take too much.
func paceCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, 64<<20)
		debug.SetGCPercent(50)
	}
}
