package jsonl

import (
	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/variant"
	"github.com/deltafs/deltafs/txlog/schema"
)

// AppendText appends value i, which is not null, as a cell of a flat format shows it:
// a primitive as its text, and anything else as JSON.
func AppendText(dst []byte, c *batch.Column, i int) ([]byte, error) {
	if kind := c.Type.Kind; kind.IsNested() || kind == schema.Variant {
		return AppendValue(dst, c, i)
	}
	return scalar.AppendText(dst, c, i), nil
}

// AppendValue appends value i as JSON.
func AppendValue(dst []byte, c *batch.Column, i int) ([]byte, error) {
	if c.IsNull(i) {
		return append(dst, "null"...), nil
	}
	switch c.Type.Kind {
	case schema.Byte, schema.Short, schema.Integer, schema.Long:
		return scalar.AppendInt(dst, c.Ints[i]), nil
	case schema.Boolean, schema.Decimal:
		return scalar.AppendText(dst, c, i), nil
	case schema.Float:
		return scalar.AppendJSONFloat(dst, c.Floats[i], 32), nil
	case schema.Double:
		return scalar.AppendJSONFloat(dst, c.Floats[i], 64), nil
	case schema.String:
		return scalar.AppendJSONString(dst, c.BytesAt(i))
	case schema.Variant:
		return variant.AppendJSON(dst, c.Children[0].BytesAt(i), c.Children[1].BytesAt(i))
	case schema.Struct:
		return appendStruct(dst, c, i)
	case schema.Array:
		return appendArray(dst, c, i)
	case schema.Map:
		return appendMap(dst, c, i)
	}
	return append(scalar.AppendText(append(dst, '"'), c, i), '"'), nil
}

func appendStruct(dst []byte, c *batch.Column, i int) (_ []byte, err error) {
	dst = append(dst, '{')
	for k, child := range c.Children {
		if k > 0 {
			dst = append(dst, ',')
		}
		if dst, err = scalar.AppendJSONString(dst, []byte(c.Type.Fields[k].Name)); err != nil {
			return dst, err
		}
		if dst, err = AppendValue(append(dst, ':'), child, i); err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

func appendArray(dst []byte, c *batch.Column, i int) (_ []byte, err error) {
	dst = append(dst, '[')
	from, to := c.Span(i)
	for k := from; k < to; k++ {
		if k > from {
			dst = append(dst, ',')
		}
		if dst, err = AppendValue(dst, c.Children[0], k); err != nil {
			return dst, err
		}
	}
	return append(dst, ']'), nil
}

func appendMap(dst []byte, c *batch.Column, i int) (_ []byte, err error) {
	dst = append(dst, '{')
	from, to := c.Span(i)
	for k := from; k < to; k++ {
		if k > from {
			dst = append(dst, ',')
		}
		if dst, err = appendKey(dst, c.Children[0], k); err != nil {
			return dst, err
		}
		if dst, err = AppendValue(append(dst, ':'), c.Children[1], k); err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

// appendKey appends a map's key as a name: its JSON, put in a string unless it is one.
func appendKey(dst []byte, keys *batch.Column, i int) ([]byte, error) {
	start := len(dst)
	dst, err := AppendValue(dst, keys, i)
	if err != nil || dst[start] == '"' && keys.Type.Kind != schema.Variant {
		return dst, err
	}
	end := len(dst)
	dst, err = scalar.AppendJSONString(dst, dst[start:end])
	return append(dst[:start], dst[end:]...), err
}
