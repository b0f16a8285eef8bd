package write

import (
	"context"
	"slices"

	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/input"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Plan returns the definition that the table has once the sources are in it, or
// nil if there is nothing to load. The table does not gain the sources' extra columns.
func Plan(ctx context.Context, t *table.Table, snap *txlog.Snapshot, sources []input.Source, extra schema.Schema, opts AppendOptions) (d *definition.Draft, err error) {
	if len(sources) == 0 {
		return nil, nil
	}
	d = definition.NewDraft(snap)
	defined := snap == nil && opts.Create != nil
	if defined && len(opts.Create.Schema) > 0 {
		if d, err = definition.Define(*opts.Create); err != nil {
			return nil, err
		}
	}
	if snap != nil && opts.Overwrite && d.Enabled(deltakey.AppendOnly) {
		return nil, refusal.New(refusal.Fault{
			Rule:   "the table is append-only (delta.appendOnly), so its rows cannot be overwritten",
			Remedy: "append instead, or unset the property",
		})
	}
	kept, change := d.Schema, d.Extend
	if defined && len(kept) == 0 { // the rest of the definition can be checked only with the columns
		def := *opts.Create
		d.Properties = def.Properties
		change = func(inferred schema.Schema) (err error) {
			def.Schema = inferred
			d, err = definition.Define(def)
			return err
		}
	}
	if snap != nil && opts.OverwriteSchema {
		kept, change = nil, d.ReplaceSchema
	} else if snap != nil && !opts.MergeSchema {
		return d, nil
	}
	sources = slices.DeleteFunc(slices.Clone(sources), func(src input.Source) bool { return !input.HasRows(src, kept, d.Properties) })
	if len(sources) == 0 {
		return nil, nil
	}
	if snap == nil {
		if err := definition.CheckVacant(ctx, t); err != nil {
			return nil, err
		}
	}
	if len(kept) > 0 && !opts.MergeSchema {
		return d, nil
	}
	merged, err := input.Infer(ctx, sources, slices.Concat(kept, extra), d.Properties)
	if err != nil {
		return nil, err
	}
	merged = slices.Delete(merged, len(kept), len(kept)+len(extra))
	if merged.Equal(kept) && snap != nil {
		return d, nil
	}
	if err := change(merged); err != nil {
		return nil, refusal.New(refusal.Fault{File: sources[0].Name, Rule: err.Error()})
	}
	return d, nil
}
