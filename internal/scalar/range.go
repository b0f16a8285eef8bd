package scalar

import (
	"math"

	"github.com/deltafs/deltafs/txlog/schema"
)

// BitSize returns the width of an integer or a float, as package strconv takes it.
func BitSize(kind schema.Kind) int {
	switch kind {
	case schema.Byte:
		return 8
	case schema.Short:
		return 16
	case schema.Integer, schema.Float:
		return 32
	}
	return 64
}

// IntRange returns the least and greatest value of an integer, a date or a timestamp.
func IntRange(kind schema.Kind) (least, most int64) {
	switch kind {
	case schema.Byte:
		return math.MinInt8, math.MaxInt8
	case schema.Short:
		return math.MinInt16, math.MaxInt16
	case schema.Integer, schema.Date:
		return math.MinInt32, math.MaxInt32
	}
	return math.MinInt64, math.MaxInt64
}
