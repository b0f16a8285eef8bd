package table

import (
	"context"
	"path"
	"regexp"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/storage"
)

// ownDataFile matches the names that package write gives. Those of Spark and
// delta-rs have a counter, such as c000, after the id.
var ownDataFile = regexp.MustCompile(`^part-\d{5,}-[0-9a-f-]{36}\.(snappy|zstd)\.parquet$`)

// Occupant returns the first thing in a directory without a log that keeps it from
// becoming a table, or "": a file, which the table would hide and vacuum, or another
// table's log. Hidden files do not count, nor do empty directories, nor the data
// files of a first append that has failed or is under way.
func Occupant(ctx context.Context, store storage.Store, dir string) (string, error) {
	return occupant(ctx, store.Sub(dir), "")
}

func occupant(ctx context.Context, store storage.Store, dir string) (string, error) {
	for entry, err := range store.List(ctx, dir, "") {
		if err != nil {
			return "", err
		}
		name := path.Join(dir, entry.Name)
		hidden := strings.HasPrefix(entry.Name, ".") || strings.HasPrefix(entry.Name, "_")
		mayHoldData := entry.IsDir && (entry.Name == deltakey.ChangeDataDir || strings.Contains(entry.Name, "="))
		switch {
		case entry.Name == deltakey.LogDir && dir != "":
			return name, nil
		case hidden && !mayHoldData:
		case entry.Name == "lost+found" || !entry.IsDir && ownDataFile.MatchString(entry.Name):
		case !entry.IsDir || entry.Tag == storage.LinkTag || path.Base(name) != entry.Name:
			return name, nil
		default:
			if found, err := occupant(ctx, store, name); found != "" || err != nil {
				return found, err
			}
		}
	}
	return "", nil
}
