package txlog

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/deltafs/deltafs/internal/filestats"
)

// Add puts a data file into the table. Times in actions are Unix milliseconds.
type Add struct {
	// Path is a URI reference, as the log spells it.
	Path string `json:"path"`
	// PartitionValues is keyed by physical column name. The empty string is null.
	PartitionValues  map[string]string `json:"partitionValues"`
	Size             int64             `json:"size"`
	ModificationTime int64             `json:"modificationTime"`
	DataChange       bool              `json:"dataChange"`
	// Stats is the file's statistics as JSON, or empty.
	Stats                   string            `json:"stats,omitempty"`
	Tags                    map[string]string `json:"tags,omitempty"`
	DeletionVector          *DeletionVector   `json:"deletionVector,omitempty"`
	BaseRowID               *int64            `json:"baseRowId,omitempty"`
	DefaultRowCommitVersion *int64            `json:"defaultRowCommitVersion,omitempty"`
	ClusteringProvider      string            `json:"clusteringProvider,omitempty"`
}

// NumRecords returns the number of rows stored in the file, those that a
// deletion vector hides included, if the statistics give it.
func (a *Add) NumRecords() (int64, bool) {
	rows := filestats.NumRecords(a.Stats)
	return max(rows, 0), rows >= 0
}

// Remove returns the action that takes the file out of the table at the given time.
func (a *Add) Remove(at time.Time, dataChange bool) *Remove {
	return &Remove{
		Path:                    a.Path,
		DeletionTimestamp:       at.UnixMilli(),
		DataChange:              dataChange,
		ExtendedFileMetadata:    true,
		PartitionValues:         a.PartitionValues,
		Size:                    a.Size,
		Stats:                   a.Stats,
		Tags:                    a.Tags,
		DeletionVector:          a.DeletionVector,
		BaseRowID:               a.BaseRowID,
		DefaultRowCommitVersion: a.DefaultRowCommitVersion,
	}
}

// Remove takes a data file out of the table, and stays as its tombstone.
type Remove struct {
	Path              string `json:"path"`
	DeletionTimestamp int64  `json:"deletionTimestamp,omitempty"`
	DataChange        bool   `json:"dataChange"`
	// ExtendedFileMetadata says that PartitionValues and Size are known.
	ExtendedFileMetadata    bool              `json:"extendedFileMetadata,omitempty"`
	PartitionValues         map[string]string `json:"partitionValues,omitempty"`
	Size                    int64             `json:"size,omitempty"`
	Stats                   string            `json:"stats,omitempty"`
	Tags                    map[string]string `json:"tags,omitempty"`
	DeletionVector          *DeletionVector   `json:"deletionVector,omitempty"`
	BaseRowID               *int64            `json:"baseRowId,omitempty"`
	DefaultRowCommitVersion *int64            `json:"defaultRowCommitVersion,omitempty"`
}

// CDC names a file of the change data feed.
type CDC struct {
	Path            string            `json:"path"`
	PartitionValues map[string]string `json:"partitionValues"`
	Size            int64             `json:"size"`
	Tags            map[string]string `json:"tags,omitempty"`
}

// DeletionVector says where to find the set of a file's deleted rows.
type DeletionVector struct {
	StorageType    string `json:"storageType"`
	PathOrInlineDv string `json:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitempty"`
	SizeInBytes    int32  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
}

// UniqueID tells apart the vectors of one data file. It is empty for a nil vector.
func (d *DeletionVector) UniqueID() string {
	switch {
	case d == nil:
		return ""
	case d.Offset == nil:
		return d.StorageType + d.PathOrInlineDv
	}
	return d.StorageType + d.PathOrInlineDv + "@" + strconv.Itoa(int(*d.Offset))
}

// Metadata defines the table: its schema, partitioning and properties.
type Metadata struct {
	ID               string            `json:"id"`
	Name             string            `json:"name,omitempty"`
	Description      string            `json:"description,omitempty"`
	Format           Format            `json:"format"`
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	CreatedTime      int64             `json:"createdTime,omitempty"`
	Configuration    map[string]string `json:"configuration"`
}

// Format names the encoding of data files. The zero value is written as Parquet.
type Format struct {
	Provider string            `json:"provider"`
	Options  map[string]string `json:"options"`
}

// Protocol says what a client must understand to read or write the table.
type Protocol struct {
	MinReaderVersion int      `json:"minReaderVersion"`
	MinWriterVersion int      `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

// Txn records how far an application has written.
type Txn struct {
	AppID   string `json:"appId"`
	Version int64  `json:"version"`
	// LastUpdated is zero for a record that never expires.
	LastUpdated int64 `json:"lastUpdated,omitempty"`
}

// DomainMetadata is the configuration of one named domain.
type DomainMetadata struct {
	Domain        string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

// CommitInfo describes a commit. Writers may put any JSON there, so a field of
// an unexpected type is left zero.
type CommitInfo struct {
	// ID is the commit's unique id, txnId in the log.
	ID                string
	Timestamp         int64
	InCommitTimestamp int64
	Operation         string
	// Parameters and Metrics hold strings as they are, and other values as JSON.
	Parameters    map[string]string
	Metrics       map[string]string
	IsBlindAppend bool
	// Extra holds every other field.
	Extra map[string]json.RawMessage
}

// Sidecar names a file under _delta_log/_sidecars that holds a checkpoint's file actions.
type Sidecar struct {
	Path        string `json:"path"`
	SizeInBytes int64  `json:"sizeInBytes"`
}

// Actions is the content of a log file, or of a part of one.
type Actions struct {
	Info     *CommitInfo
	Metadata *Metadata
	Protocol *Protocol
	Adds     []*Add
	Removes  []*Remove
	CDC      []*CDC
	Txns     []*Txn
	Domains  []*DomainMetadata
	// Sidecars appear only in V2 checkpoints.
	Sidecars []*Sidecar
}

// Commit is one entry of the log.
type Commit struct {
	Version int64
	// Timestamp is the in-commit timestamp, or else the time of the commit's file.
	Timestamp time.Time
	Actions
}

// extend appends a later part of the same file.
func (a *Actions) extend(more *Actions) {
	if a.Info == nil {
		a.Info = more.Info
	}
	if more.Metadata != nil {
		a.Metadata = more.Metadata
	}
	if more.Protocol != nil {
		a.Protocol = more.Protocol
	}
	a.Adds = append(a.Adds, more.Adds...)
	a.Removes = append(a.Removes, more.Removes...)
	a.CDC = append(a.CDC, more.CDC...)
	a.Txns = append(a.Txns, more.Txns...)
	a.Domains = append(a.Domains, more.Domains...)
	a.Sidecars = append(a.Sidecars, more.Sidecars...)
}

// pathKey is equal for all spellings of one file's path. Writers differ in what
// they escape, and in whether an absolute path carries the file scheme.
func pathKey(path string) string {
	if rest, ok := strings.CutPrefix(path, "file:/"); ok {
		path = "/" + strings.TrimPrefix(rest, "//")
	}
	if strings.IndexByte(path, '%') >= 0 {
		if decoded, err := url.PathUnescape(path); err == nil {
			return decoded
		}
	}
	return path
}

// logicalKey identifies a data file together with its deletion vector.
func logicalKey(path string, vector *DeletionVector) string {
	if vector == nil {
		return pathKey(path)
	}
	return pathKey(path) + "\x00" + vector.UniqueID()
}

func (a *Add) key() string            { return pathKey(a.Path) }
func (r *Remove) key() string         { return logicalKey(r.Path, r.DeletionVector) }
func (t *Txn) key() string            { return t.AppID }
func (d *DomainMetadata) key() string { return d.Domain }
