package tests

import (
	"context"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// checkCorpus runs the conformance checker, which reads a mount as plain Parquet.
func checkCorpus(e *env, args ...string) {
	e.t.Helper()
	needFUSE(e.t)
	checker := testkit.Shared(e.t, "bin", "check-corpus")
	ctx, cancel := context.WithTimeout(e.t.Context(), 2*patience)
	defer cancel()
	out, err := e.command(ctx, testkit.PythonPath(e.t), append([]string{checker}, args...)...).CombinedOutput()
	var report []string
	for line := range strings.Lines(string(out)) {
		if !strings.HasPrefix(line, "time=") { // the mount's log
			report = append(report, line)
		}
	}
	if err != nil {
		e.t.Errorf("%v\n%s", err, strings.Join(report, ""))
	}
}

func TestCorpus(t *testing.T) { checkCorpus(newEnv(t), binary) }

// TestExpressionsAgreeWithSpark runs the checker that compares the binary's SQL with Spark's answers.
func TestExpressionsAgreeWithSpark(t *testing.T) {
	e := newEnv(t)
	checker := testkit.Shared(t, "bin", "check-expressions")
	if out, err := e.command(t.Context(), testkit.PythonPath(t), checker, binary).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
