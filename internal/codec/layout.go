package codec

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Quoting says what a quote at the start of a field means.
type Quoting uint8

// The ways of quoting.
const (
	DetectQuoting   Quoting = iota
	DoubleQuotes            // it opens the field, inside which a quote is ""
	BackslashQuotes         // the same, with \" for a quote and \\ for a backslash
	NoQuotes                // it is text
)

func parseQuoting(text string) (Quoting, error) {
	switch strings.ToLower(text) {
	case "double":
		return DoubleQuotes, nil
	case "backslash":
		return BackslashQuotes, nil
	case "none":
		return NoQuotes, nil
	}
	return 0, errors.New("want double, backslash or none")
}

// MaxFooterRows bounds the rows of a footer.
const MaxFooterRows = 100

func parseFooter(text string) (int, error) {
	rows, err := strconv.Atoi(text)
	if err != nil || rows < 0 || rows > MaxFooterRows {
		return 0, fmt.Errorf("want a number of rows from 0 to %d", MaxFooterRows)
	}
	return rows, nil
}
