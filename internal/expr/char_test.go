package expr

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

// The values are those of Spark 4.0.1.
func TestCharIsPadded(t *testing.T) {
	s := testkit.Schema(t, "c char(4), d char(2), v varchar(4), s string, st struct<c string>, su struct<c string>, ar array<string>, m map<string,string>")
	for i, declared := range []string{"struct<c:char(3)>", "struct<c:char(2)>", "array<char(2)>", "map<char(2),char(3)>"} {
		s[4+i] = s[4+i].With(deltakey.SizedType, declared)
	}
	b := testkit.Batch(t, s, []any{"a", "a", "a", "a", []any{"x"}, []any{"x"}, []any{"a"}, []batch.MapEntry{{Key: "k", Value: "v"}}}, make([]any, len(s)))
	for want, conditions := range map[string]string{
		"true": `c = 'a'; 'a' = c; c = 'a     '; c = d; c in ('a'); c in ('b', 'a      '); c in (d); c <=> 'a'; equal_null(c, 'a'); (c) = 'a'
			; c = concat('a', ''); c <= 'a'; case c when 'a' then true end; length(c) = 4; c || '|' = 'a   |'; c like 'a %'
			; st.c = 'x  '; st = su; m['k '] = 'v  '; m['k'] is null; ar[0] = 'a '; nullif(c, 'a') = 'a   '; length(v) = 1`,
		"false": `c <> 'a'; c > 'a'; c not in ('a'); c = v; c = s; c in (d, 'zz'); c in (s, d); c between 'a' and 'a'; c like 'a'
			; st.c = 'x'; ar[0] = 'a'; array_contains(ar, 'a'); cast(c as string) = 'a'; c is distinct from 'a'; v = 'a '`,
	} {
		for text := range strings.SplitSeq(conditions, ";") {
			if got := describe(text, b); !strings.HasPrefix(got, "boolean: "+want+" |") {
				t.Errorf("%s: got %s, want %s", text, got, want)
			}
		}
	}
	if got := describe("length(c) + length(st.c)", b); got != "integer: 7 | null" {
		t.Errorf("a null stays null, but got %s", got)
	}
}

func TestSkippingNeverMissesAPaddedValue(t *testing.T) {
	s, random := testkit.Schema(t, "c char(3)"), rand.New(rand.NewPCG(6, 6))
	word := func(most int) (text string) {
		for range random.IntN(most + 1) {
			text += []string{"a", "é", " ", "\t"}[random.IntN(4)]
		}
		return text
	}
	skipped := 0
	for range 5000 {
		x, y := word(3), word(3)
		bounds := Bounds{Min: bytesOf(stringType, min(x, y)).value, Max: bytesOf(stringType, max(x, y)).value, Rows: 2, Constant: x == y}
		text := "c " + []string{"= (", "<> (", "< (", ">= (", "> (", "in (", "not in (", "like ("}[random.IntN(8)] + spellString(word(4)) + ")"
		e, err := CompileCondition(text, s)
		testkit.Must(t, err)
		rows, err := e.Matches(testkit.Batch(t, s, []any{x}, []any{y}), nil)
		testkit.Must(t, err)
		if !e.MayMatch(func([]string) Bounds { return bounds }) {
			if skipped++; len(rows) > 0 {
				t.Fatalf("%s skips a file of %q and %q", text, x, y)
			}
		}
	}
	if skipped < 500 {
		t.Errorf("only %d files were skipped", skipped)
	}
}

func TestCollationsAreNeverIgnored(t *testing.T) {
	s := testkit.Schema(t, "s string, plain string, st struct<c string, n string>, l array<string>, m map<string,int>")
	collate := func(f *schema.Field, path, name string) {
		*f = f.With(deltakey.Collations, map[string]string{path: name})
	}
	collate(&s[0], "s", "spark.UTF8_LCASE")
	collate(&s[1], "plain", "spark.UTF8_BINARY")
	collate(&s[2].Type.Fields[0], "c", "icu.de")
	collate(&s[3], "l.element", "icu.de")
	collate(&s[4], "m.key", "icu.de")
	for refused, texts := range map[bool]string{
		true: `s = 'a'; 'a' < s; s in ('a'); 'a' in (s); s like 'a%'; s between 'a' and 'b'; case s when 'a' then 1 end; s || 'x' = plain
			; coalesce(s, '') = 'a'; contains(s, 'a'); greatest(s, 'a'); replace(s, 'a', 'b'); st.c = 'a'; st = st; l[0] = 'a'; array_contains(l, 'a'); m['k']; m.k`,
		false: `s; s is null; length(s) > 1; cast(s as string) = 'a'; string(s) = 'a'; plain = 'a'; st.n = 'a'; size(l) = 1; s || 'x'; if(s is null, 'a', 'b') = 'a'`,
	} {
		for text := range strings.SplitSeq(texts, ";") {
			if _, err := Compile(text, s); (err != nil) != refused || refused && !strings.Contains(err.Error(), "collation") {
				t.Errorf("%s: got error %v", text, err)
			}
		}
	}
}
