package api_test

import (
	"fmt"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/exp/apidiff"
)

// compilerName matches the name that the compiler may give to an unnamed result.
var compilerName = regexp.MustCompile(`#rv\d+ `)

// stubs writes an API as Go declarations without bodies, which any later Go can read.
func stubs(api *apidiff.Module) []byte {
	record := &txtar.Archive{Comment: []byte("The exported API of a release, as tests/api recorded it. Never edit it.\n")}
	for _, pkg := range api.Packages {
		record.Files = append(record.Files, txtar.File{Name: strings.TrimPrefix(pkg.Path(), module+"/"), Data: packageStub(pkg)})
	}
	return txtar.Format(record)
}

func packageStub(pkg *types.Package) []byte {
	imports := map[string]bool{}
	qualify := func(other *types.Package) string {
		if other == pkg {
			return ""
		}
		imports[fmt.Sprintf("import %q\n", other.Path())] = true
		return other.Name()
	}
	var body strings.Builder
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			fmt.Fprintln(&body, compilerName.ReplaceAllString(declaration(object, qualify), ""))
		}
	}
	return fmt.Appendf(nil, "package %s\n%s%s", pkg.Name(), strings.Join(slices.Sorted(maps.Keys(imports)), ""), &body)
}

func declaration(object types.Object, qualify types.Qualifier) string {
	switch object := object.(type) {
	case *types.Const:
		typ := types.TypeString(object.Type(), qualify)
		if strings.HasPrefix(typ, "untyped ") {
			return fmt.Sprintf("const %s = %s", object.Name(), object.Val().ExactString())
		}
		return fmt.Sprintf("const %s %s = %s", object.Name(), typ, object.Val().ExactString())
	case *types.TypeName:
		if named, ok := object.Type().(*types.Named); ok && !types.IsInterface(named) {
			return typeDeclaration(named, qualify)
		}
	}
	return types.ObjectString(object, qualify)
}

// typeDeclaration declares a type and its methods.
func typeDeclaration(named *types.Named, qualify types.Qualifier) string {
	name := named.Obj().Name()
	var text string
	if fields, ok := named.Underlying().(*types.Struct); ok {
		text = fmt.Sprintf("type %s struct {\n%s}", name, fieldDeclarations(fields, qualify))
	} else {
		text = types.ObjectString(named.Obj(), qualify)
	}
	onValue := types.NewMethodSet(named)
	for selection := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if method := selection.Obj(); method.Exported() {
			receiver := name
			if onValue.Lookup(nil, method.Name()) == nil {
				receiver = "*" + name
			}
			text += fmt.Sprintf("\nfunc (%s) %s%s", receiver, method.Name(), strings.TrimPrefix(types.TypeString(method.Type(), qualify), "func"))
		}
	}
	return text
}

// fieldDeclarations keeps of the unexported fields only whether they let the struct be compared.
func fieldDeclarations(fields *types.Struct, qualify types.Qualifier) (text string) {
	marker := ""
	for field := range fields.Fields() {
		switch {
		case field.Exported() && field.Embedded():
			text += fmt.Sprintf("\t%s\n", types.TypeString(field.Type(), qualify))
		case field.Exported():
			text += fmt.Sprintf("\t%s %s\n", field.Name(), types.TypeString(field.Type(), qualify))
		case !types.Comparable(field.Type()):
			marker = "\t_ func() // not comparable\n"
		}
	}
	return text + marker
}
