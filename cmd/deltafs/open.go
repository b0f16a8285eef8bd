package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/fusefs"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/procs"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/storage/stores"
)

// storeFlags are the flags of every command that reaches a table.
type storeFlags struct {
	opts     engine.Options
	logLevel *string
}

func defineStoreFlags(flags *pflag.FlagSet, logLevel string) *storeFlags {
	f := &storeFlags{opts: engine.Options{CacheSize: engine.DefaultCacheSize}}
	flags.StringVar(&f.opts.CacheDir, "cache-dir", "", "keep rebuildable data in `DIR` (default $XDG_CACHE_HOME/deltafs)")
	flags.Var((*byteSize)(&f.opts.CacheSize), "cache-size", "limit the cache to `SIZE`")
	flags.StringArrayVar(&f.opts.AllowPaths, "allow-path", nil, "let a log or a symlink lead under `ROOT` too; may repeat")
	flags.StringVar(&f.opts.S3.Endpoint, "s3-endpoint", "", "use the S3-compatible store at `URL`")
	flags.BoolVar(&f.opts.S3.PathStyle, "s3-path-style", false, "name the bucket in the path, not in the host")
	flags.BoolVar(&f.opts.S3.Anonymous, "s3-anonymous", false, "send no credentials")
	flags.BoolVar(&f.opts.S3.RequesterPays, "s3-requester-pays", false, "accept the charges of a requester-pays bucket")
	f.logLevel = choiceFlag(flags, "log-level", logLevel, "log from `LEVEL` up", "debug", "info", "warn", "error")
	return f
}

func (f *storeFlags) options(log io.Writer) engine.Options {
	var level slog.Level
	_ = level.UnmarshalText([]byte(*f.logLevel)) // the flag allows only slog's names
	opts := f.opts
	opts.UserName = procs.OwnUserName()
	opts.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: level}))
	return opts
}

// tableAction is the work of a command whose first operand is a table.
type tableAction func(ctx context.Context, s *streams, t *engine.Table, operands []string) error

// onTable is readTable for a command that may change the table. If the table was
// named by a path in a mount, that mount shows the change when the command returns.
func onTable(flags *pflag.FlagSet, act tableAction) action {
	var found bool
	run := readTable(flags, func(ctx context.Context, s *streams, t *engine.Table, operands []string) error {
		found = true
		return act(ctx, s, t, operands)
	})
	return func(ctx context.Context, s *streams, operands []string) error {
		defer refreshMount(operands[0])
		err := run(ctx, s, operands)
		if !found && stores.IsCatalog(operands[0]) && errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; deltafs adds no table to a catalog", err)
		}
		return err
	}
}

// changeAction is the work of a command that makes at most one commit.
type changeAction func(ctx context.Context, s *streams, t *engine.Table, operands []string) (engine.Result, error)

// changeTable is onTable with --json, a bar fed by *progress, and a report of what act committed.
func changeTable(flags *pflag.FlagSet, label string, progress *progressFunc, act changeAction) action {
	asJSON := jsonFlag(flags)
	return onTable(flags, func(ctx context.Context, s *streams, t *engine.Table, operands []string) error {
		result, err := withProgress(s, label, progress, func() (engine.Result, error) { return act(ctx, s, t, operands) })
		if err != nil {
			return err
		}
		return s.writeResult(result, *asJSON)
	})
}

// refreshMount makes a mount look at a table again, by an fsync of its directory.
// A mount that cannot answer shows no old rows either, so errors do not matter.
func refreshMount(table string) {
	if _, mounted := fusefs.Locate(table); !mounted {
		return
	}
	if dir, err := os.Open(table); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
}

// readTable adds the store's flags, and runs act on the table that the first operand names.
func readTable(flags *pflag.FlagSet, act tableAction) action {
	store := defineStoreFlags(flags, "warn")
	return func(ctx context.Context, s *streams, operands []string) error {
		source, dir, err := store.open(ctx, s, operands[0])
		if err != nil {
			return err
		}
		defer source.Close()
		kind, err := source.Kind(ctx, dir)
		switch catalog := stores.IsCatalog(source.Location()); {
		case err != nil && (catalog || !errors.Is(err, fs.ErrNotExist)): // elsewhere a write makes the table
			return err
		case kind == engine.FolderDir && catalog:
			return fmt.Errorf("%s: %w: a table in a catalog is uc://CATALOG.SCHEMA.TABLE", operands[0], engine.ErrNoTable)
		case kind == engine.FolderDir && err == nil:
			return fmt.Errorf("%s: %w: it has other files or directories and no _delta_log; "+
				"a new table needs an empty directory, and deltafs convert makes one of Parquet files", operands[0], engine.ErrNoTable)
		}
		err = act(ctx, s, source.Table(dir), operands[1:])
		if errors.Is(err, engine.ErrNoTable) {
			return fmt.Errorf("%s: %w", operands[0], err)
		}
		return err
	}
}

// open returns the source that an operand names, and the directory in it. The caller closes the source.
func (f *storeFlags) open(ctx context.Context, s *streams, operand string) (*engine.Source, string, error) {
	at, mounted := fusefs.Locate(operand)
	if !mounted {
		at.Source = operand
	}
	opts := f.options(s.err)
	if opts.S3 == (engine.S3Options{}) {
		opts.S3 = at.S3
	}
	opts.Azure, opts.GCS, opts.Catalog = at.Azure, at.GCS, at.Catalog
	source, err := engine.OpenSource(ctx, at.Source, opts)
	if err != nil {
		return nil, "", err
	}
	if err := checkNotInTable(ctx, source, at.Dir); err != nil {
		_ = source.Close()
		return nil, "", fmt.Errorf("%s: %w", operand, err)
	}
	return source, at.Dir, nil
}

// checkNotInTable refuses a directory of a mount that is part of a table's tree.
// The source has no such directory, and a write would make a table there.
func checkNotInTable(ctx context.Context, source *engine.Source, dir string) error {
	parent := ""
	for name := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
		kind, err := source.Kind(ctx, parent)
		if err == nil && (kind == engine.TableDir || kind == engine.EmptyDir && (name == "incoming" || name == "rejected")) {
			return fmt.Errorf("%w: name the table's own directory, the one that holds %s", engine.ErrNoTable, name)
		}
		parent = path.Join(parent, name)
	}
	return nil
}

// versionFlags choose a version by number, tag or time.
type versionFlags struct {
	flags     *pflag.FlagSet
	version   *string
	timestamp *string
}

func defineVersionFlags(flags *pflag.FlagSet) versionFlags {
	return versionFlags{
		flags,
		flags.String("version", "", "use version `N`, or the one that a tag names"),
		flags.String("timestamp", "", "use the newest version at or before `TIME`, such as 2019-05-01T12:00:00Z; UTC if it has no zone"),
	}
}

// resolve returns the chosen version, and whether one was chosen.
func (f versionFlags) resolve(ctx context.Context, t *engine.Table) (version int64, chosen bool, err error) {
	if err := exclusive(f.flags, "version", "timestamp"); err != nil {
		return 0, false, err
	}
	switch {
	case f.flags.Changed("version"):
		if version, err = strconv.ParseInt(*f.version, 0, 64); err == nil {
			return version, true, nil
		} else if deltakey.CheckTag(*f.version) != nil {
			return 0, false, usagef("--version %q is neither a number nor a tag", *f.version)
		}
		version, err = t.Tagged(ctx, *f.version)
		return version, true, err
	case !f.flags.Changed("timestamp"):
		return 0, false, nil
	}
	micros, _, err := scalar.ParseTimestamp([]byte(*f.timestamp))
	if at, ok := scalar.ParseCompactTime(*f.timestamp); ok {
		micros = at.UnixMicro()
	} else if err != nil && !errors.Is(err, scalar.ErrInexact) {
		return 0, false, usagef("--timestamp %q is not a time such as 2019-05-01 or 2019-05-01T12:00:00Z", *f.timestamp)
	}
	version, err = t.VersionAt(ctx, time.UnixMicro(micros))
	return version, true, err
}

// snapshot returns the chosen version, or else the latest.
func (f versionFlags) snapshot(ctx context.Context, t *engine.Table) (*engine.Snapshot, error) {
	version, chosen, err := f.resolve(ctx, t)
	switch {
	case err != nil:
		return nil, err
	case chosen:
		return t.Snapshot(ctx, version)
	}
	return t.Latest(ctx)
}
