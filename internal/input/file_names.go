package input

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	temporaryPrefixes = []string{".", "_", "~$"}
	temporarySuffixes = []string{"._copying_", ".tmp", ".part", ".partial", ".crdownload", ".filepart", "~"}

	byproducts    = regexp.MustCompile(`^(_SUCCESS|_(common_)?metadata|_(started|committed)_\d+|\..*\.crc|\.DS_Store|__MACOSX)$`)
	documentation = regexp.MustCompile(`(?i)^(readme|licen[cs]e)(\.(md|txt|pdf))?$`)
)

// Temporary reports whether a name is of the kind that a file has until it is finished.
func Temporary(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(temporaryPrefixes, func(s string) bool { return strings.HasPrefix(name, s) }) ||
		slices.ContainsFunc(temporarySuffixes, func(s string) bool { return strings.HasSuffix(name, s) })
}

// Byproduct reports whether a name is of what Spark, Hadoop or macOS leave beside data. It holds no rows.
func Byproduct(name string) bool { return byproducts.MatchString(name) }

// skippedPart returns the shortest start of a path inside a directory that makes a load pass
// over it, or "". As in Spark, a directory such as _day=1 holds data.
func skippedPart(name string, isDir bool) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		isFile := !isDir && i == len(parts)-1
		isHive := !isFile && strings.Contains(part, "=") && part[0] != '.'
		if Temporary(part) && !isHive || isFile && documentation.MatchString(part) {
			return path.Join(parts[:i+1]...)
		}
	}
	return ""
}
