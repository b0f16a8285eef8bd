package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/lines"
	"github.com/deltafs/deltafs/internal/printable"
)

// followPoll is how often a file that has no more lines is looked at.
const followPoll = 200 * time.Millisecond

// wholeFileFlags are the flags of append, other than ways, that mean nothing for a log.
var wholeFileFlags = []string{"where", "overwrite-schema", "property", "max-errors"}

// defineFlush declares --flush. Its result checks the flags that go with --follow, once they are parsed.
func defineFlush(flags *pflag.FlagSet) func() (flush time.Duration, following bool, err error) {
	flush := flags.Duration("flush", lines.DefaultFlush, "with --follow, commit every `DURATION`")
	return func() (_ time.Duration, following bool, err error) {
		if following, _ = flags.GetBool("follow"); !following && flags.Changed("flush") {
			return 0, false, usagef("--flush needs --follow")
		}
		for _, other := range wholeFileFlags {
			if following {
				err = cmp.Or(err, exclusive(flags, "follow", other))
			}
		}
		return *flush, following, err
	}
}

// follow is append --follow. opts.Name is that of standard input.
func follow(ctx context.Context, s *streams, t *engine.Table, paths []string, kept *badRowFiles, opts engine.FollowOptions) (engine.Result, error) {
	log := s.in
	switch {
	case len(paths) > 1:
		return engine.Result{}, usagef("--follow takes one FILE")
	case len(paths) == 0 && isTerminal(s.in):
		return engine.Result{}, usagef("give a FILE, or pipe lines to standard input")
	case len(paths) == 1 && paths[0] != "-":
		file, err := openInput(paths[0])
		if err != nil {
			return engine.Result{}, err
		}
		log, opts.Name = file, filepath.Base(paths[0]) // the process's exit closes it, and ends a read
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			log = &growingFile{file: file}
		}
	}
	rejects := &rejectedLines{files: kept, name: filepath.Base(opts.Name), log: s.err}
	opts.Reject = rejects.add
	result, err := t.Follow(ctx, log, opts)
	if result.RowsRejected > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("lines that did not commit: %d, in %s", result.RowsRejected, printable.Line(strings.Join(slices.Compact(kept.paths), ", "))))
	}
	return result, err
}

// growingFile reads a file for ever, by its name, as tail -F does.
type growingFile struct {
	file *os.File
	next *os.File // that has the name now

	midLine bool   // the last byte read was no line end
	pending []byte // to be read before the file
}

// cutMark ends a line that its file left unfinished, so that it is a bad line, and the next file's first is not a part of it.
const cutMark = "\x00\n"

func (g *growingFile) endLine() {
	if g.midLine {
		g.pending, g.midLine = []byte(cutMark), false
	}
}

func (g *growingFile) Read(p []byte) (int, error) {
	for {
		if n := copy(p, g.pending); n > 0 {
			g.pending = g.pending[n:]
			return n, nil
		}
		if n, err := g.file.Read(p); !errors.Is(err, io.EOF) {
			g.midLine = n > 0 && p[n-1] != '\n'
			return n, err
		}
		if g.next != nil {
			g.endLine()
			g.file.Close()
			g.file, g.next = g.next, nil
			continue
		}
		time.Sleep(followPoll)
		own, statErr := g.file.Stat()
		at, err := g.file.Seek(0, io.SeekCurrent)
		if err = cmp.Or(statErr, err); err == nil && own.Size() < at {
			g.endLine()
			_, err = g.file.Seek(0, io.SeekStart)
		}
		if err != nil {
			return 0, err
		}
		// Until the new file has lines, the writer may still add to the old one.
		if named, err := os.Stat(g.file.Name()); err == nil && !os.SameFile(own, named) && named.Size() > 0 {
			g.next, _ = os.Open(g.file.Name()) // or the next look tries again
		}
	}
}

// rejectedLines adds bad lines to a file, and says why. It starts a new file for another header, and if the last was moved away.
type rejectedLines struct {
	files  *badRowFiles
	name   string
	log    io.Writer
	path   string // of the last file
	header []byte // of the last file
}

func (r *rejectedLines) add(bad engine.BadLines) (err error) {
	var file *os.File
	if r.path != "" && bytes.Equal(bad.Header, r.header) {
		file, _ = os.OpenFile(r.path, os.O_WRONLY|os.O_APPEND, 0)
	}
	if file == nil {
		if file, err = r.files.create(r.name); err != nil {
			return fmt.Errorf("cannot keep %s: %w; choose a directory with --rejected", count(bad.Count, "bad line"), err)
		}
		r.path, r.header, bad.Lines = file.Name(), bad.Header, slices.Concat(bad.Header, bad.Lines)
	}
	for _, reason := range bad.Reasons {
		fmt.Fprintf(r.log, "deltafs: kept in %s: %s\n", printable.Line(r.path), reason)
	}
	_, err = file.Write(bad.Lines)
	return errors.Join(err, file.Sync(), file.Close())
}
