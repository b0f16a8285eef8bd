package api_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/deltafs/deltafs/internal/testkit"
)

// Checking types takes seconds, where compiling every library for each platform takes minutes.
func TestCodeTypeChecksOnOtherPlatforms(t *testing.T) {
	root := testkit.Root()
	for _, system := range []string{"linux", "darwin"} {
		loaded, err := packages.Load(&packages.Config{
			Mode: packages.LoadAllSyntax &^ packages.NeedTypesInfo,
			Dir:  root,
			Env:  append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH=arm64"),
			ParseFile: func(files *token.FileSet, name string, source []byte) (*ast.File, error) {
				file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
				if err == nil && !strings.HasPrefix(name, root+"/") {
					dropBodies(file)
				}
				return file, err
			},
		}, "./cmd/deltafs")
		testkit.Must(t, err)
		checked := 0
		for p := range packages.Postorder(loaded) {
			if strings.HasPrefix(p.PkgPath, module) {
				checked++
				for _, err := range p.Errors {
					t.Errorf("%s/arm64: %v", system, err)
				}
			}
		}
		if checked < 2 {
			t.Errorf("%s/arm64: only %d of our packages were loaded", system, checked)
		}
	}
}

// dropBodies leaves a library's declarations, which are all that its callers depend on.
func dropBodies(file *ast.File) {
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok {
			function.Body = nil
		}
	}
}
