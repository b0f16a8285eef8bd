package filestats

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/deltafs/deltafs/engine/batch"
)

// Field is a leaf that gets statistics, or a struct that holds some.
type Field struct {
	Name     string // as stored
	Key      string // the PathKey of a leaf
	Children []Field
}

// PathKey joins a logical path into a map key.
func PathKey(path []string) string { return strings.Join(path, "\x00") }

// statsValue appends one statistic of a column, or returns false to leave it out.
type statsValue func(dst []byte, column *Column) ([]byte, bool)

// Format returns the statistics of a file as the log holds them.
func Format(fields []Field, rows int64, columns []Column) string {
	byPath := make(map[string]*Column, len(columns))
	for i := range columns {
		byPath[PathKey(columns[i].Path)] = &columns[i]
	}
	out := strconv.AppendInt(append(make([]byte, 0, 512), `{"numRecords":`...), rows, 10)
	section := func(name string, value statsValue) {
		if longer, ok := appendSection(appendName(append(out, ','), name), fields, byPath, value); ok {
			out = longer
		}
	}
	section("minValues", appendMinimum)
	section("maxValues", appendMaximum)
	section("nullCount", func(dst []byte, column *Column) ([]byte, bool) {
		return strconv.AppendInt(dst, column.Nulls, 10), true
	})
	return string(append(out, '}'))
}

// appendSection appends an object that mirrors the fields, or returns false if it would be empty.
func appendSection(dst []byte, fields []Field, columns map[string]*Column, value statsValue) ([]byte, bool) {
	separator := byte('{')
	for _, f := range fields {
		longer, ok := appendName(append(dst, separator), f.Name), false
		if f.Children != nil {
			longer, ok = appendSection(longer, f.Children, columns, value)
		} else if column := columns[f.Key]; column != nil {
			longer, ok = value(longer, column)
		}
		if ok {
			dst, separator = longer, ','
		}
	}
	return append(dst, '}'), separator == ','
}

func appendName(dst []byte, name string) []byte {
	dst, _ = jsontext.AppendQuote(dst, name) // names come from JSON, so they are UTF-8
	return append(dst, ':')
}

// Column describes what a file holds for one primitive or variant
// field that lies outside every array and map.
type Column struct {
	// Path holds the logical names from the top-level column down.
	Path []string
	// Nulls counts the rows where the field, or a struct around it, is null.
	Nulls int64
	// Min and Max hold one exact value each, ignore NaN, and order -0 before 0.
	// They are nil if there is no such value, and for a variant.
	Min, Max *batch.Column
	HasNaN   bool
}

// Widen returns statistics for a file with a deletion vector: they must count its
// stored rows, and say that the bounds may belong to deleted ones.
func Widen(stats string, rows int64) string {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(stats), &members) != nil || members == nil {
		members = map[string]json.RawMessage{}
	}
	delete(members, "numRecords")
	members["tightBounds"] = json.RawMessage("false")
	rest, _ := json.Marshal(members) // they were parsed from JSON
	return fmt.Sprintf(`{"numRecords":%d,%s`, rows, rest[1:])
}
