package txlog

import "slices"

// state is the result of reconciling actions. It is a small value whose copies
// share their sets.
type state struct {
	metadata   *Metadata
	protocol   *Protocol
	files      fileSet
	tombstones trie[*Remove]
	txns       trie[*Txn]
	domains    trie[*DomainMetadata]
	newestFile int64 // no live file was modified later
}

func (l *Log) emptyState() state { return state{files: fileSet{packAfter: l.packAfter}} }

// A builder derives a state from another, which it leaves as it was. It must
// not be used once its state has been copied.
type builder struct {
	state
	owner *owner
}

func newBuilder(from state) *builder { return &builder{state: from, owner: new(owner)} }

func (b *builder) apply(actions *Actions) {
	if actions.Metadata != nil {
		b.metadata = actions.Metadata
	}
	if actions.Protocol != nil {
		b.protocol = actions.Protocol
	}
	for _, remove := range actions.Removes {
		b.remove(remove)
	}
	b.add(actions.Adds)
	for _, txn := range actions.Txns {
		b.txns.put(b.owner, txn)
	}
	for _, domain := range actions.Domains {
		if domain.Removed {
			b.domains.delete(b.owner, domain.Domain)
		} else {
			b.domains.put(b.owner, domain)
		}
	}
}

// applyCompacted applies a log compaction file. Some writers leave in it the
// adds that its own removes cancel.
func (b *builder) applyCompacted(actions *Actions) {
	removed := make(map[string]bool, len(actions.Removes))
	for _, remove := range actions.Removes {
		removed[remove.key()] = true
	}
	actions.Adds = slices.DeleteFunc(actions.Adds, func(a *Add) bool { return removed[logicalKey(a.Path, a.DeletionVector)] })
	b.apply(actions)
}

func (b *builder) add(adds []*Add) {
	b.files.put(b.owner, adds)
	for _, add := range adds {
		b.newestFile = max(b.newestFile, add.ModificationTime)
		if b.tombstones.len > 0 {
			b.tombstones.delete(b.owner, logicalKey(add.Path, add.DeletionVector))
		}
	}
}

func (b *builder) remove(remove *Remove) {
	tombstone := *remove
	tombstone.Stats, tombstone.Tags = "", nil
	if live := b.liveFile(remove.Path, remove.DeletionVector); live != nil {
		b.files.delete(b.owner, live.key())
		// Old writers leave these out, and readers of a file that has left need them.
		tombstone.ExtendedFileMetadata = true
		tombstone.PartitionValues, tombstone.Size = live.PartitionValues, live.Size
	}
	b.tombstones.put(b.owner, &tombstone)
}

// liveFile returns the live file with this path and deletion vector, or nil.
func (s *state) liveFile(path string, vector *DeletionVector) *Add {
	if add := s.files.get(pathKey(path)); add != nil && add.DeletionVector.UniqueID() == vector.UniqueID() {
		return add
	}
	return nil
}
