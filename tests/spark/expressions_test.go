//go:build spark

package spark

import (
	"encoding/hex"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/testkit"
)

var (
	exprSeed   = flag.Uint64("expr.seed", 1, "the seed of TestRandomExpressions")
	exprRounds = flag.Int("expr.rounds", 40, "how often TestRandomExpressions tries each function and operator")
	exprOnly   = flag.String("expr.forms", "", "a pattern for the functions and operators that TestRandomExpressions tries")
	exprSample = flag.Bool("expr.sample", false, "add the last round of TestRandomExpressions to "+casesFile)
	exprRecord = flag.Bool("expr.record", false, "write Spark's answers into "+casesFile)
)

// askSpark evaluates expressions, in the spelling that a table would store. A query of constants takes no job, and
// costs little more for many than for one. An invalid expression fails its query, so each likely one has its own.
func (s *session) askSpark(texts []string) []exprResult {
	results := make([]exprResult, len(texts))
	var places []int
	var stored []string
	for i, text := range texts {
		if _, spelling, err := compileStorable(text, exprRow(text)); err == nil {
			places, stored = append(places, i), append(stored, spelling)
		} else {
			results[i] = s.askInOneQuery(texts[i : i+1])[0]
		}
	}
	for some := range slices.Chunk(stored, 24) {
		for _, result := range s.askInOneQuery(some) {
			results[places[0]], places = result, places[1:]
		}
	}
	return results
}

// analysisError finds the line in an error of parsing or analysis.
var analysisError = regexp.MustCompile(`line (\d+),? pos `)

func (s *session) askInOneQuery(texts []string) []exprResult {
	if len(texts) == 0 {
		return nil
	}
	lines := make([]string, len(texts))
	for i, text := range texts {
		// try_to_binary gives null for any failure in its argument.
		lines[i] = fmt.Sprintf("hex(typeof(%s)), coalesce(CAST(try_to_binary(coalesce(hex(CAST(%[1]s AS string)), 'null'), 'utf-8') AS string), 'error')", text)
	}
	names := append(exprRow(strings.Join(texts, " ")).Schema.Names(), "0 + 0")
	from := "\nFROM VALUES (" + strings.Join(names, ", ") + ") AS t(`" + strings.Join(names, "`, `") + "`)"
	a := s.try("SELECT concat_ws(' ', " + strings.Join(lines, ",\n") + ")" + from)
	if a.Error == "" {
		var results []exprResult
		for pair := range slices.Chunk(strings.Split(*a.Rows[0][0], " "), 2) {
			results = append(results, sparkResult(pair[0], pair[1]))
		}
		return results
	}
	if place := analysisError.FindStringSubmatch(a.Error); place != nil {
		if line, _ := strconv.Atoi(place[1]); line <= len(texts) {
			others := s.askInOneQuery(slices.Concat(texts[:line-1], texts[line:]))
			return slices.Insert(others, line-1, exprResult{typ: "invalid"})
		}
	}
	if half := len(texts) / 2; half > 0 {
		return append(s.askInOneQuery(texts[:half]), s.askInOneQuery(texts[half:])...)
	}
	if s.try("DESCRIBE SELECT "+texts[0]+from).Error != "" {
		return []exprResult{{typ: "invalid"}}
	}
	return []exprResult{{typ: "error"}}
}

// sparkResult decodes a type and a value, which come in hexadecimal.
func sparkResult(typeDigits, digits string) exprResult {
	if digits == "error" {
		return exprResult{typ: digits}
	}
	typ, _ := hex.DecodeString(typeDigits)
	if value, err := hex.DecodeString(digits); err == nil {
		return exprResult{string(typ), strconv.Quote(string(value))}
	}
	return exprResult{string(typ), "null"}
}

// exprMaker makes random expressions, of which most have a value in deltafs. Its operands are
// edge values, and earlier expressions on which both agreed, so a difference is in the outermost step.
type exprMaker struct {
	*rand.Rand
	agreed map[string][]string // by the first word of their type
	types  []string
	calls  map[string][]string // by function
}

func pickOne[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func (m *exprMaker) operand(group []string) string {
	if len(m.types) > 0 && m.IntN(6) == 0 {
		return "(" + pickOne(m.Rand, m.agreed[pickOne(m.Rand, m.types)]) + ")"
	}
	value := pickOne(m.Rand, group)
	if m.IntN(3) == 0 {
		return "`" + value + "`"
	}
	return value
}

var wrongCount = regexp.MustCompile(`takes \d.* arguments?, not`)

// callForms returns a form for each count of arguments that a function takes, up to 7.
func callForms(name string) (forms []string) {
	for count := range 8 {
		form := name + "(" + strings.TrimPrefix(strings.Repeat(", ?", count), ", ") + ")"
		if _, err := expr.Compile(strings.ReplaceAll(form, "?", "null"), nil); err == nil || !wrongCount.MatchString(err.Error()) {
			forms = append(forms, form)
		}
	}
	return forms
}

func (m *exprMaker) fill(form string) string {
	if name, isCall := strings.CutSuffix(form, "()"); isCall {
		if m.calls[name] == nil {
			m.calls[name] = callForms(name)
		}
		form = pickOne(m.Rand, m.calls[name])
	}
	var text strings.Builder
	group := pickOne(m.Rand, edgeValues)
	for _, c := range form {
		switch c {
		case '?':
			text.WriteString(m.operand(group))
			if m.IntN(3) > 0 {
				group = pickOne(m.Rand, edgeValues)
			}
		case '#':
			text.WriteString(pickOne(m.Rand, castTypes))
		default:
			text.WriteRune(c)
		}
	}
	return text.String()
}

// mayBeHuge matches a call that could take all of Spark's memory: its result grows with a number, which is large or computed.
var mayBeHuge = regexp.MustCompile(`^(format_number|repeat|space|[lr]pad|array_repeat|array_insert|sequence)\((\(|.*(\d{7}|\de\d|, \(|SECOND))`)

// make tries operands until deltafs gives a value. At times it settles for less, or gives up and returns "".
func (m *exprMaker) make(form string) (string, exprResult) {
	for range 200 {
		text := m.fill(form)
		if mayBeHuge.MatchString(text) {
			continue
		}
		result, odds := askDeltafs(text), 1
		switch {
		case len(result.value) > 2000:
			continue
		case result.typ == "invalid":
			odds = 2000
		case result.typ == "error":
			odds = 12
		case result.value == "null":
			odds = 4
		}
		if m.IntN(odds) == 0 {
			return text, result
		}
	}
	return "", exprResult{}
}

func (m *exprMaker) remember(text string, result exprResult) {
	kind := result.typ[:strings.IndexAny(result.typ+"(", "(<")]
	if m.agreed[kind] == nil {
		m.types = append(m.types, kind)
	}
	m.agreed[kind] = append(m.agreed[kind], text)
}

var (
	plainName      = regexp.MustCompile(`^[a-z]\w*$`)
	lacksPlainCall = regexp.MustCompile(`unknown function|takes a lambda`)
	// untried matches the functions that read a clock, and those that operatorForms holds.
	untried = regexp.MustCompile(`^(current_\w+|curdate|now|localtimestamp|unix_timestamp|and|or|between|make_interval)$`)
)

// exprForms returns the operators, and each function that both systems have.
func exprForms(s *session) []string {
	forms := slices.Clone(operatorForms)
	for _, row := range s.sql("SHOW SYSTEM FUNCTIONS") {
		name := *row[0]
		_, err := expr.Compile(name+"()", nil)
		if plainName.MatchString(name) && !untried.MatchString(name) && (err == nil || !lacksPlainCall.MatchString(err.Error())) {
			forms = append(forms, name+"()")
		}
	}
	only := regexp.MustCompile(*exprOnly)
	return slices.DeleteFunc(forms, func(form string) bool { return !only.MatchString(form) })
}

// TestRandomExpressions wants each value that deltafs gives to be Spark's. It may refuse a
// few expressions, which -v lists.
func TestRandomExpressions(t *testing.T) {
	s := newSession(t)
	m := &exprMaker{Rand: rand.New(rand.NewPCG(*exprSeed, 0)), agreed: map[string][]string{}, calls: map[string][]string{}}
	forms, counts := exprForms(s), map[string]int{}
	var sample []string
	for range *exprRounds {
		var texts []string
		var ours []exprResult
		for _, form := range forms {
			if text, result := m.make(form); text != "" {
				texts, ours = append(texts, text), append(ours, result)
			}
		}
		sample = nil
		for i, theirs := range s.askSpark(texts) {
			verdict, report := "WRONG", t.Errorf
			switch got := ours[i]; {
			case got.agrees(theirs):
				counts["agreed"]++
				sample = append(sample, texts[i]+" => "+theirs.String())
				if got == theirs && !got.failed() && len(texts[i]) < 100 {
					m.remember(texts[i], got)
				}
				continue
			case got.failed():
				verdict, report = "refused", t.Logf
			}
			counts[verdict]++
			report("%s: %s\tdeltafs %s\tSpark %s", verdict, texts[i], ours[i], theirs)
		}
	}
	t.Logf("figure: expressions of %d functions and operators, with seed %d: %v", len(forms), *exprSeed, counts)
	if counts["refused"]*20 > counts["agreed"] {
		t.Error("deltafs refuses more than 5% of the expressions that have a value")
	}
	if *exprSample {
		writeCaseLines(t, append(readCaseLines(t), sample...))
	}
}

func writeCaseLines(t *testing.T, lines []string) {
	testkit.Must(t, os.WriteFile(casesFile, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}

func TestRecordedAnswersAreSparks(t *testing.T) {
	s, lines := newSession(t), readCaseLines(t)
	var texts []string
	for _, line := range lines {
		if text, _, _ := strings.Cut(line, " => "); isCaseLine(line) {
			texts = append(texts, text)
		}
	}
	results := s.askSpark(texts)
	for i, line := range lines {
		if !isCaseLine(line) {
			continue
		}
		text, recorded := parseCaseLine(line)
		if !*exprRecord && !results[0].agrees(recorded) {
			t.Errorf("%s\nSpark now gives %s", line, results[0])
		}
		lines[i], results = text+" => "+results[0].String(), results[1:]
	}
	if *exprRecord {
		writeCaseLines(t, lines)
	}
}
