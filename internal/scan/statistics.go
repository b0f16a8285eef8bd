package scan

import (
	"bytes"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/txlog/schema"
)

// statistics holds the sections of a file's statistics, still as JSON.
type statistics struct {
	rows            int64
	wide            bool
	min, max, nulls []byte
}

func parseStatistics(text string) *statistics {
	s := &statistics{rows: -1}
	valid := eachMember([]byte(text), func(name, value []byte) {
		switch string(name) {
		case "numRecords":
			s.rows = parseCount(value)
		case "tightBounds":
			s.wide = string(value) == "false"
		case "minValues":
			s.min = value
		case "maxValues":
			s.max = value
		case "nullCount":
			s.nulls = value
		}
	})
	if !valid {
		return &statistics{rows: -1}
	}
	return s
}

func (s *statistics) bounds(field schema.Field, path []string) expr.Bounds {
	b := expr.Bounds{Rows: s.rows, Nulls: -1}
	if field.Type.Kind.IsNested() { // some writers count the nulls among the elements instead
		return b
	}
	if nulls := parseCount(memberAt(s.nulls, path)); !s.wide || nulls == 0 || nulls == s.rows {
		b.Nulls = nulls
	}
	least, greatest := memberAt(s.min, path), memberAt(s.max, path)
	if field.Type.Kind == schema.Timestamp && s.rows != 1 && bytes.Equal(least, greatest) {
		least = nil // early versions of delta-rs recorded the maximum in both places
	}
	b.Min, b.Max = parseBound(field, least, -1), parseBound(field, greatest, +1)
	return b
}

func parseCount(value []byte) int64 {
	if len(value) == 0 {
		return -1
	}
	n, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		return -1
	}
	return max(n, -1)
}

type objectReader struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
	name    []byte
}

var objectReaders = sync.Pool{New: func() any { return new(objectReader) }}

// eachMember visits the members of a JSON object, and reports whether it was one.
// The values are parts of object; a name is valid only during its visit.
func eachMember(object []byte, visit func(name, value []byte)) bool {
	if len(object) == 0 {
		return false
	}
	r := objectReaders.Get().(*objectReader)
	defer objectReaders.Put(r)
	r.source = *bytes.NewBuffer(object)
	d := &r.decoder
	d.Reset(&r.source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return false
	}
	for d.PeekKind() != '}' {
		name, err := d.ReadValue()
		if err != nil {
			return false
		}
		r.name, _ = jsontext.AppendUnquote(r.name[:0], name) // invalid UTF-8 is replaced
		value, err := d.ReadValue()
		if err != nil {
			return false
		}
		end := int(d.InputOffset())
		visit(r.name, object[end-len(value):end])
	}
	return true
}

// memberAt follows a path through nested objects. Letter case matters only to
// choose among names that differ by nothing else.
func memberAt(value []byte, path []string) []byte {
	for _, want := range path {
		object, exact := value, false
		value = nil
		eachMember(object, func(name, member []byte) {
			if !exact && strings.EqualFold(string(name), want) {
				value, exact = member, string(name) == want
			}
		})
	}
	return value
}
