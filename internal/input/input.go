// Package input reads a dropped file of any accepted format as rows of a table.
//
// A file is first sniffed: its first bytes give the format (file.go), and a sample of its
// rows gives the delimiter or sheet, and the header (header.go). Together they make a region.
//
// The codecs cut text and workbooks into blocks of untyped cells. Workers convert
// the blocks on all cores, a column at a time: by a strict scanner while it succeeds,
// and by the lenient converter on a miss. A value with two readings makes the reader
// profile the whole file once, and is refused unless the rest of the file settles it.
// Inference is that same pass.
package input

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Source is a file to read. It may be read more than once; see Cache.
type Source struct {
	Name string // for messages
	Dir  string // that it came in, if known
	Data io.ReaderAt
	Size int64
	// Memory, if set, reserves what the file takes while it is open. The sources of a load share one.
	Memory *parallel.Hold

	// Set by Files:
	origin *origin
	base   string
}

// Options say how to read a Source.
type Options struct {
	Schema     schema.Schema
	Properties map[string]string
	// Progress, if set, is told how many bytes of the source have been read.
	Progress func(done, total int64)
	// Faults, if set, collects the faults, so that several files share one list.
	Faults *refusal.Faults
	// Notes, if set, collects what the read decides, and what it skips.
	Notes *Notes
}

// Chunk is some rows of a file. It is valid until the callback returns, which
// may replace its columns but must not change them.
type Chunk struct {
	// Batch has the table's schema. A column that the file lacks is nil. Rows
	// with a fault are left out.
	Batch *batch.Batch
	// Missing is nil unless the file is JSON. Missing[column] is empty, or
	// tells for each row whether the key was absent; its value is then null.
	Missing [][]bool
	// Faults takes the caller's own faults, to be reported with the file's.
	Faults *refusal.Faults

	lines     []int64
	firstLine int64
}

// Line returns the line on which a row starts; in Parquet and XLSX, its row number.
func (c *Chunk) Line(row int) int64 {
	if c.lines == nil {
		return c.firstLine + int64(row)
	}
	return c.lines[row]
}

// Report describes a file that was read.
type Report struct {
	Rows         int64
	SkippedLines []string // titles above the header, and a note of anything else left out
}

// Read passes the rows of src to visit, in order, on the caller's goroutine.
// It goes on after a bad value so as to count them all, and then returns a
// *refusal.Error that also holds the faults that visit added.
func Read(ctx context.Context, src Source, opts Options, visit func(*Chunk) error) (Report, error) {
	l := &load{ctx: ctx, Options: opts, visit: visit, batches: parallel.NewHold(ctx)}
	defer l.batches.Release()
	if l.Faults == nil {
		l.Faults = new(refusal.Faults)
	}
	if l.Notes == nil {
		l.Notes = new(Notes)
	}
	var detail string
	err := withFile(src, opts.Properties, func(f *file) error {
		l.file = f
		defer l.watchBadRows(src.BadRows())()
		if src.origin != nil && src.origin.skipped != "" {
			l.Notes.Add("", "skipped "+src.origin.skipped)
		}
		if err := l.bindDirs(src.Dir); err != nil {
			return err
		}
		err := f.format.read(l)
		l.Notes.addSkipped(src.Name, l.report.SkippedLines)
		if f.assumed1252.Load() {
			l.note("the text is not UTF-8, so it was read as Windows-1252; if letters look wrong, %s", codec.SetProperty("encoding", "its encoding"))
		}
		if err == nil && l.Progress != nil {
			l.Progress(src.Size, src.Size)
		}
		if l.unknown.Load() {
			detail = bothSchemas(opts.Schema, f.ownSchema(ctx, opts.Schema))
		}
		return err
	})
	if l.visitErr != nil {
		return l.report, l.visitErr
	}
	if fatal, ok := errors.AsType[*refusal.Error](err); ok {
		for _, fault := range fatal.Faults {
			l.Faults.Add(fault)
		}
	} else if err != nil {
		return l.report, err
	}
	err = l.Faults.Err()
	if rejection, ok := errors.AsType[*refusal.Error](err); ok {
		rejection.Detail = detail
	}
	return l.report, err
}

// HasRows reports false for a file that is empty or holds only a header. A
// damaged file counts as having rows, so that it gets its refusal. The
// table, which may be nil, says how the header splits.
func HasRows(src Source, table schema.Schema, properties map[string]string) bool {
	const surelyHasRows = 16 << 20
	if src.Size == 0 || src.Size > surelyHasRows {
		return src.Size > 0
	}
	has := true
	err := withFile(src, properties, func(f *file) (err error) {
		has, err = f.format.hasRows(indexFields(table))
		return err
	})
	return has || err != nil
}

// load is the state of one Read.
type load struct {
	Options
	ctx      context.Context
	file     *file
	visit    func(*Chunk) error
	visitErr error
	batches  *parallel.Hold
	report   Report
	bad      *BadRows    // nil unless rows may be left out
	unknown  atomic.Bool // a fault is about a column that the table lacks

	dirColumns []dirColumn
	remoteDirs []hiveDir // yet to be noted
}

// fault records a fault on a line. It is safe for concurrent use.
func (l *load) fault(line int64, fault *refusal.Fault) {
	if l.bad.omits(line) {
		return
	}
	fault.File, fault.Line = l.file.name, line
	if fault.Kind == refusal.UnknownColumn {
		l.unknown.Store(true)
	}
	if fault.Kind == refusal.WrongType && l.Schema.Index(fault.Column) >= 0 {
		suggestSetType(fault)
	}
	l.file.fitViewRemedy(fault)
	l.Faults.Add(*fault)
}

// emit hands rows to the caller.
func (l *load) emit(chunk *Chunk) error {
	if l.Progress != nil {
		l.Progress(min(l.file.counter.count.Load(), l.file.size), l.file.size)
	}
	if l.visitErr = l.reserveBatches(chunk.Batch); l.visitErr != nil {
		return l.visitErr
	}
	if all := chunk; l.bad.Count() > 0 {
		chunk = all.Without(func(row int) bool { return l.bad.omits(all.Line(row)) })
	}
	if chunk = l.withDirColumns(chunk); chunk.Batch.Len > 0 {
		l.report.Rows += int64(chunk.Batch.Len)
		chunk.Faults = l.Faults
		l.visitErr = l.visit(chunk)
	}
	return l.visitErr
}
