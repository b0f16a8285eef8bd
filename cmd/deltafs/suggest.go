package main

import (
	"fmt"
	"strings"

	"github.com/deltafs/deltafs/internal/refusal"
)

// suggest returns a hint that names the candidate closest to typed, or "" if none is close.
func suggest(typed, prefix string, candidates []string) string {
	best, least := "", min(3, len(typed)/2+1)
	for _, candidate := range candidates {
		distance := refusal.EditDistance(strings.ToLower(typed), candidate)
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
