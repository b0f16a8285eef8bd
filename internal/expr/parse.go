package expr

import (
	"fmt"
	"slices"
	"strings"
)

// form is the shape of a syntax tree.
type form uint8

const (
	formCall    form = iota // the function or operator text, applied to args
	formColumn              // the column named text
	formField               // the field named text of args[0]
	formNumber              // a number as written
	formString              // a string
	formQuoted              // a string in double quotes
	formKeyword             // TRUE, FALSE or NULL
	formCast                // args[0] as the type text
	formTryCast
)

// syntax is a parsed expression whose names are not yet resolved. Operators and
// special forms are calls with names that no function can have, such as "+".
type syntax struct {
	form form
	text string
	args []*syntax
	end  int // for a column or a field, the offset at which its name ends in the source
}

func call(name string, args ...*syntax) *syntax {
	return &syntax{form: formCall, text: name, args: args}
}
func stringSyntax(text string) *syntax { return &syntax{form: formString, text: text} }

var errTooDeep = fmt.Errorf("the expression is nested more than %d deep", maxDepth)

// parser is a recursive descent parser. After its first error it sees only the
// end of the input, so every rule returns promptly without checking for one.
type parser struct {
	source string
	tokens []token
	depth  int
	err    error

	consumed    int // the offset at which the last token ended
	respellings []respelling
}

func parse(source string) (*syntax, error) {
	tokens, err := tokenize(source)
	if err != nil {
		return nil, err
	}
	p := &parser{source: source, tokens: tokens}
	tree := p.expression()
	if p.peek().kind != tokenEnd {
		p.expected("an operator")
	}
	return tree, p.err
}

func (p *parser) peek() token { return p.tokens[0] }

// ahead returns the token n places after the next one.
func (p *parser) ahead(n int) token { return p.tokens[min(n, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.tokens[0]
	p.consumed = t.end
	if len(p.tokens) > 1 {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (t token) is(text string) bool {
	return (t.kind == tokenWord || t.kind == tokenSymbol) && strings.EqualFold(t.text, text)
}

// accept consumes the next token if it is one of choices, and returns which.
func (p *parser) accept(choices ...string) string {
	for _, choice := range choices {
		if p.peek().is(choice) {
			p.next()
			return choice
		}
	}
	return ""
}

func (p *parser) skip(text string) bool { return p.accept(text) != "" }

func (p *parser) expect(text string) {
	if !p.skip(text) {
		p.expected(strings.ToUpper(text))
	}
}

func (p *parser) expected(what string) {
	t := p.peek()
	if t.kind == tokenEnd {
		p.fail(fmt.Errorf("expected %s at the end", what))
		return
	}
	p.fail(syntaxError(p.source, t.start, "expected %s but found %.40q", what, p.source[t.start:t.end]))
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
	p.tokens = p.tokens[len(p.tokens)-1:]
}

// nested runs a rule that may recurse, within the limit on depth.
func (p *parser) nested(rule func() *syntax) *syntax {
	if p.depth >= maxDepth {
		p.fail(errTooDeep)
		return &syntax{}
	}
	p.depth++
	defer func() { p.depth-- }()
	return rule()
}

func (p *parser) expression() *syntax {
	return p.nested(func() *syntax {
		if tree := p.lambda(); tree != nil {
			return tree
		}
		return p.chain("or", func() *syntax { return p.chain("and", p.negation) })
	})
}

// chain parses AND or OR as one call, so that a long list is not a deep tree.
func (p *parser) chain(word string, operand func() *syntax) *syntax {
	args := []*syntax{operand()}
	for p.skip(word) {
		args = append(args, operand())
	}
	if len(args) == 1 {
		return args[0]
	}
	return call(word, args...)
}

func (p *parser) negation() *syntax {
	if p.accept("not", "!") != "" {
		return call("not", p.nested(p.negation))
	}
	return p.predicate()
}

func negate(negated bool, tree *syntax) *syntax {
	if negated {
		return call("not", tree)
	}
	return tree
}

func (p *parser) predicate() *syntax {
	left := p.value()
	if p.skip("is") {
		negated := p.skip("not")
		return negate(negated, p.isTest(left))
	}
	negated := p.skip("not")
	switch word := p.accept("between", "in", "like", "ilike", "rlike", "regexp"); word {
	case "between":
		if left.form == formColumn {
			left = call("between", left)
		}
		low := p.value()
		p.expect("and")
		return negate(negated, call("and", call(">=", left, low), call("<=", left, p.value())))
	case "in":
		p.expect("(")
		return negate(negated, call("in", append([]*syntax{left}, p.list()...)...))
	case "like", "ilike":
		return p.like(word, left, negated)
	case "rlike", "regexp":
		return negate(negated, call(word, left, p.value()))
	}
	if negated {
		p.expected("BETWEEN, IN, LIKE or RLIKE")
	}
	return left
}

func (p *parser) isTest(left *syntax) *syntax {
	switch word := p.accept("null", "unknown", "true", "false", "distinct"); word {
	case "null":
		return call("isnull", left)
	case "unknown":
		return call("is unknown", left)
	case "true", "false":
		return call("<=>", left, &syntax{form: formKeyword, text: word})
	case "distinct":
		p.expect("from")
		return call("not", call("<=>", left, p.value()))
	}
	p.expected("NULL, TRUE, FALSE or DISTINCT FROM")
	return left
}

// like applies NOT to each pattern of ANY and ALL, and not to the whole.
func (p *parser) like(word string, left *syntax, negated bool) *syntax {
	if p.ahead(1).is("(") {
		if quantifier := p.accept("any", "some", "all"); quantifier != "" {
			p.expect("(")
			tests := p.list()
			for i, pattern := range tests {
				tests[i] = negate(negated, call(word, left, pattern))
			}
			if quantifier == "all" {
				return call("and", tests...)
			}
			return call("or", tests...)
		}
	}
	test := call(word, left, p.value())
	if p.skip("escape") {
		test.args = append(test.args, p.value())
	}
	return negate(negated, test)
}

// list parses one or more expressions and the closing parenthesis.
func (p *parser) list() []*syntax {
	items := []*syntax{p.expression()}
	for p.skip(",") {
		items = append(items, p.expression())
	}
	p.expect(")")
	return items
}

// precedence lists the binary operators, loosest first.
var precedence = [][]string{
	{"=", "==", "<=>", "<>", "!=", "<", "<=", ">", ">=", "!<", "!>"},
	{"|"}, {"^"}, {"&"}, {"<<", ">>", ">>>"},
	{"+", "-", "||"},
	{"*", "/", "%", "div"},
}

func (p *parser) value() *syntax { return p.binary(0) }

func (p *parser) binary(level int) *syntax {
	if level == len(precedence) {
		return p.unary()
	}
	first := p.peek()
	left := p.binary(level + 1)
	for slices.ContainsFunc(precedence[level], p.peek().is) {
		operator := p.next()
		left = call(strings.ToLower(operator.text), left, p.binary(level+1))
		if function, ok := shiftFunctions[operator.text]; ok {
			p.note(first, function, operator)
		}
	}
	return left
}

func (p *parser) unary() *syntax {
	first := p.peek()
	switch p.accept("-", "+", "~") {
	case "-":
		if p.peek().kind == tokenNumber { // one literal, so that the least integer keeps its type
			return p.suffixes(first, &syntax{form: formNumber, text: "-" + p.next().text})
		}
		return call("negative", p.nested(p.unary))
	case "+":
		return call("positive", p.nested(p.unary))
	case "~":
		return call("~", p.nested(p.unary))
	}
	return p.suffixes(first, p.primary())
}

func (p *parser) suffixes(first token, tree *syntax) *syntax {
	for {
		operator := p.peek()
		switch p.accept(".", "[", "::") {
		case ".":
			tree = &syntax{form: formField, text: p.name(), args: []*syntax{tree}}
			tree.end = p.consumed
		case "[":
			tree = call("[]", tree, p.expression())
			p.expect("]")
		case "::":
			tree = &syntax{form: formCast, text: p.typeName(), args: []*syntax{tree}}
			p.note(first, "CAST", operator)
		default:
			return tree
		}
	}
}

func (p *parser) name() string {
	if kind := p.peek().kind; kind != tokenWord && kind != tokenName {
		p.expected("a name")
	}
	return p.next().text
}

// typeName returns the source of a type, such as decimal(5,2) or array<int>.
func (p *parser) typeName() string {
	first := p.peek()
	defer p.note(first, "", token{})
	name, end := strings.ToLower(p.name()), first.end
	if name == "interval" {
		if name += " " + p.name(); p.skip("to") {
			name += " to " + p.name()
		}
		return name
	}
	if !p.peek().is("(") && (!p.peek().is("<") || name != "array" && name != "map" && name != "struct") {
		return name
	}
	for open := 0; ; {
		t := p.next()
		if t.kind == tokenSymbol {
			open += strings.Count(t.text, "(") + strings.Count(t.text, "<") - strings.Count(t.text, ")") - strings.Count(t.text, ">")
		}
		if end = max(end, t.end); open <= 0 || t.kind == tokenEnd {
			return p.source[first.start:end]
		}
	}
}
