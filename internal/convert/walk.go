package convert

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/storage"
)

// otherLogs names the formats that keep, beside their Parquet files, a record of which of them count.
var otherLogs = map[string]string{
	deltakey.LogDir: "another Delta table", "_spark_metadata": "a Spark streaming job", ".hoodie": "a Hudi table",
}

// findFiles lists the data files, in the order of their names.
func (c *conversion) findFiles(ctx context.Context) error {
	var mu sync.Mutex
	var unfinished []string
	for level := []string{""}; len(level) > 0; {
		var below []string
		err := parallel.ForEach(ctx, len(level), parallelRequests, func(ctx context.Context, i int) error {
			for entry, err := range c.store.List(ctx, level[i], "") {
				name := path.Join(level[i], entry.Name)
				if err != nil {
					return err
				} else if fault := checkEntry(name, entry); fault.Rule != "" {
					fault.File = name
					return refusal.New(fault)
				}
				mu.Lock()
				switch {
				case entry.Name == "_temporary", !isHidden(entry) && !entry.IsDir && entry.Size == 0:
					unfinished = append(unfinished, name)
				case isHidden(entry):
				case entry.IsDir:
					below = append(below, name)
				default:
					c.files = append(c.files, &dataFile{name: name, info: entry})
				}
				mu.Unlock()
			}
			return nil
		})
		if err != nil {
			return err
		}
		level = below
	}
	if len(c.files) == 0 {
		return fmt.Errorf("%s holds no Parquet files", c.store.URL())
	}
	if len(unfinished) > 0 {
		c.note("left out empty files and unfinished output, such as %q", slices.Min(unfinished))
	}
	slices.SortFunc(c.files, func(a, b *dataFile) int { return strings.Compare(a.name, b.name) })
	return nil
}

// isHidden follows Spark, which passes over _SUCCESS, checksums and the like.
func isHidden(entry storage.Info) bool {
	name := entry.Name
	isPartition := entry.IsDir && strings.Contains(name, "=")
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !isPartition ||
		strings.HasSuffix(name, "_$folder$") || name == "lost+found"
}

// checkEntry returns a fault with a rule if the entry cannot be part of a table.
func checkEntry(name string, entry storage.Info) refusal.Fault {
	switch {
	case otherLogs[entry.Name] != "" && name != deltakey.LogDir:
		return refusal.Fault{Rule: "the files beside it belong to " + otherLogs[entry.Name] + ", and may hold rows that do not count"}
	case strings.HasPrefix(entry.Name, deltakey.UnfinishedClonePrefix):
		return refusal.Fault{Rule: "the files beside it belong to an unfinished clone", Remedy: "run deltafs clone again"}
	case isHidden(entry):
	case entry.Tag == storage.LinkTag:
		return refusal.Fault{Rule: "it is a link to a directory, or a mount point", Remedy: loadInstead}
	case !utf8.ValidString(name) || path.Base(name) != entry.Name:
		return refusal.Fault{Rule: "a log cannot hold this name", Remedy: "rename it"}
	case strings.Contains(entry.Name, ":"):
		return refusal.Fault{Rule: "Spark cannot read a path that has a colon", Remedy: "rename it, with %3A for each colon"}
	}
	return refusal.Fault{}
}
