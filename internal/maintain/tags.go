package maintain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// Tag names a version, unless a vacuum has taken any of its files.
func Tag(ctx context.Context, t *table.Table, name string, version int64) (result commit.Result, err error) {
	if err := deltakey.CheckTag(name); err != nil {
		return result, err
	}
	target, err := t.Log.Snapshot(ctx, version)
	if err != nil {
		return result, err
	}
	err = withLease(ctx, t, "tag", func(ctx context.Context) error {
		latest, err := t.Log.Latest(ctx)
		if err != nil {
			return err
		}
		removed := slices.DeleteFunc(slices.Collect(target.UnorderedFiles()), func(add *txlog.Add) bool { return holds(latest, add) })
		err = parallel.ForEach(ctx, len(removed), parallelRequests, func(ctx context.Context, i int) error { return checkStored(ctx, t, removed[i]) })
		if err != nil {
			return fmt.Errorf("cannot tag version %d: %w", version, err)
		}
		result, err = definition.Alter(ctx, t, definition.Alteration{Set: map[string]string{deltakey.TagPrefix + name: strconv.FormatInt(version, 10)}})
		for other, was := range deltakey.Tags(latest.Metadata().Configuration) {
			if err == nil && strings.EqualFold(other, name) && was != version {
				result.Notes = append(result.Notes, fmt.Sprintf("the tag %s has moved from version %d", other, was))
			}
		}
		return err
	})
	return result, err
}

// Tagged returns the version that a tag names now.
func Tagged(ctx context.Context, t *table.Table, name string) (int64, error) {
	latest, err := t.Log.Latest(ctx)
	if err != nil {
		return 0, err
	}
	version, ok := deltakey.Tags(latest.Metadata().Configuration)[name]
	if !ok {
		return 0, fmt.Errorf("%w: the table has no tag %q", txlog.ErrNoVersion, name)
	}
	return version, nil
}

// Untag removes a tag.
func Untag(ctx context.Context, t *table.Table, name string) (commit.Result, error) {
	if _, err := Tagged(ctx, t, name); err != nil {
		return commit.Result{}, err
	}
	return definition.Alter(ctx, t, definition.Alteration{Unset: []string{deltakey.TagPrefix + name}})
}

// withTagsOf returns properties with the tags of snap in place of its own.
func withTagsOf(snap *txlog.Snapshot, properties map[string]string) map[string]string {
	merged := maps.Clone(properties)
	maps.DeleteFunc(merged, func(key, _ string) bool { return strings.HasPrefix(key, deltakey.TagPrefix) })
	for key, value := range snap.Metadata().Configuration {
		if strings.HasPrefix(key, deltakey.TagPrefix) {
			if merged == nil {
				merged = map[string]string{}
			}
			merged[key] = value
		}
	}
	return merged
}

// markTagged marks as live the files of the versions that snap has tags for, and adds those to done. It tells
// unlisted of files that it does not see. Another engine may have deleted them, or the version's log, and that stops nothing.
func (inv *inventory) markTagged(ctx context.Context, snap *txlog.Snapshot, done map[int64]bool, unlisted func(name string, err error)) error {
	for tag, version := range deltakey.Tags(snap.Metadata().Configuration) {
		if done[version] {
			continue
		}
		old, err := inv.table.Log.Snapshot(ctx, version)
		if errors.Is(err, txlog.ErrNoVersion) {
			continue
		} else if err != nil {
			return fmt.Errorf("cannot tell which files the tag %s needs: %w", tag, err)
		}
		done[version] = true
		_ = inv.markLive(old, func(name string, err error) error { unlisted(name, err); return nil }) // it fails only if told to
	}
	return nil
}
