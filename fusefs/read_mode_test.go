package fusefs

import (
	"syscall"
	"testing"
)

func TestHabitsMoveLaterOpensToThePageCache(t *testing.T) {
	var h readHabits
	for range manyStats - 1 {
		h.noteStat()
	}
	for range manySmallReads {
		h.noteRead(maxRequest)
	}
	if !h.suitPassthrough(passthroughSize) || h.suitPassthrough(passthroughSize-1) || !h.suitStreaming(streamSize) || h.suitStreaming(streamSize-1) {
		t.Error("for a plain reader, the size alone must decide")
	}
	h.noteStat()
	for range manySmallReads {
		h.noteRead(4096)
	}
	if h.suitPassthrough(passthroughSize) || h.suitStreaming(streamSize) || !h.suitPassthrough(streamSize) {
		t.Error("the page cache must take over, except from the passthrough of a huge file")
	}
}

func TestViewCanBeMappedOnAnOlderKernel(t *testing.T) {
	offered := mapDirectCapability
	t.Cleanup(func() { mapDirectCapability = offered })
	mapDirectCapability = 0
	m := mount(t)
	m.table("t").append("id\n1\n")
	fd, err := syscall.Open(m.path("t/latest.jsonl"), syscall.O_RDONLY, 0)
	must(t, err)
	defer syscall.Close(fd)
	mapped, err := syscall.Mmap(fd, 0, 1, syscall.PROT_READ, syscall.MAP_SHARED) // never touched, so it sends no request
	must(t, err)
	must(t, syscall.Munmap(mapped))
}
