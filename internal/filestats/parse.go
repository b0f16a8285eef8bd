// Package filestats reads and writes the statistics of a data file: as the JSON
// of an add action, and as the struct that a checkpoint may hold in its place.
package filestats

import (
	"bytes"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Stats holds the sections of a file's statistics, still as JSON.
type Stats struct {
	Rows            int64 // or -1
	Wide            bool  // the bounds and counts may include deleted rows
	min, max, nulls []byte
}

// Parse takes text that is not a JSON object as statistics that say nothing.
func Parse(text string) *Stats {
	s := &Stats{Rows: -1}
	valid := eachMember([]byte(text), func(name, value []byte) {
		switch string(name) {
		case "numRecords":
			s.Rows = parseCount(value)
		case "tightBounds":
			s.Wide = string(value) == "false"
		case "minValues":
			s.min = value
		case "maxValues":
			s.max = value
		case "nullCount":
			s.nulls = value
		}
	})
	if !valid {
		return &Stats{Rows: -1}
	}
	return s
}

// Column returns, for a stored path, the number of nulls or -1, and the bounds as JSON.
func (s *Stats) Column(path []string) (nulls int64, least, greatest []byte) {
	return parseCount(memberAt(s.nulls, path)), memberAt(s.min, path), memberAt(s.max, path)
}

// NumRecords is Parse(text).Rows, but quick if the count comes first, as it nearly always does.
func NumRecords(text string) int64 {
	if rest, ok := strings.CutPrefix(text, `{"numRecords":`); ok {
		if end := strings.IndexAny(rest, ",}"); end > 0 {
			if n, err := strconv.ParseInt(rest[:end], 10, 64); err == nil && n >= 0 {
				return n
			}
		}
	}
	if text == "" {
		return -1
	}
	return Parse(text).Rows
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
