package engine

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

// definition returns what defines the table if the load creates it, or nil.
func (opts AppendOptions) definition() *Definition {
	if len(opts.Properties) == 0 {
		return opts.Create
	}
	var def Definition
	if opts.Create != nil {
		def = *opts.Create
	}
	properties := map[string]string{}
	maps.Copy(properties, def.Properties)
	maps.Copy(properties, opts.Properties)
	def.Properties = properties
	return &def
}

// explainNewTable adds how to set a property to a refusal that names one, if there is no table to set it on.
func (t *Table) explainNewTable(err error) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if ok && t.table.Log.Cached() == nil &&
		slices.ContainsFunc(refused.Faults, func(f refusal.Fault) bool { return strings.Contains(f.Rule+f.Remedy, codec.SettingsPrefix) }) {
		refused.Detail = strings.TrimPrefix(refused.Detail+"\nthere is no table yet, so give the property as you create it: deltafs append --property "+
			codec.SettingsPrefix+"NAME=VALUE", "\n")
	}
	return err
}
