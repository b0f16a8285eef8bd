package schema

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/deltafs/deltafs/internal/deltakey"
)

// sqlKinds holds SQL's other names for the primitive kinds.
var sqlKinds = map[string]Kind{
	"bool": Boolean, "tinyint": Byte, "smallint": Short, "int": Integer, "bigint": Long, "real": Float,
	"text": String, "timestamp_ltz": Timestamp, "timestampntz": TimestampNTZ, "null": Void,
}

// ParseDDL reads a SQL column list, such as "id long not null, tags array<string>".
// After its type, a column may have any of:
//
//	NOT NULL
//	COMMENT 'text'
//	DEFAULT expression
//	GENERATED ALWAYS AS (expression)
//	GENERATED {ALWAYS | BY DEFAULT} AS IDENTITY [([START WITH n] [INCREMENT BY n])]
//
// These, and the length of a char(n) or varchar(n) column, go into the field's
// metadata under the keys that Spark uses. Expressions are not checked here.
func ParseDDL(text string) (Schema, error) {
	p := &ddlParser{scanner{text: text}}
	if !utf8.ValidString(text) {
		p.fail("the text is not UTF-8")
	}
	fields := p.fields(0)
	p.end()
	if p.err != nil {
		return nil, fmt.Errorf("schema: %w", p.err)
	}
	return fields, nil
}

// ParseType reads one SQL type, such as "decimal(12,2)" or "map<string, int>".
func ParseType(text string) (Type, error) {
	p := &ddlParser{scanner{text: text}}
	t, _ := p.sqlType(0)
	p.end()
	return t, p.err
}

type ddlParser struct{ scanner }

func (p *ddlParser) fields(depth int) Schema {
	var fields Schema
	seen := map[string]bool{}
	for more := true; more && p.err == nil; more = p.accept(",") {
		f := Field{Name: p.name(), Nullable: true}
		folded := strings.ToLower(f.Name)
		if seen[folded] {
			p.fail("column %q appears twice, ignoring case", f.Name)
		}
		seen[folded] = true
		p.accept(":")
		var sized string
		if f.Type, sized = p.sqlType(depth + 1); sized != "" {
			f = f.With(deltakey.SizedType, sized)
		}
		fields = append(fields, p.options(f))
	}
	return fields
}

// sqlType also returns the spelling of a string type that has a length.
func (p *ddlParser) sqlType(depth int) (t Type, sized string) {
	if depth > MaxDepth {
		p.fail("%w", errTooDeep)
	}
	word := strings.ToLower(p.word("a type"))
	switch word {
	case "decimal", "numeric", "dec":
		return p.decimal(), ""
	case "char", "varchar":
		if p.accept("(") {
			length := p.integer()
			if sized = fmt.Sprintf("%s(%d)", word, length); length < 0 || length > math.MaxInt32 {
				p.fail("%s needs a length of 0 to %d", sized, math.MaxInt32)
			}
			p.expect(")")
		}
		return Type{Kind: String}, sized
	case "array", "map", "struct":
		p.expect("<")
		t = p.nested(word, depth)
		p.expect(">")
		return t, ""
	}
	if kind, ok := sqlKinds[word]; ok {
		return Type{Kind: kind}, ""
	}
	for kind, name := range kindNames {
		if name == word {
			return Type{Kind: Kind(kind)}, ""
		}
	}
	p.fail("unknown type %q", word)
	return Type{}, ""
}

func (p *ddlParser) nested(word string, depth int) Type {
	if word == "struct" {
		return StructOf(p.fields(depth)...)
	}
	first := p.element(depth)
	if word == "array" {
		return ArrayOf(first, true)
	}
	p.expect(",")
	return MapOf(first, p.element(depth), true)
}

func (p *ddlParser) element(depth int) Type {
	t, sized := p.sqlType(depth + 1)
	if sized != "" {
		p.fail("%s is not supported directly inside an array or a map: use string", sized)
	}
	return t
}

func (p *ddlParser) decimal() Type {
	precision, scale := int64(10), int64(0)
	if p.accept("(") {
		precision = p.integer()
		if p.accept(",") {
			scale = p.integer()
		}
		p.expect(")")
	}
	t, err := checkedDecimal(int(precision), int(scale))
	if err != nil {
		p.fail("%w", err)
	}
	return t
}

func (p *ddlParser) options(f Field) Field {
	for p.err == nil {
		switch {
		case p.accept("not"):
			p.expect("null")
			f.Nullable = false
		case p.accept("null"):
			f.Nullable = true
		case p.accept("comment"):
			f = f.With("comment", p.quoted('\''))
		case p.accept("default"):
			f = f.With(deltakey.Default, p.expression(",", ">", "not", "comment", "generated"))
		case p.accept("generated"):
			f = p.generated(f)
		default:
			return f
		}
	}
	return f
}

func (p *ddlParser) generated(f Field) Field {
	always := p.accept("always")
	if !always {
		p.expect("by", "default")
	}
	p.expect("as")
	if always && p.accept("(") {
		f = f.With(deltakey.Generated, p.expression(")"))
		p.expect(")")
		return f
	}
	p.expect("identity")
	start, step := int64(1), int64(1)
	if p.accept("(") {
		if p.accept("start") {
			p.expect("with")
			start = p.integer()
		}
		if p.accept("increment") {
			p.expect("by")
			step = p.integer()
		}
		p.expect(")")
	}
	return f.With(deltakey.IdentityStart, start).With(deltakey.IdentityStep, step).
		With(deltakey.IdentityExplicit, !always)
}
