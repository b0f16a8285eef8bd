// Package ways lists the ways to write a file to a table. The directories in
// incoming/, the flags of append and the mount's README all follow from it.
package ways

import (
	"path"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine"
)

// Way is a directory in incoming/, and the flag of the same name.
type Way struct {
	Name string
	// Flag is the name of the flag, if it has another.
	Flag string
	// Arg, if the way takes one, is the flag's value, and the name of a directory
	// below the way's own. ArgIs says what it stands for.
	Arg, ArgIs string
	// Help describes the flag, and Readme the directory.
	Help, Readme string
	// Modifier marks a way that adjusts another. Of the rest, a write has at most one.
	Modifier bool
	// Excludes names the modifiers that have no meaning with this way.
	Excludes []string
	// AnyDepth reserves the name for directories anywhere below incoming/, since
	// to append their files would give wrong rows.
	AnyDepth bool
	// Apply adds the way to opts; args are the comma-separated parts of Arg.
	Apply func(opts *engine.AppendOptions, args []string)
}

// Lines names the way that takes a growing log, and not whole files.
const Lines = "lines"

// As names the way that reads a named view's layout. It is not listed, since most mounts have no views.
const As = "as"

var all = []Way{
	{
		Name: "merge-schema", Modifier: true,
		Help: "add the columns that the table lacks", Readme: "append, adding new columns",
		Apply: func(o *engine.AppendOptions, _ []string) { o.MergeSchema = true },
	},
	{
		Name: "once", Modifier: true, AnyDepth: true,
		Help: "skip a file whose name and content were loaded before", Readme: "append, unless this name and content were loaded before",
		Apply: func(o *engine.AppendOptions, _ []string) { o.Once = true },
	},
	{
		Name: "overwrite", AnyDepth: true,
		Help: "replace all the table's rows", Readme: "replace all rows: write to .tmp, then rename it",
		Apply: func(o *engine.AppendOptions, _ []string) { o.Overwrite = true },
	},
	{
		Name: "upsert", Arg: "KEY[,KEY]", ArgIs: "the key columns", AnyDepth: true,
		Help: "replace the rows that match on `KEY[,KEY]`, and insert the rest", Readme: "replace the rows with the same KEY[,KEY], insert the rest",
		Apply: func(o *engine.AppendOptions, keys []string) { o.UpsertKeys = keys },
	},
	{
		Name: "replace", Arg: "COL[,COL]", ArgIs: "the columns whose values say what to replace", AnyDepth: true,
		Help:   "replace all the rows that share their `COL[,COL]` with an input row",
		Readme: "replace the rows that share COL[,COL] with its rows, by a rename",
		Apply:  func(o *engine.AppendOptions, columns []string) { o.ReplaceColumns = columns },
	},
	{
		Name: "delete", Arg: "KEY[,KEY]", ArgIs: "the key columns", Excludes: []string{"merge-schema"}, AnyDepth: true,
		Help: "delete the rows that match on `KEY[,KEY]`", Readme: "delete the rows with the same KEY[,KEY]",
		Apply: func(o *engine.AppendOptions, keys []string) { o.DeleteKeys = keys },
	},
	{
		Name: "update", Arg: "KEY[,KEY]", ArgIs: "the key columns", AnyDepth: true,
		Help: "set the input's columns in the rows that match on `KEY[,KEY]`", Readme: "set its columns in the rows with the same KEY[,KEY]",
		Apply: func(o *engine.AppendOptions, keys []string) { o.UpdateKeys = keys },
	},
	{
		Name: "apply", Arg: "KEY[,KEY]", ArgIs: "the key columns", AnyDepth: true,
		Help: "apply another table's changes, matching rows on `KEY[,KEY]`", Readme: "apply a file from another table's changes/",
		Apply: func(o *engine.AppendOptions, keys []string) { o.ApplyKeys = keys },
	},
	{
		Name: Lines, Flag: "follow", Excludes: []string{"once", As},
		Help: "commit the lines of a log, in CSV or JSONL, as they come", Readme: "a log in CSV or JSONL: its lines commit as they come",
		Apply: func(*engine.AppendOptions, []string) {}, // each flush is a plain append
	},
	{
		Name: As, Arg: "NAME", ArgIs: "the name of a view", Modifier: true,
		Help: "read the files in the layout of the view `NAME`", Readme: "append a file in the layout of a view from --views",
		Apply: func(o *engine.AppendOptions, name []string) { o.As = strings.Join(name, ",") },
	},
}

// Offered returns all the ways.
func Offered() []Way { return slices.Clone(all) }

// Find returns the way that has exactly this name.
func Find(name string) (Way, bool) {
	i := slices.IndexFunc(all, func(w Way) bool { return w.Name == name })
	if i < 0 {
		return Way{}, false
	}
	return all[i], true
}

// Clash returns the name of one of the chosen ways with which w does not combine, or "".
func (w Way) Clash(chosen []Way) string {
	for _, other := range chosen {
		if other.Name == w.Name || !w.Modifier && !other.Modifier ||
			slices.Contains(w.Excludes, other.Name) || slices.Contains(other.Excludes, w.Name) {
			return other.Name
		}
	}
	return ""
}

// Reserved reports whether a name, in any letter case, is that of a way.
// Where deep is set, only the ways with AnyDepth count.
func Reserved(name string, deep bool) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(all, func(w Way) bool { return w.Name == name && (w.AnyDepth || !deep) })
}

// Dir returns the way's path below incoming/ in short, such as "upsert/KEY/".
func (w Way) Dir() string {
	arg, _, _ := strings.Cut(w.Arg, "[")
	return path.Join(w.Name, arg) + "/"
}
