package printable

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ in, line, text string }{
		{"é \\ \ufffd", "é \\ \ufffd", "é \\ \ufffd"},
		{"a\n\tb\r", `a\n\tb\r`, "a\n\tb\\r"},
		{"\x1b[2J\u009b\u202e\xff", `\x1b[2J\u009b\u202e\xff`, `\x1b[2J\u009b\u202e\xff`},
	} {
		if line, text := Line(c.in), Text(c.in); line != c.line || text != c.text {
			t.Errorf("%q shows as the line %q and the text %q", c.in, line, text)
		}
	}
}

func TestErrorIsOneLine(t *testing.T) {
	inner := errors.Join(errors.New("b\nc"), errors.New("d"))
	if got, want := Error(fmt.Errorf("a: %w", errors.Join(inner, errors.New("e")))), `a: b\nc; d; e`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestJSONKeepsItsLayout(t *testing.T) {
	if got, want := JSON("[\n\"é\x7f\u009b\u202e\"]"), "[\n"+`"é\u007f\u009b\u202e"]`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzLine(f *testing.F) {
	f.Add("\x1b[2J\n\xffa\u202eb")
	f.Fuzz(func(t *testing.T, s string) {
		if shown := Line(s); !utf8.ValidString(shown) || strings.ContainsFunc(shown, unicode.IsControl) || Line(shown) != shown {
			t.Errorf("Line(%q) = %q", s, shown)
		}
	})
}
