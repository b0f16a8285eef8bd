package engine

import (
	"context"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/maintain"
)

// Tag names a version, by a commit that sets the property deltafs.tag.NAME. A tag that exists moves.
// [Table.Vacuum] and log cleanup keep a tagged version readable, and [Table.Restore] keeps the tags.
func (t *Table) Tag(ctx context.Context, name string, version int64) (Result, error) {
	result, err := maintain.Tag(ctx, t.table, name, version)
	return Result(result), publicError(err)
}

// Untag removes a tag, or fails with ErrNoVersion.
func (t *Table) Untag(ctx context.Context, name string) (Result, error) {
	result, err := maintain.Untag(ctx, t.table, name)
	return Result(result), publicError(err)
}

// Tagged returns the version that a tag names now, or fails with ErrNoVersion.
func (t *Table) Tagged(ctx context.Context, name string) (int64, error) {
	return maintain.Tagged(ctx, t.table, name)
}

// Tags returns the version of each tag that the table had at this snapshot.
func (s *Snapshot) Tags() map[string]int64 { return deltakey.Tags(s.snap.Metadata().Configuration) }
