package csv

// markSpans is markSpansPortable in SSE2, which every amd64 processor has.
//
//go:noescape
func markSpans(marks []uint64, data []byte, delimiter byte)
