package fusefs

import (
	"path"
	"strings"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/storage/stores"
)

// Location says what a path inside a mount shows.
type Location struct {
	// Source is the mount's path or URL.
	Source string
	// Dir is the path below the mount's root, and "" for the root itself. For a
	// table's directory, Source and Dir joined are the table's location.
	Dir string
	// S3, Azure, GCS and Catalog are how the mount reaches Source. They are zero if another user, not root, made the mount.
	S3      engine.S3Options
	Azure   engine.AzureOptions
	GCS     engine.GCSOptions
	Catalog engine.CatalogOptions // only its Host
}

// Locate reports whether a path lies in a deltafs mount, and if so where. The URL of a store lies in none.
func Locate(name string) (Location, bool) {
	name, isPath := stores.LocalPath(name)
	if !isPath {
		return Location{}, false
	}
	name = resolve(name)
	var nearest mountInfo
	var dir string
	for _, m := range mounts() {
		if rest, inside := below(m.point, name); inside && len(m.point) >= len(nearest.point) {
			nearest, dir = m, rest
		}
	}
	if !nearest.ours {
		return Location{}, false
	}
	source, opts := stores.CutOptions(nearest.source)
	if !nearest.trusted {
		opts = stores.Options{}
	}
	dir = strings.TrimPrefix(path.Join(nearest.root, dir), "/")
	return Location{Source: source, Dir: dir, S3: opts.S3, Azure: opts.Azure, GCS: opts.GCS, Catalog: opts.Catalog}, true
}

// deviceName is the source in the system's list of mounts.
func deviceName(location string, opts engine.Options) string {
	return stores.JoinOptions(location, stores.Options{S3: opts.S3, Azure: opts.Azure, GCS: opts.GCS, Catalog: opts.Catalog})
}
