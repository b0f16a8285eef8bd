package expr

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

// sparkAnswers returns the lines "expression => type: value" of testdata/spark.
// Spark 4.0.1 gave each type, and each value cast to a string, or else an error.
func sparkAnswers(t testkit.T) [][2]string { return readCases(t, "testdata/spark/*.txt") }

// answer evaluates a constant expression, and spells the result as sparkAnswers does.
func answer(text string) (string, error) {
	e, err := Compile(text, nil)
	if err != nil {
		return "error", err
	}
	c, err := e.Eval(&batch.Batch{Len: 1})
	switch {
	case err != nil:
		return "error", err
	case c.IsNull(0):
		return typeText(c.Type) + ": null", nil
	}
	return typeText(c.Type) + ": " + strconv.Quote(string(appendText(nil, c, 0))), nil
}

func TestFunctionsGiveSparksAnswers(t *testing.T) {
	for _, c := range sparkAnswers(t) {
		if got, err := answer(c[0]); got != c[1] {
			t.Errorf("%s\n got %s (%v)\nwant %s", c[0], got, err, c[1])
		}
	}
}

func TestEveryFunctionOfGeneratedColumnsExists(t *testing.T) {
	for _, name := range generable {
		if _, err := Compile(name+"(a, b, c)", testkit.Schema(t, "a int, b int, c int")); err != nil && strings.Contains(err.Error(), "unknown function") {
			t.Error(err)
		}
	}
}

func TestWorkOnOneValueHasATimeLimit(t *testing.T) {
	defer func(limit time.Duration) { maxValueTime = limit }(maxValueTime)
	maxValueTime = time.Millisecond
	for _, text := range []string{
		"regexp_like(repeat('a', 100) || '!', '^(a|aa)+$')",
		"regexp_count(repeat('a', 100) || '!', '^(a|aa)+$')",
		"exists(sequence(1, 100000), x -> exists(sequence(1, 100000), y -> x + y < 0))",
		"transform(sequence(1, 100000), x -> if(x > 1, size(filter(sequence(1, 100000), y -> x < y)), 0))",
		"xpath('<a>' || repeat('<b/>', 1000) || '</a>', '//*[count(//*[count(//*[count(//*) > 0]) > 0]) > 0]')",
	} {
		if _, err := answer(text); err == nil || !strings.Contains(err.Error(), "took more than") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestATypeCannotDoubleWithoutEnd(t *testing.T) {
	text := strings.Repeat("transform(", 60) + "tags" + strings.Repeat(", x -> struct(x, x))", 60)
	testkit.WantMessage(t, testkit.ErrOf(Compile(text, fixture(t).Schema)), "too complex")
}

// FuzzFunctionText gives texts to each function that parses its arguments.
func FuzzFunctionText(f *testing.F) {
	for _, seed := range [][2]string{
		{`{"a":[1,'b',{"c":NaN}]}`, `$.a[*].c`}, {"a1 b", `(?i)(?<n>[a-c&&[^b]]++)\k<n>|\p{L}$`}, {"<a b='1'>2</a>", "a/@b"},
		{"2020-060 1", "yyyy-DDD[ H]"}, {`1,"a\"b"`, "%1$-5s %2$,.2f"}, {"http://a@b:1/c?d=e#f", "d"}, {"<1,234.5>", "9,990.0PR"},
	} {
		f.Add(seed[0], seed[1])
	}
	rows := fixture(f)
	f.Fuzz(func(t *testing.T, a, b string) {
		arguments := strings.NewReplacer("A", spellString(a), "B", spellString(b))
		for _, call := range []string{
			"get_json_object(A, B)", "from_json(A, 'a array<string>')", "schema_of_json(A)", "regexp_replace(A, B, A)", "xpath(A, B)",
			"to_timestamp(A, B)", "date_format(ts, B)", "from_csv(A, 'a int, b string')", "format_string(B, s, x)", "format_number(m, B)",
			"parse_url(A, upper('query'), B)", "to_number(A, B)", "to_char(m, B)", "sentences(A)",
		} {
			checkConsistent(t, arguments.Replace(call), rows)
		}
	})
}

// TestDamagedCallsNeverPanic changes a few characters in each of Spark's cases.
func TestDamagedCallsNeverPanic(t *testing.T) {
	const awkward = `019-+*?.,:$%^|&@<>/()[]{}" aé`
	rows, random, characters := fixture(t), rand.New(rand.NewPCG(1, 1)), []rune(awkward)
	for _, c := range sparkAnswers(t) {
		for range 20 {
			text := []rune(c[0])
			for range 1 + random.IntN(2) {
				text[random.IntN(len(text))] = characters[random.IntN(len(characters))]
			}
			checkConsistent(t, string(text), rows)
		}
	}
}

// Spark hashes months in 32 bits.
func TestHashOfAStoredInterval(t *testing.T) {
	b := batch.New(schema.Schema{{Name: "s", Type: schema.StructOf(schema.Field{Name: "i", Type: unitMonth.typ()})}})
	b.Columns[0].Children[0].AppendInt(14)
	b.Columns[0].AppendNested()
	if b.Len = 1; describe("hash(s) = hash(14)", b) != "boolean: true" {
		t.Error(describe("hash(s)", b))
	}
}

func TestCallsInsideALambdaAreCheckedToo(t *testing.T) {
	e, err := Compile("exists(tags, x -> iff(x = 'a', true, false))", fixture(t).Schema)
	testkit.Must(t, err)
	testkit.WantMessage(t, testkit.ErrOf(e.Portable()), "iff")
}
