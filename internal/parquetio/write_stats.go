package parquetio

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/txlog/schema"
)

// maxFooterBound is the longest minimum or maximum that a footer holds.
const maxFooterBound = 2048

// outStats gathers the statistics of one leaf from its plain values.
type outStats struct {
	leaf     *outLeaf
	nulls    int64
	min, max []byte // plain, without a length; nil until there is a value
	hasNaN   bool
}

// observe takes in values in the form of outPage.values.
func (s *outStats) observe(values []byte) {
	if len(values) == 0 {
		return
	}
	switch s.leaf.physical {
	case format.Boolean:
		for _, b := range [][]byte{{0}, {1}} {
			if bytes.Contains(values, b) {
				s.include(b, b)
			}
		}
	case format.Int32:
		s.observeInt32(values)
	case format.Int64:
		s.observeInt64(values)
	case format.Float, format.Double:
		s.observeFloats(values)
	case format.ByteArray:
		s.observeBytes(values)
	case format.FixedLenByteArray:
		for n := s.leaf.length; len(values) >= n; values = values[n:] {
			s.include(values[:n], values[:n])
		}
	}
}

func (s *outStats) observeInt32(values []byte) {
	lo, hi := int32(math.MaxInt32), int32(math.MinInt32)
	for ; len(values) >= 4; values = values[4:] {
		v := int32(binary.LittleEndian.Uint32(values))
		lo, hi = min(lo, v), max(hi, v)
	}
	s.includeWords(uint64(lo), uint64(hi), 4)
}

func (s *outStats) observeInt64(values []byte) {
	lo, hi := int64(math.MaxInt64), int64(math.MinInt64)
	for ; len(values) >= 8; values = values[8:] {
		v := int64(binary.LittleEndian.Uint64(values))
		lo, hi = min(lo, v), max(hi, v)
	}
	s.includeWords(uint64(lo), uint64(hi), 8)
}

func (s *outStats) observeFloats(values []byte) {
	lo, hi := math.Inf(1), math.Inf(-1)
	width := s.leaf.valueWidth()
	for ; len(values) >= width; values = values[width:] {
		v := storedFloat(values[:width])
		if v >= lo && v <= hi && v != 0 { // a zero may differ from a bound in its sign
			continue
		}
		if math.IsNaN(v) {
			s.hasNaN = true
			continue
		}
		lo, hi = min(lo, v), max(hi, v)
	}
	switch {
	case lo > hi:
	case width == 4:
		s.includeWords(uint64(math.Float32bits(float32(lo))), uint64(math.Float32bits(float32(hi))), 4)
	default:
		s.includeWords(math.Float64bits(lo), math.Float64bits(hi), 8)
	}
}

func (s *outStats) observeBytes(values []byte) {
	lo := values[4 : 4+binary.LittleEndian.Uint32(values)]
	hi := lo
	loKey, hiKey := sortPrefix(lo), sortPrefix(hi)
	for len(values) >= 4 {
		end := 4 + int(binary.LittleEndian.Uint32(values))
		v := values[4:end]
		values = values[end:]
		key := sortPrefix(v)
		if key <= loKey && bytes.Compare(v, lo) < 0 {
			lo, loKey = v, key
		}
		if key >= hiKey && bytes.Compare(v, hi) > 0 {
			hi, hiKey = v, key
		}
	}
	s.include(lo, hi)
}

// sortPrefix returns a number that never orders two values against their bytes.
func sortPrefix(v []byte) uint64 {
	if len(v) >= 8 {
		return binary.BigEndian.Uint64(v)
	}
	var key uint64
	for i, b := range v {
		key |= uint64(b) << (56 - 8*i)
	}
	return key
}

func (s *outStats) includeWords(lo, hi uint64, width int) {
	var buf [16]byte
	binary.LittleEndian.PutUint64(buf[:], lo)
	binary.LittleEndian.PutUint64(buf[8:], hi)
	s.include(buf[:width], buf[8:8+width])
}

func (s *outStats) include(lo, hi []byte) {
	if s.min == nil {
		s.min, s.max = append([]byte{}, lo...), append([]byte{}, hi...)
		return
	}
	if s.compare(lo, s.min) < 0 {
		s.min = append(s.min[:0], lo...)
	}
	if s.compare(hi, s.max) > 0 {
		s.max = append(s.max[:0], hi...)
	}
}

func (s *outStats) compare(a, b []byte) int {
	switch s.leaf.physical {
	case format.Int32, format.Int64:
		return cmp.Compare(storedInt(a), storedInt(b))
	case format.Float, format.Double:
		x, y := storedFloat(a), storedFloat(b)
		return cmp.Or(cmp.Compare(x, y), cmp.Compare(math.Copysign(1, x), math.Copysign(1, y)))
	case format.FixedLenByteArray:
		if a[0] != b[0] {
			return cmp.Compare(int8(a[0]), int8(b[0]))
		}
	}
	return bytes.Compare(a, b)
}

func (s *outStats) merge(other *outStats) {
	s.nulls += other.nulls
	s.hasNaN = s.hasNaN || other.hasNaN
	if other.min != nil {
		s.include(other.min, other.max)
	}
}

// footer returns the statistics of a chunk. With a NaN there are no bounds,
// because readers that sort it last would skip rows by them.
func (s *outStats) footer() outStatistics {
	stats := outStatistics{Nulls: thrift.New(s.nulls)}
	if s.min == nil || s.hasNaN || max(len(s.min), len(s.max)) > maxFooterBound {
		return stats
	}
	stats.Min, stats.Max, stats.MinExact, stats.MaxExact = s.min, s.max, true, true
	switch s.leaf.physical {
	case format.Float, format.Double: // the format wants a zero bound to cover both zeros
		if storedFloat(s.min) == 0 {
			stats.Min = append(make([]byte, len(s.min)-1), 0x80)
		}
		if storedFloat(s.max) == 0 {
			stats.Max = make([]byte, len(s.max))
		}
	case format.ByteArray, format.FixedLenByteArray:
		return stats
	}
	stats.SignedMin, stats.SignedMax = stats.Min, stats.Max
	return stats
}

// column returns a bound as a value of the leaf's type.
func (s *outStats) column(plain []byte) *batch.Column {
	if plain == nil {
		return nil
	}
	c := batch.NewColumn(s.leaf.field.Type)
	c.Len = 1
	switch c.Layout() {
	case batch.LayoutBools:
		c.Bools = []bool{plain[0] != 0}
	case batch.LayoutInts:
		c.Ints = []int64{storedInt(plain)}
	case batch.LayoutFloats:
		c.Floats = []float64{storedFloat(plain)}
	case batch.LayoutWides:
		wide, _ := bigEndian128(plain) // the writer stores at most 16 bytes
		c.Wides = []batch.Int128{wide}
	case batch.LayoutBytes:
		c.Bytes, c.Offsets = bytes.Clone(plain), []int32{0, int32(len(plain))}
	}
	return c
}

// public returns the statistics as Writer.Stats lists them, if it does.
func (s *outStats) public() (filestats.Column, bool) {
	leaf := s.leaf
	path := leaf.logicalPath()
	if n := len(path); n > 1 && leaf.path[n-2].field.Type.Kind == schema.Variant {
		return filestats.Column{Path: path[:n-1], Nulls: s.nulls}, leaf.maxRep == 0 && leaf.position == 0
	}
	return filestats.Column{Path: path, Nulls: s.nulls, Min: s.column(s.min), Max: s.column(s.max), HasNaN: s.hasNaN}, leaf.maxRep == 0
}

func storedInt(plain []byte) int64 {
	if len(plain) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(plain)))
	}
	return int64(binary.LittleEndian.Uint64(plain))
}

func storedFloat(plain []byte) float64 {
	if len(plain) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(plain)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(plain))
}
