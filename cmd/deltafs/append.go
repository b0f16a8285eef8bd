package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/storage/stores"
	"github.com/deltafs/deltafs/internal/ways"
)

func appendCommand() command {
	return command{
		name: "append", operands: "TABLE [FILE...]", summary: "Load files into a table, as one commit",
		details: `A FILE is Parquet, CSV, TSV, JSONL, a JSON array or XLSX, plain or compressed with gzip or zstd;
or a directory or zip of such files. The COLUMN=VALUE directories around a file give it those columns.
With no FILE, or with -, it reads standard input. One refused row commits nothing, unless --max-errors allows it.
A table that does not exist is created, with the types that the files suggest.
With --follow it reads one log as it grows, and commits its lines every --flush; bad ones go to rejected/NAME.`,
		examples: []string{
			"deltafs append arsenal squad.csv",
			"deltafs append --once sales exports/*.parquet",
			"deltafs append sales by-day/",
			"deltafs append --property deltafs.csv.footer=1 harvest report.xlsx",
			"gzip -dc changes.csv.gz | deltafs append --upsert id customers",
			"deltafs append --replace day sales 2024-03-02.csv",
			"deltafs append --views views.toml --as payroll staff march.dat",
			"server --log-format json | deltafs append --follow events",
		},
		define: func(flags *pflag.FlagSet) action {
			var opts engine.AppendOptions
			applyWays := defineWayFlags(flags, &opts)
			readViews := defineViewsFlag(flags, ways.As)
			checkFlush := defineFlush(flags)
			badRows := defineBadRowFlags(flags)
			flags.Var((*pairs)(&opts.Properties), "property", "read with a deltafs.csv.* setting; any property is stored if this creates the table; may repeat")
			stdinName := flags.String("name", "stdin", "call standard input `NAME`, in messages, in the history and for --once")
			return changeTable(flags, "loading", &opts.Progress, func(ctx context.Context, s *streams, t *engine.Table, paths []string) (engine.Result, error) {
				flush, following, err := checkFlush()
				if err = cmp.Or(err, applyWays()); err != nil {
					return engine.Result{}, err
				}
				if opts.Views, err = readViews(); err != nil {
					return engine.Result{}, err
				}
				if following {
					return follow(ctx, s, t, paths, badRows, engine.FollowOptions{Name: *stdinName, Flush: flush, MergeSchema: opts.MergeSchema})
				}
				files := &inputFiles{stdin: s.in, stdinName: *stdinName}
				defer files.close()
				if err := files.open(ctx, paths); err != nil {
					return engine.Result{}, err
				}
				return badRows.report(t.Append(ctx, files.inputs, badRows.with(opts)))
			})
		},
	}
}

// defineWayFlags declares a flag for each way to write. Its result applies them to opts, once they are parsed.
func defineWayFlags(flags *pflag.FlagSet, opts *engine.AppendOptions) func() error {
	offered := ways.Offered()
	on, args := make([]bool, len(offered)), make([][]string, len(offered))
	for i, w := range offered {
		if w.Arg == "" {
			flags.BoolVar(&on[i], cmp.Or(w.Flag, w.Name), false, w.Help)
		} else {
			flags.StringSliceVar(&args[i], w.Name, nil, w.Help)
		}
	}
	checkOverwrite := defineOverwriteFlags(flags, opts)
	return func() error {
		var chosen []ways.Way
		for i, w := range offered {
			if on[i] || len(args[i]) > 0 {
				if other := w.Clash(chosen); other != "" {
					clash, _ := ways.Find(other)
					return usagef("--%s and --%s exclude each other", cmp.Or(w.Flag, w.Name), cmp.Or(clash.Flag, other))
				}
				w.Apply(opts, args[i])
				chosen = append(chosen, w)
			} else if w.Name == ways.As && flags.Changed(w.Name) {
				return usagef("--as needs the name of a view")
			} else if w.Arg != "" && flags.Changed(w.Name) {
				return usagef("--%s needs the name of a column", w.Name)
			}
		}
		return checkOverwrite(chosen)
	}
}

// inputFiles opens the files to load. Loading reads at any offset, so a pipe is
// first copied to a temporary file.
type inputFiles struct {
	stdin     io.Reader
	stdinName string
	inputs    []engine.Input
	files     []*os.File
}

func (in *inputFiles) open(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		if isTerminal(in.stdin) {
			return usagef("give a FILE, or pipe rows to standard input")
		}
		paths = []string{"-"}
	}
	for _, path := range paths {
		if err := in.add(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

func (in *inputFiles) add(ctx context.Context, path string) error {
	if path == "-" {
		return in.addStream(ctx, "", in.stdinName, in.stdin)
	}
	f, err := openInput(path)
	if err != nil {
		return err
	}
	in.files = append(in.files, f)
	dir, name := filepath.Split(filepath.Clean(path))
	switch info, err := f.Stat(); {
	case err != nil:
		return err
	case info.IsDir():
		in.inputs = append(in.inputs, engine.Input{Name: name, Dir: dir, FS: os.DirFS(path)})
		return nil
	case !info.Mode().IsRegular():
		return in.addStream(ctx, dir, name, f)
	default:
		in.inputs = append(in.inputs, engine.Input{Name: name, Dir: dir, Data: f, Size: info.Size()})
		return nil
	}
}

// openInput opens a FILE operand, which unlike a TABLE cannot be in a remote store.
func openInput(path string) (*os.File, error) {
	f, err := os.Open(path)
	if scheme, _ := stores.Split(path); err != nil && scheme != "file" {
		return nil, fmt.Errorf("a FILE is a local path, not a URL such as %s://: download it, or pipe it to standard input", scheme)
	}
	return f, err
}

func (in *inputFiles) addStream(ctx context.Context, dir, name string, stream io.Reader) error {
	f, err := os.CreateTemp("", "deltafs-input-")
	if err != nil {
		return err
	}
	in.files = append(in.files, f)
	var size int64
	copied := make(chan error, 1)
	go func() { // a read of a pipe cannot be interrupted; the process's exit ends it
		var err error
		size, err = io.Copy(f, stream)
		copied <- err
	}()
	removeErr := os.Remove(f.Name())
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err = <-copied:
	}
	in.inputs = append(in.inputs, engine.Input{Name: name, Dir: dir, Data: f, Size: size})
	return errors.Join(err, removeErr, ctx.Err())
}

func (in *inputFiles) close() {
	for _, f := range in.files {
		_ = f.Close()
	}
}
