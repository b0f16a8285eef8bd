package ways

import (
	"strings"
	"testing"
)

func TestNearMiss(t *testing.T) {
	for way, names := range map[string]string{
		"overwrite":    "overwite overwrites over-write Over_Write overwrtie ovewrite --overwrite overwrite=true",
		"merge-schema": "merge_schema mergeSchema merge-shema merge-schemas merg-shema",
		"upsert":       "upserts upsret usert up-sert upsert=id",
		"once":         "onec ocne oncee",
		"": "deleted deletes updates updated update=2024 once=true replaced replay online line links 2024 one ounce nonce " +
			"apple insert inserts upserted overwritten overview schema merged delta a us",
	} {
		for name := range strings.FieldsSeq(names) {
			if w, _ := NearMiss(name); w.Name != way {
				t.Errorf("%s is taken for %q, want %q", name, w.Name, way)
			}
		}
	}
}
