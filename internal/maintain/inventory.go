package maintain

import (
	"context"
	"errors"
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/dv"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// A role is what a stored file is to the table. A higher one outranks a lower.
type role uint8

const (
	orphan  role = iota // the log does not name it
	retired             // only earlier versions need it
	live                // the latest version needs it
)

type storedFile struct {
	size      int64
	modified  time.Time
	tag       string
	temporary bool
	role      role
	retired   time.Time // when the last version that needs it stopped being the latest
}

// cutoffs are the times up to which files may go.
type cutoffs struct {
	retired, orphan time.Time
	// created spares the orphans from before it, which no writer of this table can have left.
	created time.Time
}

func (f *storedFile) reclaimable(c cutoffs) bool { return f.expired(c) && !f.predates(c.created) }

func (f *storedFile) expired(c cutoffs) bool {
	return !f.retired.After(c.retired) && (f.role == retired || f.role == orphan && !f.modified.After(c.orphan))
}

func (f *storedFile) predates(created time.Time) bool {
	return f.role == orphan && !f.temporary && f.modified.Before(created)
}

// creationTime returns when a table was made: when it says, unless its oldest version is well before
// that, as after delta-rs has changed its columns. If it does not say, it is that version's time.
func creationTime(ctx context.Context, t *table.Table, snap *txlog.Snapshot) (time.Time, error) {
	const clockSkew = time.Minute
	versions, err := t.Log.Versions(ctx)
	if err != nil {
		return time.Time{}, err
	}
	if millis := snap.Metadata().CreatedTime; millis > 0 && time.UnixMilli(millis).Sub(versions[0].Timestamp) < clockSkew {
		return time.UnixMilli(millis), nil
	}
	return versions[0].Timestamp, nil
}

// An inventory matches the files in a table's directory against its log. Both
// are compared as decoded names from the table's root.
type inventory struct {
	*tree
	table    *table.Table
	logBytes int64
	// elsewhere holds the base names of live files outside the directory.
	elsewhere map[string]bool
	// folded holds the files by foldName, once a name has been missed.
	folded map[string][]*storedFile
}

// takeInventory lists a table. Every file starts as an orphan.
func takeInventory(ctx context.Context, t *table.Table, snap *txlog.Snapshot) (*inventory, error) {
	files, err := walk(ctx, t.Store, snap)
	if err != nil {
		return nil, err
	}
	inv := &inventory{tree: files, table: t, elsewhere: map[string]bool{}}
	for _, dir := range []string{deltakey.LogDir, deltakey.LogDir + "/_sidecars"} {
		for entry, err := range t.Store.List(ctx, dir, "") {
			switch {
			case err != nil:
				return nil, err
			case !entry.IsDir && isTemporary(entry.Name):
				inv.add(path.Join(dir, entry.Name), entry)
			case !entry.IsDir:
				inv.logBytes += entry.Size
			}
		}
	}
	return inv, nil
}

// filesOf returns the log paths of a data file and, if it has one, of its deletion vector's file.
func filesOf(dataPath string, vector *txlog.DeletionVector) ([]string, error) {
	if vector == nil {
		return []string{dataPath}, nil
	}
	vectorPath, onDisk, err := dv.Descriptor(*vector).Path()
	if err != nil || !onDisk {
		return []string{dataPath}, err
	}
	return []string{dataPath, vectorPath}, nil
}

// resolve returns the name of a log path in the table's directory, or "" if it lies elsewhere.
func (inv *inventory) resolve(logPath string) (string, error) {
	store, name, err := inv.table.Locate(logPath)
	if errors.Is(err, storage.ErrOutside) || err == nil && store != inv.table.Store {
		return "", nil
	}
	return name, err
}

// lookalikes returns the files that an unlisted name would open on a disk that
// ignores case or Unicode normalization. There, two partitions may share a directory.
func (inv *inventory) lookalikes(name string) []*storedFile {
	if inv.folded == nil {
		inv.folded = make(map[string][]*storedFile, len(inv.files))
		for name, f := range inv.files {
			key := foldName(name)
			inv.folded[key] = append(inv.folded[key], f)
		}
	}
	return inv.folded[foldName(name)]
}

func foldName(name string) string { return norm.NFD.String(strings.ToLower(strings.ToUpper(name))) }

// markLive marks the files that a snapshot needs. It reports to unlisted each
// one that should be in the directory but was not seen, or cannot be resolved.
func (inv *inventory) markLive(snap *txlog.Snapshot, unlisted func(name string, err error) error) error {
	for add := range snap.UnorderedFiles() {
		if err := inv.markFile(add, unlisted); err != nil {
			return err
		}
	}
	// An absolute path may reach this very directory by another route, as after a move.
	for name, f := range inv.files {
		if inv.elsewhere[path.Base(name)] {
			f.role = live
		}
	}
	return nil
}

func (inv *inventory) markFile(add *txlog.Add, unlisted func(name string, err error) error) error {
	paths, err := filesOf(add.Path, add.DeletionVector)
	if err != nil {
		if err := unlisted(add.Path, err); err != nil {
			return err
		}
	}
	for _, logPath := range paths {
		name, err := inv.resolve(logPath)
		if f := inv.files[name]; f != nil {
			f.role = live
		} else if name == "" && err == nil {
			decoded, _ := partition.DecodePath(logPath) // resolve has decoded it once
			inv.elsewhere[path.Base(decoded)] = true
		} else if err := unlisted(name, err); err != nil {
			return err
		} else {
			inv.mark(logPath, nil, live, time.Time{})
		}
	}
	return nil
}

// mark gives a role to the files of an action from the table's past. One that
// cannot be resolved names nothing here.
func (inv *inventory) mark(dataPath string, vector *txlog.DeletionVector, r role, at time.Time) {
	paths, _ := filesOf(dataPath, vector)
	for _, logPath := range paths {
		name, _ := inv.resolve(logPath)
		if f := inv.files[name]; f != nil {
			f.role, f.retired = max(f.role, r), later(f.retired, at)
			continue
		}
		// A lookalike may as well be another file, so the mark can only keep it longer.
		for _, f := range inv.lookalikes(name) {
			if f.retired = later(f.retired, at); r == live {
				f.role = live
			}
		}
	}
}

// markHistory marks the files that earlier versions need. Tombstones name most
// of them. Only if files remain unexplained does it read the commits, for change
// files and for removals whose tombstones have expired.
func (inv *inventory) markHistory(ctx context.Context, snap *txlog.Snapshot) error {
	for remove := range snap.Tombstones() {
		if remove.DeletionTimestamp != 0 {
			inv.mark(remove.Path, remove.DeletionVector, retired, time.UnixMilli(remove.DeletionTimestamp))
		}
	}
	if !inv.hasOrphans() {
		return nil
	}
	versions, err := inv.table.Log.Versions(ctx)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	return parallel.ForEach(ctx, len(versions), parallelRequests, func(ctx context.Context, i int) error {
		commit, err := inv.table.Log.ReadCommit(ctx, versions[i].Number)
		if errors.Is(err, txlog.ErrNoVersion) || errors.Is(err, txlog.ErrCorrupt) {
			return nil // no reader can learn of its files either
		} else if err != nil {
			return err
		}
		made := commit.Timestamp
		if commit.Info != nil { // an object store rounds a commit's time down to the second
			made = later(made, time.UnixMilli(commit.Info.Timestamp))
		}
		mu.Lock()
		defer mu.Unlock()
		for _, remove := range commit.Removes {
			at := made
			if remove.DeletionTimestamp != 0 {
				at = time.UnixMilli(remove.DeletionTimestamp)
			}
			inv.mark(remove.Path, remove.DeletionVector, retired, at)
		}
		for _, cdc := range commit.CDC {
			if i == len(versions)-1 {
				inv.mark(cdc.Path, nil, live, time.Time{})
			} else {
				inv.mark(cdc.Path, nil, retired, later(made, versions[i+1].Timestamp))
			}
		}
		return nil
	})
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (inv *inventory) hasOrphans() bool {
	for _, f := range inv.files {
		if f.role == orphan {
			return true
		}
	}
	return false
}
