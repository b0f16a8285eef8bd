package viewdef

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const maxFileSize = 1 << 20

// ReadFile returns enough of a views file for Parse.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

// Parse reads a views file. An error names the line of the first mistake.
func Parse(data []byte) (map[string]*View, error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("it is longer than the limit of %d MiB", maxFileSize>>20)
	}
	data = []byte(strings.TrimPrefix(string(data), "\ufeff"))
	var document map[string]any
	if err := toml.Unmarshal(data, &document); err != nil {
		if decoding, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := decoding.Position()
			return nil, fmt.Errorf("line %d: %s", line, syntaxMistake(err, data, line))
		}
		return nil, err
	}
	lines, views := keyLines(data), map[string]*View{}
	for _, name := range lines.inOrder("", document) {
		d := &definition{View: &View{Name: name}}
		d.keys, _ = document[name].(map[string]any)
		if key, err := d.build(lines.inOrder(name, d.keys)); err != nil {
			line := cmp.Or(lines[[2]string{name, key}], lines[[2]string{"", name}])
			return nil, fmt.Errorf("line %d: %s: %w", line, strings.TrimSuffix(name+"."+key, "."), err)
		}
		views[name] = d.View
	}
	return views, nil
}

// bareText matches a line whose value is text without quotes, as in an INI file.
var bareText = regexp.MustCompile(`^\s*(\w+)\s*=\s*([^\s"'\[{#\d][^"'#\\]*?)\s*(?:#.*)?$`)

// syntaxMistake words an error of the TOML parser, which takes format = fixed for a misspelt false.
func syntaxMistake(err error, data []byte, line int) string {
	if lines := strings.Split(string(data), "\n"); line >= 1 && line <= len(lines) {
		if m := bareText.FindStringSubmatch(lines[line-1]); m != nil && !slices.Contains([]string{"true", "false"}, strings.ToLower(m[2])) {
			return fmt.Sprintf("text needs quotes, as in %s = %.80q", m[1], m[2])
		}
	}
	return strings.TrimPrefix(err.Error(), "toml: ")
}

// lineIndex has the line of each key, by its table and its name. The top table has no name.
type lineIndex map[[2]string]int

func keyLines(data []byte) lineIndex {
	lines, line, counted := lineIndex{}, 1, 0
	var p unstable.Parser
	var table []string
	for p.Reset(data); p.NextExpression(); {
		node, path := p.Expression(), slices.Clip(table)
		if node.Kind != unstable.KeyValue {
			path = nil
		}
		for keys := node.Key(); keys.Next(); {
			offset := int(keys.Node().Raw.Offset)
			line, counted = line+strings.Count(string(data[counted:offset]), "\n"), offset
			path = append(path, string(keys.Node().Data))
		}
		if node.Kind != unstable.KeyValue {
			table = path
		}
		for i, parent := 0, ""; i < min(2, len(path)); i, parent = i+1, path[i] {
			key := [2]string{parent, path[i]}
			lines[key] = cmp.Or(lines[key], line)
		}
	}
	return lines
}

func (lines lineIndex) inOrder(table string, keys map[string]any) []string {
	return slices.SortedFunc(maps.Keys(keys), func(a, b string) int {
		return cmp.Or(lines[[2]string{table, a}]-lines[[2]string{table, b}], strings.Compare(a, b))
	})
}

// listOf returns the elements of a TOML array, which must have some, all of one type.
func listOf[T any](value any, example string) ([]T, error) {
	elements, _ := value.([]any)
	var list []T
	for _, element := range elements {
		if v, ok := element.(T); ok {
			list = append(list, v)
		}
	}
	if len(list) == 0 || len(list) < len(elements) {
		return nil, errors.New("want a list such as " + example)
	}
	return list, nil
}

func oneOf(value string, choices ...string) (string, error) {
	if value = strings.ToLower(value); !slices.Contains(choices, value) {
		return "", errors.New("want one of " + strings.Join(choices, ", "))
	}
	return value, nil
}
