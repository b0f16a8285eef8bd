package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// scanner splits a column list into tokens. After the first error it yields
// only the empty token, so that every loop over it ends.
type scanner struct {
	text string
	pos  int
	err  error
}

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func (s *scanner) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

func (s *scanner) want(what string) {
	found := "the end"
	if token := s.peek(); token != "" {
		found = strconv.Quote(token)
	}
	s.fail("expected %s at character %d, found %s", what, s.pos+1, found)
}

// peek skips spaces and returns the next word, or else the next byte.
func (s *scanner) peek() string {
	if s.err != nil {
		return ""
	}
	rest := strings.TrimLeftFunc(s.text[s.pos:], unicode.IsSpace)
	s.pos = len(s.text) - len(rest)
	word := len(rest) - len(strings.TrimLeftFunc(rest, isWordRune))
	return rest[:min(max(word, 1), len(rest))]
}

func (s *scanner) accept(token string) bool {
	next := s.peek()
	if !strings.EqualFold(next, token) {
		return false
	}
	s.pos += len(next)
	return true
}

func (s *scanner) expect(tokens ...string) {
	for _, token := range tokens {
		if !s.accept(token) {
			s.want(strconv.Quote(token))
		}
	}
}

func (s *scanner) end() {
	if s.peek() != "" {
		s.want("a comma or the end")
	}
}

func (s *scanner) word(what string) string {
	token := s.peek()
	if !strings.ContainsFunc(token, isWordRune) {
		s.want(what)
		return ""
	}
	s.pos += len(token)
	return token
}

func (s *scanner) name() string {
	if token := s.peek(); token == "`" || token == `"` {
		return s.quoted(token[0])
	}
	return s.word("a column name")
}

func (s *scanner) integer() int64 {
	sign := ""
	if s.accept("-") {
		sign = "-"
	}
	digits := s.word("an integer")
	n, err := strconv.ParseInt(sign+digits, 10, 64)
	if err != nil {
		s.fail("%q is not an integer", sign+digits)
	}
	return n
}

// quoted reads text between quotes. A doubled quote stands for one, and in
// single quotes a backslash protects the next character.
func (s *scanner) quoted(quote byte) string {
	s.expect(string(quote))
	var out []byte
	for s.err == nil && s.pos < len(s.text) {
		c := s.text[s.pos]
		s.pos++
		more := s.pos < len(s.text)
		if more && (c == quote && s.text[s.pos] == quote || c == '\\' && quote == '\'') {
			c = s.text[s.pos]
			s.pos++
		} else if c == quote {
			return string(out)
		}
		out = append(out, c)
	}
	s.fail("the quote %c is not closed", quote)
	return ""
}

// expression returns the text up to the first of stops that stands outside
// quotes and parentheses.
func (s *scanner) expression(stops ...string) string {
	s.peek()
	start, depth := s.pos, 0
	for token := s.peek(); token != ""; token = s.peek() {
		if depth == 0 && slices.Contains(stops, strings.ToLower(token)) {
			break
		}
		switch token {
		case "'", `"`, "`":
			s.quoted(token[0])
			continue
		case "(":
			depth++
		case ")":
			depth--
		}
		s.pos += len(token)
	}
	if s.pos == start {
		s.want("an expression")
	}
	return strings.TrimSpace(s.text[start:s.pos])
}
