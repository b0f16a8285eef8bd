package spool

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/deltafs/deltafs/internal/input"
)

const (
	// reasonSuffix marks the file that says why its neighbour was rejected.
	reasonSuffix = ".error"
	// maxName is the longest name that a directory entry holds.
	maxName = 255
)

// temporary reports whether a name is of the kind that waits for a rename.
func temporary(name string) bool { return input.Temporary(name) }

// parseArgs parses the name of a directory in one like upsert/. The name of a
// data file is none, so that "cp keys.csv delete/" is told what it lacks.
func parseArgs(name string) ([]string, bool) {
	args := strings.Split(name, ",")
	for i := range args {
		args[i] = strings.TrimSpace(args[i])
	}
	isFile := slices.Contains([]string{".csv", ".tsv", ".jsonl", ".parquet", ".xlsx", ".gz"}, path.Ext(name))
	return args, !isFile && !strings.HasPrefix(name, ".") && !slices.Contains(args, "")
}

// rejectedName returns the nth choice, from 0, of a name in rejected/. It leaves
// room for reasonSuffix, and never ends in it.
func rejectedName(name string, n int) string {
	const longest = maxName - len(reasonSuffix) - len(".1000000")
	if len(name) > longest {
		cut := longest
		for cut > longest-utf8.UTFMax && !utf8.RuneStart(name[cut]) {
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
