package fusefs

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/txlog"
)

// listedViews returns the formats of Options.ListViews without repeats, or an error for one that is unknown.
func listedViews(formats []engine.Format) ([]engine.Format, error) {
	for _, format := range formats {
		if !slices.Contains(viewExtensions, string(format)) {
			return nil, fmt.Errorf("cannot list views in the format %q: want %s", format, strings.Join(viewExtensions, ", "))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(formats))), nil
}

// withListedViews adds N.EXT to a listing, for each version and each listed format among extensions.
// The entries expire at once, so the kernel takes only their names and no version is loaded.
func (fs *filesystem) withListedViews(l listing, versions []txlog.Version, extensions []string) listing {
	formats := slices.DeleteFunc(slices.Clone(fs.opts.ListViews), func(f engine.Format) bool { return !slices.Contains(extensions, string(f)) })
	if len(formats) == 0 {
		return l
	}
	return listing{len: l.len + len(versions)*len(formats), at: func(i int) (string, entry) {
		if i < l.len {
			return l.at(i)
		}
		i -= l.len
		return strconv.FormatInt(versions[i/len(formats)].Number, 10) + "." + string(formats[i%len(formats)]), entry{node: textFile{}}
	}}
}
