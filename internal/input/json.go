package input

import (
	"context"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/jsonl"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

const notAnObject = "each row must be a JSON object"

// jsonFile is JSON objects, one on a line or in an array.
type jsonFile struct{ *file }

// decode calls use with the file's objects.
func (f jsonFile) decode(use func(codec.Stream) error) error {
	text, done, err := f.openText()
	if err != nil {
		return err
	}
	defer done()
	decoder, err := jsonl.NewDecoder(text)
	if err != nil {
		return err
	}
	return use(decoder)
}

func (f jsonFile) hasRows(fieldIndex) (has bool, err error) {
	err = f.decode(func(objects codec.Stream) error {
		var block codec.Block
		if err := objects.Next(&block, sniffBytes); err != nil || !block.Last {
			has = true
			return err
		}
		return objects.Split(&block, func(g *codec.Grid) { has = has || len(g.Rows) > 0 })
	})
	return has, err
}

// blockSizeFor shrinks the blocks for a wide table, in which a row of a few bytes can stand
// for thousands of nulls.
func blockSizeFor(slots int) int {
	const slotsAtFullSize = 16
	return max(1, blockBytes/max(1, slots/slotsAtFullSize))
}

func (f jsonFile) read(l *load) error {
	root := newTarget(schema.Field{Type: schema.StructOf(l.Schema...)}, "")
	newWorker := func() worker {
		w := &jsonLoader{load: l, root: root, rows: batch.New(l.Schema), missing: make([][]bool, len(l.Schema))}
		w.settings, w.converter.load = f.settings, l
		return w
	}
	return f.decode(func(objects codec.Stream) error {
		if l.bad != nil {
			objects = &distinctLines{Stream: objects}
		}
		return process(l.ctx, objects, blockSizeFor(root.slots), newWorker)
	})
}

func (f jsonFile) infer(ctx context.Context, in *inference) error {
	newWorker := func() worker { return &jsonProfiler{inference: in, own: profile{known: in.root.known}} }
	return f.decode(func(objects codec.Stream) error { return process(ctx, objects, blockBytes, newWorker) })
}

// jsonLoader turns a block of objects into a chunk.
type jsonLoader struct {
	jsonConverter
	load    *load
	root    *target
	rows    *batch.Batch
	lines   []int64
	missing [][]bool
	out     batch.Batch
}

func (w *jsonLoader) reset() {
	w.rows.Reset()
	w.lines, w.padded = w.lines[:0], 0
	for i := range w.missing {
		w.missing[i] = w.missing[i][:0]
	}
}

func (w *jsonLoader) take(g *codec.Grid) {
	for _, row := range g.Rows {
		if w.members(row.Line, g.Text(g.Cells[row.First])) {
			w.rows.Len++
			w.lines = append(w.lines, row.Line)
			continue
		}
		for _, column := range w.rows.Columns {
			column.Truncate(min(column.Len, w.rows.Len))
		}
	}
	for i := range w.missing {
		if w.pad(i); len(w.missing[i]) > 0 {
			w.missing[i] = extendTo(w.missing[i], w.rows.Len, false)
		}
	}
}

// members appends the values of one object, and reports whether all were good.
func (w *jsonLoader) members(line int64, text []byte) (good bool) {
	broken := func(fault *refusal.Fault) bool {
		if fault != nil {
			fault.Value = refusal.Shorten(text)
			w.load.fault(line, fault)
		}
		return fault != nil
	}
	s := &w.scanner
	s.start(text)
	if kind := s.PeekKind(); kind != '{' && kind != 0 {
		return !broken(&refusal.Fault{Rule: notAnObject})
	}
	if broken(s.token()) {
		return false
	}
	good = true
	for i := 0; ; i++ {
		name, more, fault := s.nextName()
		if !more {
			return !broken(fault) && !broken(s.finish()) && good
		}
		if i, fault = w.member(name, i); fault == nil {
			continue
		}
		if fault.Kind == refusal.InvalidJSON {
			return !broken(fault)
		}
		w.load.fault(line, fault)
		for good = false; s.StackDepth() > 1; {
			if broken(s.token()) {
				return false
			}
		}
	}
}

// member appends the value that follows name, and returns its column.
func (w *jsonLoader) member(name []byte, expected int) (int, *refusal.Fault) {
	i, fault := w.root.member(name, expected)
	if fault == nil && w.rows.Columns[i].Len > w.rows.Len {
		fault = repeatedName(w.root.children[i].path)
	}
	if fault == nil {
		w.pad(i)
		return i, w.value(w.rows.Columns[i], w.root.children[i])
	}
	if err := w.scanner.SkipValue(); err != nil {
		fault = w.scanner.syntaxFault(err)
	}
	return i, fault
}

// pad gives a column a null for each row since its last value. Doing so only when
// the column is next needed spares a row the cost of the keys that it lacks.
func (w *jsonLoader) pad(i int) {
	if column := w.rows.Columns[i]; column.Len < w.rows.Len {
		w.missing[i] = extendTo(extendTo(w.missing[i], column.Len, false), w.rows.Len, true)
		column.AppendNulls(w.rows.Len - column.Len)
	}
}

func extendTo(flags []bool, length int, value bool) []bool {
	from := len(flags)
	flags = slices.Grow(flags, length-from)[:length]
	for i := from; i < length; i++ {
		flags[i] = value
	}
	return flags
}

func (w *jsonLoader) deliver() error {
	w.out = batch.Batch{Schema: w.rows.Schema, Columns: append(w.out.Columns[:0], w.rows.Columns...), Len: w.rows.Len}
	return w.load.emit(&Chunk{Batch: &w.out, Missing: w.missing, lines: w.lines})
}
