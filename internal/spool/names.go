package spool

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// reasonSuffix marks the file that says why its neighbour was rejected.
	reasonSuffix = ".error"
	// maxName is the longest name that a directory entry holds.
	maxName = 255
)

var (
	temporaryPrefixes = []string{".", "_", "~$"}
	temporarySuffixes = []string{"._copying_", ".tmp", ".part", ".partial", ".crdownload", ".filepart", "~"}
)

// temporary reports whether a name is of the kind that waits for a rename.
func temporary(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(temporaryPrefixes, func(s string) bool { return strings.HasPrefix(name, s) }) ||
		slices.ContainsFunc(temporarySuffixes, func(s string) bool { return strings.HasSuffix(name, s) })
}

// upsertKeys parses the name of a directory in upsert/.
func upsertKeys(name string) ([]string, bool) {
	keys := strings.Split(name, ",")
	for i := range keys {
		keys[i] = strings.TrimSpace(keys[i])
	}
	return keys, !strings.HasPrefix(name, ".") && !slices.Contains(keys, "")
}

// rejectedName returns the nth choice, from 0, of a name in rejected/. It leaves
// room for reasonSuffix, and never ends in it.
func rejectedName(name string, n int) string {
	const room = maxName - len(reasonSuffix) - len(".1000000")
	if len(name) > room {
		cut := room
		for cut > room-utf8.UTFMax && !utf8.RuneStart(name[cut]) {
			cut--
		}
		name = name[:cut]
	}
	if strings.HasSuffix(name, reasonSuffix) {
		n++
	}
	if n == 0 {
		return name
	}
	return name + "." + strconv.Itoa(n)
}
