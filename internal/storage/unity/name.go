package unity

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Scheme starts the URL of a catalog, a schema or a table.
const Scheme = "uc"

// tableDepth is the number of parts in a table's name.
const tableDepth = 3

// A name is the parts of CATALOG.SCHEMA.TABLE, or the first few. The root has none.
type name []string

// splitName reads what follows uc://. Slashes do as well as dots, so that a path can be added to a location.
func splitName(text string) name {
	if text = strings.Trim(text, "/"); text == "" {
		return nil
	}
	return strings.Split(strings.ReplaceAll(text, "/", "."), ".")
}

// parseName is splitName for what a user typed, where a colon is taken for that of a port or a password.
func parseName(text string) (name, error) {
	n := splitName(text)
	if !n.valid() || strings.Contains(text, ":") { // the error does not quote it
		return nil, errors.New("write uc://, uc://CATALOG, uc://CATALOG.SCHEMA or uc://CATALOG.SCHEMA.TABLE, and set the host in DATABRICKS_HOST")
	}
	return n, nil
}

// valid reports whether a catalog could have the name.
func (n name) valid() bool {
	return len(n) <= tableDepth && !slices.ContainsFunc(n, func(part string) bool { return !validPart(part) })
}

func validPart(part string) bool {
	return part != "" && utf8.ValidString(part) && !strings.ContainsAny(part, "./ ") && !strings.ContainsFunc(part, unicode.IsControl)
}

// below returns the name of a directory, which need not be valid.
func (n name) below(dir string) name {
	if dir == "" || dir == "." {
		return n
	}
	return slices.Concat(n, strings.Split(dir, "/"))
}

func (n name) String() string { return strings.Join(n, ".") }

// url keeps the slashes of a name that is not valid, so that it is not taken for another.
func (n name) url() string {
	if !n.valid() {
		return Scheme + "://" + strings.Join(n, "/")
	}
	return Scheme + "://" + n.String()
}

// path is that of a catalog, schema or table in the main API.
func (n name) path() string { return "/" + collections[len(n)-1] + "/" + url.PathEscape(n.String()) }

// deltaPath is that of a table in the Delta API.
func (n name) deltaPath() string {
	return "/delta/v1/catalogs/" + url.PathEscape(n[0]) + "/schemas/" + url.PathEscape(n[1]) + "/tables/" + url.PathEscape(n[2])
}

// collections names what a folder at each depth holds.
var collections = [tableDepth]string{"catalogs", "schemas", "tables"}

// Join returns the URL of a directory below the one that text, which follows uc://, names.
func Join(text, dir string) string { return splitName(text).below(dir).url() }

// Below undoes Join. Both arguments follow uc://.
func Below(root, text string) (dir string, ok bool) {
	above, n := splitName(root), splitName(text)
	if !n.valid() || len(n) < len(above) || !slices.Equal(n[:len(above)], above) {
		return "", false
	}
	return strings.Join(n[len(above):], "/"), true
}
