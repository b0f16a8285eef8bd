package expr

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/antchfx/xpath"

	"github.com/deltafs/deltafs/txlog/schema"
)

var xpathFunctions = catalog{
	"xpath":         xpathOf(stringArrayType, "", putNodeValues),
	"xpath_string":  xpathOf(stringType, "string", func(r *row, v any) error { return r.putString(fmt.Sprint(firstText(v))) }),
	"xpath_boolean": xpathOf(booleanType, "boolean", func(r *row, v any) error { return r.putBool(v == true) }),
	"xpath_double":  xpathNumber(doubleType), "xpath_number": xpathNumber(doubleType), "xpath_float": xpathNumber(floatType),
	"xpath_long": xpathNumber(longType), "xpath_int": xpathNumber(intType), "xpath_short": xpathNumber(shortType),
}

// xpathOf gives put the result of a path, after the named XPath function, if any, has converted it.
func xpathOf(t schema.Type, conversion string, put func(*row, any) error) function {
	return simple(t, func(r *row) (err error) {
		text, path := r.bytes(0), r.bytes(1)
		if len(text) == 0 || len(path) == 0 {
			return r.putNull()
		}
		if len(path) > maxPathLength {
			return fmt.Errorf("the XPath is longer than %d bytes", maxPathLength)
		}
		defer func() { // the library reports a mismatch of types by a panic
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the XPath %s cannot be evaluated: %v", quote(path), cause)
			}
		}()
		document, err := parseXML(text)
		if err != nil {
			return fmt.Errorf("the string %s cannot be read as XML: %w", quote(text), err)
		}
		result, err := evaluateXPath(string(path), document)
		if _, isNodes := result.([]*xmlNode); err == nil && conversion != "" && (!isNodes || t.Kind == schema.Boolean) {
			result, err = evaluateXPath(conversion+"("+string(path)+")", document)
		}
		if err != nil {
			return fmt.Errorf("the XPath %s is invalid: %w", quote(path), err)
		}
		return put(r, result)
	}, stringType, stringType)
}

const maxPathLength = 4096

// evaluateXPath gives a bool, a float64, a string, or nodes in the order of the document.
func evaluateXPath(path string, document *xmlNode) (any, error) {
	compiled, err := xpath.Compile(path)
	if err != nil {
		return nil, err
	}
	result := compiled.Evaluate(&xmlCursor{document, &xmlSearch{deadline: time.Now().Add(maxValueTime)}})
	selected, ok := result.(*xpath.NodeIterator)
	if !ok {
		return result, nil
	}
	found := map[*xmlNode]bool{}
	for selected.MoveNext() {
		found[selected.Current().(*xmlCursor).xmlNode] = true
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b *xmlNode) int { return slices.Compare(a.order(), b.order()) }), nil
}

// firstText turns nodes into the text of the first, and leaves other values alone.
func firstText(v any) any {
	nodes, ok := v.([]*xmlNode)
	if !ok {
		return v
	} else if len(nodes) == 0 {
		return ""
	}
	return string(nodes[0].appendText(nil))
}

// putNodeValues gives null for an element, which has no value of its own, and only the first piece of a text.
func putNodeValues(r *row, v any) error {
	nodes, ok := v.([]*xmlNode)
	if !ok {
		return fmt.Errorf("the XPath %s selects no nodes", quote(r.bytes(1)))
	}
	for _, n := range nodes {
		if n.pieces == nil {
			r.out.Children[0].AppendNull()
		} else {
			r.out.Children[0].AppendString(n.pieces[0])
		}
	}
	return r.putNested(nil)
}

var xpathNumberSyntax = regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)$`)

// xpathNumber narrows as Java does.
func xpathNumber(t schema.Type) function {
	return xpathOf(t, "", func(r *row, v any) error {
		x := math.NaN()
		switch v := firstText(v).(type) {
		case float64:
			x = v
		case bool:
			x = float64(toInt(v))
		case string:
			if v = strings.TrimSpace(v); xpathNumberSyntax.MatchString(v) {
				x, _ = strconv.ParseFloat(v, 64)
			}
		}
		switch whole := min(max(nearestLong(x), math.MinInt32), math.MaxInt32); t.Kind {
		case schema.Long:
			return r.putInt(nearestLong(x))
		case schema.Integer:
			return r.putInt(whole)
		case schema.Short:
			return r.putInt(int64(int16(whole)))
		}
		return r.putFloat(x)
	})
}
