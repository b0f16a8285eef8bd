package batch

import "slices"

// added counts one more value that is not null.
func (c *Column) added() {
	if len(c.Nulls) > 0 {
		c.Nulls = append(c.Nulls, false)
	}
	c.Len++
}

// AppendBool adds a value to a column of LayoutBools.
func (c *Column) AppendBool(v bool) {
	c.Bools = append(c.Bools, v)
	c.added()
}

// AppendInt adds a value to a column of LayoutInts.
func (c *Column) AppendInt(v int64) {
	c.Ints = append(c.Ints, v)
	c.added()
}

// AppendFloat adds a value to a column of LayoutFloats.
func (c *Column) AppendFloat(v float64) {
	c.Floats = append(c.Floats, v)
	c.added()
}

// AppendDecimal adds an unscaled value to a decimal column of either layout.
func (c *Column) AppendDecimal(v Int128) {
	if c.Type.Precision > 18 {
		c.Wides = append(c.Wides, v)
	} else {
		c.Ints = append(c.Ints, int64(v.Lo))
	}
	c.added()
}

// AppendBytes copies a value into a column of LayoutBytes.
func (c *Column) AppendBytes(v []byte) {
	c.Bytes = append(c.Bytes, v...)
	c.Offsets = append(c.Offsets, int32(len(c.Bytes)))
	c.added()
}

// AppendString is AppendBytes for a string.
func (c *Column) AppendString(v string) {
	c.Bytes = append(c.Bytes, v...)
	c.Offsets = append(c.Offsets, int32(len(c.Bytes)))
	c.added()
}

// AppendNested adds the array, map, struct or variant whose parts were just
// appended to the children.
func (c *Column) AppendNested() {
	if c.Layout() == LayoutList {
		c.Offsets = append(c.Offsets, int32(c.Children[0].Len))
	}
	c.added()
}

// AppendNull adds a null.
func (c *Column) AppendNull() { c.AppendNulls(1) }

// AppendNulls adds n nulls.
func (c *Column) AppendNulls(n int) {
	c.Nulls = repeat(repeat(c.Nulls, false, c.Len-len(c.Nulls)), true, n)
	switch c.Layout() {
	case LayoutBools:
		c.Bools = repeat(c.Bools, false, n)
	case LayoutInts:
		c.Ints = repeat(c.Ints, 0, n)
	case LayoutFloats:
		c.Floats = repeat(c.Floats, 0, n)
	case LayoutWides:
		c.Wides = repeat(c.Wides, Int128{}, n)
	case LayoutBytes, LayoutList:
		c.Offsets = repeat(c.Offsets, c.Offsets[c.Len], n)
	case LayoutStruct:
		for _, child := range c.Children {
			child.AppendNulls(n)
		}
	}
	c.Len += n
}

// AppendRange copies values from up to to of src, which has the same layout.
func (c *Column) AppendRange(src *Column, from, to int) {
	if len(src.Nulls) > 0 {
		c.Nulls = append(repeat(c.Nulls, false, c.Len-len(c.Nulls)), src.Nulls[from:to]...)
	} else if len(c.Nulls) > 0 {
		c.Nulls = repeat(c.Nulls, false, to-from)
	}
	start, end := from, to
	switch layout := c.Layout(); layout {
	case LayoutBools:
		c.Bools = append(c.Bools, src.Bools[from:to]...)
	case LayoutInts:
		c.Ints = append(c.Ints, src.Ints[from:to]...)
	case LayoutFloats:
		c.Floats = append(c.Floats, src.Floats[from:to]...)
	case LayoutWides:
		c.Wides = append(c.Wides, src.Wides[from:to]...)
	case LayoutBytes, LayoutList:
		start, end = int(src.Offsets[from]), int(src.Offsets[to])
		shift := c.Offsets[c.Len] - src.Offsets[from]
		c.Offsets = append(c.Offsets, src.Offsets[from+1:to+1]...)
		for i := c.Len + 1; i < len(c.Offsets); i++ {
			c.Offsets[i] += shift
		}
		if layout == LayoutBytes {
			c.Bytes = append(c.Bytes, src.Bytes[start:end]...)
		}
	}
	for i, child := range c.Children {
		child.AppendRange(src.Children[i], start, end)
	}
	c.Len += to - from
}

// AppendRows copies the given values of src, which has the same layout. Rows
// may come in any order, and may repeat.
func (c *Column) AppendRows(src *Column, rows []int32) {
	layout := c.Layout()
	if layout == LayoutList {
		for _, row := range rows {
			c.AppendRange(src, int(row), int(row)+1)
		}
		return
	}
	if len(src.Nulls) > 0 {
		c.Nulls = gather(repeat(c.Nulls, false, c.Len-len(c.Nulls)), src.Nulls, rows)
	} else if len(c.Nulls) > 0 {
		c.Nulls = repeat(c.Nulls, false, len(rows))
	}
	switch layout {
	case LayoutBools:
		c.Bools = gather(c.Bools, src.Bools, rows)
	case LayoutInts:
		c.Ints = gather(c.Ints, src.Ints, rows)
	case LayoutFloats:
		c.Floats = gather(c.Floats, src.Floats, rows)
	case LayoutWides:
		c.Wides = gather(c.Wides, src.Wides, rows)
	case LayoutBytes:
		c.gatherBytes(src, rows)
	}
	for i, child := range c.Children {
		child.AppendRows(src.Children[i], rows)
	}
	c.Len += len(rows)
}

// gatherBytes copies each run of adjacent rows at once.
func (c *Column) gatherBytes(src *Column, rows []int32) {
	offsets, data := slices.Grow(c.Offsets, len(rows)), c.Bytes
	var start, end int32 // the bytes of src that are yet to be copied
	for _, row := range rows {
		if src.Offsets[row] != end {
			data = append(data, src.Bytes[start:end]...)
			start = src.Offsets[row]
		}
		end = src.Offsets[row+1]
		offsets = append(offsets, int32(len(data))+end-start)
	}
	c.Offsets, c.Bytes = offsets, append(data, src.Bytes[start:end]...)
}

// AppendRepeat copies value row of src, which has the same layout, n times.
func (c *Column) AppendRepeat(src *Column, row, n int) {
	if n <= 0 {
		return
	}
	first := c.Len
	c.AppendRange(src, row, row+1)
	for have := 1; have < n; have = c.Len - first {
		c.AppendRange(c, first, first+min(have, n-have))
	}
}

func repeat[T any](dst []T, v T, n int) []T {
	dst = slices.Grow(dst, n)
	tail := dst[len(dst) : len(dst)+n]
	for i := range tail {
		tail[i] = v
	}
	return dst[:len(dst)+n]
}

func gather[T any](dst, src []T, rows []int32) []T {
	dst = slices.Grow(dst, len(rows))
	tail := dst[len(dst) : len(dst)+len(rows)]
	for i, row := range rows {
		tail[i] = src[row]
	}
	return dst[:len(dst)+len(rows)]
}
