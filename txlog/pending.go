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

// A pendingCommit is a transaction made ready for one version. What depends on the
// version before it, such as row ids and times, is settled here on each attempt.
type pendingCommit struct {
	Actions
	tx         *Transaction
	head       *Snapshot // the version before, or an empty one at -1
	headReadAt time.Time // when head was asked for
	version    int64
	now        int64
	metadata   *Metadata // in force after the commit
	protocol   *Protocol
	infoJSON   json.RawMessage
	snapshot   *Snapshot // the result, but for its anchor
}

func newPendingCommit(tx *Transaction, id string, readVersion int64, head *Snapshot, epoch string) (*pendingCommit, error) {
	if head == nil {
		head = &Snapshot{version: -1, epoch: epoch}
	}
	p := &pendingCommit{
		Actions: Actions{Removes: tx.Removes, CDC: tx.CDC, Txns: tx.Txns, Domains: tx.Domains},
		tx:      tx, head: head, version: head.version + 1, now: time.Now().UnixMilli(),
	}
	if err := p.define(); err != nil {
		return nil, err
	}
	p.dateFiles()
	if err := p.assignRowIDs(); err != nil {
		return nil, err
	}
	if err := p.validate(); err != nil {
		return nil, err
	}
	if err := p.describe(id, readVersion); err != nil {
		return nil, err
	}
	b := newBuilder(head.state)
	b.apply(&p.Actions)
	anchor := logFile{name: commitName(p.version), kind: kindCommit, version: p.version, last: p.version, size: -1, modTime: p.now * 1e6}
	var err error
	p.snapshot, err = newSnapshot(b.state, head, anchor, head.epoch)
	if err != nil {
		return nil, fmt.Errorf("the commit would leave the table unreadable: %w", err)
	}
	return p, nil
}

// define settles the metadata and the protocol.
func (p *pendingCommit) define() error {
	old := p.head.protocol
	p.metadata, p.protocol = p.head.metadata, cmp.Or(p.tx.Protocol, old)
	if p.tx.Metadata != nil {
		p.Metadata = p.tx.Metadata.Clone()
		if p.metadata == nil {
			p.metadata = &Metadata{ID: uuid.NewString(), CreatedTime: p.now}
		}
		p.Metadata.ID = cmp.Or(p.Metadata.ID, p.metadata.ID)
		p.Metadata.CreatedTime = cmp.Or(p.Metadata.CreatedTime, p.metadata.CreatedTime)
		// Checkpoints stay protected, even if the metadata is an older version's.
		if version, ok := p.metadata.Configuration[deltakey.ProtectedBefore]; ok {
			p.Metadata.Configuration[deltakey.ProtectedBefore] = version
		}
		p.metadata = p.Metadata
	}
	if p.metadata == nil {
		return errors.New("a new table needs metadata")
	}
	if p.tx.Metadata != nil && p.tx.Protocol == nil {
		var err error
		if p.protocol, err = RequiredProtocol(old, p.metadata); err != nil {
			return err
		}
	}
	if old != nil && p.protocol.Equal(old) {
		p.protocol = old
		return nil
	}
	next := p.protocol
	if old != nil && (next.MinReaderVersion < old.MinReaderVersion || next.MinWriterVersion < old.MinWriterVersion ||
		slices.ContainsFunc(old.Features(), func(name string) bool { return !next.Supports(name) })) {
		return errors.New("a commit may not lower the table's protocol")
	}
	p.Protocol = newProtocol(next.MinReaderVersion, next.MinWriterVersion, next.Features())
	return next.checkWritable()
}

// dateFiles copies the adds, and dates new files so that they extend the table's order of rows.
func (p *pendingCommit) dateFiles() {
	newest := p.head.newestFile
	p.Adds = make([]*Add, len(p.tx.Adds))
	for i, given := range p.tx.Adds {
		add := *given
		if !p.tx.KeepFileTimes && p.head.File(add.Path) == nil {
			newest = max(cmp.Or(add.ModificationTime, p.now), min(newest, math.MaxInt64-1)+1)
			add.ModificationTime = newest
		}
		p.Adds[i] = &add
	}
}

type rowTracking struct {
	HighWaterMark int64 `json:"rowIdHighWaterMark"`
}

func (p *pendingCommit) assignRowIDs() error {
	if !p.protocol.Supports("rowTracking") || p.metadata.enabled(deltakey.RowTrackingSuspended) {
		return nil
	}
	tracking := rowTracking{HighWaterMark: -1}
	if domain := p.head.Domain(deltakey.RowTrackingDomain); domain != nil {
		if err := json.Unmarshal([]byte(domain.Configuration), &tracking); err != nil {
			return corruptf("domain %s: %w", deltakey.RowTrackingDomain, err)
		}
	}
	before := tracking
	for _, add := range p.Adds {
		if live := p.head.File(add.Path); live != nil && add.BaseRowID == nil {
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
			add.DefaultRowCommitVersion = new(p.version)
		}
	}
	if tracking != before {
		configuration := fmt.Sprintf(`{"rowIdHighWaterMark":%d}`, tracking.HighWaterMark)
		p.Domains = append(slices.Clip(p.Domains), &DomainMetadata{Domain: deltakey.RowTrackingDomain, Configuration: configuration})
	}
	return nil
}

// validate refuses a commit that would break the protocol or the table's rules.
func (p *pendingCommit) validate() error {
	if err := p.checkFiles(); err != nil {
		return err
	}
	if len(p.Domains) > 0 && !p.protocol.Supports("domainMetadata") {
		return errors.New("the table's protocol lacks the feature domainMetadata")
	}
	appendOnly := p.head.metadata != nil && p.head.Enabled(deltakey.AppendOnly)
	removed := make(map[string]bool, len(p.Removes))
	for _, remove := range p.Removes {
		if appendOnly && remove.DataChange {
			return fmt.Errorf("the table is append-only (%s), so no row may be changed or removed", deltakey.AppendOnly)
		}
		removed[remove.key()] = true
	}
	added := make(map[string]bool, len(p.Adds))
	for _, add := range p.Adds {
		live := p.head.File(add.Path)
		switch {
		case added[add.key()] || removed[logicalKey(add.Path, add.DeletionVector)]:
			return fmt.Errorf("the commit names the file %q twice", add.Path)
		case add.DeletionVector != nil && !p.protocol.Supports("deletionVectors"):
			return errors.New("the table's protocol lacks the feature deletionVectors")
		case live != nil && p.head.liveFile(add.Path, add.DeletionVector) == nil && !removed[logicalKey(live.Path, live.DeletionVector)]:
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
func (p *pendingCommit) describe(id string, readVersion int64) error {
	tx := p.tx
	info := map[string]any{"engineInfo": "deltafs"}
	maps.Copy(info, tx.Extra)
	info["txnId"], info["timestamp"], info["operation"] = id, p.now, cmp.Or(tx.Operation, "WRITE")
	info["isolationLevel"] = isolationLevel(p.metadata)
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
	if stamp := p.stamp(); stamp != 0 {
		info["inCommitTimestamp"], info["timestamp"] = stamp, stamp
	}
	var err error
	p.infoJSON, err = json.Marshal(info)
	p.Info = decodeInfo(p.infoJSON)
	return err
}

// stamp returns the in-commit timestamp, or zero, and keeps the properties that
// record since when the table has had them.
func (p *pendingCommit) stamp() (millis int64) {
	after := state{metadata: p.metadata, protocol: p.protocol}
	if after.hasCommitTimestamps() {
		millis = max(p.now, p.head.timestamp.UnixMilli()+1)
	}
	enabling := millis != 0 && p.version > 0 && !p.head.hasCommitTimestamps()
	if enabling && p.Metadata == nil {
		p.Metadata = p.metadata.Clone()
	}
	if p.Metadata == nil {
		return millis
	}
	for key, value := range map[string]int64{deltakey.TimestampsSinceVersion: p.version, deltakey.TimestampsSinceTime: millis} {
		switch {
		case enabling:
			p.Metadata.Configuration[key] = strconv.FormatInt(value, 10)
		case millis != 0 && p.version > 0 && p.head.Property(key) != "":
			p.Metadata.Configuration[key] = p.head.Property(key)
		default:
			delete(p.Metadata.Configuration, key)
		}
	}
	return millis
}
