package tests

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/deltafs/deltafs/engine"
)

// modelRow is a row of a model table. Note is null while the table lacks that column.
type modelRow struct {
	ID   int64   `json:"id"`
	Part *string `json:"part"`
	V    *int64  `json:"v"`
	Note *string `json:"note,omitempty"`
}

const modelColumns = "id long, part string, v long"

func (r modelRow) String() string {
	text, _ := json.Marshal(r)
	return string(text)
}

func (r modelRow) sameID(other modelRow) bool { return r.ID == other.ID }

func (r modelRow) samePart(other modelRow) bool {
	return r.Part == other.Part || r.Part != nil && other.Part != nil && *r.Part == *other.Part
}

// modelState is what a version must hold.
type modelState struct {
	rows    []modelRow
	hasNote bool
}

// modelKinds are the operations that delta-rs has too.
var modelKinds = []string{"append", "upsert", "delete", "update", "overwrite", "restore", "optimize", "vacuum", "checkpoint"}

// modelLoads are the other ways to change rows by a file.
var modelLoads = []string{"replace", "overwrite-where", "overwrite-schema", "delete-keys", "update-keys", "apply"}

// modelOp is an operation, both as a writer is told it and as its effect on a list of rows.
type modelOp struct {
	Kind    string            `json:"kind"`
	Rows    []modelRow        `json:"rows,omitempty"`
	Gone    []modelRow        `json:"gone,omitempty"` // the rows that an apply or a save deletes
	Where   string            `json:"where,omitempty"`
	Set     map[string]string `json:"set,omitempty"` // by column, or by property for alter, or the types for retype
	Version int64             `json:"version"`
	ZOrder  []string          `json:"zorder,omitempty"`
	Retain  *time.Duration    `json:"retain,omitempty"`

	withNote bool // the input has that column
	byPeer   bool
	matches  func(modelRow) bool
	assign   func(modelRow) modelRow
}

func (op modelOp) String() string {
	text, _ := json.Marshal(op)
	return string(text)
}

// apply returns the state after op. history has the versions that a restore may name.
func (op modelOp) apply(s modelState, history []modelState) modelState {
	rows := slices.Clone(s.rows)
	switch op.Kind {
	case "append", "follow":
		rows = append(rows, op.Rows...)
	case "merge-schema":
		rows, s.hasNote = append(rows, op.Rows...), true
	case "overwrite":
		rows = op.Rows
	case "overwrite-schema":
		rows, s.hasNote = op.Rows, op.withNote
	case "overwrite-where":
		rows = append(slices.DeleteFunc(rows, op.matches), op.Rows...)
	case "replace":
		rows = append(slices.DeleteFunc(rows, func(r modelRow) bool { return slices.ContainsFunc(op.Rows, r.samePart) }), op.Rows...)
	case "delete-keys":
		rows = slices.DeleteFunc(rows, func(r modelRow) bool { return slices.ContainsFunc(op.Rows, r.sameID) })
	case "update-keys":
		for i, r := range rows {
			if at := slices.IndexFunc(op.Rows, r.sameID); at >= 0 {
				rows[i].Part, rows[i].V = op.Rows[at].Part, op.Rows[at].V
			}
		}
	case "save":
		rows = append(slices.DeleteFunc(rows, func(r modelRow) bool { return slices.ContainsFunc(op.Gone, r.sameID) }), op.Rows...)
	case "upsert", "apply":
		rows = slices.DeleteFunc(rows, func(r modelRow) bool { return slices.ContainsFunc(op.Gone, r.sameID) })
		for _, in := range op.Rows {
			others := slices.DeleteFunc(rows, func(r modelRow) bool { return r.ID == in.ID })
			copies := 1
			if op.byPeer { // SQL's MERGE updates each row of a key
				copies = max(1, len(rows)-len(others))
			}
			rows = append(others, slices.Repeat([]modelRow{in}, copies)...)
		}
	case "delete":
		rows = slices.DeleteFunc(rows, op.matches)
	case "update":
		for i, r := range rows {
			if op.matches(r) {
				rows[i] = op.assign(r)
			}
		}
	case "restore":
		return history[op.Version]
	}
	return modelState{rows, s.hasNote}
}

// run performs op. Operations that report progress tell it to progress, which may be nil.
func (op modelOp) run(ctx context.Context, table *engine.Table, progress func(done, total int64)) (result engine.Result, err error) {
	switch op.Kind {
	case "delete":
		return table.Delete(ctx, engine.DeleteOptions{Where: op.Where, Progress: progress})
	case "update":
		var set []string
		for column, value := range op.Set {
			set = append(set, column+" = "+value)
		}
		return table.Update(ctx, engine.UpdateOptions{Set: set, Where: op.Where, Progress: progress})
	case "restore":
		return table.Restore(ctx, op.Version)
	case "optimize":
		return table.Optimize(ctx, engine.OptimizeOptions{Where: op.Where, ZOrderBy: op.ZOrder, Progress: progress})
	case "alter":
		return table.Alter(ctx, engine.Alteration{Set: op.Set})
	case "retype":
		return table.Alter(ctx, engine.Alteration{SetTypes: op.Set, Progress: progress})
	case "vacuum":
		_, err = table.Vacuum(ctx, engine.VacuumOptions{Retain: op.Retain, Force: true, Progress: progress})
	case "checkpoint":
		_, err = table.Checkpoint(ctx)
	case "save":
		return op.save(ctx, table)
	case "follow":
		in := op.input()
		return table.Follow(ctx, io.NewSectionReader(in.Data, 0, in.Size), engine.FollowOptions{Name: in.Name, Flush: time.Hour})
	default:
		opts := engine.AppendOptions{Overwrite: op.Kind == "overwrite", MergeSchema: op.Kind == "merge-schema", Progress: progress}
		switch id := []string{"id"}; op.Kind {
		case "upsert":
			opts.UpsertKeys = id
		case "delete-keys":
			opts.DeleteKeys = id
		case "update-keys":
			opts.UpdateKeys = id
		case "apply":
			opts.ApplyKeys = id
		case "replace":
			opts.ReplaceColumns = []string{"part"}
		case "overwrite-where":
			opts.Overwrite, opts.Where = true, op.Where
		case "overwrite-schema":
			opts.OverwriteSchema = true
		}
		return table.Append(ctx, []engine.Input{op.input()}, opts)
	}
	return result, err
}

// save edits a working copy.
func (op modelOp) save(ctx context.Context, table *engine.Table) (engine.Result, error) {
	snap, err := table.Latest(ctx)
	if err != nil {
		return engine.Result{}, err
	}
	var text bytes.Buffer
	held, err := snap.CheckOut(ctx, &text, engine.CSV)
	if err != nil {
		return engine.Result{}, err
	}
	records, err := csv.NewReader(&text).ReadAll()
	if err != nil {
		return engine.Result{}, err
	}
	id := slices.Index(records[0], "id")
	records = slices.DeleteFunc(records, func(record []string) bool {
		return slices.ContainsFunc(op.Gone, func(r modelRow) bool { return fmt.Sprint(r.ID) == record[id] })
	})
	for _, r := range op.Rows {
		fields := map[string]string{"id": fmt.Sprint(r.ID), "part": textOrEmpty(r.Part), "v": textOrEmpty(r.V), "note": textOrEmpty(r.Note)}
		var record []string
		for _, name := range records[0] {
			record = append(record, fields[name])
		}
		records = append(records, record)
	}
	if err := csv.NewWriter(&text).WriteAll(records); err != nil {
		return engine.Result{}, err
	}
	file := engine.Input{Name: "rows.csv", Data: bytes.NewReader(text.Bytes()), Size: int64(text.Len())}
	return table.Append(ctx, []engine.Input{file}, engine.AppendOptions{Save: held})
}

func textOrEmpty[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

func (op modelOp) input() engine.Input {
	var text bytes.Buffer
	for i, r := range slices.Concat(op.Gone, op.Rows) {
		fields := map[string]any{"id": r.ID, "part": r.Part, "v": r.V}
		if op.withNote {
			fields["note"] = r.Note
		}
		if i < len(op.Gone) {
			fields["_change_type"] = "delete"
		} else if op.Kind == "apply" {
			fields["_change_type"] = "insert"
		}
		_ = json.NewEncoder(&text).Encode(fields)
	}
	return engine.Input{Name: "rows.jsonl", Data: bytes.NewReader(text.Bytes()), Size: int64(text.Len())}
}

// modelDice draws operations. Ids are few, so that operations meet on the same rows.
type modelDice struct {
	*rand.Rand
	parts []*string
}

const modelIDs = 40

func newModelDice(seed uint64) modelDice {
	return modelDice{rand.New(rand.NewPCG(seed, 0)), []*string{new("a"), new("b"), new("x y/%20é"), nil}}
}

func drawOne[T any](d modelDice, choices ...T) T { return choices[d.IntN(len(choices))] }

// op draws an operation for a table in state s. A restore's Version and a
// vacuum's Retain are left to the caller.
func (d modelDice) op(kind string, s modelState) modelOp {
	op := modelOp{Kind: kind, withNote: s.hasNote || kind == "merge-schema"}
	switch kind {
	case "append", "follow", "merge-schema", "overwrite", "upsert", "delete-keys":
		op.Rows = d.rows(drawOne(d, 1, 3, 8, 8, 25), op.withNote)
	case "replace":
		op.Rows = d.rows(drawOne(d, 1, 3), op.withNote)
	case "overwrite-schema":
		op.withNote = true
		op.Rows = d.rows(25, true)
	case "overwrite-where":
		for len(op.Rows) == 0 {
			op.Where, op.matches = d.condition()
			op.Rows = slices.DeleteFunc(d.rows(8, op.withNote), func(r modelRow) bool { return !op.matches(r) })
		}
	case "update-keys":
		op.withNote = false
		op.Rows = slices.DeleteFunc(d.rows(25, false), func(r modelRow) bool { return !slices.ContainsFunc(s.rows, r.sameID) })
	case "apply", "save":
		op.Gone, op.Rows = d.rows(8, op.withNote), d.rows(8, op.withNote)
	case "delete":
		op.Where, op.matches = d.condition()
	case "update":
		op.Where, op.matches = d.condition()
		op.Set, op.assign = d.assignment()
	case "optimize":
		if d.IntN(4) == 0 {
			op.Where, _ = d.condition()
		}
		op.ZOrder = drawOne(d, nil, nil, []string{"id"}, []string{"v", "id"})
	case "retype":
		op.Set = map[string]string{"v": drawOne(d, "short", "int", "long")}
	case "alter":
		property := drawOne(d, "delta.enableDeletionVectors", "delta.enableChangeDataFeed", "delta.enableRowTracking")
		op.Set = drawOne(d, map[string]string{property: "true"}, map[string]string{property: "false"},
			map[string]string{"delta.checkpointPolicy": drawOne(d, "classic", "v2")})
	}
	return op
}

// rows draws n rows with distinct ids, often close ones so that statistics can rule their file out.
func (d modelDice) rows(n int, withNote bool) []modelRow {
	span := drawOne(d, n, modelIDs)
	first := d.IntN(modelIDs - span + 1)
	rows := make([]modelRow, n)
	for i, offset := range d.Perm(span)[:n] {
		rows[i] = modelRow{ID: int64(first + offset), Part: drawOne(d, d.parts...)}
		if d.IntN(5) > 0 {
			rows[i].V = new(d.Int64N(100))
		}
		if withNote && (i == 0 || d.IntN(2) == 0) {
			rows[i].Note = new(drawOne(d, "n", "a \"note\",\nwrapped"))
		}
	}
	return rows
}

// condition returns SQL, and the rows for which it is true: not false, and not null.
func (d modelDice) condition() (string, func(modelRow) bool) {
	id, v, part := d.Int64N(modelIDs), d.Int64N(100), *drawOne(d, d.parts[:3]...)
	inPart := func(r modelRow) bool { return r.Part != nil && *r.Part == part }
	switch d.IntN(9) {
	case 0:
		return fmt.Sprintf("id IN (%d, %d)", id, v), func(r modelRow) bool { return r.ID == id || r.ID == v }
	case 1:
		return fmt.Sprintf("id BETWEEN %d AND %d", id, id+9), func(r modelRow) bool { return id <= r.ID && r.ID <= id+9 }
	case 2:
		return fmt.Sprintf("part = '%s'", part), inPart
	case 3:
		return fmt.Sprintf("part IS NULL OR id = %d", id), func(r modelRow) bool { return r.Part == nil || r.ID == id }
	case 4:
		return fmt.Sprintf("part <> '%s' AND v < %d", part, v),
			func(r modelRow) bool { return r.Part != nil && !inPart(r) && r.V != nil && *r.V < v }
	case 5:
		return fmt.Sprintf("NOT (v <= %d)", v), func(r modelRow) bool { return r.V != nil && *r.V > v }
	case 6:
		return "v IS NULL", func(r modelRow) bool { return r.V == nil }
	case 7:
		return fmt.Sprintf("v IS NOT NULL AND id >= %d", id), func(r modelRow) bool { return r.V != nil && r.ID >= id }
	}
	return fmt.Sprintf("id %% 3 = %d", id%3), func(r modelRow) bool { return r.ID%3 == id%3 }
}

func (d modelDice) assignment() (map[string]string, func(modelRow) modelRow) {
	switch part := drawOne(d, d.parts[:3]...); d.IntN(5) {
	case 0:
		return map[string]string{"part": "'" + *part + "'"}, func(r modelRow) modelRow { r.Part = part; return r }
	case 1:
		if slices.Contains(d.parts, nil) {
			return map[string]string{"part": "NULL", "v": "NULL"}, func(r modelRow) modelRow { r.Part, r.V = nil, nil; return r }
		}
	case 2:
		return map[string]string{"id": "id + 1", "v": "id"}, func(r modelRow) modelRow { r.ID, r.V = r.ID+1, new(r.ID); return r }
	}
	return map[string]string{"v": "v + 7"}, func(r modelRow) modelRow {
		if r.V != nil {
			r.V = new(*r.V + 7)
		}
		return r
	}
}
