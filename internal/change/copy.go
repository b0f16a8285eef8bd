package change

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// maxCopyRows bounds the memory of a save, which keeps hashes of every row.
const maxCopyRows = 5_000_000

var errCopyTooLarge = refusal.New(refusal.Fault{
	Rule:   fmt.Sprintf("a working copy holds at most %d rows", maxCopyRows),
	Remedy: "change a larger table by keys, or with deltafs update",
})

// Copy remembers which rows a working copy holds: those of a snapshot, as its saves have changed them.
type Copy struct {
	base   *txlog.Snapshot
	hasher *rowHasher

	mu     sync.Mutex
	edits  map[copyRow]int // how many more of each row it holds than base does
	unsure bool            // a save may or may not have committed
}

// copyRow ties a row as the file shows it to the row that the table stores.
type copyRow struct {
	shown  shownRow
	stored storedRow
}

// NewCopy returns a working copy of snap, whose file is a workbook or else CSV.
func NewCopy(ctx context.Context, t *table.Table, snap *txlog.Snapshot, workbook bool) (*Copy, error) {
	if err := snap.CheckWritable(); err != nil { // before anyone spends time on edits
		return nil, refusal.New(refusal.Fault{Rule: err.Error()})
	}
	var total int64
	for add := range snap.UnorderedFiles() {
		rows, err := scan.StoredRows(ctx, t, snap, add)
		if err != nil {
			return nil, err
		}
		if total += rows - scan.DeletedRows(add.DeletionVector); total > maxCopyRows {
			return nil, errCopyTooLarge
		}
	}
	r, err := rules.New(ctx, t, snap)
	if err != nil {
		return nil, err
	}
	return &Copy{base: snap, hasher: newRowHasher(r, workbook), edits: map[copyRow]int{}}, nil
}

// rows returns what the copy holds, in the order of their shown hashes.
func (c *Copy) rows(ctx context.Context, t *table.Table) ([]copyRow, error) {
	var rows []copyRow
	var buf []byte
	edits := maps.Clone(c.edits)
	err := scan.Rows(ctx, t, c.base, scan.Query{}, func(b *batch.Batch) error {
		for i := range b.Len {
			if c.hasher.blank(b, i) {
				continue
			}
			if row := (copyRow{c.hasher.shown(&buf, b, i), c.hasher.stored(&buf, b, i)}); edits[row] < 0 {
				edits[row]++
			} else {
				rows = append(rows, row)
			}
		}
		return nil
	})
	for row, count := range edits {
		for range count {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b copyRow) int { return slices.Compare(a.shown[:], b.shown[:]) })
	return rows, err
}

// read passes on the rows of a saved file, which must have the copy's columns.
func (c *Copy) read(ctx context.Context, src input.Source, visit func(*input.Chunk, rules.Reporter) error) error {
	// The table's settings for other people's files do not apply to its own view.
	properties := maps.Clone(c.base.Metadata().Configuration)
	maps.DeleteFunc(properties, func(key, _ string) bool { return strings.HasPrefix(key, "deltafs.csv.") })
	opts := input.Options{Schema: c.base.Schema(), Properties: map[string]string{
		"deltafs.csv.trim": "false", "deltafs.csv.footer": "0", "deltafs.csv.header": "true",
	}}
	if !c.hasher.workbook {
		opts.Properties["deltafs.csv.header"] = cmp.Or(properties["deltafs.view.header"], "true")
		opts.Properties["deltafs.csv.emptyRows"] = "keep" // however the editor ends its lines; a save passes over them
	}
	maps.Copy(opts.Properties, properties)
	refuse := func(fault refusal.Fault) error {
		fault.File = src.Name
		return refusal.New(fault)
	}
	hasRows := false // a file of blank rows would delete all the others
	report, err := input.Read(ctx, src, opts, func(chunk *input.Chunk) error {
		for i, f := range opts.Schema {
			if chunk.Batch.Columns[i] == nil && f.Type.Kind != schema.Void {
				return refuse(refusal.Fault{Column: f.Name, Rule: "the column is missing", Remedy: keepColumns})
			}
		}
		for i := 0; i < chunk.Batch.Len && !hasRows; i++ {
			hasRows = !c.hasher.blank(chunk.Batch, i)
		}
		return visit(chunk, func(row int, fault refusal.Fault) {
			if fault.File = src.Name; row >= 0 {
				fault.Line = chunk.Line(row)
			}
			chunk.Faults.Add(fault)
		})
	})
	switch {
	case err != nil:
		return fitCopyRemedies(err)
	case !hasRows:
		return refuse(refusal.Fault{Rule: "the file has no rows", Remedy: "to delete every row, use deltafs delete"})
	case len(report.SkippedLines) > 0:
		return refuse(refusal.Fault{Value: report.SkippedLines[0], Rule: "this does not read as a row", Remedy: "keep only the header and the rows"})
	}
	return nil
}

// difference is what a save changes.
type difference struct {
	deleted  []copyRow
	inserted *roaring64.Bitmap // rows of the file, counted from 0
	alike    int               // rows that were kept, though the file has them a little differently
}

// compare pairs the rows of a file with those of the copy: first those that are the
// same, and then by ever looser likeness, down to the given one.
func (c *Copy) compare(ctx context.Context, t *table.Table, src input.Source, loosest likeness) (difference, error) {
	held, err := c.rows(ctx, t)
	if err != nil {
		return difference{}, err
	}
	type fileRow struct {
		shown  shownRow
		number uint64
	}
	var unpaired []fileRow
	var number uint64
	var buf []byte
	p := newPairing(held, same)
	err = c.read(ctx, src, func(chunk *input.Chunk, _ rules.Reporter) error {
		for i := range chunk.Batch.Len {
			if shown := c.hasher.shown(&buf, chunk.Batch, i); !c.hasher.blank(chunk.Batch, i) && !p.take(shown) {
				unpaired = append(unpaired, fileRow{shown, number})
			}
			number++
		}
		if number > maxCopyRows {
			return errCopyTooLarge
		}
		return nil
	})
	if err != nil {
		return difference{}, err
	}
	differing := len(unpaired)
	for level := same - 1; level >= loosest; level-- {
		p = newPairing(p.rest(), level)
		unpaired = slices.DeleteFunc(unpaired, func(row fileRow) bool { return p.take(row.shown) })
	}
	d := difference{deleted: slices.Clone(p.rest()), inserted: roaring64.New(), alike: differing - len(unpaired)}
	for _, row := range unpaired {
		d.inserted.Add(row.number)
	}
	return d, nil
}

// pairing hands out each of some sorted rows once.
type pairing struct {
	rows  []copyRow
	level likeness
	taken []int32 // of each run of like rows, at its first
}

func newPairing(rows []copyRow, level likeness) *pairing {
	return &pairing{rows, level, make([]int32, len(rows))}
}

// take reports whether a row like this one was left.
func (p *pairing) take(shown shownRow) bool {
	compare := func(row copyRow, shown shownRow) int { return slices.Compare(row.shown[:p.level+1], shown[:p.level+1]) }
	first, found := slices.BinarySearchFunc(p.rows, shown, compare)
	if !found {
		return false
	}
	if next := first + int(p.taken[first]); next == len(p.rows) || compare(p.rows[next], shown) != 0 {
		return false
	}
	p.taken[first]++
	return true
}

// rest ends the pairing, and returns the rows that were not taken.
func (p *pairing) rest() []copyRow {
	rest := p.rows[:0]
	for i := 0; i < len(p.rows); i += max(int(p.taken[i]), 1) {
		if p.taken[i] == 0 {
			rest = append(rest, p.rows[i])
		}
	}
	return rest
}
