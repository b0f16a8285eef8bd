package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// ballast is never touched, so it takes no memory. It only counts as live heap. It is
// in pieces, because the runtime zeroes all of an object if any of its pages was used before.
var ballast [64][]byte

const ballastPiece = 1 << 20

// paceCollector lets the heap grow by 32 MiB plus half its size between
// collections, unless the user has chosen. Go's default, to double, collects a
// small heap too often and lets a large one take too much.
func paceCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(-1) // or the pieces would start several collections
		for i := range ballast {
			ballast[i] = make([]byte, ballastPiece)
		}
		debug.SetGCPercent(50)
	}
}

// limitHeap has the runtime collect, and return pages to the system, so as to stay within some bytes,
// unless the user has chosen a limit. What is live may need more, as for a table of millions of
// files. The limit then follows it after each collection, or the collector would run all the time.
func limitHeap(bytes int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	untouched := int64(len(ballast) * len(ballast[0]))
	live := int64(sample[0].Value.Uint64()) - untouched
	const leastRoom = 48 << 20 // for garbage, stacks and the runtime's own tables
	debug.SetMemoryLimit(untouched + max(min(bytes, 1<<60), live+max(live/4, leastRoom)))
	runtime.AddCleanup(new(*byte), limitHeap, bytes)
}

// collectSlowGarbage collects once a second, until ctx ends, if that is cheap beside what it frees.
// A long read makes garbage so slowly that the heap would otherwise creep up for minutes, and
// pools would keep every buffer that they were ever given.
func collectSlowGarbage(ctx context.Context) {
	if ballast[0] == nil {
		return
	}
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/gc/cycles/automatic:gc-cycles"},
	}
	var before uint64
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		metrics.Read(samples)
		heap, live, pointers, cycles := samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64(), samples[3].Value.Uint64()
		if cycles == before && heap > live+2<<20+pointers/2 {
			runtime.GC()
		}
		before = cycles
	}
}
