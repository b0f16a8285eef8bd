package tests

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/deltafs/deltafs/"

// layers lists the packages from the top down. A package imports only later ones.
var layers = strings.Fields(`
	cmd/deltafs fusefs internal/spool engine
	internal/maintain internal/rowview internal/change internal/write internal/dataset internal/scan internal/input
	internal/table checkpoint txlog
	internal/parquetio internal/codec/xlsx internal/codec/csv internal/codec/jsonl internal/expr internal/dv
	internal/codec internal/variant internal/partition internal/scalar engine/batch txlog/schema
	internal/storage/s3 internal/storage/local internal/storage/diskcache internal/storage
	internal/procs internal/printable internal/deltakey internal/parallel internal/slab internal/served internal/metrics`)

// soleImporters keeps each large library behind one package.
var soleImporters = map[string]string{
	"github.com/hanwen/go-fuse/":       "fusefs",
	"github.com/parquet-go/parquet-go": "internal/parquetio",
	"github.com/aws/":                  "internal/storage/s3",
	"C":                                "",
}

func TestImportsPointDown(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../cmd/deltafs").Output()
	must(t, err)
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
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
