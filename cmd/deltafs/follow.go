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
	"time"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/lines"
	"github.com/deltafs/deltafs/internal/printable"
)

// followPoll is how often a file that has no more lines is looked at.
const followPoll = 200 * time.Millisecond

// wholeFileFlags are the flags of append, other than ways, that mean nothing for a log.
var wholeFileFlags = []string{"where", "overwrite-schema", "property", "max-errors", "rejected"}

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
func follow(ctx context.Context, s *streams, t *engine.Table, paths []string, opts engine.FollowOptions) (engine.Result, error) {
	log := s.in
	switch {
	case len(paths) > 1:
		return engine.Result{}, usagef("--follow takes one FILE")
	case len(paths) == 0 && isTerminal(s.in):
		return engine.Result{}, usagef("give a FILE, or pipe lines to standard input")
	case len(paths) == 1 && paths[0] != "-":
		file, err := os.Open(paths[0])
		if err != nil {
			return engine.Result{}, err
		}
		log, opts.Name = file, filepath.Base(paths[0]) // the process's exit closes it, and ends a read
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			log = &growingFile{file: file}
		}
	}
	rejects := &rejectedLines{name: filepath.Base(opts.Name) + ".rejected", log: s.err}
	opts.Reject = rejects.add
	result, err := t.Follow(ctx, log, opts)
	if result.RowsRejected > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("lines that did not commit: %d, in %s", result.RowsRejected, printable.Line(rejects.name)))
	}
	return result, err
}

// growingFile reads a file for ever, by its name, as tail -F does.
type growingFile struct {
	file *os.File
	next *os.File // that has the name now
}

func (g *growingFile) Read(p []byte) (int, error) {
	for {
		if n, err := g.file.Read(p); !errors.Is(err, io.EOF) {
			return n, err
		}
		if g.next != nil {
			g.file.Close()
			g.file, g.next = g.next, nil
			continue
		}
		time.Sleep(followPoll)
		own, statErr := g.file.Stat()
		at, err := g.file.Seek(0, io.SeekCurrent)
		if err = cmp.Or(statErr, err); err == nil && own.Size() < at {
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

// rejectedLines adds bad lines to a file, and says why.
type rejectedLines struct {
	name   string
	log    io.Writer
	header []byte // the last one written
}

func (r *rejectedLines) add(bad engine.BadLines) error {
	for _, reason := range bad.Reasons {
		fmt.Fprintf(r.log, "deltafs: kept in %s: %s\n", printable.Line(r.name), reason)
	}
	file, err := os.OpenFile(r.name, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	if r.header == nil { // an earlier run may have begun the file
		r.header = make([]byte, len(bad.Header))
		_, _ = file.ReadAt(r.header, 0)
	}
	if !bytes.Equal(bad.Header, r.header) {
		r.header, bad.Lines = bad.Header, append(bytes.Clone(bad.Header), bad.Lines...)
	}
	_, err = file.Write(bad.Lines)
	return errors.Join(err, file.Sync(), file.Close())
}
