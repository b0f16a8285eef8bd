package tests

import (
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

// TestExpressionsAgreeWithSpark runs the checker that compares the binary's SQL with Spark's answers.
func TestExpressionsAgreeWithSpark(t *testing.T) {
	e := newEnv(t)
	checker := testkit.Shared(t, "bin", "check-expressions")
	if out, err := e.command(t.Context(), testkit.PythonPath(t), checker, binary).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
