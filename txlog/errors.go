package txlog

import (
	"errors"
	"fmt"
	"strings"

	"github.com/deltafs/deltafs/internal/storage"
)

// Errors to match with [errors.Is]. A table that needs a feature which this
// package lacks gives [errors.ErrUnsupported].
var (
	// ErrNoTable means that the log holds no commit and no checkpoint.
	ErrNoTable = errors.New("not a Delta table")
	// ErrNoVersion means that a version was never committed or has been cleaned away.
	ErrNoVersion = errors.New("no such version")
	// ErrCorrupt means that the log breaks the protocol: it has a gap or a damaged file.
	ErrCorrupt = errors.New("damaged log")
	// ErrConflict means that another writer changed what a transaction had read.
	// Nothing was committed.
	ErrConflict = errors.New("conflict with another writer")
	// ErrMetadataChanged is the [ErrConflict] in which the schema, properties or
	// protocol changed, or the table was created or replaced.
	ErrMetadataChanged = fmt.Errorf("%w: the table's definition changed", ErrConflict)
	// ErrOutcomeUnknown means that a commit may or may not have landed. Its data
	// files must be kept, and [Log.FindCommit] can settle the question later.
	ErrOutcomeUnknown = errors.New("the outcome of the commit is unknown")
)

// storeError says what was being done to which path, unless the fault is
// the whole table's, or a remote store has said so with the full URL.
func storeError(operation, path string, err error) error {
	if _, whole := errors.AsType[storage.TableError](err); whole {
		return err
	}
	if r, ok := errors.AsType[storage.RequestError](err); ok && r.Operation == operation && strings.Contains(r.URL, "/"+path) {
		return err
	}
	return fmt.Errorf("%s %s: %w", operation, path, err)
}

func corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrCorrupt, fmt.Errorf(format, args...))
}

// unsupportedf wraps [errors.ErrUnsupported] without showing it.
func unsupportedf(format string, args ...any) error {
	return fmt.Errorf("%s%.0w", fmt.Sprintf(format, args...), errors.ErrUnsupported)
}
