package ways

import (
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/refusal"
)

// jargon lists the ways whose names are no everyday words. Where updates/ and
// deleted/ are likely to be ordinary directories, upserts/ is not.
var jargon = []string{"merge-schema", "overwrite", "upsert"}

var separators = strings.NewReplacer("-", "", "_", "", " ", "", ".", "")

// NearMiss returns the way for which a directory's name is likely to be a slip.
func NearMiss(name string) (Way, bool) {
	name, _, hasValue := strings.Cut(strings.ToLower(name), "=")
	name = separators.Replace(name)
	for _, w := range Offered() {
		// update=2024 gives a column, but upsert=id hardly does.
		if isJargon := slices.Contains(jargon, w.Name); (isJargon || !hasValue) && isSlip(name, separators.Replace(w.Name), isJargon) {
			return w, true
		}
	}
	return Way{}, false
}

func isSlip(name, way string, isJargon bool) bool {
	const short, long = 5, 11
	distance := refusal.EditDistance(name, way)
	switch {
	case distance == 0:
		return true
	case len(way) >= long:
		return distance <= 2
	case distance > 1:
		return false
	case len(way) <= short: // most changes make another word: ounce, one, nonce, apple, line
		return len(way) > len("as") && strings.HasPrefix(name, way[:1]) && strings.Trim(name, way) == "" && strings.Trim(way, name) == ""
	}
	return isJargon || !strings.HasPrefix(name, way)
}
