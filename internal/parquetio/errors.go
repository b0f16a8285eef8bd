package parquetio

import (
	"errors"
	"fmt"

	"github.com/deltafs/deltafs/txlog/schema"
)

var (
	// ErrDamaged reports bytes that are not valid Parquet.
	ErrDamaged = errors.New("damaged Parquet file")
	// ErrTooLarge reports a file that exceeds a limit of the reader.
	ErrTooLarge = errors.New("the Parquet file exceeds a limit")
)

// ValueError reports a stored value that the wanted type cannot hold.
type ValueError struct {
	Row    int64  // position in the file, from 0
	Column string // dotted path in the wanted schema
	Value  string
	Rule   string
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("row %d, column %s: value %s %s", e.Row+1, e.Column, e.Value, e.Rule)
}

// TypeError reports a stored column that cannot be read as the wanted type.
type TypeError struct {
	Column string // dotted path in the wanted schema
	Stored string
	Wanted schema.Type
}

func (e *TypeError) Error() string {
	return fmt.Sprintf("column %s is stored as %s, which cannot be read as %s", e.Column, e.Stored, e.Wanted)
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// notSupported reports a valid use of Parquet that cannot be read. It wraps errors.ErrUnsupported without showing it.
func notSupported(format string, args ...any) error {
	return fmt.Errorf("%s%.0w", fmt.Sprintf(format, args...), errors.ErrUnsupported)
}
