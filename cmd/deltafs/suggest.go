package main

import (
	"fmt"
	"strings"
)

// suggest returns a hint that names the candidate closest to typed, or "" if none is close.
func suggest(typed, prefix string, candidates []string) string {
	best, least := "", min(3, len(typed)/2+1)
	for _, candidate := range candidates {
		distance := editDistance(strings.ToLower(typed), candidate)
		if len(typed) > 2 && strings.Contains(candidate, typed) {
			distance = min(distance, 1)
		}
		if distance < least || distance == least && best != "" && candidate[0] == typed[0] {
			best, least = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %s%s?", prefix, best)
}

// editDistance counts insertions, deletions, substitutions and swaps of neighbours.
func editDistance(a, b string) int {
	var twoBack, oneBack []int
	for i := range len(a) + 1 {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = oneBack[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(twoBack[j-2], oneBack[j], row[j-1])
			default:
				row[j] = 1 + min(oneBack[j-1], oneBack[j], row[j-1])
			}
		}
		twoBack, oneBack = oneBack, row
	}
	return oneBack[len(b)]
}
