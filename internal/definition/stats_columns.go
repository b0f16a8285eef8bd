package definition

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/txlog/schema"
)

const defaultIndexedColumns = 32

// StatsFields picks the columns that delta.dataSkippingStatsColumns names, or
// else the first delta.dataSkippingNumIndexedCols leaves, and in either case
// the clustering columns.
func StatsFields(s rules.Shape) []filestats.Field {
	remaining, err := strconv.Atoi(s.Properties[deltakey.IndexedColumns])
	if err != nil {
		remaining = defaultIndexedColumns
	} else if remaining < 0 {
		remaining = math.MaxInt
	}
	named, err := parseColumnList(s.Properties[deltakey.StatsColumns])
	if err == nil {
		remaining = 0
	}
	clustering := s.ClusteringColumns()

	var choose func(fields schema.Schema, logical, stored []string) []filestats.Field
	choose = func(fields schema.Schema, logical, stored []string) (chosen []filestats.Field) {
		for _, f := range fields {
			name := f.StoredName(s.Mapping)
			logical, stored := append(slices.Clip(logical), f.Name), append(slices.Clip(stored), name)
			if f.Type.IsUserDefined() { // one column to Spark, without bounds
				remaining--
				continue
			}
			if f.Type.Kind == schema.Struct {
				if children := choose(f.Type.Fields, logical, stored); children != nil {
					chosen = append(chosen, filestats.Field{Name: name, Children: children})
				}
				continue
			}
			if remaining > 0 || covers(named, logical) || covers(clustering, stored) {
				chosen = append(chosen, filestats.Field{Name: name, Key: filestats.PathKey(logical)})
			}
			remaining--
		}
		return chosen
	}
	return choose(s.DataColumns(), nil, nil)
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

var bareName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// statsColumns checks a list of columns for statistics, and returns it spelt as the schema is.
func (d *Draft) statsColumns(text string) (string, error) {
	paths, err := parseColumnList(text)
	if err != nil {
		return "", err
	}
	spelt := make([]string, len(paths))
	for n, path := range paths {
		t, names := schema.StructOf(d.DataColumns()...), make([]string, len(path))
		for depth, name := range path {
			i := t.Fields.Index(name)
			if t.Kind != schema.Struct || t.IsUserDefined() || i < 0 {
				return "", fmt.Errorf("data files have no column %q", rules.Dotted(path))
			}
			if names[depth] = t.Fields[i].Name; !bareName.MatchString(names[depth]) {
				names[depth] = "`" + strings.ReplaceAll(names[depth], "`", "``") + "`"
			}
			t = t.Fields[i].Type
		}
		if len(path) == 1 && !sparkSkipsBy(t) {
			return "", fmt.Errorf("column %q is of type %s, which Spark refuses there", path[0], t)
		}
		if covers(paths[:n], path) || covers(paths[n+1:], path) {
			return "", fmt.Errorf("it covers %q twice", rules.Dotted(path))
		}
		spelt[n] = rules.Dotted(names)
	}
	return strings.Join(spelt, ","), nil
}

func sparkSkipsBy(t schema.Type) bool {
	others := []schema.Kind{schema.Void, schema.Boolean, schema.Binary, schema.Variant, schema.Array, schema.Map}
	return !t.IsUserDefined() && !slices.Contains(others, t.Kind)
}
