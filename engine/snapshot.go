package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/deltafs/deltafs/internal/dataset"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Snapshot is a table at one version. It never changes, and is safe for concurrent use.
type Snapshot struct {
	table    *table.Table
	snap     *txlog.Snapshot
	datasets *dataset.Memory
}

// Version returns the version's number.
func (s *Snapshot) Version() int64 { return s.snap.Version() }

// Timestamp returns the time of the version's commit.
func (s *Snapshot) Timestamp() time.Time { return s.snap.Timestamp() }

// Identity is the same for all versions of a table, and differs once the table
// has been deleted and made again.
func (s *Snapshot) Identity() string { return s.snap.Identity() }

// Schema returns a copy of all columns, partition columns included.
func (s *Snapshot) Schema() schema.Schema { return s.snap.Schema().Clone() }

// PartitionColumns returns the names of the partition columns.
func (s *Snapshot) PartitionColumns() []string { return slices.Clone(s.snap.PartitionColumns()) }

// Properties returns the table's properties.
func (s *Snapshot) Properties() map[string]string { return maps.Clone(s.snap.Metadata().Configuration) }

// NumFiles returns the number of data files.
func (s *Snapshot) NumFiles() int { return s.snap.NumFiles() }

// Size returns the total bytes of the data files.
func (s *Snapshot) Size() int64 { return s.snap.Size() }
