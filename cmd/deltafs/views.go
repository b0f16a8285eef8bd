package main

import (
	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
)

// defineViewsFlag declares --views, which goes with the flag that names a view. Its result
// reads the file, and is nil if neither flag is given.
func defineViewsFlag(flags *pflag.FlagSet, naming string) func() (engine.Views, error) {
	path := flags.String("views", "", "find the view of --"+naming+" in `FILE`, in TOML")
	return func() (engine.Views, error) {
		switch {
		case flags.Changed(naming) != flags.Changed("views"):
			return nil, usagef("--%s and --views need each other", naming)
		case flags.Changed(naming):
			return engine.ReadViews(*path)
		}
		return nil, nil
	}
}

// defineViewFlags declares the flags by which cat chooses a named view. Its result is nil without them.
func defineViewFlags(flags *pflag.FlagSet) func() (*engine.NamedView, error) {
	name := flags.String("view", "", "print the columns and rows of the view `NAME`, in its layout")
	readViews := defineViewsFlag(flags, "view")
	return func() (*engine.NamedView, error) {
		for _, other := range []string{"format", "columns", "changes"} {
			if err := exclusive(flags, "view", other); err != nil {
				return nil, err
			}
		}
		views, err := readViews()
		if views == nil {
			return nil, err
		}
		return views.Find(*name)
	}
}
