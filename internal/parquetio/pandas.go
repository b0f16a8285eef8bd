package parquetio

import (
	"encoding/json"
	"regexp"
)

var unnamedIndex = regexp.MustCompile(`^__index_level_\d+__$`)

// UnnamedIndex returns the columns in which pandas declares that it stored an index without a name.
func (f *File) UnnamedIndex() (names []string) {
	var pandas struct {
		Index []any `json:"index_columns"`
	}
	if text, ok := f.footerValue("pandas"); !ok || json.Unmarshal([]byte(text), &pandas) != nil {
		return nil
	}
	for _, level := range pandas.Index {
		if name, ok := level.(string); ok && unnamedIndex.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}
