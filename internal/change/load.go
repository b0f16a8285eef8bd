package change

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/internal/write"
	"github.com/deltafs/deltafs/txlog"
)

// Mode says what a load does to the rows that the table has.
type Mode int

// The modes. Package engine describes them.
const (
	UpsertKeys Mode = iota
	DeleteKeys
	UpdateKeys
	ApplyKeys
	ReplaceValues
	ReplaceWhere
)

// LoadOptions say how Load matches rows. Package engine describes them.
type LoadOptions struct {
	write.AppendOptions
	Mode          Mode
	Keys          []string // in every mode but ReplaceWhere
	Where         string
	BeforeReplace func(value string) error
}

func (o LoadOptions) replaces() bool { return o.Mode == ReplaceValues || o.Mode == ReplaceWhere }

// Load changes rows as the sources say, in one commit. A mode that inserts creates
// the table if there is none. Refused input gives a *refusal.Error.
func Load(ctx context.Context, t *table.Table, sources []input.Source, opts LoadOptions) (commit.Result, error) {
	once, err := write.NewOnce(ctx, sources, opts.AppendOptions, opts.replaces())
	if err != nil {
		return commit.Result{}, err
	}
	if _, err := t.Log.Latest(ctx); errors.Is(err, txlog.ErrNoTable) && opts.Mode != DeleteKeys && opts.Mode != UpdateKeys {
		if result, err := create(ctx, t, sources, once.Pending(nil), opts); err != nil || result.Committed || result.Version < 0 {
			return result, err
		}
	}
	var pending write.Pending
	result, err := run(ctx, t, opts.Progress, func(w *work) (operation, error) {
		l := &load{work: w, opts: opts}
		return func(ctx context.Context) (*txlog.Transaction, error) {
			pending = once.Pending(w.snap)
			return l.attempt(ctx, pending)
		}, nil
	})
	if err != nil {
		return commit.Result{}, err
	}
	result.Skipped = pending.Skipped
	return result, nil
}

// create makes the table from the sources, unless another writer does so first.
func create(ctx context.Context, t *table.Table, sources []input.Source, pending write.Pending, opts LoadOptions) (commit.Result, error) {
	in, err := newLoadInput(ctx, t, nil, pending, opts)
	if in == nil {
		return commit.Result{Version: -1}, err
	}
	if opts.replaces() {
		err = in.readReplacements(ctx, &progress{}, nil)
	} else {
		err = in.index(ctx, &progress{})
	}
	if err != nil {
		return commit.Result{}, err
	}
	if opts.OnlyCreate = true; opts.Mode == ApplyKeys {
		return in.createFromChanges(ctx, t, opts.AppendOptions)
	}
	return write.Append(ctx, t, sources, opts.AppendOptions)
}

// load carries one Load across its attempts to commit.
type load struct {
	*work
	opts  LoadOptions
	input *loadInput
}

func (l *load) attempt(ctx context.Context, pending write.Pending) (*txlog.Transaction, error) {
	if in := l.input; in == nil || !slices.Equal(in.IDs, pending.IDs) || !in.draft.Base.Metadata().Equal(l.snap.Metadata()) {
		if err := l.begin(ctx, pending); err != nil || l.input == nil {
			l.input = nil
			return nil, err
		}
		l.input.total = l.input.rows
	}
	in := l.input
	if in.total == 0 {
		return nil, nil
	}
	l.notes = in.notes.List()
	tx, err := l.stageChanges(ctx)
	if err != nil || tx == nil && len(in.IDs) == 0 {
		return nil, err
	}
	if tx == nil { // it changes nothing now, but a repeat might
		tx = &txlog.Transaction{Operation: "MERGE"}
	}
	tx.ID = l.opts.CommitID
	write.Describe(tx, in.Sources, in.notes)
	in.Record(tx, l.snap)
	d := *in.draft
	var moved bool
	if d.Schema, moved = in.rules.RaiseWatermarks(d.Schema); moved || d.Extended {
		err = d.CommitIn(tx)
	}
	return tx, err
}

// begin starts over, and reads the input for the first time.
func (l *load) begin(ctx context.Context, pending write.Pending) (err error) {
	l.discard(ctx)
	if err := l.checkChangeable(); err != nil && l.opts.Mode != UpsertKeys && l.opts.Mode != ApplyKeys {
		return refusal.New(refusal.Fault{Rule: err.Error(), Remedy: "append instead, or unset the property"})
	}
	if l.input, err = newLoadInput(ctx, l.table, l.snap, pending, l.opts); l.input == nil {
		return err
	}
	l.reshape(l.input.draft.Shape)
	l.progress.start(nil, l.input.bytes())
	if l.opts.replaces() {
		return l.storeReplacements(ctx)
	}
	return l.input.index(ctx, l.progress)
}

func (l *load) stageChanges(ctx context.Context) (*txlog.Transaction, error) {
	switch l.opts.Mode {
	case UpsertKeys, ApplyKeys:
		l.discard(ctx) // any new row may change which rows are inserts
		return (&upsert{work: l.work, input: l.input}).stage(ctx)
	case DeleteKeys:
		tx, err := l.delete(ctx, l.searchForKeys(l.input.keys))
		if tx != nil {
			tx.Parameters["deltafs.keys"] = parameter(l.input.keys.values.Schema.Names()...)
		}
		return tx, err
	case UpdateKeys:
		l.discard(ctx) // a key may have gone
		return l.updateKeys(ctx)
	case ReplaceValues, ReplaceWhere:
		return l.removeReplaced(ctx)
	}
	return nil, fmt.Errorf("unknown mode %d", l.opts.Mode)
}
