package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/printable"
)

// badRowFiles keeps in a directory the rows that append leaves out.
type badRowFiles struct {
	flags     *pflag.FlagSet
	maxErrors uint32
	dir       string
	paths     []string
	notes     []string
}

func defineBadRowFlags(flags *pflag.FlagSet) *badRowFiles {
	b := &badRowFiles{flags: flags}
	flags.Uint32Var(&b.maxErrors, "max-errors", 0, "commit the good rows if at most `N` are bad (default: the table's deltafs.csv.maxErrors, or 0)")
	flags.StringVar(&b.dir, "rejected", "rejected", "write the bad rows that --max-errors or --follow leaves out to files in `DIR`")
	return b
}

// with returns opts for a load whose bad rows b keeps.
func (b *badRowFiles) with(opts engine.AppendOptions) engine.AppendOptions {
	if opts.KeepBadRows = b.keep; b.flags.Changed("max-errors") {
		opts.MaxErrors = new(int64(b.maxErrors))
	}
	return opts
}

// report adds to the outcome of a load where its bad rows are, and why.
func (b *badRowFiles) report(result engine.Result, err error) (engine.Result, error) {
	if err != nil && len(b.paths) > 0 {
		return result, fmt.Errorf("%w; the bad rows are in %s", err, strings.Join(b.paths, ", "))
	}
	result.Notes = append(result.Notes, b.notes...)
	return result, err
}

func (b *badRowFiles) keep(files []engine.BadRows) (undo func(), err error) {
	for _, f := range files {
		if err := b.write(f); err != nil {
			b.remove()
			return nil, fmt.Errorf("%w; choose a directory with --rejected", err)
		}
	}
	return b.remove, nil
}

func (b *badRowFiles) remove() {
	for _, path := range b.paths {
		_ = os.Remove(path)
	}
	b.paths, b.notes = nil, nil
}

// write stores a file durably, and notes where and why.
func (b *badRowFiles) write(bad engine.BadRows) error {
	f, err := b.create(bad.Path)
	if err != nil {
		return err
	}
	b.notes = slices.AppendSeq(b.notes, strings.SplitSeq(bad.Reason.Error(), "\n"))
	b.notes = append(b.notes, printable.Line(fmt.Sprintf("kept %s in %s", count(bad.Rows, "bad row"), f.Name())))
	_, err = io.Copy(f, bad.Data)
	return errors.Join(err, f.Sync(), f.Close())
}

// create makes an empty file durably, under a name that is not taken.
func (b *badRowFiles) create(name string) (*os.File, error) {
	first := filepath.Join(b.dir, filepath.FromSlash(name))
	if err := os.MkdirAll(filepath.Dir(first), 0o777); err != nil {
		return nil, err
	}
	const exclusive = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	f, err := os.OpenFile(first, exclusive, 0o666)
	for n, ext := 1, filepath.Ext(first); errors.Is(err, fs.ErrExist); n++ {
		f, err = os.OpenFile(fmt.Sprintf("%s.%d%s", strings.TrimSuffix(first, ext), n, ext), exclusive, 0o666)
	}
	if err != nil {
		return nil, err
	}
	b.paths = append(b.paths, f.Name())
	// The file's name, and those of any new directories. Not every directory can be synced.
	for dir, depth := filepath.Dir(first), strings.Count(name, "/")+2; depth > 0; dir, depth = filepath.Dir(dir), depth-1 {
		if d, err := os.Open(dir); err == nil {
			_, _ = d.Sync(), d.Close()
		}
	}
	return f, nil
}
