package expr

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Collation returns the name of a collation of any string in f, or "" if they
// all compare by their bytes.
func Collation(f schema.Field) string {
	if raw := f.Metadata[deltakey.Collations]; raw != nil {
		var byPath map[string]string
		if json.Unmarshal(raw, &byPath) != nil {
			return string(raw)
		}
		for _, name := range slices.Sorted(maps.Values(byPath)) {
			if !strings.EqualFold(name, "spark.UTF8_BINARY") {
				return name
			}
		}
	}
	for _, inner := range f.Type.Fields {
		if name := Collation(inner); name != "" {
			return name
		}
	}
	return ""
}

// collationFree lists the functions that give the same under every collation.
var collationFree = append(strings.Fields(`isnull isnotnull between if iff coalesce nvl ifnull nvl2 typeof
	length len char_length character_length octet_length bit_length substring substr left right
	|| concat concat_ws reverse repeat lpad rpad ascii md5 sha sha1 sha2 crc32 hex base64 encode
	size cardinality array_size [] get element_at try_element_at array struct named_struct map_keys map_values`), "case when")

// followCollation notes which values have a collation, and refuses to compare,
// search or fold them: that would go by their bytes.
func (b *binder) followCollation(tree *syntax, args []*node, n *node) error {
	var name string
	for _, arg := range tree.args {
		if name == "" {
			name = b.collations[arg]
		}
	}
	switch {
	case tree.form == formColumn && n.path != nil:
		name = Collation(b.schema[b.schema.Index(n.path[0])])
	case name == "", tree.form == formCast, tree.form == formTryCast, tree.form == formCall && isCastFunction(tree.text):
		return nil
	case tree.form == formField && n.path != nil:
		fields := args[0].typ.Fields
		name = Collation(fields[fields.Index(tree.text)])
	case tree.form == formCall && !slices.Contains(collationFree, tree.text), looksUpString(tree, args):
		return fmt.Errorf("%s cannot follow the collation %s; to go by the bytes, write CAST(value AS string)", tree.text, name)
	}
	if n.typ.Contains(schema.String) {
		b.collations[tree] = name
	}
	return nil
}

func looksUpString(tree *syntax, args []*node) bool {
	t := args[0].typ
	isLookup := tree.form == formField || tree.text == "[]" || strings.HasSuffix(tree.text, "element_at")
	return isLookup && t.Kind == schema.Map && t.Fields[0].Type.Contains(schema.String)
}
