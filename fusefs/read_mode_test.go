package fusefs

import "testing"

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
