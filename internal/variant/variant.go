// Package variant reads and builds values in Parquet's binary Variant encoding, and converts them
// to and from JSON. A variant is two byte strings: metadata, which is a dictionary of field names,
// and the value, whose objects name their fields by position in that dictionary.
package variant

import (
	"errors"
	"fmt"
)

// maxDepth is the deepest nesting of objects and arrays that is read or built.
const maxDepth = 256

// errMalformed marks bytes that are not a variant.
var errMalformed = errors.New("malformed variant")

var (
	errTruncated = fmt.Errorf("%w: a size or an offset points past the end", errMalformed)
	errTooDeep   = fmt.Errorf("variant is nested more than %d deep", maxDepth)
)

// The two low bits of a value's first byte.
const (
	basicPrimitive = iota
	basicShortString
	basicObject
	basicArray
)

// Primitive is the type of a value that has no children.
type Primitive byte

// The primitive types, numbered as in the encoding.
const (
	Null Primitive = iota
	True
	False
	Int8
	Int16
	Int32
	Int64
	Double
	Decimal4
	Decimal8
	Decimal16
	Date
	Timestamp
	TimestampNTZ
	Float
	Binary
	String
	Time
	TimestampNanos
	TimestampNanosNTZ
	UUID
)

// payloadSize is the number of bytes after the first. Binary and String have a length there.
var payloadSize = [...]int{
	Int8: 1, Int16: 2, Int32: 4, Int64: 8, Double: 8, Decimal4: 5, Decimal8: 9, Decimal16: 17, Date: 4,
	Timestamp: 8, TimestampNTZ: 8, Float: 4, Binary: 4, String: 4, Time: 8, TimestampNanos: 8,
	TimestampNanosNTZ: 8, UUID: 16,
}

// Metadata is a checked dictionary of field names. It points into the bytes that it was parsed from.
type Metadata struct {
	offsets, names []byte
	width, count   int
	sorted         bool
}

// ParseMetadata checks the header of a dictionary. Name checks each entry.
func ParseMetadata(data []byte) (Metadata, error) {
	if len(data) == 0 {
		return Metadata{}, fmt.Errorf("%w: its metadata is empty", errMalformed)
	}
	if version := data[0] & 0x0f; version != 1 {
		return Metadata{}, fmt.Errorf("%w: unknown version %d", errMalformed, version)
	}
	m := Metadata{width: int(data[0]>>6) + 1, sorted: data[0]&0x10 != 0}
	if len(data) < 1+m.width {
		return Metadata{}, errTruncated
	}
	m.count = unsigned(data[1:], m.width)
	rest := data[1+m.width:]
	if m.count == 0 {
		return m, nil // some writers leave out the only offset
	}
	size := (m.count + 1) * m.width
	if size > len(rest) {
		return Metadata{}, errTruncated
	}
	m.offsets, m.names = rest[:size], rest[size:]
	return m, nil
}

// Name returns the field name with the given id.
func (m Metadata) Name(id int) ([]byte, error) {
	if id < 0 || id >= m.count {
		return nil, fmt.Errorf("%w: field %d is not among the %d names", errMalformed, id, m.count)
	}
	start, end := unsigned(m.offsets[id*m.width:], m.width), unsigned(m.offsets[(id+1)*m.width:], m.width)
	if start > end || end > len(m.names) {
		return nil, errTruncated
	}
	return m.names[start:end], nil
}

// Find returns the id of a field name.
func (m Metadata) Find(name string) (id int, found bool) {
	for low, high := 0, m.count; low < high; {
		id = low
		if m.sorted {
			id = (low + high) / 2
		}
		entry, err := m.Name(id)
		switch {
		case err != nil:
			return 0, false
		case string(entry) == name:
			return id, true
		case m.sorted && string(entry) > name:
			high = id
		default:
			low = id + 1
		}
	}
	return 0, false
}

// Field is one member of an object.
type Field struct {
	ID    int    // position of the name in the metadata
	Name  []byte // decides the order of fields
	Value []byte
}

// IsObject reports whether value is an object.
func IsObject(value []byte) bool { return len(value) > 0 && value[0]&3 == basicObject }

// Fields appends the members of an object to dst. They point into m and value.
func Fields(dst []Field, m Metadata, value []byte) ([]Field, error) {
	if !IsObject(value) {
		return dst, fmt.Errorf("%w: the value is not an object", errMalformed)
	}
	c, err := parseContainer(value)
	if err != nil {
		return dst, err
	}
	for i := range c.count {
		f := Field{ID: c.id(i)}
		if f.Name, err = m.Name(f.ID); err != nil {
			return dst, err
		}
		if f.Value, err = c.child(i); err != nil {
			return dst, err
		}
		dst = append(dst, f)
	}
	return dst, nil
}

// container is an object or an array.
type container struct {
	count, idWidth, offsetWidth int
	ids, offsets, children      []byte
	headerSize                  int
}

func parseContainer(value []byte) (container, error) {
	flags := value[0] >> 2
	c := container{offsetWidth: int(flags&3) + 1}
	large := flags&4 != 0
	if IsObject(value) {
		c.idWidth, large = int(flags>>2&3)+1, flags&16 != 0
	}
	countWidth := 1
	if large {
		countWidth = 4
	}
	if len(value) < 1+countWidth {
		return c, errTruncated
	}
	c.count = unsigned(value[1:], countWidth)
	idsEnd := 1 + countWidth + c.count*c.idWidth
	c.headerSize = idsEnd + (c.count+1)*c.offsetWidth
	if c.headerSize > len(value) {
		return c, errTruncated
	}
	c.ids, c.offsets = value[1+countWidth:idsEnd], value[idsEnd:c.headerSize]
	end := c.headerSize + unsigned(c.offsets[c.count*c.offsetWidth:], c.offsetWidth)
	if end > len(value) {
		return c, errTruncated
	}
	c.children = value[c.headerSize:end]
	return c, nil
}

func (c *container) id(i int) int { return unsigned(c.ids[i*c.idWidth:], c.idWidth) }

// child returns exactly the bytes of one child. Those of an object may be stored in any order.
func (c *container) child(i int) ([]byte, error) {
	start := unsigned(c.offsets[i*c.offsetWidth:], c.offsetWidth)
	if start > len(c.children) {
		return nil, errTruncated
	}
	return trim(c.children[start:])
}

// trim cuts data to the value that it starts with.
func trim(data []byte) ([]byte, error) {
	if len(data) == 0 {
		return nil, errTruncated
	}
	size := 1
	switch kind := Primitive(data[0] >> 2); data[0] & 3 {
	case basicShortString:
		size += int(kind)
	case basicPrimitive:
		if kind > UUID {
			return nil, fmt.Errorf("%w: unknown type %d", errMalformed, kind)
		}
		size += payloadSize[kind]
		if (kind == Binary || kind == String) && size <= len(data) {
			size += unsigned(data[1:], 4)
		}
	default:
		c, err := parseContainer(data)
		if err != nil {
			return nil, err
		}
		size = c.headerSize + len(c.children)
	}
	if size > len(data) {
		return nil, errTruncated
	}
	return data[:size], nil
}

// unsigned reads a little-endian number of one to four bytes.
func unsigned(data []byte, width int) int {
	n := 0
	for i := range width {
		n |= int(data[i]) << (8 * i)
	}
	return n
}
