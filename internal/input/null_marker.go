package input

import (
	"bytes"

	"github.com/deltafs/deltafs/txlog/schema"
)

// nullMarkers are how R, spreadsheets and databases write that there is no value.
var nullMarkers = [...]string{"NA", "N/A", "#N/A", "NULL", `\N`}

// nullMarker returns the marker that text spells in any letter case, or "".
func nullMarker(text []byte) string {
	for _, marker := range nullMarkers {
		if len(text) == len(marker) && bytes.EqualFold(text, []byte(marker)) {
			return marker
		}
	}
	return ""
}

// takesNullMarkers reports whether no marker could be a value of the kind.
func takesNullMarkers(kind schema.Kind) bool {
	return isNumeric(kind) || isTemporal(kind) || kind == schema.Boolean
}
