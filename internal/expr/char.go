package expr

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/txlog/schema"
)

// SizedString is the declared type of a string: string, char(n) or varchar(n).
type SizedString struct {
	Name   string // as declared, or empty for a plain string
	Length int
}

var declaredString = regexp.MustCompile(`(?i)(?:^|:)\s*(string|(?:var)?char\(\s*(\d+)\s*\))[^:]*$`)

// SizedStrings finds the string types, in order, in a type as Spark spells it:
// struct<a:char(2),b:array<string>>.
func SizedStrings(declared string) (found []SizedString) {
	for _, part := range strings.FieldsFunc(declared, func(r rune) bool { return strings.ContainsRune("<,>", r) }) {
		if match := declaredString.FindStringSubmatch(part); match != nil {
			var s SizedString
			if length, err := strconv.Atoi(match[2]); err == nil {
				s = SizedString{match[1], length}
			}
			found = append(found, s)
		}
	}
	return found
}

// Padding says to what length spaces fill each char(n) string in a column. Files
// hold such strings with or without them, so an expression pads what it reads.
// The zero value pads nothing.
type Padding struct {
	length   int
	children []Padding // nil if none of them pads
}

// PaddingOf returns the padding of a top-level column, which is where Spark
// looks for the lengths of all the strings inside.
func PaddingOf(f schema.Field) Padding {
	declared, _ := f.Text(deltakey.SizedType)
	rest := SizedStrings(declared)
	var describe func(schema.Type) Padding
	describe = func(t schema.Type) (p Padding) {
		if t.Kind == schema.String && len(rest) > 0 {
			if strings.HasPrefix(strings.ToLower(rest[0].Name), "char") {
				p.length = rest[0].Length
			}
			rest = rest[1:]
		}
		for _, inner := range t.Fields {
			p.children = append(p.children, describe(inner.Type))
		}
		if !slices.ContainsFunc(p.children, Padding.pads) {
			p.children = nil
		}
		return p
	}
	return describe(f.Type)
}

func (p Padding) pads() bool { return p.length > 0 || p.children != nil }

// widest returns the longer length for each string that both pad.
func (p Padding) widest(q Padding) (wide Padding) {
	if p.length > 0 && q.length > 0 {
		wide.length = max(p.length, q.length)
	}
	for i := range min(len(p.children), len(q.children)) {
		wide.children = append(wide.children, p.children[i].widest(q.children[i]))
	}
	return wide
}

// Apply returns the padded values of c, which it leaves unchanged.
func (p Padding) Apply(c *batch.Column) (*batch.Column, error) {
	if !p.pads() {
		return c, nil
	}
	out := *c
	out.Children = slices.Clone(c.Children)
	for i, child := range p.children[:min(len(p.children), len(c.Children))] {
		var err error
		if out.Children[i], err = child.Apply(c.Children[i]); err != nil {
			return nil, err
		}
	}
	if p.length == 0 || c.Type.Kind != schema.String {
		return &out, nil
	}
	out.Bytes, out.Offsets = nil, make([]int32, 1, c.Len+1)
	for i := range c.Len {
		if value := c.BytesAt(i); !c.IsNull(i) {
			if p.length > maxColumnSize-len(out.Bytes) {
				return nil, errColumnSize
			}
			out.Bytes = append(out.Bytes, value...)
			for range p.length - utf8.RuneCount(value) {
				out.Bytes = append(out.Bytes, ' ')
			}
		}
		out.Offsets = append(out.Offsets, int32(len(out.Bytes)))
	}
	return &out, nil
}

// reading returns a reference that pads the stored values. It stays a
// reference, so that files are still skipped by it.
func (p Padding) reading(stored *node) *node {
	if !p.pads() {
		return stored
	}
	padded := *stored
	padded.eval = func(f *frame) (*batch.Column, error) {
		c, err := stored.eval(f)
		if err == nil {
			c, err = p.Apply(c)
		}
		return c, f.locate(err)
	}
	return &padded
}

// lengthening returns the node that pads any value.
func (p Padding) lengthening(n *node) *node {
	return apply(node{typ: n.typ, args: []*node{n}}, func(args []*batch.Column) (*batch.Column, error) { return p.Apply(args[0]) })
}

// padding returns that of a column, or of a struct field in one.
func (b *binder) padding(path []string) Padding {
	f := b.schema[b.schema.Index(path[0])]
	p := PaddingOf(f)
	for _, name := range path[1:] {
		if p.children == nil {
			break
		}
		i := f.Type.Fields.Index(name)
		p, f = p.children[i], f.Type.Fields[i]
	}
	return p
}

// "between" marks a column as the subject of BETWEEN, whose bounds Spark does not pad.
var charFunctions = catalog{"between": {1, 1, true, func(args []*node) (*node, error) { return args[0], nil }}}

var comparisons = strings.Fields("= == <> != < <= > >= <=> equal_null in")

// padOperands brings the operands of a comparison to one length where Spark
// does: if all are plain char columns, or one is and the rest are constant strings.
func (b *binder) padOperands(tree *syntax, args []*node) {
	if tree.form != formCall || !slices.Contains(comparisons, tree.text) {
		return
	}
	var wide Padding
	lengths, columns := make([]int, len(args)), 0
	for i, arg := range args {
		switch {
		case tree.args[i].form == formColumn && arg.path != nil:
			p := b.padding(arg.path)
			if columns++; columns == 1 {
				wide = p
			}
			wide, lengths[i] = wide.widest(p), p.length
		case arg.value != nil && arg.typ.Kind == schema.String && (i > 0 || tree.text != "in"):
			lengths[i] = utf8.RuneCount(arg.value.BytesAt(0))
		default:
			return
		}
	}
	if columns < len(args) {
		if columns != 1 || wide.length == 0 || tree.text == "in" && args[0].path == nil {
			return
		}
		wide.length = slices.Max(lengths)
	}
	for i, arg := range args {
		if lengths[i] < wide.length || wide.children != nil {
			args[i] = wide.lengthening(arg)
		}
	}
}

// trimming says what rtrim around a char column would do to a comparison. Of several, the greatest counts.
type trimming uint8

const (
	trimIsNeedless trimming = iota
	trimStandsForPadding
	trimChangesMeaning
)

// noteTrimming takes a comparison's operands before and after padding. With rtrim in
// its place, a stored rule means the same to writers that pad nothing.
func (b *binder) noteTrimming(tree *syntax, given, padded []*node) {
	if b.trimmings == nil || tree.form != formCall || !slices.Contains(comparisons, tree.text) {
		return
	}
	effect := trimStandsForPadding
	if slices.Equal(given, padded) {
		effect = trimIsNeedless
	}
	for i, arg := range given {
		isChar := tree.args[i].form == formColumn && arg.path != nil && b.padding(arg.path).length > 0
		isBare := arg.value != nil && arg.typ.Kind == schema.String && !bytes.HasSuffix(arg.value.BytesAt(0), []byte(" "))
		if !isChar && !isBare || slices.Contains([]string{"<", "<=", ">", ">="}, tree.text) {
			effect = trimChangesMeaning
		}
	}
	for _, arg := range tree.args {
		if arg.form == formColumn {
			b.trimmings[arg.end] = max(b.trimmings[arg.end], effect)
		}
	}
}
