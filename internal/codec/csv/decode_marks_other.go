//go:build !amd64

package csv

func markSpans(marks []uint64, data []byte, delimiter byte) {
	markSpansPortable(marks, data, delimiter)
}
