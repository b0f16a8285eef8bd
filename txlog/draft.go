package txlog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/internal/deltakey"
)

// A draft is a transaction made ready for one version. What depends on the
// version before it, such as row ids and times, is settled here on each attempt.
type draft struct {
	Actions
	tx       *Transaction
	head     *Snapshot // the version before, or an empty one at -1
	looked   time.Time // when head was asked for
	version  int64
	now      int64
	metadata *Metadata // in force after the commit
	protocol *Protocol
	infoJSON json.RawMessage
	snapshot *Snapshot // the result, but for its anchor
}

func newDraft(tx *Transaction, id string, readVersion int64, head *Snapshot, epoch string) (*draft, error) {
	if head == nil {
		head = &Snapshot{version: -1, epoch: epoch}
	}
	d := &draft{
		Actions: Actions{Removes: tx.Removes, CDC: tx.CDC, Txns: tx.Txns, Domains: tx.Domains},
		tx:      tx, head: head, version: head.version + 1, now: time.Now().UnixMilli(),
	}
	if err := d.define(); err != nil {
		return nil, err
	}
	d.dateFiles()
	if err := d.assignRowIDs(); err != nil {
		return nil, err
	}
	if err := d.validate(); err != nil {
		return nil, err
	}
	if err := d.describe(id, readVersion); err != nil {
		return nil, err
	}
	b := newBuilder(head.state)
	b.apply(&d.Actions)
	anchor := logFile{name: commitName(d.version), kind: kindCommit, version: d.version, last: d.version, size: -1, modTime: d.now * 1e6}
	var err error
	d.snapshot, err = newSnapshot(b.state, head, anchor, head.epoch)
	if err != nil {
		return nil, fmt.Errorf("the commit would leave the table unreadable: %w", err)
	}
	return d, nil
}

// define settles the metadata and the protocol.
func (d *draft) define() error {
	old := d.head.protocol
	d.metadata, d.protocol = d.head.metadata, cmp.Or(d.tx.Protocol, old)
	if d.tx.Metadata != nil {
		d.Metadata = d.tx.Metadata.Clone()
		if d.metadata == nil {
			d.metadata = &Metadata{ID: uuid.NewString(), CreatedTime: d.now}
		}
		d.Metadata.ID = cmp.Or(d.Metadata.ID, d.metadata.ID)
		d.Metadata.CreatedTime = cmp.Or(d.Metadata.CreatedTime, d.metadata.CreatedTime)
		// Checkpoints stay protected, even if the metadata is an older version's.
		if version, ok := d.metadata.Configuration[deltakey.ProtectedBefore]; ok {
			d.Metadata.Configuration[deltakey.ProtectedBefore] = version
		}
		d.metadata = d.Metadata
	}
	if d.metadata == nil {
		return errors.New("a new table needs metadata")
	}
	if d.tx.Metadata != nil && d.tx.Protocol == nil {
		var err error
		if d.protocol, err = RequiredProtocol(old, d.metadata); err != nil {
			return err
		}
	}
	if old != nil && d.protocol.Equal(old) {
		d.protocol = old
		return nil
	}
	p := d.protocol
	if old != nil && (p.MinReaderVersion < old.MinReaderVersion || p.MinWriterVersion < old.MinWriterVersion ||
		slices.ContainsFunc(old.Features(), func(name string) bool { return !p.Supports(name) })) {
		return errors.New("a commit may not lower the table's protocol")
	}
	d.Protocol = newProtocol(p.MinReaderVersion, p.MinWriterVersion, p.Features())
	return p.checkWritable()
}

// dateFiles copies the adds, and dates new files so that they extend the table's order of rows.
func (d *draft) dateFiles() {
	newest := d.head.newestFile
	d.Adds = make([]*Add, len(d.tx.Adds))
	for i, given := range d.tx.Adds {
		add := *given
		if !d.tx.KeepFileTimes && d.head.File(add.Path) == nil {
			newest = max(cmp.Or(add.ModificationTime, d.now), min(newest, math.MaxInt64-1)+1)
			add.ModificationTime = newest
		}
		d.Adds[i] = &add
	}
}

type rowTracking struct {
	HighWaterMark int64 `json:"rowIdHighWaterMark"`
}

func (d *draft) assignRowIDs() error {
	if !d.protocol.Supports("rowTracking") || d.metadata.enabled(deltakey.RowTrackingSuspended) {
		return nil
	}
	tracking := rowTracking{HighWaterMark: -1}
	if domain := d.head.Domain(deltakey.RowTrackingDomain); domain != nil {
		if err := json.Unmarshal([]byte(domain.Configuration), &tracking); err != nil {
			return corruptf("domain %s: %w", deltakey.RowTrackingDomain, err)
		}
	}
	before := tracking
	for _, add := range d.Adds {
		if live := d.head.File(add.Path); live != nil && add.BaseRowID == nil {
			add.BaseRowID, add.DefaultRowCommitVersion = live.BaseRowID, live.DefaultRowCommitVersion
		}
		if add.BaseRowID == nil {
			rows, ok := add.NumRecords()
			if !ok || tracking.HighWaterMark >= math.MaxInt64-rows {
				return fmt.Errorf("cannot assign row ids to %q: row tracking needs its numRecords statistic, and ids to spare", add.Path)
			}
			add.BaseRowID = new(tracking.HighWaterMark + 1)
			tracking.HighWaterMark += rows
		}
		if add.DefaultRowCommitVersion == nil {
			add.DefaultRowCommitVersion = new(d.version)
		}
	}
	if tracking != before {
		configuration := fmt.Sprintf(`{"rowIdHighWaterMark":%d}`, tracking.HighWaterMark)
		d.Domains = append(slices.Clip(d.Domains), &DomainMetadata{Domain: deltakey.RowTrackingDomain, Configuration: configuration})
	}
	return nil
}

// validate refuses a commit that would break the protocol or the table's rules.
func (d *draft) validate() error {
	if err := d.checkFiles(); err != nil {
		return err
	}
	if len(d.Domains) > 0 && !d.protocol.Supports("domainMetadata") {
		return errors.New("the table's protocol lacks the feature domainMetadata")
	}
	appendOnly := d.head.metadata != nil && d.head.Enabled(deltakey.AppendOnly)
	removed := make(map[string]bool, len(d.Removes))
	for _, remove := range d.Removes {
		if appendOnly && remove.DataChange {
			return fmt.Errorf("the table is append-only (%s), so no row may be changed or removed", deltakey.AppendOnly)
		}
		removed[remove.key()] = true
	}
	added := make(map[string]bool, len(d.Adds))
	for _, add := range d.Adds {
		live := d.head.File(add.Path)
		switch {
		case added[add.key()] || removed[logicalKey(add.Path, add.DeletionVector)]:
			return fmt.Errorf("the commit names the file %q twice", add.Path)
		case add.DeletionVector != nil && !d.protocol.Supports("deletionVectors"):
			return errors.New("the table's protocol lacks the feature deletionVectors")
		case live != nil && d.head.liveFile(add.Path, add.DeletionVector) == nil && !removed[logicalKey(live.Path, live.DeletionVector)]:
			return fmt.Errorf("the commit changes the deletion vector of %q without removing the old one", add.Path)
		}
		added[add.key()] = true
		for column, value := range add.PartitionValues {
			if !utf8.ValidString(value) {
				return fmt.Errorf("the value %q of partition column %q is not UTF-8, which the log cannot hold", value, column)
			}
		}
	}
	return nil
}

// describe makes the commitInfo.
func (d *draft) describe(id string, readVersion int64) error {
	tx := d.tx
	info := map[string]any{"engineInfo": "deltafs"}
	maps.Copy(info, tx.Extra)
	info["txnId"], info["timestamp"], info["operation"] = id, d.now, cmp.Or(tx.Operation, "WRITE")
	info["isolationLevel"] = isolationLevel(d.metadata)
	info["isBlindAppend"] = len(tx.Removes) == 0 && len(tx.ReadFiles) == 0 && tx.ReadsMatch == nil
	info["operationParameters"] = struct{}{}
	if tx.Parameters != nil {
		info["operationParameters"] = tx.Parameters
	}
	if len(tx.Metrics) > 0 {
		info["operationMetrics"] = tx.Metrics
	}
	if readVersion >= 0 {
		info["readVersion"] = readVersion
	}
	if stamp := d.stamp(); stamp != 0 {
		info["inCommitTimestamp"], info["timestamp"] = stamp, stamp
	}
	var err error
	d.infoJSON, err = json.Marshal(info)
	d.Info = decodeInfo(d.infoJSON)
	return err
}

// stamp returns the in-commit timestamp, or zero, and keeps the properties that
// record since when the table has had them.
func (d *draft) stamp() (millis int64) {
	after := state{metadata: d.metadata, protocol: d.protocol}
	if after.hasCommitTimestamps() {
		millis = max(d.now, d.head.timestamp.UnixMilli()+1)
	}
	enabling := millis != 0 && d.version > 0 && !d.head.hasCommitTimestamps()
	if enabling && d.Metadata == nil {
		d.Metadata = d.metadata.Clone()
	}
	if d.Metadata == nil {
		return millis
	}
	for key, value := range map[string]int64{deltakey.TimestampsSinceVersion: d.version, deltakey.TimestampsSinceTime: millis} {
		switch {
		case enabling:
			d.Metadata.Configuration[key] = strconv.FormatInt(value, 10)
		case millis != 0 && d.version > 0 && d.head.Property(key) != "":
			d.Metadata.Configuration[key] = d.head.Property(key)
		default:
			delete(d.Metadata.Configuration, key)
		}
	}
	return millis
}
