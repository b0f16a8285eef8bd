package txlog

import (
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
)

// ratified reports whether the file was listed through the catalog that manages the table.
func (f logFile) ratified() bool { return strings.HasPrefix(f.tag, deltakey.RatifiedTag) }

// checkCatalogManages refuses a latest version that a catalog chose for a table which is
// not catalog-managed. Its writers commit without the catalog, so there may be newer ones.
func (s *Snapshot) checkCatalogManages() error {
	if s.anchor.ratified() && deltakey.CatalogFeature(s.Supports) == "" {
		return corruptf(`the catalog says that it manages the table, but its latest version %d lacks the feature "catalogManaged"`, s.version)
	}
	return nil
}
