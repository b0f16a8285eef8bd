package expr

import (
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func portable(t *testing.T, e *Expr) string {
	t.Helper()
	text, err := e.Portable()
	testkit.Must(t, err)
	return text
}

func TestPortableSpelling(t *testing.T) {
	s := testkit.Schema(t, "größe int, n int, s string, p struct<é int>, c char(3), d char(2)")
	for text, want := range map[string]string{
		"n  >= -1 and s<>'a'":                        "n >= -1 and s<>'a'",
		`nvl(s, "a'") like "%'"`:                     `nvl(s, 'a\'') like concat('%', chr(39), '')`,
		"größe > p.é":                                "`größe` > p.`é`",
		"N > `GRÖßE` + P.É":                          "n > `größe` + p.`é`",
		"exists(array(1), X -> x > N)":               "exists(array(1), X -> X > n)",
		"to_json(struct(N, N + 1))":                  "to_json(struct(N, n + 1))",
		"c = 'a' or C not in ('abc', 'b') or c <> d": "rtrim(c) = 'a' or rtrim(c) not in ('abc', 'b') or rtrim(c) <> rtrim(d)",
		"d = 'ab' or c = 'a ' or c < 'a' or c = s":   "d = 'ab' or c = 'a ' or c < 'a' or c = s",
		"case c when 'a' then 1 when s then 2 end":   "case c when 'a' then 1 when s then 2 end",
		"cast(n as text)":                            "cast(n as string)",
		"cast(p as struct<ü long>)":                  "cast(p as struct<`ü`:bigint>)",
		"cast(null as array<array<bool>>)":           "cast(null as array<array<boolean>>)",
		`s in ('it''s', "a" 'b', r'\d', '${x}')`:     `s in (concat('it', chr(39), 's'), 'ab', '\\d', '$\{x}')`,
		"s like '\\%\n'":                             `s like '\\%\u000A'`,
		"n\u00a0+/* one */1 -- more":                 "n + 1",
		"1 + p.é::text::long":                        "1 + CAST(CAST(p.`é` AS string) AS bigint)",
		"not(n)::bool":                               "not CAST((n) AS boolean)",
		"n + 1 << 2 >> n::int & 3":                   "shiftright(shiftleft(n + 1, 2), CAST(n AS int)) & 3",
	} {
		e, err := Compile(text, s)
		testkit.Must(t, err)
		if got := portable(t, e); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestPortableSpellingKeepsTheMeaning(t *testing.T) {
	b := fixture(t)
	for _, c := range textCases(t) {
		e, err := Compile(c[0], b.Schema)
		if err != nil {
			continue
		}
		if text := portable(t, e); describe(text, b) != describe(c[0], b) {
			t.Errorf("%s\n became %s\n which gives %s", c[0], text, describe(text, b))
		}
	}
}
