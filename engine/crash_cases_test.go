package engine

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/deltafs/deltafs/txlog/schema"
)

// crashOp is an operation that writes. It must give the same rows each time.
type crashOp func(context.Context, *Table) error

type crashCase struct {
	name  string
	setup []crashOp
	op    crashOp
	// repeatable means that op changes nothing more when it runs again.
	repeatable bool
	cleansLog  bool
}

type crashProperties = map[string]string

func crashCreate(partitionBy []string, properties ...crashProperties) crashOp {
	def := Definition{PartitionBy: partitionBy, Properties: crashProperties{}}
	for _, p := range properties {
		maps.Copy(def.Properties, p)
	}
	return func(ctx context.Context, t *Table) (err error) {
		def := def
		if def.Schema, err = schema.ParseDDL("id long, kind string, zone string"); err == nil {
			_, err = t.Create(ctx, def)
		}
		return err
	}
}

func crashLoad(opts AppendOptions, files ...string) crashOp {
	return func(ctx context.Context, t *Table) error {
		var inputs []Input
		for i, text := range files {
			inputs = append(inputs, Input{Name: fmt.Sprint(i, ".csv"), Data: strings.NewReader(text), Size: int64(len(text))})
		}
		_, err := t.Append(ctx, inputs, opts)
		return err
	}
}

// crashRows returns a file with the ids, which fall into four partitions.
func crashRows(ids ...int) string {
	text := "id,kind,zone\n"
	for _, id := range ids {
		text += fmt.Sprintf("%d,k%d,z%d\n", id, id%2, id/2%2)
	}
	return text
}

// crashCall makes a crashOp of a method of Table.
func crashCall[A, R any](method func(*Table, context.Context, A) (R, error), argument A) crashOp {
	return func(ctx context.Context, t *Table) error {
		_, err := method(t, ctx, argument)
		return err
	}
}

// crashLoadUnlessFound appends as the retry of a rejected file does.
func crashLoadUnlessFound(ctx context.Context, t *Table) error {
	const id = "the-commit"
	if _, found, err := t.FindCommit(ctx, id, 0); found || err != nil {
		return err
	}
	return crashLoad(AppendOptions{CommitID: id}, crashRows(21))(ctx, t)
}

// crashSave changes a row through a working copy.
func crashSave(ctx context.Context, t *Table) error {
	snap, err := t.Latest(ctx)
	if err != nil {
		return err
	}
	var text strings.Builder
	held, err := snap.CheckOut(ctx, &text, CSV)
	if err != nil {
		return err
	}
	return crashLoad(AppendOptions{Save: held}, strings.Replace(text.String(), "\n2,", "\n102,", 1))(ctx, t)
}

func crashCheckpoint(ctx context.Context, t *Table) error {
	time.Sleep(20 * time.Millisecond) // so that a retention of a millisecond has passed
	_, err := t.Checkpoint(ctx)
	return err
}

func crashCases() []crashCase {
	var (
		vectors  = crashProperties{"delta.enableDeletionVectors": "true"}
		feed     = crashProperties{"delta.enableChangeDataFeed": "true"}
		brief    = crashProperties{"delta.logRetentionDuration": "interval 1 millisecond"}
		frequent = crashProperties{"delta.checkpointInterval": "2"}
		byKind   = []string{"kind"}

		add      = crashLoad(AppendOptions{}, crashRows(21, 22))
		remove   = crashCall((*Table).Delete, DeleteOptions{Where: "id = 2"})
		update   = crashCall((*Table).Update, UpdateOptions{Set: []string{"id = id + 100"}, Where: "id = 2"})
		upsert   = crashLoad(AppendOptions{UpsertKeys: []string{"id"}}, "id,kind,zone\n2,k0,new\n30,k0,new\n")
		optimize = crashCall((*Table).Optimize, OptimizeOptions{})
		vacuum   = crashCall((*Table).Vacuum, VacuumOptions{Retain: new(time.Duration), OrphanAge: new(time.Duration), Force: true})
	)
	filled := func(partitionBy []string, properties ...crashProperties) []crashOp {
		return []crashOp{
			crashCreate(partitionBy, properties...),
			crashLoad(AppendOptions{}, crashRows(1, 2, 3, 4, 5, 6, 7, 8)),
			crashLoad(AppendOptions{}, crashRows(9, 10)),
		}
	}
	cases := []crashCase{
		{name: "create", op: crashCreate(nil)},
		{name: "first append", op: add},
		{name: "append", setup: filled(nil), op: add},
		{name: "append of two files", setup: filled(nil), op: crashLoad(AppendOptions{}, crashRows(21), crashRows(22))},
		{name: "partitioned append", setup: []crashOp{crashCreate([]string{"kind", "zone"}), add}, op: crashLoad(AppendOptions{}, crashRows(1, 3))},
		{name: "append with a checkpoint", setup: append(filled(nil, frequent, brief), add), op: add, cleansLog: true},
		{name: "merge schema", setup: filled(nil), op: crashLoad(AppendOptions{MergeSchema: true}, "id,extra\n21,x\n")},
		{name: "overwrite", setup: filled(nil), op: crashLoad(AppendOptions{Overwrite: true}, crashRows(21))},
		{name: "overwrite where", setup: filled(nil, vectors), op: crashLoad(AppendOptions{Overwrite: true, Where: "id > 7"}, crashRows(21))},
		{name: "overwrite schema", setup: filled(byKind), op: crashLoad(AppendOptions{OverwriteSchema: true}, "extra,zone,kind,id\nx,z0,k0,21\n")},
		{name: "replace", setup: filled(byKind), op: crashLoad(AppendOptions{ReplaceColumns: byKind, Once: true}, crashRows(21)), repeatable: true},
		{name: "delete by keys", setup: filled(nil), op: crashLoad(AppendOptions{DeleteKeys: []string{"id"}}, "id\n2\n"), repeatable: true},
		{name: "update by keys", setup: filled(nil), op: crashLoad(AppendOptions{UpdateKeys: []string{"id"}, MergeSchema: true}, "id,extra\n2,x\n")},
		{name: "apply", setup: filled(nil, feed), op: crashLoad(AppendOptions{ApplyKeys: []string{"id"}}, "id,kind,zone,_change_type\n2,,,delete\n30,k0,z0,insert\n")},
		{name: "save", setup: filled(byKind, vectors, feed), op: crashSave},
		{name: "once", setup: filled(nil), op: crashLoad(AppendOptions{Once: true}, crashRows(21)), repeatable: true},
		{name: "append that looks for its commit", setup: filled(nil), op: crashLoadUnlessFound, repeatable: true},
		{name: "alter", setup: filled(nil), op: crashCall((*Table).Alter, Alteration{Set: feed, AddConstraints: map[string]string{"positive": "id > 0"}})},
		{name: "rename and drop", setup: append(filled(byKind), crashLoad(AppendOptions{MergeSchema: true}, "id,a,b\n21,x,y\n")), op: crashCall((*Table).Alter, Alteration{
			Set: crashProperties{"delta.columnMapping.mode": "name"}, RenameColumns: map[string]string{"a": "b"}, DropColumns: []string{"b"},
		})},
		{name: "new type", setup: append(filled(byKind, vectors), remove), op: crashCall((*Table).Alter, Alteration{SetTypes: map[string]string{"id": "double"}}), repeatable: true},
		{name: "restore", setup: append(filled(nil, vectors), remove), op: crashCall((*Table).Restore, 1)},
		{name: "optimize", setup: append(filled(byKind, vectors), remove), op: optimize, repeatable: true},
		{name: "z-order", setup: filled(nil), op: crashCall((*Table).Optimize, OptimizeOptions{ZOrderBy: []string{"id", "zone"}})},
		{name: "vacuum", setup: append(filled(byKind, vectors, feed), update, optimize, crashCall((*Table).Delete, DeleteOptions{Where: "kind = 'k1'"})), op: vacuum, repeatable: true},
		{name: "convert", setup: append(filled(byKind), crashDropLog), op: crashCall((*Table).Convert, ConvertOptions{})},
		{name: "checkpoint", setup: filled(nil), op: crashCheckpoint, repeatable: true},
		{name: "log cleanup", setup: append(filled(nil, brief), crashCheckpoint, add, remove), op: crashCheckpoint, repeatable: true, cleansLog: true},
	}
	for _, features := range []struct {
		name       string
		properties []crashProperties
	}{
		{"", nil},
		{" with vectors", []crashProperties{vectors}},
		{" with a feed", []crashProperties{feed}},
		{" with vectors and a feed", []crashProperties{vectors, feed}},
	} {
		setup := filled(nil, features.properties...)
		cases = append(cases,
			crashCase{name: "delete" + features.name, setup: setup, op: remove, repeatable: true},
			crashCase{name: "update" + features.name, setup: setup, op: update, repeatable: true},
			crashCase{name: "upsert" + features.name, setup: setup, op: upsert})
	}
	return cases
}
