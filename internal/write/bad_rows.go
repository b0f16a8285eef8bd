package write

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// BadRows is a file of the rows that a load leaves out of one source. Package engine describes it.
type BadRows struct {
	Path   string
	Rows   int64
	Data   io.Reader
	Faults error
}

// Tolerance says how many bad rows a load may leave out, and who keeps them. Package engine describes it.
type Tolerance struct {
	MaxErrors *int64
	Keep      func([]BadRows) (undo func(), err error)
}

// Load calls load, which commits the sources or refuses them. While it refuses only a few
// rows, Load has those kept, and calls it again without them. So good files are read no more
// often than otherwise, and bad rows are safe before the others commit.
func (o Tolerance) Load(ctx context.Context, t *table.Table, sources []input.Source, load func([]input.Source) (commit.Result, error)) (result commit.Result, err error) {
	sources = slices.Clone(sources)
	for i := range sources {
		sources[i].TrackBadRows(o.MaxErrors)
	}
	var undo func()
	discardKept := func() {
		if undo != nil {
			undo()
			undo = nil
		}
	}
	defer func() {
		if err != nil && !errors.Is(err, txlog.ErrOutcomeUnknown) {
			discardKept()
		}
	}()
	var omitted, allowed int64
	var refused *refusal.Error
	for {
		result, err = load(sources)
		latest, ok := errors.AsType[*refusal.Error](err)
		if !ok {
			break
		}
		before := omitted
		refused = latest
		if omitted, allowed = omitFound(sources); omitted == before {
			return result, err
		}
		if allowed >= 0 && omitted > allowed {
			return result, withDetail(refused, fmt.Sprintf("bad rows: %d, and maxErrors allows %d", omitted, allowed))
		}
		discardKept()
		if undo, err = o.keep(ctx, t, sources); errors.Is(err, input.ErrNotRows) {
			return result, withDetail(refused, "maxErrors does not apply, since the faults cannot be set apart as rows")
		} else if err != nil {
			return result, fmt.Errorf("keeping the bad rows: %w", err)
		}
	}
	if err != nil {
		return result, err
	}
	// A file without one good row is more likely the wrong file. A load without a limit takes what comes.
	if omitted > 0 && allowed >= 0 && !result.Committed && !slices.ContainsFunc(sources, func(src input.Source) bool { return src.BadRows().GoodRows() > 0 }) {
		return result, withDetail(refused, "maxErrors does not apply, since no row is good")
	}
	result.RowsRejected = omitted
	return result, nil
}

// omitFound leaves out the rows that had faults. It returns their number, and how many are allowed.
func omitFound(sources []input.Source) (omitted, allowed int64) {
	for _, src := range sources {
		if src.BadRows().OmitFound(); src.BadRows().Count() > 0 {
			omitted, allowed = omitted+src.BadRows().Count(), src.BadRows().Allowed()
		}
	}
	return omitted, allowed
}

func withDetail(refused *refusal.Error, line string) error {
	refused.Detail = strings.TrimSpace(strings.TrimSpace(refused.Detail) + "\n" + line)
	return refused
}

// keep copies the bad rows of each source, and hands them all over.
func (o Tolerance) keep(ctx context.Context, t *table.Table, sources []input.Source) (undo func(), err error) {
	temp, err := t.Cache.TempFile()
	if err != nil {
		return nil, err
	}
	defer temp.Close()
	var files []BadRows
	taken := map[string]bool{}
	for _, src := range sources {
		if src.BadRows().Count() == 0 {
			continue
		}
		start := temp.Size()
		name, err := input.CopyBadRows(ctx, src, temp)
		if err != nil {
			return nil, err
		}
		free := path.Join(src.ColumnDirs(), name)
		for n := 2; taken[free]; n++ {
			free = path.Join(src.ColumnDirs(), fmt.Sprintf("%d-%s", n, name))
		}
		files = append(files, BadRows{Path: free, Rows: src.BadRows().Count(), Data: io.NewSectionReader(temp, start, temp.Size()-start), Faults: src.BadRows().Faults()})
		taken[free] = true
	}
	return o.Keep(files)
}
