package engine

import (
	"github.com/deltafs/deltafs/internal/rowview"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/txlog"
)

// Errors to match with errors.Is. A table that needs a feature which deltafs
// lacks gives errors.ErrUnsupported, and refused rows give a *RejectedError.
var (
	// ErrNoTable means that the location holds no Delta log.
	ErrNoTable = txlog.ErrNoTable
	// ErrNoVersion means that a version was never committed or has been cleaned away.
	ErrNoVersion = txlog.ErrNoVersion
	// ErrCorrupt means that the log has a gap or a damaged file.
	ErrCorrupt = txlog.ErrCorrupt
	// ErrConflict means that other writers kept changing what an operation had
	// read. Nothing was committed.
	ErrConflict = txlog.ErrConflict
	// ErrOutcomeUnknown means that a commit may or may not have landed.
	ErrOutcomeUnknown = txlog.ErrOutcomeUnknown
	// ErrReplaced means that another table, or another history, is where a followed table was.
	ErrReplaced = rowview.ErrReplaced
	// ErrTooLarge means that the rows do not fit the format asked for.
	ErrTooLarge = served.ErrTooLarge
)
