package write

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/txlog/schema"
)

const defaultIndexedColumns = 32

// statsField is a leaf that gets statistics, or a struct that holds some.
type statsField struct {
	name     string // as stored
	key      string // the pathKey of a leaf
	children []statsField
}

func pathKey(path []string) string { return strings.Join(path, "\x00") }

// chooseStats picks the columns that delta.dataSkippingStatsColumns names, or
// else the first delta.dataSkippingNumIndexedCols leaves, and in either case
// the clustering columns.
func chooseStats(s shape) []statsField {
	remaining, err := strconv.Atoi(s.properties[deltakey.IndexedColumns])
	if err != nil {
		remaining = defaultIndexedColumns
	} else if remaining < 0 {
		remaining = math.MaxInt
	}
	named, err := parseColumnList(s.properties[deltakey.StatsColumns])
	if err == nil {
		remaining = 0
	}
	clustering := s.clusteringColumns()

	var choose func(fields schema.Schema, logical, stored []string) []statsField
	choose = func(fields schema.Schema, logical, stored []string) (chosen []statsField) {
		for _, f := range fields {
			name := f.StoredName(s.mapping)
			logical, stored := append(slices.Clip(logical), f.Name), append(slices.Clip(stored), name)
			if f.Type.IsUserDefined() { // one column to Spark, without bounds
				remaining--
				continue
			}
			if f.Type.Kind == schema.Struct {
				if children := choose(f.Type.Fields, logical, stored); children != nil {
					chosen = append(chosen, statsField{name: name, children: children})
				}
				continue
			}
			if remaining > 0 || covers(named, logical) || covers(clustering, stored) {
				chosen = append(chosen, statsField{name: name, key: pathKey(logical)})
			}
			remaining--
		}
		return chosen
	}
	return choose(s.dataColumns(), nil, nil)
}

// covers reports whether one of the paths is path, or leads to it.
func covers(paths [][]string, path []string) bool {
	return slices.ContainsFunc(paths, func(p []string) bool {
		return len(p) <= len(path) && slices.EqualFunc(p, path[:len(p)], strings.EqualFold)
	})
}

// parseColumnList reads a list of column paths, such as "a, b.c, `d.e`".
func parseColumnList(text string) (paths [][]string, err error) {
	var path []string
	for rest := text; ; rest = rest[1:] {
		var name string
		name, rest = cutName(strings.TrimSpace(rest))
		rest = strings.TrimSpace(rest)
		if name == "" || rest != "" && rest[0] != '.' && rest[0] != ',' {
			return nil, errors.New("want column names separated by commas")
		}
		path = append(path, name)
		if rest == "" {
			return append(paths, path), nil
		}
		if rest[0] == ',' {
			paths, path = append(paths, path), nil
		}
	}
}

// cutName splits off a bare or backquoted name, which is empty if there is none.
func cutName(text string) (name, rest string) {
	if !strings.HasPrefix(text, "`") {
		end := strings.IndexAny(text+",", ".,`")
		return strings.TrimSpace(text[:end]), text[end:]
	}
	for i := 1; i < len(text); i++ {
		if strings.HasPrefix(text[i:], "``") {
			i++
		} else if text[i] == '`' {
			return strings.ReplaceAll(text[1:i], "``", "`"), text[i+1:]
		}
	}
	return "", text
}

// statsValue appends one statistic of a column, or returns false to leave it out.
type statsValue func(dst []byte, column *parquetio.ColumnStats) ([]byte, bool)

// formatStats returns the statistics of a file as the log holds them.
func formatStats(fields []statsField, rows int64, columns []parquetio.ColumnStats) string {
	byPath := make(map[string]*parquetio.ColumnStats, len(columns))
	for i := range columns {
		byPath[pathKey(columns[i].Path)] = &columns[i]
	}
	out := strconv.AppendInt(append(make([]byte, 0, 512), `{"numRecords":`...), rows, 10)
	section := func(name string, value statsValue) {
		if longer, ok := appendSection(appendName(append(out, ','), name), fields, byPath, value); ok {
			out = longer
		}
	}
	section("minValues", appendMinimum)
	section("maxValues", appendMaximum)
	section("nullCount", func(dst []byte, column *parquetio.ColumnStats) ([]byte, bool) {
		return strconv.AppendInt(dst, column.Nulls, 10), true
	})
	return string(append(out, '}'))
}

// appendSection appends an object that mirrors the fields, or returns false if it would be empty.
func appendSection(dst []byte, fields []statsField, columns map[string]*parquetio.ColumnStats, value statsValue) ([]byte, bool) {
	separator := byte('{')
	for _, f := range fields {
		longer, ok := appendName(append(dst, separator), f.name), false
		if f.children != nil {
			longer, ok = appendSection(longer, f.children, columns, value)
		} else if column := columns[f.key]; column != nil {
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
