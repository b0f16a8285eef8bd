package testkit

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

const pythonTimeout = 4 * time.Minute

// PythonPath returns the interpreter that has deltalake, pyarrow, duckdb,
// polars and openpyxl, and skips the test if DELTAFS_TEST_PYTHON names none.
func PythonPath(t testing.TB) string {
	t.Helper()
	path := os.Getenv("DELTAFS_TEST_PYTHON")
	if path == "" {
		Skip(t, "needs DELTAFS_TEST_PYTHON, a Python with deltalake, pyarrow, duckdb, polars and openpyxl")
	}
	return path
}

// Python runs a script with the peers and returns what it prints. An exception
// fails the test.
func Python(t testing.TB, script string, args ...string) string {
	t.Helper()
	// The peers' thread pools can abort the interpreter while it shuts down.
	const leave = "\nimport os, sys\nsys.stdout.flush()\nos._exit(0)\n"
	ctx, cancel := context.WithTimeout(context.Background(), pythonTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, PythonPath(t), append([]string{"-B", "-c", script + leave}, args...)...)
	cmd.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true", "TZ=UTC", "PYTHONUTF8=1")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("python: %v\n%s%s", err, out, &stderr)
	}
	return string(out)
}

const deltaRowsScript = `
import json, sys
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
for version in map(int, sys.argv[2:]):
    table = DeltaTable(sys.argv[1], version=None if version < 0 else version)
    rows = pa.table(QueryBuilder().register("t", table).execute("select * from t").read_all()).to_pylist()
    lines = [json.dumps(list(row.values()), default=str, ensure_ascii=False, separators=(",", ":")) for row in rows]
    print("\t".join(sorted(lines)))
`

// DeltaRows returns, for each version, the rows that delta-rs reads: sorted, and
// each a compact JSON array such as [1,"a",null]. Version -1 is the latest.
func DeltaRows(t testing.TB, location string, versions ...int64) [][]string {
	t.Helper()
	args := []string{location}
	for _, v := range versions {
		args = append(args, strconv.FormatInt(v, 10))
	}
	var rows [][]string
	for line := range strings.Lines(Python(t, deltaRowsScript, args...)) {
		rows = append(rows, strings.FieldsFunc(line, func(r rune) bool { return r == '\t' || r == '\n' }))
	}
	return rows
}
