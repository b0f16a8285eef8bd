package scan

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Bounds returns what the log says about the columns of a file, as a function of
// a column's logical path. Statistics are parsed when first asked for, and any
// that cannot be trusted are unknown. The function is for one goroutine.
//
// Bounds are loosened where writers are known to round them inward, except for
// the three cases that expr.Bounds allows for itself.
func Bounds(snap *txlog.Snapshot, add *txlog.Add) func(path []string) expr.Bounds {
	return (&fileBounds{snap: snap, add: add}).of
}

type fileBounds struct {
	snap  *txlog.Snapshot
	add   *txlog.Add
	stats *statistics
	known []knownBounds
}

type knownBounds struct {
	path   []string
	bounds expr.Bounds
}

var unknownBounds = expr.Bounds{Nulls: -1, Rows: -1}

func (f *fileBounds) of(path []string) expr.Bounds {
	const remembered = 8
	for _, k := range f.known {
		if slices.Equal(k.path, path) {
			return k.bounds
		}
	}
	bounds := f.find(path)
	if len(f.known) < remembered {
		f.known = append(f.known, knownBounds{slices.Clone(path), bounds})
	}
	return bounds
}

func (f *fileBounds) find(path []string) expr.Bounds {
	field, stored := schema.Field{Type: schema.StructOf(f.snap.Schema()...)}, make([]string, len(path))
	for depth, name := range path {
		i := field.Type.Fields.Index(name)
		if i < 0 || field.Type.Kind != schema.Struct {
			return unknownBounds
		}
		field = field.Type.Fields[i]
		stored[depth] = field.StoredName(f.snap.Mapping())
	}
	if len(path) == 1 && isPartition(f.snap, field.Name) {
		value, err := partitionValue(f.add, field, f.snap.Mapping())
		if err != nil {
			return unknownBounds
		}
		return expr.Bounds{Min: value, Max: value, Nulls: -1, Rows: -1, Constant: true}
	}
	if f.stats == nil {
		f.stats = parseStatistics(f.add.Stats)
	}
	return f.stats.bounds(field, stored)
}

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

// parseBound reads a minimum (outward is -1) or a maximum (+1), or returns nil.
func parseBound(field schema.Field, value []byte, outward int64) *batch.Column {
	if len(value) == 0 || string(value) == "null" {
		return nil
	}
	text, quoted := value, value[0] == '"'
	if quoted {
		text, _ = jsontext.AppendUnquote(nil, value) // invalid UTF-8 is replaced
	}
	c := batch.NewColumn(field.Type)
	switch kind := field.Type.Kind; {
	case kind == schema.Boolean && (string(text) == "true" || string(text) == "false"):
		c.AppendBool(text[0] == 't')
	case kind.IsInteger():
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			c.AppendInt(n)
		}
	case kind == schema.Float, kind == schema.Double:
		appendFloatBound(c, text, outward, field.Metadata[deltakey.TypeChanges] != nil)
	case kind == schema.Decimal && !quoted:
		appendDecimalBound(c, text, outward)
	case kind == schema.String && quoted && field.Metadata[deltakey.Collations] == nil:
		// Spark has ended a cut maximum with U+FFFD, which sorts below emoji, and
		// the same character marks a cut inside one. What comes before it is sound.
		text, _, _ = bytes.Cut(text, []byte(string(utf8.RuneError)))
		c.AppendBytes(text)
	case kind == schema.Date:
		if days, err := scalar.ParseDate(text); err == nil {
			c.AppendInt(days)
		}
	case kind == schema.Timestamp, kind == schema.TimestampNTZ:
		appendTimestampBound(c, text, outward)
	}
	if c.Len == 0 {
		return nil
	}
	return c
}

// appendFloatBound allows, in a widened column, for digits that were printed from a float.
func appendFloatBound(c *batch.Column, text []byte, outward int64, widened bool) {
	x, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(x) {
		return
	}
	narrow, _ := strconv.ParseFloat(string(text), 32)
	if c.Type.Kind == schema.Float || widened && (narrow-x)*float64(outward) > 0 {
		x = narrow
	}
	c.AppendFloat(x)
}

// appendDecimalBound allows for writers that pass decimals through a double,
// which keeps 15 digits.
func appendDecimalBound(c *batch.Column, text []byte, outward int64) {
	const safe, errorBits = 1e15, 48
	n, err := scalar.ParseDecimal(text, c.Type.Precision, c.Type.Scale)
	if err != nil {
		return
	}
	if small, ok := n.Int64(); !ok || small <= -safe || small >= safe {
		exact := n.Big()
		slack := new(big.Int).Rsh(new(big.Int).Abs(exact), errorBits)
		n, _ = batch.Int128FromBig(exact.Add(exact, slack.Mul(slack, big.NewInt(outward))))
	}
	c.AppendDecimal(n)
}

func appendTimestampBound(c *batch.Column, text []byte, outward int64) {
	const (
		millisecond = 1000
		minute      = 60_000 * millisecond
		// Until 1972 some zones' offsets had seconds, which Spark leaves out.
		wholeOffsetsSince = 3 * 365 * scalar.MicrosPerDay
	)
	micros, zoned, err := scalar.ParseTimestamp(text)
	if err != nil || c.Type.Kind == schema.Timestamp && !zoned || micros < math.MinInt64+minute {
		return
	}
	switch {
	case zoned && !bytes.HasSuffix(text, []byte("Z")) && micros < wholeOffsetsSince:
		micros += outward * minute
	case outward < 0 && micros <= 0: // truncating toward zero raises such a minimum
		micros -= millisecond
	}
	c.AppendInt(micros)
}
