package testkit

import (
	"fmt"
	"slices"
	"strings"
)

// CompareRows names the rows that only one side has. Rows are equal if text spells them alike.
func CompareRows[R any](got, want []R, text func(R) string) error {
	surplus := map[string]int{}
	for _, r := range got {
		surplus[text(r)]++
	}
	for _, r := range want {
		surplus[text(r)]--
	}
	var lines []string
	for r, n := range surplus {
		if n != 0 {
			lines = append(lines, fmt.Sprintf("%s %+d", r, n))
		}
	}
	if lines == nil {
		return nil
	}
	slices.Sort(lines)
	return fmt.Errorf("%d rows against %d wanted; too many (+) or too few (-) of:\n%s", len(got), len(want), strings.Join(lines, "\n"))
}
