// Package api_test holds the public packages to the API of each release.
package api_test

import (
	"flag"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/exp/apidiff"

	"github.com/deltafs/deltafs/internal/testkit"
)

const module = "github.com/deltafs/deltafs"

var recordTo = flag.String("record", "", "write today's API to this new `file`")

func TestAPIOfEachReleaseStillHolds(t *testing.T) {
	today, std := compiledAPI(t)
	if *recordTo != "" {
		file, err := os.OpenFile(*recordTo, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		testkit.Must(t, err)
		_, err = file.Write(stubs(today))
		testkit.Must(t, err)
		testkit.Must(t, file.Close())
	}
	records, _ := filepath.Glob("../testdata/release*/api.txtar")
	if len(records) == 0 {
		t.Fatal("no release has a record")
	}
	for _, name := range records {
		record, err := os.ReadFile(name)
		testkit.Must(t, err)
		for _, message := range breaks(recordedAPI(t, record, std), today) {
			t.Errorf("%s: %s", name, message)
		}
	}
	for _, change := range apidiff.ModuleChanges(recordedAPI(t, stubs(today), std), today).Changes {
		t.Errorf("a record of today would be wrong: %s", change.Message)
	}
}

func TestBreaksAreFound(t *testing.T) {
	const source = "-- p --\npackage p\ntype T struct{ A int; hidden int }\nfunc (*T) M(int)\ntype I interface{ F() }\nconst C = 1\n"
	released := recordedAPI(t, stubs(recordedAPI(t, []byte(source), nil)), nil)
	for _, c := range []struct{ from, to, want string }{
		{"func (*T) M(int)", "", "M: removed"},
		{"M(int)", "M(int, ...string)", "M: changed"},
		{"hidden int", "hidden []int", "old is comparable, new is not"},
		{"F()", "F(); G()", "I.G: added"},
		{"C = 1", "C = 2", "value changed"},
		{"-- p --", "-- q --", "p: removed"},
		{"hidden int", "B, other string", ""},
	} {
		changed := recordedAPI(t, []byte(strings.Replace(source, c.from, c.to, 1)), nil)
		if got := strings.Join(breaks(released, changed), "\n"); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%q to %q: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}

func breaks(released, today *apidiff.Module) (messages []string) {
	for _, change := range apidiff.ModuleChanges(released, today).Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}
	return messages
}

// compiledAPI returns today's public packages, each after those it imports, and an importer of all that they need.
func compiledAPI(t *testing.T) (*apidiff.Module, types.Importer) {
	list := exec.Command("go", "list", "-buildvcs=false", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", "./...")
	list.Dir, list.Stderr = "../..", os.Stderr
	out, err := list.Output()
	testkit.Must(t, err)
	exports := map[string]string{}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	api := &apidiff.Module{Path: module}
	for line := range strings.Lines(string(out)) {
		path, export, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		exports[path] = export
		dir, ours := strings.CutPrefix(path, module+"/")
		if top, _, _ := strings.Cut(dir, "/"); ours && top != "internal" && top != "cmd" && top != "tests" {
			pkg, err := compiled.Import(path)
			testkit.Must(t, err)
			api.Packages = append(api.Packages, pkg)
		}
	}
	// The go command's cache of test results sees only what the test itself opens.
	for _, pkg := range api.Packages {
		_, err := os.ReadDir("../.." + strings.TrimPrefix(pkg.Path(), module))
		testkit.Must(t, err)
	}
	return api, compiled
}

// recordedAPI type-checks a record.
func recordedAPI(t *testing.T, record []byte, std types.Importer) *apidiff.Module {
	api := &apidiff.Module{Path: module}
	config := types.Config{IgnoreFuncBodies: true, Importer: recordImporter{api, std}}
	files := token.NewFileSet()
	for _, stub := range txtar.Parse(record).Files {
		file, err := parser.ParseFile(files, stub.Name, stub.Data, parser.SkipObjectResolution)
		testkit.Must(t, err)
		pkg, err := config.Check(module+"/"+stub.Name, files, []*ast.File{file}, nil)
		testkit.Must(t, err)
		api.Packages = append(api.Packages, pkg)
	}
	return api
}

// recordImporter prefers a record's own packages to today's.
type recordImporter struct {
	api *apidiff.Module
	std types.Importer
}

func (r recordImporter) Import(path string) (*types.Package, error) {
	for _, pkg := range r.api.Packages {
		if pkg.Path() == path {
			return pkg, nil
		}
	}
	return r.std.Import(path)
}
