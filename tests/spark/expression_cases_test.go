package spark

import (
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

// casesFile holds Spark's answers, as lines of "expression => result".
const casesFile = "testdata/expressions.txt"

// exprResult is what deltafs or Spark makes of an expression.
type exprResult struct {
	typ   string // as Spark spells it; "invalid" if analysis fails, and "error" if evaluation does
	value string // cast to a string and quoted, or null; for a failure, deltafs's cause
}

func (r exprResult) String() string { return strings.TrimSuffix(r.typ+": "+r.value, ": ") }
func (r exprResult) failed() bool   { return r.typ == "invalid" || r.typ == "error" }

// agrees reports whether both fail, or both give one value of one type. Java's last digit of
// a float depends on its version and on the processor, so that may differ.
func (r exprResult) agrees(other exprResult) bool {
	if r == other || r.failed() && other.failed() {
		return true
	}
	tolerance := map[string]float64{"float": 2e-7, "double": 1e-14}[r.typ]
	a, aErr := strconv.ParseFloat(strings.Trim(r.value, `"`), 64)
	b, bErr := strconv.ParseFloat(strings.Trim(other.value, `"`), 64)
	return r.typ == other.typ && tolerance > 0 && aErr == nil && bErr == nil && a != 0 && !math.IsInf(a, 0) && math.Abs(a-b) <= tolerance*math.Abs(a)
}

var backticked = regexp.MustCompile("`[^`]+`")

func evalOneRow(text string, row *batch.Batch) (*batch.Column, error) {
	e, err := expr.Compile(text, row.Schema)
	if err != nil {
		return nil, err
	}
	return e.Eval(row)
}

// exprRow returns the row over which an expression is evaluated. Each column is named for the
// constant that it holds, such as `127Y`: both systems treat columns and literals differently.
func exprRow(text string) *batch.Batch {
	row := &batch.Batch{Len: 1}
	names := backticked.FindAllString(text, -1)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		name = strings.Trim(name, "`")
		if c, err := evalOneRow(name, &batch.Batch{Len: 1}); err == nil {
			row.Schema = append(row.Schema, schema.Field{Name: name, Type: c.Type, Nullable: true})
			row.Columns = append(row.Columns, c)
		}
	}
	return row
}

// compileStorable also returns the spelling that a table would store.
func compileStorable(text string, row *batch.Batch) (*expr.Expr, string, error) {
	e, err := expr.Compile(text, row.Schema)
	if err != nil {
		return nil, "", err
	}
	spelling, err := e.Portable()
	return e, spelling, err
}

// askDeltafs evaluates an expression, if a table could store it.
func askDeltafs(text string) exprResult {
	row := exprRow(text)
	e, _, err := compileStorable(text, row)
	if err != nil {
		return exprResult{"invalid", strings.TrimPrefix(err.Error(), "expression "+strconv.Quote(text)+": ")}
	}
	as := "string"
	if e.Type().Kind == schema.Binary {
		as = "binary"
	}
	c, err := evalOneRow("struct(typeof("+text+"), CAST("+text+" AS "+as+"))", row)
	if err != nil {
		return exprResult{"error", err.Error()}
	}
	result := exprResult{string(c.Children[0].BytesAt(0)), "null"}
	if value := c.Children[1]; !value.IsNull(0) {
		result.value = strconv.Quote(string(value.BytesAt(0)))
	}
	return result
}

func readCaseLines(t *testing.T) []string {
	data, err := os.ReadFile(casesFile)
	testkit.Must(t, err)
	return strings.Split(strings.TrimSpace(string(data)), "\n")
}

func isCaseLine(line string) bool { return line != "" && line[0] != '#' }

func parseCaseLine(line string) (string, exprResult) {
	text, result, _ := strings.Cut(line, " => ")
	typ, value, _ := strings.Cut(result, ": ")
	return text, exprResult{typ, value}
}

func TestRecordedExpressions(t *testing.T) {
	lines := slices.DeleteFunc(readCaseLines(t), func(line string) bool { return !isCaseLine(line) })
	if len(lines) == 0 {
		t.Fatal("there are no cases")
	}
	for _, line := range lines {
		text, result := parseCaseLine(line)
		if got := askDeltafs(text); !got.agrees(result) {
			t.Errorf("%s\ndeltafs %s\n  Spark %s", text, got, result)
		}
	}
}
