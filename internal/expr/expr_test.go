package expr

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/testkit"
)

// fixture is the four rows over which the cases in testdata are evaluated.
func fixture(t testkit.T) *batch.Batch {
	cents := func(n int64) batch.Decimal { return batch.Decimal{Unscaled: batch.Int128Of(n), Scale: 2} }
	at := func(year, month, day, hour int) time.Time {
		return time.Date(year, time.Month(month), day, hour, 0, 0, 0, time.UTC)
	}
	s := testkit.Schema(t, "i int, x double, m decimal(12,2), s string, b boolean, d date, ts timestamp, "+
		"`odd name` long, p struct<age int, home struct<city string>>, tags array<string>, kv map<string,int>")
	return testkit.Batch(t, s,
		[]any{1, 1.5, cents(150), "apple", true, at(2020, 1, 31, 0), at(2020, 1, 31, 13), 10,
			[]any{30, []any{"Paris"}}, []any{"a", "b"}, []batch.MapEntry{{Key: "k", Value: 1}}},
		[]any{2, math.NaN(), cents(-225), "12", false, at(1969, 12, 31, 0), at(1969, 12, 31, 23), 20,
			[]any{nil, nil}, []any{}, []batch.MapEntry{}},
		[]any{0, math.Copysign(0, -1), cents(0), "", true, at(2024, 2, 29, 0), at(2024, 2, 29, 0), math.MaxInt64,
			[]any{5, []any{"Oslo"}}, []any{"3", nil}, []batch.MapEntry{{Key: "j", Value: 2}}},
		make([]any, len(s)),
	)
}

// textCases returns the lines "expression => expected" of testdata.
func textCases(t testkit.T) [][2]string { return readCases(t, "testdata/*.txt") }

func readCases(t testkit.T, pattern string) (cases [][2]string) {
	files, _ := filepath.Glob(pattern)
	for _, file := range files {
		data, err := os.ReadFile(file)
		testkit.Must(t, err)
		for line := range strings.Lines(string(data)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				text, want, _ := strings.Cut(line, " => ")
				cases = append(cases, [2]string{strings.TrimSpace(text), want})
			}
		}
	}
	if len(cases) == 0 {
		t.Fatalf("no cases in %s", pattern)
	}
	return cases
}

// describe gives "type: values", with one value if no column is read;
// "refused: cause" for an error in compiling; or "row N: cause".
func describe(text string, b *batch.Batch) string {
	e, err := Compile(text, b.Schema)
	if err != nil {
		return "refused: " + err.Error()
	}
	used := &batch.Batch{Columns: make([]*batch.Column, len(b.Columns)), Len: b.Len}
	for _, i := range e.Columns() {
		used.Columns[i] = b.Columns[i]
	}
	c, err := e.Eval(used)
	if failure, ok := errors.AsType[*RowError](err); ok {
		return fmt.Sprintf("row %d: %v", failure.Row, failure)
	}
	if err != nil || c.Len != b.Len || !c.Type.Equal(e.Type()) {
		return fmt.Sprintf("broken: %v", err)
	}
	var values []string
	for row := range c.Len {
		values = append(values, string(appendText(nil, c, row)))
	}
	if len(e.Columns()) == 0 {
		values = values[:1]
	}
	return strings.TrimSpace(e.Type().String() + ": " + strings.Join(values, " | "))
}

func TestTextCases(t *testing.T) {
	b := fixture(t)
	for _, c := range textCases(t) {
		got := describe(c[0], b)
		kind, cause, _ := strings.Cut(c[1], ": ")
		isError := kind == "refused" || strings.HasPrefix(kind, "row ")
		if got != c[1] && (!isError || !strings.HasPrefix(got, kind+": ") || !strings.Contains(got, cause)) {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestNullIsNoMatch(t *testing.T) {
	b := fixture(t)
	for text, want := range map[string][]int32{"i = 2": {1}, "i <> 2": {0, 2}, "NOT (i = 2)": {0, 2}, "null": nil, "true": {0, 1, 2, 3}} {
		e, err := CompileCondition(text, b.Schema)
		testkit.Must(t, err)
		if got, err := e.Matches(b, nil); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	testkit.WantMessage(t, testkit.ErrOf(CompileCondition("i + 1", b.Schema)), "must be boolean")
}

func TestAssignment(t *testing.T) {
	b := fixture(t)
	for text, want := range map[string]string{
		"i = 2.9":                       "2",
		"i = 3000000000":                "cannot be cast to integer",
		"i = b":                         "boolean cannot be used as integer",
		"m = 1.005":                     "1.01",
		"s = i":                         "1",
		"d = '2020-02-03'":              "2020-02-03",
		"d = 5":                         "integer cannot be used as date",
		"`odd name`=null":               "null",
		"tags = array()":                "[]",
		"p = struct(1, struct('Rome'))": "{1, {Rome}}",
		"p = named_struct('home', null, 'age', null)": "cannot be used as",
		"i == 1": "is not COLUMN=EXPRESSION",
	} {
		got, err := func() (string, error) {
			path, value, err := SplitAssignment(text)
			if err != nil {
				return "", err
			}
			e, err := Compile(value, b.Schema)
			if err == nil {
				e, err = e.As(b.Schema[b.Schema.Index(path[0])].Type)
			}
			if err != nil {
				return "", err
			}
			c, err := e.Eval(b)
			if err != nil {
				return "", err
			}
			return string(appendText(nil, c, 0)), nil
		}()
		if got != want && (err == nil || len(want) < 12 || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestTheClockIsReadOnceWhenCompiling(t *testing.T) {
	before := time.Now().UnixMicro()
	text := fmt.Sprintf("current_timestamp = now() AND current_date = date(localtimestamp()) AND unix_micros(now()) - %d BETWEEN 0 AND 60e6", before)
	if got := describe(text, fixture(t)); got != "boolean: true" {
		t.Error(got)
	}
}

func TestLimits(t *testing.T) {
	b := fixture(t)
	nest := func(before, middle, after string, n int) string {
		return strings.Repeat(before, n) + middle + strings.Repeat(after, n)
	}
	for _, c := range [][2]string{
		{nest("(", "i", ")", 100), "integer: 1"},
		{nest("", "i = 1", " OR i = 7", 10_000), "boolean: true"},
		{"i IN (1" + strings.Repeat(", 5", 50_000) + ")", "boolean: true"},
		{nest("(", "i", ")", 100_000), "nested more than"},
		{nest("NOT ", "b", "", 100_000), "nested more than"},
		{nest("- ", "i", "", 100_000), "nested more than"},
		{nest("substring(", "s", ", 1)", 10_000), "nested more than"},
		{nest("", "i", " + 1", 100_000), "nested more than"},
		{nest("(", "b", " BETWEEN false AND true)", 60), "too complex"},
		{strings.Repeat(" ", maxLength) + "1", "longer than"},
		{"repeat(s, 2000000000)", "longer than 16 MiB"},
		{"lpad(s, 2000000000, 'x')", "longer than 16 MiB"},
		{"length(translate(repeat('a', 4000000), repeat('b', 4000000) || 'a', repeat('c', 4000001)))", "integer: 4000000"},
		{"length(btrim(repeat('a', 8000000), repeat('b', 8000000) || 'a'))", "integer: 0"},
		{"repeat('a', 5000) LIKE concat(repeat('%a', 50), 'b')", "boolean: false"},
	} {
		if got := describe(c[0], b); !strings.Contains(got, c[1]) {
			t.Errorf("%.40s: got %.400s, want %s", c[0], got, c[1])
		}
	}
}

// checkConsistent wants no panic, values that the result's type can hold, and
// each row's value to be the same without the rows beside it.
func checkConsistent(t *testing.T, text string, b *batch.Batch) {
	defer func() {
		if cause := recover(); cause != nil {
			t.Errorf("%s: panic: %v", text, cause)
		}
	}()
	e, err := Compile(text, b.Schema)
	if err != nil {
		return
	}
	e.MayMatch(boundsOf(b))
	all, allErr := e.Eval(b)
	for row := range b.Len {
		one := batch.New(b.Schema)
		one.AppendRange(b, row, row+1)
		alone, err := e.Eval(one)
		if allErr == nil && (err != nil || scalar.Compare(alone, 0, all, row) != 0) {
			t.Errorf("%s: row %d alone gives another value, or %v", text, row, err)
		}
		if err == nil && !e.Type().Kind.IsInterval() {
			if err := batch.NewColumn(e.Type()).AppendValue(alone.Value(0)); err != nil {
				t.Errorf("%s: %v", text, err)
			}
		}
	}
}

func TestEveryFunctionTakesOddArguments(t *testing.T) {
	b, random := fixture(t), rand.New(rand.NewPCG(1, 1))
	pool := []string{
		"i", "x", "m", "s", "b", "d", "ts", "`odd name`", "p", "tags", "kv", "null", "int(null)", "string(null)", "0", "-1", "-128Y", "2147483647",
		"-9223372036854775808", "1e308", "4.9e-324", "1.5f", "99999999999999999999999999999999999999", ".00000000000000000000000000000000000001",
		"''", "'é%'", "'month'", "'yyyy-MM'", "X'FF'", "array()", "map()", "array(null)", "INTERVAL 1 MONTH", "INTERVAL 106751991 DAYS",
		"timestamp_micros(-9223372036854775808)", "date_from_unix_date(2147483647)",
	}
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		fn := functions[name]
		for range 200 {
			args := make([]string, fn.least+random.IntN(min(fn.most-fn.least, 2)+1))
			for i := range args {
				args[i] = pool[random.IntN(len(pool))]
			}
			text := name + "(" + strings.Join(args, ", ") + ")"
			if wordLength(name) == 0 && len(args) == 2 {
				text = args[0] + " " + name + " " + args[1]
			}
			checkConsistent(t, text, b)
		}
	}
	for _, from := range pool {
		for _, to := range []string{"boolean", "byte", "long", "float", "decimal(38,38)", "decimal(5,2)", "string", "binary", "date", "timestamp", "array<int>", "map<int,string>"} {
			checkConsistent(t, "CAST("+from+" AS "+to+")", b)
			checkConsistent(t, "TRY_CAST("+from+" AS "+to+")", b)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for _, c := range textCases(f) {
		f.Add(c[0])
	}
	b := fixture(f)
	f.Fuzz(func(t *testing.T, text string) { checkConsistent(t, text, b) })
}

func BenchmarkMatches(b *testing.B) {
	few := fixture(b)
	rows := batch.New(few.Schema)
	for range 2048 {
		rows.AppendRange(few, 0, few.Len)
	}
	for _, text := range []string{"i < 1", "`odd name` % 100 = 0", "s = 'apple' AND m > 1", "i IN (1, 5, 9)", "m * 1.2 > 2"} {
		b.Run(text, func(b *testing.B) {
			e, err := Compile(text, rows.Schema)
			var matches []int32
			for err == nil && b.Loop() {
				matches, err = e.Matches(rows, matches)
			}
			testkit.Must(b, err)
		})
	}
}

func TestEveryDocumentedFunctionExists(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testkit.Root(), "docs", "expressions.md"))
	testkit.Must(t, err)
	_, section, _ := strings.Cut(string(page), "## Functions")
	table, _, _ := strings.Cut(section, "Time formats")
	names := regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(table, -1)
	if len(names) == 0 {
		t.Fatal("the page lists no function")
	}
	for _, name := range names {
		if _, err := Compile(name[1]+"()", nil); err != nil && name[1] != "extract" && strings.Contains(err.Error(), "unknown function") {
			t.Error(err)
		}
	}
}
