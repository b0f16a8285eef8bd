package txlog

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/txlog/schema"
)

// randomUUID is the version of the UUIDs that Delta's writers give to tables.
const randomUUID = 4

// Snapshot is the state of a table at one version. It never changes, and is
// safe for concurrent use.
type Snapshot struct {
	state
	*definition
	version   int64
	timestamp time.Time
	anchor    logFile // the commit or checkpoint that proves this version
	epoch     string  // of the Log, when the snapshot was made

	shareSchema bool

	sortOnce sync.Once
	sorted   []*Add // the loose files
}

// Version returns the snapshot's version number.
func (s *Snapshot) Version() int64 { return s.version }

// Timestamp returns the time of the version's commit, to the millisecond.
func (s *Snapshot) Timestamp() time.Time { return s.timestamp }

// Metadata returns the table's definition. Use [Metadata.Clone] to change it.
func (s *Snapshot) Metadata() *Metadata { return s.metadata }

// Protocol returns the table's protocol.
func (s *Snapshot) Protocol() *Protocol { return s.protocol }

// Schema returns all columns, partition columns included. They are a copy,
// unless the Log has [Options.ShareSchema].
func (s *Snapshot) Schema() schema.Schema {
	if s.shareSchema {
		return s.schema
	}
	return s.schema.Clone()
}

// PartitionColumns returns the logical names of the partition columns, spelt as in the schema.
func (s *Snapshot) PartitionColumns() []string { return s.partitionColumns }

// Mapping says how the columns of data files are matched to the schema.
func (s *Snapshot) Mapping() schema.Mapping { return s.mapping }

// Property returns a table property, or "" if it is not set.
func (s *Snapshot) Property(key string) string { return s.metadata.Configuration[key] }

// Enabled reports whether a boolean table property is set to true.
func (s *Snapshot) Enabled(key string) bool { return s.metadata.enabled(key) }

// Supports reports whether the protocol lists or implies a table feature.
func (s *Snapshot) Supports(feature string) bool { return s.protocol.Supports(feature) }

// FeaturesInUse returns the protocol's features, without those that bind only
// writers and that the table's definition does not use, such as appendOnly
// while delta.appendOnly is off.
func (s *Snapshot) FeaturesInUse() []string {
	return slices.DeleteFunc(append([]string{}, s.protocol.Features()...), func(name string) bool {
		f := findFeature(name)
		return !f.ForReaders && f.usedBy != nil && !f.usedBy(s.metadata, s.schema)
	})
}

// CheckWritable returns an [errors.ErrUnsupported] that names what stops this
// package from writing to the table, or nil.
func (s *Snapshot) CheckWritable() error {
	return cmp.Or(s.protocol.checkWritable(), checkWritableTypes(s.schema))
}

// Identity is the same for all versions of a table, and differs when the table
// is deleted and made again, or when its Log has seen its history rewritten.
func (s *Snapshot) Identity() string {
	// The time of creation counts only if the id is not a random one, since delta-rs sets it anew with the columns.
	if id, err := uuid.Parse(s.metadata.ID); err == nil && id.Version() == randomUUID {
		return s.metadata.ID + s.epoch
	}
	return fmt.Sprintf("%s@%d%s", s.metadata.ID, s.metadata.CreatedTime, s.epoch)
}

// Fingerprint identifies this version of this table across processes, down to
// the stored object that holds its commit. It suits the keys of lasting caches.
func (s *Snapshot) Fingerprint() string {
	return fmt.Sprintf("%s/%d/%s", s.metadata.ID, s.version, s.anchor.stamp())
}

// NumFiles returns the number of live data files.
func (s *Snapshot) NumFiles() int { return s.files.len }

// Size returns the total bytes of the live data files.
func (s *Snapshot) Size() int64 { return s.files.size }

// File returns the live file with the given log path, or nil.
func (s *Snapshot) File(path string) *Add { return s.files.get(pathKey(path)) }

// Files yields the live data files by modification time, then path. The first
// use sorts them.
func (s *Snapshot) Files() iter.Seq[*Add] {
	return func(yield func(*Add) bool) {
		s.sortOnce.Do(func() { s.sorted = s.files.sortedLoose() })
		s.files.inOrder(s.sorted, yield)
	}
}

// UnorderedFiles yields the live data files without the cost of sorting them.
func (s *Snapshot) UnorderedFiles() iter.Seq[*Add] { return s.files.all }

// Diff is what turns one snapshot's files and tombstones into another's: take out the
// removed, and then put in the added. One whose action changed is in both lists.
type Diff struct {
	RemovedFiles, AddedFiles           []*Add
	RemovedTombstones, AddedTombstones []*Remove
}

// DiffFrom returns what turns other, which may be earlier or later, into s. If one Log
// derived either from the other, the cost is that of their difference. If not, it may list
// what both have as changed. Under [Options.PackFiles] it reports false if their files were
// packed separately, as they are every few thousand changes. The caller then reads s whole.
func (s *Snapshot) DiffFrom(other *Snapshot) (diff Diff, ok bool) {
	if diff.RemovedFiles, diff.AddedFiles, ok = s.files.changesSince(&other.files); ok {
		diff.RemovedTombstones, diff.AddedTombstones = other.tombstones.diff(&s.tombstones)
	}
	return diff, ok
}

// Tombstones yields the removed files that the log remembers, in no particular
// order and without statistics or tags.
func (s *Snapshot) Tombstones() iter.Seq[*Remove] { return s.tombstones.all }

// Txn returns an application's latest record, or nil.
func (s *Snapshot) Txn(appID string) *Txn {
	txn, _ := s.txns.get(appID)
	return txn
}

// Txns yields every application's latest record, in no particular order.
func (s *Snapshot) Txns() iter.Seq[*Txn] { return s.txns.all }

// Domain returns the metadata of a domain, or nil.
func (s *Snapshot) Domain(name string) *DomainMetadata {
	domain, _ := s.domains.get(name)
	return domain
}

// Domains yields the metadata of the live domains, in no particular order.
func (s *Snapshot) Domains() iter.Seq[*DomainMetadata] { return s.domains.all }
