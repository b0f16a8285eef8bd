package write

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// Once tells which sources a table has not loaded before.
type Once struct {
	sources  []input.Source
	ids      []string // nil if every source is to be loaded
	together bool
}

// NewOnce reads the sources through if it is enabled. Sources that go together,
// as those that replace rows do, are left out only if all of them were loaded.
func NewOnce(ctx context.Context, sources []input.Source, enabled, together bool) (Once, error) {
	o := Once{sources: sources, together: together}
	for i := 0; enabled && i < len(sources); i++ {
		id, err := onceID(ctx, sources[i])
		if err != nil {
			return o, err
		}
		o.ids = append(o.ids, id)
	}
	return o, nil
}

// Pending is the sources to load, the records to commit for them, and the names of those left out.
type Pending struct {
	Sources      []input.Source
	IDs, Skipped []string
}

// Pending looks the sources up in snap, which is nil if there is no table.
func (o Once) Pending(snap *txlog.Snapshot) (p Pending) {
	if o.ids == nil {
		return Pending{Sources: o.sources}
	}
	isNew := func(id string) bool { return snap == nil || snap.Txn(id) == nil }
	all := o.together && slices.ContainsFunc(o.ids, isNew)
	seen := map[string]bool{}
	for i, id := range o.ids {
		if seen[id] || !all && !isNew(id) {
			p.Skipped = append(p.Skipped, o.sources[i].Name)
			continue
		}
		seen[id] = true
		p.Sources, p.IDs = append(p.Sources, o.sources[i]), append(p.IDs, id)
	}
	return p
}

// Record notes in tx, which follows base, that the sources are loaded.
func (p Pending) Record(tx *txlog.Transaction, base *txlog.Snapshot) {
	for _, id := range p.IDs {
		tx.Txns = append(tx.Txns, &txlog.Txn{AppID: id, Version: table.VersionOf(base) + 1, LastUpdated: time.Now().UnixMilli()})
	}
}

// onceID returns the application id of the txn action that records a load of
// this name with this content.
func onceID(ctx context.Context, src input.Source) (string, error) {
	const stride = 16 << 20
	hash := sha256.New()
	hash.Write(append([]byte(src.Name), 0))
	content := io.NewSectionReader(src.Data, 0, src.Size)
	for left := src.Size; left > 0; left -= stride {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if _, err := io.CopyN(hash, content, min(left, stride)); err != nil {
			return "", fmt.Errorf("reading %q: %w", src.Name, err)
		}
	}
	return fmt.Sprintf("%s%x", deltakey.OncePrefix, hash.Sum(nil)), nil
}
