package main

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

var garbage []byte

func TestBallastTakesNoMemoryInAUsedHeap(t *testing.T) {
	const inChild = "DELTAFS_TEST_BALLAST"
	if os.Getenv(inChild) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = []string{inChild + "=1", "GORACE=atexit_sleep_ms=0"}
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	garbage = make([]byte, 1<<20)
	garbage = nil
	runtime.GC()
	paceCollector()
	resident, pages := 0, make([]byte, ballastPiece/os.Getpagesize())
	for _, piece := range ballast {
		if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&piece[0])), ballastPiece, uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
			t.Fatal(errno)
		}
		for _, page := range pages {
			resident += int(page&1) * os.Getpagesize()
		}
	}
	if resident > 16<<20 {
		t.Fatalf("%d MiB of the ballast is resident", resident>>20)
	}
}
