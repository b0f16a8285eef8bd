package parquetio

import (
	"encoding/binary"
	"math"

	"github.com/parquet-go/bitpack"
)

// hybrid decodes Parquet's mix of repeated runs and bit-packed groups, which
// holds levels, dictionary indexes and some booleans.
type hybrid struct {
	data  []byte
	width int

	repeats int // how many more times value occurs
	value   int32
	groups  int // bit-packed groups of eight at the start of data
	spare   [8]int32
	unread  int // values at the end of spare
}

// reset starts on data, which holds values of at most 32 bits.
func (h *hybrid) reset(data []byte, width int) { *h = hybrid{data: data, width: width} }

func (h *hybrid) betweenRuns() bool { return h.repeats == 0 && h.groups == 0 && h.unread == 0 }

func (h *hybrid) startRun() error {
	header, n := binary.Uvarint(h.data)
	if n <= 0 || header > math.MaxUint32 {
		return errShortPage
	}
	h.data = h.data[n:]
	if header&1 == 1 {
		h.groups = int(header >> 1)
		return nil
	}
	size := (h.width + 7) / 8
	if len(h.data) < size {
		return errShortPage
	}
	var value [4]byte
	copy(value[:], h.data[:size])
	h.repeats, h.value, h.data = int(header>>1), int32(binary.LittleEndian.Uint32(value[:])), h.data[size:]
	return nil
}

// skipRepeats consumes up to n values for as long as they are runs of value, and returns how many.
func (h *hybrid) skipRepeats(value int32, n int) int {
	skipped := 0
	for skipped < n {
		if h.betweenRuns() && h.startRun() != nil {
			h.data = nil // the next read reports the fault
			break
		}
		if h.repeats == 0 || h.value != value {
			break
		}
		step := min(h.repeats, n-skipped)
		h.repeats -= step
		skipped += step
	}
	return skipped
}

// read fills dst with the next values.
func (h *hybrid) read(dst []int32) (err error) {
	for len(dst) > 0 && err == nil {
		n := 0
		switch {
		case h.unread > 0:
			n = copy(dst, h.spare[len(h.spare)-h.unread:])
			h.unread -= n
		case h.repeats > 0:
			n = min(h.repeats, len(dst))
			fillWith(dst[:n], h.value)
			h.repeats -= n
		case h.groups == 0:
			err = h.startRun()
		case len(dst) >= 8 && len(h.data) >= h.width:
			groups := min(h.groups, len(dst)/8)
			if groups*h.width > len(h.data) {
				groups = len(h.data) / h.width
			}
			n = 8 * groups
			unpackBits(dst[:n], h.data, h.width)
			h.groups, h.data = h.groups-groups, h.data[groups*h.width:]
		default:
			err = h.unpackSpare()
		}
		dst = dst[n:]
	}
	return err
}

// unpackSpare decodes one group, which some writers cut short at the end of a page.
func (h *hybrid) unpackSpare() error {
	size := min(h.width, len(h.data))
	h.unread = len(h.spare)
	if size < h.width {
		h.unread = size * 8 / h.width
	}
	if h.unread == 0 {
		return errShortPage
	}
	unpackBits(h.spare[len(h.spare)-h.unread:], h.data, h.width)
	h.groups, h.data = h.groups-1, h.data[size:]
	return nil
}

// unpackBits fills dst from src, which must hold that many values of the given width.
func unpackBits[T int32 | int64](dst []T, src []byte, width int) {
	size := (len(dst)*width + 7) / 8
	switch {
	case size == 0:
		clear(dst)
		return
	case cap(src) < size+bitpack.PaddingInt64:
		src = append(make([]byte, 0, size+bitpack.PaddingInt64), src[:size]...)
	}
	bitpack.Unpack(dst, src[:size+bitpack.PaddingInt64], uint(width))
}

func fillWith[T any](dst []T, value T) {
	for i := range dst {
		dst[i] = value
	}
}

// repackLevels turns levels in the obsolete BIT_PACKED encoding, whose bits run
// from the most significant, into one bit-packed run of the hybrid encoding.
func repackLevels(src []byte, count, width int) []byte {
	groups := (count + 7) / 8
	out := binary.AppendUvarint(nil, uint64(groups)<<1|1)
	start := len(out)
	out = append(out, make([]byte, groups*width+bufferPadding)...)[:start+groups*width]
	for from := range count * width {
		to := from - from%width + width - 1 - from%width
		out[start+to/8] |= (src[from/8] >> (7 - from%8) & 1) << (to % 8)
	}
	return out
}
