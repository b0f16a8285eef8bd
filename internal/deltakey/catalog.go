package deltakey

// CatalogFeature returns the feature that puts a table's commits in the hands of
// its catalog, if the table has one, and otherwise "".
func CatalogFeature(has func(feature string) bool) string {
	for _, feature := range []string{"catalogManaged", "catalogOwned", "catalogOwned-preview"} {
		if has(feature) {
			return feature
		}
	}
	return ""
}
