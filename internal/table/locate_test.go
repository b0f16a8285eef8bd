package table_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/testkit"
)

func TestLocate(t *testing.T) {
	base, err := local.New(t.TempDir(), local.Options{})
	testkit.Must(t, err)
	root := base.URL()
	source := &table.Source{
		Store: base.Sub("source"), Allowed: []storage.Store{base.Sub("allowed")}, Logger: slog.New(slog.DiscardHandler),
	}
	tbl := source.Table("t")
	for logPath, want := range map[string]string{
		"p=a%2520b/x+y.parquet":               "source/t|p=a%20b/x+y.parquet",
		"t=10:00/f":                           "source/t|t=10:00/f",
		"./a/../f":                            "source/t|f",
		"../t/f":                              "source/t|f",
		"../other/f":                          "source|other/f",
		root + "/source/t/f":                  "source/t|f",
		"file:" + root + "/source/t/a%20b":    "source/t|a b",
		"file://" + root + "/allowed/f":       "allowed|f",
		"../../secret":                        "leaves the source",
		"%2E%2E/%2E%2E/secret":                "leaves the source",
		"file://" + root + "/allowed2/f":      "leaves the source",
		"file://" + root + "/allowed/../f":    "leaves the source",
		"s3a://bucket/f":                      "leaves the source",
		"file://elsewhere" + root + "/source": "another host",
		"hdfs://node/f":                       "hdfs: locations are not supported",
		"gs://bucket/f":                       "leaves the source",
		"wasbs://c@a.blob.core.windows.net/f": "leaves the source",
		"100%":                                "invalid URL escape",
	} {
		store, name, err := tbl.Locate(logPath)
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v, want %s", logPath, err, want)
			}
		} else if got := store.URL() + "|" + name; got != root+"/"+want {
			t.Errorf("%s is %s, want %s", logPath, got, want)
		}
	}
}
