package expr

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

var hashFunctions = catalog{
	"hash": hashOf(intType, murmur3),
	"xxhash64": hashOf(longType, func(data []byte, seed int64) int64 {
		var digest xxhash.Digest
		digest.ResetWithSeed(uint64(seed))
		_, _ = digest.Write(data) // cannot fail
		return int64(digest.Sum64())
	}),
}

type seededHash func(data []byte, seed int64) int64

// hashOf chains the values that are not null: the hash of each seeds the next.
func hashOf(t schema.Type, hash seededHash) function {
	const firstSeed = 42
	return function{1, many, false, func(args []*node) (*node, error) {
		for _, arg := range args {
			if arg.typ.Contains(schema.Map) || arg.typ.Contains(schema.Variant) {
				return nil, fmt.Errorf("values of type %s cannot be hashed", arg.typ)
			}
		}
		return nullAware(t, func(r *row) error {
			seed := int64(firstSeed)
			for arg := range r.args {
				c, i := r.at(arg)
				seed = r.hashValue(hash, c, i, seed)
			}
			return r.putInt(seed)
		}, args...), nil
	}}
}

func (r *row) hashValue(hash seededHash, c *batch.Column, i int, seed int64) int64 {
	switch {
	case c.IsNull(i):
	case c.Type.Kind == schema.Struct:
		for _, child := range c.Children {
			seed = r.hashValue(hash, child, i, seed)
		}
	case c.Type.Kind == schema.Array:
		for from, to := c.Span(i); from < to; from++ {
			seed = r.hashValue(hash, c.Children[0], from, seed)
		}
	default:
		r.buf = appendHashed(r.buf[:0], c, i)
		seed = hash(r.buf, seed)
	}
	return seed
}

// appendHashed appends the bytes that Spark hashes for a value.
func appendHashed(dst []byte, c *batch.Column, i int) []byte {
	const floatNaN, doubleNaN = 0x7FC00000, 0x7FF8000000000000 // Java's
	order := binary.LittleEndian
	switch c.Type.Kind {
	case schema.Boolean:
		return order.AppendUint32(dst, uint32(toInt(c.Bools[i])))
	case schema.Byte, schema.Short, schema.Integer, schema.Date, schema.YearMonthInterval:
		return order.AppendUint32(dst, uint32(c.Ints[i]))
	case schema.Float:
		if math.IsNaN(c.Floats[i]) {
			return order.AppendUint32(dst, floatNaN)
		}
		return order.AppendUint32(dst, math.Float32bits(float32(c.Floats[i]+0))) // the sum turns -0.0 into 0.0
	case schema.Double:
		if math.IsNaN(c.Floats[i]) {
			return order.AppendUint64(dst, doubleNaN)
		}
		return order.AppendUint64(dst, math.Float64bits(c.Floats[i]+0))
	case schema.String, schema.Binary:
		return append(dst, c.BytesAt(i)...)
	case schema.Decimal:
		v := c.DecimalAt(i)
		if c.Type.Precision <= maxSmallPower {
			return order.AppendUint64(dst, v.Lo)
		}
		// The fewest bytes that hold it in two's complement.
		magnitude := v.Big()
		if v.Hi < 0 {
			magnitude = new(big.Int).Not(magnitude)
		}
		all := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(v.Hi)), v.Lo)
		return append(dst, all[len(all)-1-magnitude.BitLen()/8:]...)
	}
	return order.AppendUint64(dst, uint64(c.Ints[i]))
}

// murmur3 is Spark's variant of the 32-bit MurmurHash3, which no library has:
// each byte after the last whole word is mixed in as a signed word of its own.
func murmur3(data []byte, seed int64) int64 {
	h := uint32(seed)
	for rest := data; len(rest) > 0; {
		word, size := uint32(int8(rest[0])), 1
		if len(rest) >= 4 {
			word, size = binary.LittleEndian.Uint32(rest), 4
		}
		h ^= bits.RotateLeft32(word*0xCC9E2D51, 15) * 0x1B873593
		h, rest = bits.RotateLeft32(h, 13)*5+0xE6546B64, rest[size:]
	}
	h ^= uint32(len(data))
	h = (h ^ h>>16) * 0x85EBCA6B
	h = (h ^ h>>13) * 0xC2B2AE35
	return int64(int32(h ^ h>>16))
}
