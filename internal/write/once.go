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
	"github.com/deltafs/deltafs/txlog/schema"
)

// Once tells which sources a table has not loaded before.
type Once struct {
	sources  []input.Source
	ids      []string // nil if every source is to be loaded
	together bool
	gains    bool // the table takes any column that the sources have
}

// NewOnce reads the sources through if opts.Once is set. Sources that go together,
// as those that replace rows do, are left out only if all of them were loaded.
func NewOnce(ctx context.Context, sources []input.Source, opts AppendOptions, together bool) (Once, error) {
	o := Once{sources: sources, together: together, gains: opts.MergeSchema || opts.OverwriteSchema}
	for i := 0; opts.Once && i < len(sources); i++ {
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
	var columns schema.Schema
	if snap != nil && !o.gains {
		columns = snap.Schema()
	}
	ids, loaded := make([]string, len(o.ids)), make([]bool, len(o.ids))
	for i, plain := range o.ids {
		ids[i] = withDirValues(plain, o.sources[i].DirValues(columns))
		// An earlier load may have taken none of the directories' values, or all.
		for _, id := range []string{ids[i], plain, withDirValues(plain, o.sources[i].DirValues(nil))} {
			loaded[i] = loaded[i] || snap != nil && snap.Txn(id) != nil
		}
	}
	all := o.together && slices.Contains(loaded, false)
	seen := map[string]bool{}
	for i, id := range ids {
		if seen[id] || !all && loaded[i] {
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

// withDirValues returns the id of a file whose directories give it these values, and so other rows.
func withDirValues(id, values string) string {
	if values == "" {
		return id
	}
	return fmt.Sprintf("%s%x", deltakey.OncePrefix, sha256.Sum256([]byte(id+"/"+values)))
}

// onceID returns the application id of the txn action that records a load of
// this name with this content.
func onceID(ctx context.Context, src input.Source) (string, error) {
	const stride = 16 << 20
	hash := sha256.New()
	hash.Write(append([]byte(src.BaseName()), 0))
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
