package fusefs

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/live"
	"github.com/deltafs/deltafs/internal/printable"
)

var (
	_ directory = sourceDir{}
	_ dirMaker  = sourceDir{}
	_ remover   = sourceDir{}
)

// A folder that holds only files would look empty, so it shows an error.txt that explains.
const (
	errorFile    = "error.txt"
	occupiedText = "This directory holds files but no Delta table, so it has no incoming/.\n" +
		"Load them into a table in an empty directory, or make a table of Parquet files in place with deltafs convert.\n"
)

// sourceDir is a directory of the source: a folder, a table, or a table not yet
// created. It keeps its inode as it turns from one into another.
type sourceDir struct {
	*live.Dir
	fs *filesystem
}

func (d sourceDir) attr() (attributes, error) {
	return d.access().dirAttributes(d.fs.born, d.fs.source.TTL), nil
}

func (d sourceDir) lookup(_ request, name string) (entry, error) {
	kind, ttl, err := d.Kind()
	switch {
	case err != nil:
		return entry{}, err
	case kind != engine.FolderDir && d.hasInbox(name):
		if kind == engine.EmptyDir {
			ttl = 0 // a mkdir beside it takes it away
		}
		return d.inboxEntry(name, ttl), nil
	case kind == engine.TableDir && name == "edit":
		return d.editEntry()
	case kind == engine.TableDir:
		return d.tableEntry(name)
	case kind == engine.FolderDir && name == errorFile:
		if _, why, _ := d.readFolder(); why != "" { // the child's lookup meets the same error
			return textEntry(why, d.fs.born), nil
		}
	}
	return d.child(name)
}

func (d sourceDir) child(name string) (entry, error) {
	if len(name) > maxName {
		return entry{}, errNotFound
	}
	child, ttl, err := d.Child(name)
	return entry{node: sourceDir{child, d.fs}, ttl: ttl}, err
}

func (d sourceDir) list() (listing, error) {
	kind, _, err := d.Kind()
	if err != nil {
		return listing{}, err
	}
	if kind == engine.FolderDir {
		return d.listFolder()
	}
	var entries []namedEntry
	if kind == engine.TableDir {
		entries = d.tableEntries()
	}
	for _, name := range d.inboxNames() {
		entries = append(entries, namedEntry{name, d.inboxEntry(name, 0)})
	}
	return listingOf(entries), nil
}

// readFolder returns the folder's subdirectories, or else the text of its error.txt.
func (d sourceDir) readFolder() (names []string, why string, err error) {
	names, err = d.fs.source.ReadDir(d.fs.ctx, d.Path)
	switch catalog := d.fs.source.IsCatalog(); {
	case catalog && errors.Is(err, fs.ErrPermission):
		return nil, printable.Error(err) + "\n", nil
	case !catalog && err == nil && len(names) == 0:
		return nil, occupiedText, nil
	}
	return names, "", err
}

// listFolder looks into none of the folder's tables.
func (d sourceDir) listFolder() (listing, error) {
	until := time.Now().Add(d.fs.source.TTL)
	names, why, err := d.readFolder()
	if err != nil {
		return listing{}, err
	}
	if why != "" {
		return listingOf([]namedEntry{{errorFile, textEntry(why, d.fs.born)}}), nil
	}
	names = slices.DeleteFunc(names, func(name string) bool { return len(name) > maxName })
	return listing{len: len(names), at: func(i int) (string, entry) {
		return names[i], entry{node: d.fs.sourceDir(path.Join(d.Path, names[i])), ttl: time.Until(until)}
	}}, nil
}

// checkFolder returns why subdirectories cannot be made or removed here, if so.
func (d sourceDir) checkFolder() error {
	d.ExpireKind()
	kind, _, err := d.Kind()
	if err == nil && (kind == engine.TableDir || d.fs.opts.ReadOnly || d.fs.source.IsCatalog()) {
		return errReadOnly
	}
	return err
}

func (d sourceDir) mkdir(_ request, name string, _ uint32) (entry, error) {
	if err := d.checkFolder(); err != nil {
		return entry{}, err
	}
	switch {
	case len(name) > maxName:
		return entry{}, errno(syscall.ENAMETOOLONG)
	case name == "_delta_log":
		return entry{}, errno(syscall.EPERM)
	case !d.inboxEmpty():
		return entry{}, errno(syscall.EBUSY) // as a folder, it would hide the files that wait
	}
	defer d.ExpireKind()
	if err := d.fs.source.Mkdir(d.fs.ctx, path.Join(d.Path, name)); err != nil {
		return entry{}, folderErrno(err)
	}
	return d.child(name)
}

// remove deletes a directory that is empty in the source.
func (d sourceDir) remove(name string) error {
	if err := d.checkFolder(); err != nil {
		return err
	}
	child := d.fs.sourceDir(path.Join(d.Path, name))
	if !child.inboxEmpty() {
		return errno(syscall.ENOTEMPTY)
	}
	defer d.ExpireKind()
	defer child.ExpireKind()
	err := d.fs.source.Rmdir(d.fs.ctx, child.Path)
	if errors.Is(err, fs.ErrNotExist) && d.hasInbox(name) {
		return errReadOnly
	}
	return folderErrno(err)
}

// folderErrno passes on the failures of mkdir and rmdir that explain themselves.
func folderErrno(err error) error {
	switch {
	case errors.Is(err, syscall.ENOTEMPTY):
		return errno(syscall.ENOTEMPTY)
	case errors.Is(err, syscall.EROFS):
		return errReadOnly
	case errors.Is(err, fs.ErrExist):
		return errno(syscall.EEXIST)
	case errors.Is(err, fs.ErrNotExist):
		return errNotFound
	case errors.Is(err, fs.ErrPermission):
		return errno(syscall.EACCES)
	}
	return err
}
