package expr

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/deltafs/deltafs/txlog/schema"
)

// respelling is a stretch of the source that not every Spark reads: a type, or
// an operator that is newer than the function which it stands for.
type respelling struct {
	start, end int    // byte offsets
	function   string // empty for a type
	operator   token
}

var shiftFunctions = map[string]string{"<<": "shiftleft", ">>": "shiftright", ">>>": "shiftrightunsigned"}

// note records a respelling of what the parser has read from first on.
func (p *parser) note(first token, function string, operator token) {
	p.respellings = append(p.respellings, respelling{first.start, p.consumed, function, operator})
}

// Portable returns the expression in a spelling that every Spark reads alike,
// for storing in a table. It changes only the tokens that need it, and refuses
// what Spark would not take in any spelling.
func (e *Expr) Portable() (string, error) {
	tokens, err := tokenize(e.text)
	if err == nil {
		err = checkParts(e.text, e.schema, checkSparkTypes)
	}
	b := newBinder(e.schema, "")
	if b.spellings, b.trimmings = map[int]string{}, map[int]trimming{}; err == nil {
		_, err = b.compile(e.text)
	}
	if err != nil {
		return "", err
	}
	p := &parser{source: e.text, tokens: tokens}
	p.expression()
	// By byte offset: text to put before a token, in its place and after it.
	before, instead, after := map[int]string{}, map[int]string{}, map[int]string{}
	typeEnds := map[int]int{}
	for _, r := range p.respellings {
		if r.function == "" {
			if t, err := schema.ParseType(e.text[r.start:r.end]); err == nil {
				instead[r.start], typeEnds[r.start] = TypeName(t), r.end
			}
			continue
		}
		before[r.start], instead[r.operator.start], after[r.end] = r.function+"("+before[r.start], ",", after[r.end]+")"
		if r.operator.is("::") {
			instead[r.operator.start] = "AS"
		}
	}
	var out strings.Builder
	compared := false // the next token follows a comparison, or is in a list of strings after one
	for end, last := 0, ""; tokens[0].kind != tokenEnd; {
		t := tokens[0]
		tokens = tokens[1:]
		for ; tokens[0].kind != tokenEnd && tokens[0].end <= typeEnds[t.start]; tokens = tokens[1:] {
			t.end = tokens[0].end
		}
		// Adjacent strings are one.
		for ; t.kind == tokenString && tokens[0].kind == tokenString; tokens = tokens[1:] {
			t.text, t.end = t.text+tokens[0].text, tokens[0].end
		}
		text, ok := instead[t.start]
		if !ok {
			source := e.text[t.start:t.end]
			if name, ok := b.spellings[t.end]; ok {
				t.text, source = name, name
			}
			if text = spellToken(t, source, compared); b.trimmings[t.end] == trimStandsForPadding {
				text = "rtrim(" + text + ")"
			}
		}
		compared = slices.ContainsFunc(comparisonTokens, t.is) || compared && (t.kind == tokenString || t.is("(") || t.is(","))
		text = before[t.start] + text + after[t.end]
		if last != "" && text != "," && (t.start > end || text == "AS" || last == "AS" || before[t.start] != "" && last != "(") {
			out.WriteByte(' ')
		}
		out.WriteString(text)
		end, last = t.end, text
	}
	return out.String(), nil
}

// noteSpelling records how the schema spells a column or a field, since delta-rs finds it in no other case.
func (b *binder) noteSpelling(tree *syntax, args []*node) {
	var scope schema.Schema
	switch {
	case b.spellings == nil:
	case tree.form == formColumn:
		scope = b.schema
	case tree.form == formField && args[0].typ.Kind == schema.Struct:
		scope = args[0].typ.Fields
	case tree.form == formCall && tree.text == "struct":
		for _, arg := range tree.args {
			delete(b.spellings, arg.end) // as written, it names a field of the result
		}
	}
	if i := scope.Index(tree.text); i >= 0 {
		b.spellings[tree.end] = scope[i].Name
	}
}

var comparisonTokens = strings.Fields("= == <> != < <= > >= <=> in like ilike")

func spellToken(t token, source string, compared bool) string {
	switch {
	case t.kind == tokenString && compared && strings.Contains(t.text, "'"):
		// delta-rs cannot parse an escaped quote. Elsewhere, a call may not be able to stand for a literal.
		parts := strings.Split(t.text, "'")
		for i, part := range parts {
			parts[i] = spellString(part)
		}
		return "concat(" + strings.Join(parts, ", chr(39), ") + ")"
	case t.kind == tokenString:
		return spellString(t.text)
	case t.kind == tokenName, t.kind == tokenWord && !isPlainName(t.text):
		return backticks(t.text)
	}
	return source
}

// spellString avoids the doubled quote, which Spark before 4.1 drops, and "${",
// which Spark replaces by a variable's value.
func spellString(value string) string {
	out := []byte{'\''}
	for i, r := range value {
		switch {
		case r == '\'', r == '\\', r == '{' && strings.HasSuffix(value[:i], "$"):
			out = append(out, '\\', byte(r))
		case unicode.IsControl(r):
			out = fmt.Appendf(out, `\u%04X`, r)
		default:
			out = append(out, string(r)...)
		}
	}
	return string(out) + "'"
}

func isPlainName(name string) bool {
	return name != "" && !isDigit(name[0]) && !strings.ContainsFunc(name, func(r rune) bool {
		return r > unicode.MaxASCII || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}

func backticks(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

var sqlTypeNames = map[schema.Kind]string{schema.Byte: "tinyint", schema.Short: "smallint", schema.Integer: "int", schema.Long: "bigint"}

// TypeName spells a type as every Spark reads it.
func TypeName(t schema.Type) string {
	return spellType(t, strings.Clone, func(name string) string { return backticks(name) + ":" }, ",")
}
