package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/lines"
	"github.com/deltafs/deltafs/internal/refusal"
)

// FollowOptions choose how [Table.Follow] writes.
type FollowOptions struct {
	// Name is the log's name, as [Input.Name] is a file's.
	Name string
	// Flush is how long a line may wait for its commit. Zero means five seconds.
	Flush time.Duration
	// MergeSchema adds the columns that the table lacks.
	MergeSchema bool
	// Reject takes the lines that do not commit. If it is nil, the first of them
	// end Follow with an error, after the good lines beside them have committed.
	Reject func(BadLines) error
}

// BadLines are lines that [Table.Follow] did not commit.
type BadLines struct {
	// Header, if the log is a CSV, is the line that names their columns.
	Header []byte
	Lines  []byte
	Count  int64
	// Reasons explains the first 20, and is safe to print on a terminal.
	Reasons []string
}

// Follow appends a log in CSV or JSONL as it grows, with a commit for each
// flush, until r or ctx ends. Either way it commits the lines that it has read,
// and returns the sum of its commits. If a commit fails, its lines go to Reject
// too, and Follow ends. A read that is under way when it returns is abandoned.
func (t *Table) Follow(ctx context.Context, r io.Reader, opts FollowOptions) (Result, error) {
	if opts.Flush < 0 {
		return Result{}, errors.New("the time between flushes is negative")
	}
	f := &follower{table: t, opts: opts, result: Result{Version: -1}}
	table, err := f.describe(ctx)
	if err != nil {
		return Result{}, err
	}
	f.split = lines.NewSplitter(opts.Name, "", table, opts.MergeSchema)
	err = f.run(ctx, r)
	return f.result, err
}

// maxFollowNotes bounds the different notes that Follow returns.
const maxFollowNotes = 20

// follower is the state of one Follow.
type follower struct {
	table  *Table
	opts   FollowOptions
	split  lines.Splitter
	batch  lines.Piece
	result Result
	err    error // after which lines are only rejected
}

func (f *follower) describe(ctx context.Context) (lines.Table, error) {
	snap, err := f.table.Latest(ctx)
	if errors.Is(err, ErrNoTable) {
		return lines.Table{}, nil
	} else if err != nil {
		return lines.Table{}, err
	}
	f.result.Version = max(f.result.Version, snap.Version())
	return lines.NewTable(snap.Schema().Names(), snap.Properties()), nil
}

func (f *follower) run(ctx context.Context, r io.Reader) error {
	stopped, stop := context.WithCancel(ctx)
	defer stop()
	ctx = context.WithoutCancel(ctx)
	chunks := readChunks(stopped, r)
	ticker := time.NewTicker(cmp.Or(f.opts.Flush, lines.DefaultFlush))
	defer ticker.Stop()
	var readErr error
	for idle := false; readErr == nil && f.err == nil; {
		select {
		case c := <-chunks:
			f.add(ctx, func() ([]lines.Piece, lines.Splitter) { return f.split.Split(c.data) })
			idle, readErr = false, c.err
		case <-ticker.C:
			if idle {
				f.add(ctx, f.split.Idle)
			}
			idle = true
			f.flush(ctx)
		case <-stopped.Done():
			readErr = context.Canceled
		}
	}
	ended := errors.Is(readErr, io.EOF) && stopped.Err() == nil // the same Ctrl-C may have cut the writer short
	stop()
	// The read that was under way may have bytes that are no longer in r.
	select {
	case c := <-chunks:
		f.add(ctx, func() ([]lines.Piece, lines.Splitter) { return f.split.Split(c.data) })
	case <-time.After(lastReadWait):
		go func() { <-chunks }()
	}
	if ended { // which finishes the last line
		f.add(ctx, func() ([]lines.Piece, lines.Splitter) { return f.split.Split([]byte("\n")) })
	}
	f.add(ctx, f.split.End)
	if f.flush(ctx); errors.Is(readErr, io.EOF) || errors.Is(readErr, context.Canceled) {
		readErr = nil
	}
	return errors.Join(f.err, readErr)
}

const lastReadWait = 50 * time.Millisecond

// chunk is the result of one read.
type chunk struct {
	data []byte
	err  error
}

// readChunks reads r until it fails or ctx ends, and then closes the channel.
func readChunks(ctx context.Context, r io.Reader) <-chan chunk {
	chunks := make(chan chunk)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 256<<10)
		for c := (chunk{}); c.err == nil && ctx.Err() == nil; {
			n, err := r.Read(buffer)
			c = chunk{bytes.Clone(buffer[:n]), err}
			chunks <- c
		}
	}()
	return chunks
}

// add takes the lines that a step of the splitter gives.
func (f *follower) add(ctx context.Context, step func() ([]lines.Piece, lines.Splitter)) {
	var pieces []lines.Piece
	pieces, f.split = step()
	for _, piece := range pieces {
		if piece.Layout != f.batch.Layout || len(f.batch.Data) >= lines.BatchBytes {
			f.flush(ctx)
		}
		f.batch = lines.Piece{Layout: piece.Layout, Data: append(f.batch.Data, piece.Data...)}
	}
}

func (f *follower) flush(ctx context.Context) {
	batch := lines.Batch{Piece: f.batch}
	if f.batch.Data = f.batch.Data[:0]; len(batch.Data) == 0 {
		return
	}
	var bad lines.Rejects
	table, err := f.describe(ctx)
	if err = cmp.Or(f.err, err); err == nil {
		commit := func(file []byte, omit lines.Omit) ([]refusal.Fault, error) { return f.commit(ctx, file, omit) }
		bad, err = lines.Load(batch, table, nil, commit)
	}
	if err != nil {
		bad = batch.Reject(table, err.Error())
	}
	f.result.RowsRejected += bad.Count
	if f.err = err; bad.Count > 0 && f.opts.Reject != nil {
		f.err = errors.Join(err, f.opts.Reject(BadLines(bad)))
	} else if bad.Count > 0 && err == nil {
		f.err = &RejectedError{Faults: []Fault{{File: f.opts.Name, Rule: bad.Reasons[0]}}, Total: bad.Count}
	}
}

func (f *follower) commit(ctx context.Context, file []byte, omit lines.Omit) ([]refusal.Fault, error) {
	part := Input{Name: f.opts.Name, Data: input.LogLines{ReaderAt: bytes.NewReader(file)}, Size: int64(len(file))}
	result, err := f.table.Append(ctx, []Input{part}, AppendOptions{
		MergeSchema: f.opts.MergeSchema, MaxErrors: new(int64(-1)),
		KeepBadRows: func(bad []BadRows) (func(), error) {
			return nil, omit(bad[0].Data, bad[0].Rows, bad[0].Reason.faults())
		},
	})
	if rejected, ok := errors.AsType[*RejectedError](err); ok && len(rejected.Faults) > 0 {
		return rejected.faults(), nil
	}
	if result.Committed {
		f.result.Version, f.result.Committed = result.Version, true
		f.result.RowsAdded += result.RowsAdded
		f.result.FilesAdded += result.FilesAdded
		for _, note := range result.Notes {
			if len(f.result.Notes) < maxFollowNotes && !slices.Contains(f.result.Notes, note) {
				f.result.Notes = append(f.result.Notes, note)
			}
		}
		_, _ = f.table.AutoCompact(ctx) // the next flush tries again
	}
	return nil, err
}

func (e *RejectedError) faults() (list []refusal.Fault) {
	for _, f := range e.Faults {
		list = append(list, refusal.Fault{Line: f.Line, Column: f.Column, Value: f.Value, Rule: f.Rule, Remedy: f.Remedy})
	}
	return list
}
