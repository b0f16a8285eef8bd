package expr

import (
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

var integerFunctions = catalog{
	"bin":          simple(stringType, func(r *row) error { return r.putString(strconv.FormatUint(uint64(r.int(0)), 2)) }, longType),
	"conv":         simple(stringType, convertBase, stringType, intType, intType),
	"factorial":    simple(longType, factorial, intType),
	"bit_count":    {1, 1, false, bitCount},
	"bit_get":      {2, 2, false, bitAt},
	"getbit":       {2, 2, false, bitAt},
	"width_bucket": simple(longType, widthBucket, doubleType, doubleType, doubleType, longType),
}

// convertBase reads as many digits as there are. The result has a sign only if its base is negative.
func convertBase(r *row) error {
	text, from, to := strings.ToLower(strings.Trim(string(r.bytes(0)), " ")), int(r.int(1)), int(r.int(2))
	base := max(to, -to)
	if text == "" || min(from, base) < 2 || max(from, base) > 36 {
		return r.putNull()
	}
	text, negative := strings.CutPrefix(text, "-")
	junk := strings.TrimLeft(text, "0123456789abcdefghijklmnopqrstuvwxyz"[:from])
	v, err := strconv.ParseUint("0"+strings.TrimSuffix(text, junk), from, 64)
	switch isLarge := v > math.MaxInt64; {
	case err != nil:
		return overflow(longType)
	case negative && to > 0 && isLarge:
		v = math.MaxUint64
	case negative && to > 0, to < 0 && isLarge:
		v, negative = -v, true
	}
	return r.putString(strings.Repeat("-", toInt(negative && to < 0)) + strings.ToUpper(strconv.FormatUint(v, base)))
}

func factorial(r *row) error {
	if r.int(0) < 0 || r.int(0) > 20 {
		return r.putNull()
	}
	product := int64(1)
	for i := range r.int(0) {
		product *= i + 1
	}
	return r.putInt(product)
}

// bitCount counts in 64 bits whatever the type, as Spark 4.0 does.
func bitCount(args []*node) (*node, error) {
	if kind := args[0].typ.Kind; !kind.IsInteger() && kind != schema.Boolean && kind != schema.Void {
		return nil, wrongType(args[0], "an integer or a boolean")
	}
	arg, err := convert(args[0], longType)
	if err != nil {
		return nil, err
	}
	return rowwise(intType, func(r *row) error { return r.putInt(int64(bits.OnesCount64(uint64(r.int(0))))) }, arg), nil
}

func bitAt(args []*node) (*node, error) {
	t := args[0].typ
	if !t.Kind.IsInteger() {
		return nil, wrongType(args[0], "an integer")
	}
	return simple(byteType, func(r *row) error {
		if r.int(1) < 0 || r.int(1) >= int64(scalar.BitSize(t.Kind)) {
			return errors.New("the type has no bit at that position")
		}
		return r.putInt(r.int(0) >> r.int(1) & 1)
	}, t, intType).build(args)
}

func widthBucket(r *row) error {
	v, start, end, buckets := r.float(0), r.float(1), r.float(2), r.int(3)
	if start > end {
		v, start, end = -v, -start, -end
	}
	switch {
	case buckets <= 0 || buckets == math.MaxInt64 || math.IsNaN(v) || !(start < end) || math.IsInf(start, 0) || math.IsInf(end, 0):
		return r.putNull()
	case v < start:
		return r.putInt(0)
	case v >= end:
		return r.putInt(buckets + 1)
	}
	return r.putInt(nearestLong(float64(buckets)*(v-start)/(end-start)) + 1)
}
