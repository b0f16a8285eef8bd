package refusal

// EditDistance counts insertions, deletions, substitutions and swaps of neighbours,
// so that a refusal can say which name was probably meant.
func EditDistance(a, b string) int {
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
