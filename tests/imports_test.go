package tests

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/deltafs/deltafs/"

// layers lists the packages from the top down. A package imports only later ones.
var layers = strings.Fields(`
	cmd/deltafs fusefs internal/spool internal/live internal/ways engine internal/lines
	internal/clone internal/convert
	internal/maintain internal/rowview internal/change internal/write internal/definition internal/rules internal/commit internal/spill
	internal/dataset internal/scan internal/input internal/viewdef
	internal/table checkpoint txlog
	internal/parquetio internal/codec/xlsx internal/codec/fixed internal/codec/csv internal/codec/jsonl internal/expr internal/dv
	internal/codec internal/variant internal/partition internal/filestats internal/scalar engine/batch txlog/schema
	internal/storage/stores internal/storage/unity internal/storage/s3 internal/storage/azure internal/storage/gcs internal/storage/remote internal/storage/keys internal/storage/stall
	internal/storage/local internal/storage/readcache internal/storage/diskcache internal/storage
	internal/procs internal/refusal internal/printable internal/deltakey internal/parallel internal/slab internal/served internal/metrics internal/eintr`)

// soleImporters keeps each large library behind one package.
var soleImporters = map[string]string{
	"github.com/hanwen/go-fuse/":       "fusefs",
	"github.com/parquet-go/parquet-go": "internal/parquetio",
	"github.com/aws/":                  "internal/storage/s3",
	"github.com/Azure/":                "internal/storage/azure",
	"golang.org/x/oauth2":              "internal/storage/gcs",
	"C":                                "",
}

// tooHeavy would come with Google's storage client, or with azblob after 1.8.0, and slow each start and build.
var tooHeavy = []string{"google.golang.org/grpc", "go.opentelemetry.io/", "github.com/apache/arrow"}

func TestImportsPointDown(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../cmd/deltafs").Output()
	must(t, err)
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		if slices.ContainsFunc(tooHeavy, func(library string) bool { return strings.HasPrefix(fields[0], library) }) {
			t.Errorf("the binary links %s", fields[0])
		}
		importer, ours := strings.CutPrefix(fields[0], module)
		if !ours {
			continue
		}
		if !slices.Contains(layers, importer) {
			t.Errorf("%s has no layer", importer)
		}
		for _, imported := range fields[1:] {
			if name, ours := strings.CutPrefix(imported, module); ours && slices.Index(layers, name) < slices.Index(layers, importer) {
				t.Errorf("%s imports %s, which is above it", importer, name)
			}
			for library, only := range soleImporters {
				if strings.HasPrefix(imported, library) && importer != only {
					t.Errorf("%s imports %s", importer, imported)
				}
			}
		}
	}
}

var publicPackages = strings.Fields("engine engine/batch txlog txlog/schema checkpoint fusefs")

func TestPublicSignaturesShowOnlyStandardAndPublicTypes(t *testing.T) {
	for _, pkg := range publicPackages {
		names, err := filepath.Glob("../" + pkg + "/*.go")
		must(t, err)
		for _, name := range names {
			if !strings.HasSuffix(name, "_test.go") {
				for _, private := range privateTypesShown(t, name) {
					t.Errorf("%s shows %s", name, private)
				}
			}
		}
	}
}

// privateTypesShown returns the types of internal packages and of other modules that a file exports.
func privateTypesShown(t *testing.T, name string) (shown []string) {
	file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
	must(t, err)
	private := map[string]bool{}
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		if host, _, _ := strings.Cut(imported, "/"); strings.Contains(host, ".") && !slices.Contains(publicPackages, strings.TrimPrefix(imported, module)) {
			private[path.Base(imported)] = true
		}
	}
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			if n.Recv == nil || ast.IsExported(strings.TrimPrefix(types.ExprString(n.Recv.List[0].Type), "*")) {
				ast.Inspect(n.Type, visit)
			}
			return false
		case *ast.ValueSpec:
			return n.Type != nil
		case *ast.SelectorExpr:
			if private[types.ExprString(n.X)] {
				shown = append(shown, types.ExprString(n))
			}
		}
		return true
	}
	ast.FileExports(file)
	ast.Inspect(file, visit)
	return shown
}
