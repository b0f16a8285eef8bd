package input

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// foldName is equal for names that differ only in letter case, or in how their accents are encoded.
func foldName(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// fieldIndex finds the fields of a schema by name.
type fieldIndex struct {
	fields schema.Schema
	folded map[string]int // nil if there are so few that a search is faster
}

func indexFields(fields schema.Schema) fieldIndex {
	const fewFields = 16
	index := fieldIndex{fields: fields}
	if len(fields) > fewFields {
		index.folded = make(map[string]int, len(fields))
		for i, f := range fields {
			index.folded[foldName(f.Name)] = i
		}
	}
	return index
}

// find returns the position of a field, or -1.
func (x fieldIndex) find(name string) int {
	if x.folded != nil {
		if i, ok := x.folded[foldName(name)]; ok {
			return i
		}
		return -1
	}
	if i := x.fields.Index(name); i >= 0 || len(x.fields) == 0 {
		return i
	}
	name = foldName(name)
	for i, f := range x.fields {
		if foldName(f.Name) == name {
			return i
		}
	}
	return -1
}

// mergeSchemaRemedy keeps the rest of the path: incoming/merge-schema/ alone would turn an update into an append.
const mergeSchemaRemedy = "use --merge-schema, or change incoming/ to incoming/merge-schema/ in the file's path"

// unknownColumn refuses the field name, whose path is given, for not being among fields.
func unknownColumn(path, name string, fields schema.Schema) *refusal.Fault {
	remedy := "to add it, " + mergeSchemaRemedy
	switch path {
	case deltakey.ChangeType, deltakey.CommitVersion, deltakey.CommitTimestamp:
		remedy = "to replay another table's changes, use --apply KEY or incoming/apply/KEY/; to keep them as rows, " + mergeSchemaRemedy
	}
	const maxSearched = 1000
	letters := lettersOf(name)
	for _, f := range fields[:min(len(fields), maxSearched)] {
		if lettersOf(f.Name) == letters {
			remedy = fmt.Sprintf("rename it if it is the table's %q; %s", f.Name, remedy)
			break
		}
	}
	return &refusal.Fault{Kind: refusal.UnknownColumn, Column: path, Rule: "the table has no such column", Remedy: remedy}
}

func lettersOf(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func repeatedName(path string) *refusal.Fault {
	return &refusal.Fault{Column: path, Rule: "the name occurs twice, perhaps in another letter case", Remedy: "rename one of them"}
}

func joinPath(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

// bothSchemas is the detail of a rejection for unknown columns.
func bothSchemas(table, file schema.Schema) string {
	return fmt.Sprintf("table schema: %s\nfile schema:  %s", printable.Line(table.String()), printable.Line(file.String()))
}
