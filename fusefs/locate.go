package fusefs

import (
	"cmp"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/deltafs/deltafs/engine"
)

// Location says what a path inside a mount shows.
type Location struct {
	// Source is the mount's path or s3:// URL.
	Source string
	// Dir is the path below the mount's root, and "" for the root itself. For a
	// table's directory, Source and Dir joined are the table's location.
	Dir string
	// S3 is how the mount reaches Source. It is zero if another user, not root, made the mount.
	S3 engine.S3Options
}

// Locate reports whether a path lies in a deltafs mount, and if so where.
func Locate(name string) (Location, bool) {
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
	at := Location{Source: nearest.source, Dir: strings.TrimPrefix(path.Join(nearest.root, dir), "/")}
	if mark := strings.LastIndexByte(at.Source, '?'); mark >= 0 && !path.IsAbs(at.Source) {
		query, _ := url.ParseQuery(at.Source[mark+1:]) // deviceName wrote it
		at.Source = at.Source[:mark]
		if nearest.trusted {
			at.S3 = engine.S3Options{Endpoint: query.Get("endpoint"), PathStyle: query.Has("path-style"), Anonymous: query.Has("anonymous")}
		}
	}
	return at, true
}

// deviceName is the source in the system's list of mounts. An S3 URL carries
// its options, since a bucket of the same name may exist at another endpoint.
func deviceName(location string, s3 engine.S3Options) string {
	var query []string
	if endpoint := cmp.Or(s3.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")); endpoint != "" {
		query = append(query, "endpoint="+strings.NewReplacer("%3A", ":", "%2F", "/").Replace(url.QueryEscape(endpoint)))
	}
	if s3.PathStyle {
		query = append(query, "path-style")
	}
	if s3.Anonymous {
		query = append(query, "anonymous")
	}
	if path.IsAbs(location) || len(query) == 0 && !strings.Contains(location, "?") {
		return location
	}
	return location + "?" + strings.Join(query, "&")
}
