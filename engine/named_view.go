package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/rowview"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/viewdef"
)

// NamedView is a selection and a layout from a views file: columns, a condition, a format
// and its dialect. It never changes, and is safe for concurrent use.
type NamedView struct{ view *viewdef.View }

// Views are the views of one file, by name.
type Views map[string]*NamedView

// ParseViews reads the TOML of a views file. An error names the line of the first mistake.
func ParseViews(data []byte) (Views, error) {
	parsed, err := viewdef.Parse(data)
	if err != nil {
		return nil, err
	}
	views := Views{}
	for name, v := range parsed {
		views[name] = &NamedView{v}
	}
	return views, nil
}

// ReadViews is ParseViews of a file.
func ReadViews(path string) (Views, error) {
	data, err := viewdef.ReadFile(path)
	if err != nil {
		return nil, err
	}
	views, err := ParseViews(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return views, nil
}

// Find returns a view, or an error that lists those there are.
func (views Views) Find(name string) (*NamedView, error) {
	switch v := views[name]; {
	case v != nil:
		return v, nil
	case len(views) == 0:
		return nil, fmt.Errorf("there is no view %q: define it in a file, and give that with --views", name)
	}
	return nil, fmt.Errorf("there is no view %q; the views are %s", name, strings.Join(slices.Sorted(maps.Keys(views)), ", "))
}

// ID is equal for two views only if their definitions are.
func (v *NamedView) ID() string { return v.view.Key }

// Format returns the view's format, which may also be "fixed".
func (v *NamedView) Format() Format { return Format(v.view.Format) }

// Extension returns the ending of the view's files, without the dot.
func (v *NamedView) Extension() string { return v.view.Extension }

// Shows reports whether a mount shows the view for the table at path: that matches the
// view's tables or, if it names none, the snapshot has its columns.
func (v *NamedView) Shows(path string, s *Snapshot) bool { return v.view.Shows(path, s.snap.Schema()) }

// NamedView is View in the selection and layout of v. The table's own deltafs.view.* play no part.
func (s *Snapshot) NamedView(v *NamedView) (*File, error) {
	return wrapView(rowview.Named(s.table, s.snap, v.view))
}

// RenderNamedView writes the bytes of NamedView, without the cache. A condition or a limit
// in opts narrows the rows further.
func (s *Snapshot) RenderNamedView(ctx context.Context, w io.Writer, v *NamedView, opts ScanOptions) error {
	if len(opts.Columns) > 0 {
		return errors.New("a named view chooses its own columns")
	}
	spec, err := rowview.Named(s.table, s.snap, v.view)
	if err != nil {
		return err
	}
	if spec.Query.Limit, spec.Query.Now = opts.Limit, opts.Now; spec.Query.Where == "" {
		spec.Query.Where = opts.Where
	} else if opts.Where != "" {
		// It must be whole by itself, or a stray parenthesis could undo the view's condition.
		if _, err := scan.Select(s.snap.Schema(), scan.Query(opts)); err != nil {
			return err
		}
		spec.Query.Where = "(" + spec.Query.Where + "\n) AND (" + opts.Where + "\n)" // each may end in a comment
	}
	return spec.Write(ctx, w)
}
