package expr

import (
	"slices"
	"strings"
)

// reserved words cannot name a column without backticks.
var reserved = strings.Fields("and or not is in between like rlike when then else select")

func (p *parser) primary() *syntax {
	switch t := p.peek(); {
	case t.kind == tokenNumber:
		return &syntax{form: formNumber, text: p.next().text}
	case t.kind == tokenString:
		return p.stringLiteral()
	case t.kind == tokenName:
		return &syntax{form: formColumn, text: p.next().text, end: t.end}
	case t.kind == tokenWord && (p.ahead(1).is("(") || !slices.ContainsFunc(reserved, t.is)):
		return p.word()
	case p.skip("("):
		items := p.list()
		if len(items) > 1 {
			return call("struct", items...)
		}
		return items[0]
	}
	p.expected("a value")
	return &syntax{}
}

// stringLiteral joins adjacent strings.
func (p *parser) stringLiteral() *syntax {
	literal := stringSyntax("")
	if p.source[p.peek().start] == '"' {
		literal.form = formQuoted
	}
	var text strings.Builder
	for p.peek().kind == tokenString {
		text.WriteString(p.next().text)
	}
	literal.text = text.String()
	return literal
}

// word parses what starts with a bare word: most keywords are also fair names.
func (p *parser) word() *syntax {
	written := p.next().text
	word, after := strings.ToLower(written), p.peek()
	switch {
	case word == "true", word == "false", word == "null":
		return &syntax{form: formKeyword, text: word}
	case word == "case":
		return p.caseExpression()
	case word == "interval" && p.atQuantity():
		return p.interval()
	case after.kind == tokenString && word == "x":
		return call("binary literal", p.stringLiteral())
	case after.kind == tokenString && (word == "date" || strings.HasPrefix(word, "timestamp")):
		return call("typed literal", &syntax{form: formCast, text: word, args: []*syntax{p.stringLiteral()}})
	case p.skip("("):
		return p.arguments(word)
	}
	return &syntax{form: formColumn, text: written, end: p.consumed}
}

// caseExpression gives "case when" its conditions and results in turn, then ELSE.
func (p *parser) caseExpression() *syntax {
	var subject *syntax
	if !p.peek().is("when") {
		subject = p.expression()
	}
	var args []*syntax
	for p.expect("when"); ; {
		condition := p.expression()
		if subject != nil {
			condition = call("=", subject, condition)
		}
		p.expect("then")
		args = append(args, condition, p.expression())
		if !p.skip("when") {
			break
		}
	}
	otherwise := &syntax{form: formKeyword, text: "null"}
	if p.skip("else") {
		otherwise = p.expression()
	}
	p.expect("end")
	return call("case when", append(args, otherwise)...)
}

// atQuantity reports whether the amount of an interval comes next.
func (p *parser) atQuantity() bool {
	t := p.peek()
	if t.is("-") || t.is("+") {
		t = p.ahead(1)
		_, isUnit := timeUnit(p.ahead(2).text)
		return isUnit && (t.kind == tokenNumber || t.kind == tokenString)
	}
	return t.kind == tokenNumber || t.kind == tokenString
}

// interval gathers "INTERVAL 1 day '2' hours" and "INTERVAL '1 day'" into one text.
func (p *parser) interval() *syntax {
	var words []string
	for p.atQuantity() {
		words = append(words, p.accept("-", "+")+p.next().text)
		if _, isUnit := timeUnit(p.peek().text); !isUnit || p.peek().kind != tokenWord {
			break
		}
		words = append(words, p.next().text)
		if p.skip("to") {
			words = append(words, "to", p.name())
		}
	}
	return call("interval literal", stringSyntax(strings.Join(words, " ")))
}

// arguments parses a call after its opening parenthesis.
func (p *parser) arguments(name string) *syntax {
	if p.skip(")") {
		return call(name)
	}
	var tree *syntax
	switch name {
	case "cast", "try_cast":
		tree = &syntax{form: formCast, args: []*syntax{p.expression()}}
		if name == "try_cast" {
			tree.form = formTryCast
		}
		p.expect("as")
		tree.text = p.typeName()
	case "extract":
		field := stringSyntax(p.next().text)
		p.expect("from")
		tree = call("date_part", field, p.expression())
	case "struct":
		tree = p.structArguments()
	case "trim":
		tree = p.trimArguments()
	case "substring", "substr":
		tree = p.keywordArguments(name, "from", "for")
	case "overlay":
		tree = p.keywordArguments(name, "placing", "from", "for")
	case "position":
		tree = p.keywordArguments(name, "in")
	default:
		return p.plainArguments(name)
	}
	p.expect(")")
	return tree
}

// structArguments parses values, of which each may have "AS name".
func (p *parser) structArguments() *syntax {
	tree := call("struct")
	for more := true; more; more = p.skip(",") {
		value := p.expression()
		if p.skip("as") {
			value = call("field name", value, stringSyntax(p.name()))
		}
		tree.args = append(tree.args, value)
	}
	return tree
}

// unitFunctions maps the functions that may take a unit, as a bare word before
// two more arguments, to their meaning when they do.
var unitFunctions = map[string]string{
	"timestampadd": "timestampadd", "dateadd": "timestampadd", "date_add": "timestampadd",
	"timestampdiff": "timestampdiff", "timediff": "timestampdiff", "datediff": "timestampdiff", "date_diff": "timestampdiff",
}

func (p *parser) plainArguments(name string) *syntax {
	args := p.list()
	if withUnit, ok := unitFunctions[name]; ok && len(args) == 3 && args[0].form == formColumn {
		name, args[0] = withUnit, stringSyntax(args[0].text)
	}
	return call(name, args...)
}

// keywordArguments parses arguments that commas or the given keywords separate.
func (p *parser) keywordArguments(name string, keywords ...string) *syntax {
	args := []*syntax{p.nested(p.value)}
	for p.skip(",") || len(args) <= len(keywords) && p.skip(keywords[len(args)-1]) {
		args = append(args, p.nested(p.value))
	}
	return call(name, args...)
}

// trimArguments parses "[[BOTH|LEADING|TRAILING] [characters] FROM] text".
func (p *parser) trimArguments() *syntax {
	name := "trim"
	if !p.ahead(1).is(")") {
		switch p.accept("both", "leading", "trailing") {
		case "leading":
			name = "ltrim"
		case "trailing":
			name = "rtrim"
		}
	}
	p.skip("from")
	return p.keywordArguments(name, "from")
}
