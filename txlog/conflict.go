package txlog

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parallel"
)

// checkConflicts reports whether tx, which is sound on top of base, is still so
// on top of the later snapshot head. Either is nil where there is no table.
// Only a transaction that looked for rows needs the commits between them: all
// else shows in the two states, so a plain append reads nothing.
func (l *Log) checkConflicts(ctx context.Context, tx *Transaction, base, head *Snapshot) error {
	switch {
	case base == head:
		return nil
	case base == nil:
		return fmt.Errorf("%w: another writer created it", ErrMetadataChanged)
	case head == nil || head.Identity() != base.Identity() || head.version < base.version:
		return fmt.Errorf("%w: it was deleted or replaced", ErrMetadataChanged)
	case !head.metadata.Equal(base.metadata) || !head.protocol.Equal(base.protocol):
		return fmt.Errorf("%w after version %d", ErrMetadataChanged, base.version)
	case tx.Exclusive && head.version != base.version:
		return fmt.Errorf("%w: it committed version %d", ErrConflict, base.version+1)
	}
	removed := func(path string, vector *DeletionVector) bool {
		return head.liveFile(path, vector) == nil && base.liveFile(path, vector) != nil
	}
	for _, remove := range tx.Removes {
		if removed(remove.Path, remove.DeletionVector) {
			return fmt.Errorf("%w: both changed the file %q", ErrConflict, remove.Path)
		}
	}
	for _, read := range tx.ReadFiles {
		if removed(read.Path, read.DeletionVector) {
			return fmt.Errorf("%w: it changed the file %q, which this operation read", ErrConflict, read.Path)
		}
	}
	for _, add := range tx.Adds {
		// Committing a live file again, to change its statistics say, must not bring it back.
		if removed(add.Path, add.DeletionVector) {
			return fmt.Errorf("%w: both changed the file %q", ErrConflict, add.Path)
		}
	}
	for _, txn := range tx.Txns {
		if !sameAction(base.Txn(txn.AppID), head.Txn(txn.AppID)) {
			return fmt.Errorf("%w: both wrote for the application %q", ErrConflict, txn.AppID)
		}
	}
	for _, domain := range tx.Domains {
		if !sameAction(base.Domain(domain.Domain), head.Domain(domain.Domain)) {
			return fmt.Errorf("%w: both changed the domain %q", ErrConflict, domain.Domain)
		}
	}
	if tx.ReadsMatch == nil {
		return nil
	}
	return l.checkNewRows(ctx, tx, base, head)
}

func sameAction[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }

// checkNewRows looks for added rows that tx would have read.
func (l *Log) checkNewRows(ctx context.Context, tx *Transaction, base, head *Snapshot) error {
	ignoreAppends := isolationLevel(base.metadata) == writeSerializable && tx.Metadata == nil
	return parallel.InOrder(ctx, int(head.version-base.version), l.width(),
		func(ctx context.Context, i int) (*Commit, error) {
			winner, err := l.ReadCommit(ctx, base.version+1+int64(i))
			if errors.Is(err, ErrNoVersion) {
				return nil, fmt.Errorf("%w: its commits have been cleaned away", ErrConflict)
			}
			return winner, err
		},
		func(_ int, winner *Commit) error {
			if ignoreAppends && winner.Info != nil && winner.Info.IsBlindAppend {
				return nil
			}
			for _, add := range winner.Adds {
				if add.DataChange && tx.ReadsMatch(add) {
					return fmt.Errorf("%w: version %d added rows that this operation would have read", ErrConflict, winner.Version)
				}
			}
			return nil
		})
}

const (
	serializable      = "Serializable"
	writeSerializable = "WriteSerializable"
)

func isolationLevel(m *Metadata) string {
	if strings.EqualFold(m.Configuration[deltakey.IsolationLevel], writeSerializable) {
		return writeSerializable
	}
	return serializable
}
