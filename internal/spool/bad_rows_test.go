package spool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/engine"
)

// strictTable has a bad row, "Xx", in each of the files at paths.
type strictTable struct {
	*listTable
	paths []string
}

func (s strictTable) Append(ctx context.Context, inputs []engine.Input, opts engine.AppendOptions) (engine.Result, error) {
	var files []engine.BadRows
	for _, path := range s.paths {
		files = append(files, engine.BadRows{Path: path, Rows: 1, Data: strings.NewReader("Xx"), Reason: &engine.RejectedError{}})
	}
	undo, err := opts.KeepBadRows(files)
	if err != nil {
		return engine.Result{}, err
	}
	result, err := s.listTable.Append(ctx, inputs, opts)
	if err != nil {
		undo()
	}
	return result, err
}

func TestNoPowerCutLosesTheBadRowsOfACommit(t *testing.T) {
	const location = "/tables/strict"
	for dir, paths := range map[string][]string{"": {"a"}, badRowsDir: {"a", "day=1/b"}} {
		r := newCrashRun(t, nil)
		r.in = r.spool.Inbox(location, strictTable{r.table, paths})
		committed := 0
		err := r.runChecked(func(r *crashRun) { r.load("a", "Aa") }, func(c powerCut, root string) error {
			if err := c.image.Write(root); err != nil {
				return err
			}
			s, err := Open(filepath.Join(root, "state"), Options{Limit: 1000, Logger: slog.New(slog.DiscardHandler), boot: "later"})
			if err != nil {
				return err
			}
			defer s.Close()
			if len(c.commits) == 0 {
				return nil
			}
			committed++
			for _, path := range paths {
				if kept, err := os.ReadFile(s.state.tableDir(location).rejected(filepath.Join(dir, path))); string(kept) != "Xx" {
					return errors.Join(fmt.Errorf("%s holds %q", path, kept), err)
				}
			}
			return nil
		})
		if err != nil || committed == 0 {
			t.Errorf("%q, after %d cuts with a commit: %v", paths, committed, err)
		}
	}
}

func TestBadRowsGoWhenTheirFileIsRefusedWhole(t *testing.T) {
	table := &listTable{before: func() error { return &engine.RejectedError{} }}
	f := newFixture(t, t.TempDir(), table)
	f.in = f.spool.Inbox("/tables/strict", strictTable{table, []string{"a"}})
	if err := f.drop("a", "AaXx"); err == nil {
		t.Fatal("the drop succeeded")
	}
	entries, _ := os.ReadDir(f.in.RejectedPath(""))
	if kept, _ := os.ReadFile(f.in.RejectedPath("a")); string(kept) != "AaXx" || len(entries) != 2 {
		t.Errorf("rejected/ has %v, and a holds %q", entries, kept)
	}
}
