package variant

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
)

// maxJSONSize bounds the text of one variant, which can repeat a long name many times.
const maxJSONSize = 128 << 20

// AppendJSON appends a variant as JSON. Types that JSON lacks become strings, spelt as in row views.
func AppendJSON(dst, metadata, value []byte) ([]byte, error) {
	m, err := ParseMetadata(metadata)
	if err != nil {
		return dst, err
	}
	if value, err = trim(value); err != nil {
		return dst, err
	}
	w := jsonWriter{metadata: m, unread: len(value), limit: len(dst) + maxJSONSize}
	return w.value(dst, value, 0)
}

// Validate checks that a variant is whole and can be shown.
func Validate(metadata, value []byte) error {
	var scratch [256]byte
	_, err := AppendJSON(scratch[:0], metadata, value)
	return err
}

type jsonWriter struct {
	metadata Metadata
	unread   int // goes negative if children share bytes, which could make the text exponential
	limit    int
}

func (w *jsonWriter) value(dst, value []byte, depth int) ([]byte, error) {
	if w.unread < 0 {
		return dst, fmt.Errorf("%w: its parts overlap", errMalformed)
	}
	if len(dst) > w.limit {
		return dst, fmt.Errorf("a variant is over %d MiB as JSON", maxJSONSize>>20)
	}
	switch value[0] & 3 {
	case basicPrimitive:
		w.unread -= len(value)
		return appendPrimitive(dst, Primitive(value[0]>>2), value[1:])
	case basicShortString:
		w.unread -= len(value)
		return scalar.AppendJSONString(dst, value[1:])
	}
	if depth >= maxDepth {
		return dst, errTooDeep
	}
	return w.container(dst, value, depth+1)
}

func (w *jsonWriter) container(dst, value []byte, depth int) ([]byte, error) {
	c, err := parseContainer(value)
	if err != nil {
		return dst, err
	}
	w.unread -= c.headerSize
	brackets := "[]"
	if IsObject(value) {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i := range c.count {
		if i > 0 {
			dst = append(dst, ',')
		}
		if IsObject(value) {
			if dst, err = w.name(dst, c.id(i)); err != nil {
				return dst, err
			}
		}
		child, err := c.child(i)
		if err != nil {
			return dst, err
		}
		if dst, err = w.value(dst, child, depth); err != nil {
			return dst, err
		}
	}
	return append(dst, brackets[1]), nil
}

func (w *jsonWriter) name(dst []byte, id int) ([]byte, error) {
	name, err := w.metadata.Name(id)
	if err != nil {
		return dst, err
	}
	dst, err = scalar.AppendJSONString(dst, name)
	return append(dst, ':'), err
}

func appendPrimitive(dst []byte, kind Primitive, payload []byte) ([]byte, error) {
	switch kind {
	case Null:
		return append(dst, "null"...), nil
	case True:
		return append(dst, "true"...), nil
	case False:
		return append(dst, "false"...), nil
	case Int8, Int16, Int32, Int64:
		return scalar.AppendInt(dst, signed(payload)), nil
	case Float:
		return scalar.AppendJSONFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(payload))), 32), nil
	case Double:
		return scalar.AppendJSONFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(payload)), 64), nil
	case Decimal4, Decimal8, Decimal16:
		return appendDecimal(dst, int(payload[0]), payload[1:])
	case String:
		return scalar.AppendJSONString(dst, payload[4:])
	case Time:
		if micros := signed(payload); micros < 0 || micros >= scalar.MicrosPerDay {
			return dst, fmt.Errorf("%w: a time lies outside the day", errMalformed)
		}
	}
	return append(appendSpelt(append(dst, '"'), kind, payload), '"'), nil
}

func appendDecimal(dst []byte, scale int, digits []byte) ([]byte, error) {
	if scale > maxDecimalDigits {
		return dst, fmt.Errorf("%w: a decimal has scale %d", errMalformed, scale)
	}
	if len(digits) == 16 {
		return scalar.AppendDecimal(dst, batch.Int128{Hi: signed(digits[8:]), Lo: binary.LittleEndian.Uint64(digits)}, scale), nil
	}
	return scalar.AppendDecimal(dst, batch.Int128Of(signed(digits)), scale), nil
}

// appendSpelt appends the text of a type that JSON lacks.
func appendSpelt(dst []byte, kind Primitive, payload []byte) []byte {
	switch kind {
	case Binary:
		return base64.StdEncoding.AppendEncode(dst, payload[4:])
	case Date:
		return scalar.AppendDate(dst, signed(payload))
	case Time:
		return scalar.AppendTime(dst, signed(payload))
	case Timestamp, TimestampNTZ:
		return scalar.AppendTimestamp(dst, signed(payload), kind == Timestamp)
	case UUID:
		return scalar.AppendUUID(dst, [16]byte(payload))
	}
	micros, nanos := scalar.DivMod(signed(payload), 1000)
	dst = append(scalar.AppendTimestamp(dst, micros, false), byte('0'+nanos/100), byte('0'+nanos/10%10), byte('0'+nanos%10))
	if kind == TimestampNanos {
		dst = append(dst, 'Z')
	}
	return dst
}

// signed reads a little-endian number of one to eight bytes.
func signed(data []byte) int64 {
	n := int64(int8(data[len(data)-1]))
	for i := len(data) - 2; i >= 0; i-- {
		n = n<<8 | int64(data[i])
	}
	return n
}
