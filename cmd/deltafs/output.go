package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/printable"
)

func jsonFlag(flags *pflag.FlagSet) *bool { return flags.Bool("json", false, "report as JSON") }

func (s *streams) writeJSON(report any) error {
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(report); err != nil {
		return err
	}
	_, err := io.WriteString(s.out, printable.JSON(text.String()))
	return err
}

// errorText is one line, whatever the names in it hold. A rejection has a line for each fault.
func errorText(err error) string {
	if _, rejected := errors.AsType[*engine.RejectedError](err); rejected {
		return err.Error()
	}
	return printable.Error(err)
}

// writeRows writes aligned columns, one line for each row.
func (s *streams) writeRows(rows [][]string) error {
	w := tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable.Line(cell)
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}

// writeResult reports what a command changed.
func (s *streams) writeResult(r engine.Result, asJSON bool) error {
	if asJSON {
		return s.writeJSON(r)
	}
	for _, name := range r.Skipped {
		s.say("skipped %q, which was loaded before", name)
	}
	for _, note := range r.Notes {
		s.say("note: %s", note)
	}
	if !r.Committed {
		s.say("nothing to commit")
		return nil
	}
	var changes []string
	for _, side := range []struct {
		verb        string
		rows, files int64
	}{{"added", r.RowsAdded, r.FilesAdded}, {"removed", r.RowsRemoved, r.FilesRemoved}} {
		if side.rows > 0 || side.files > 0 {
			changes = append(changes, fmt.Sprintf("; %s %s and %s", side.verb, count(side.rows, "row"), count(side.files, "file")))
		}
	}
	s.say("committed version %d%s", r.Version, strings.Join(changes, ""))
	return nil
}

func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

type progressFunc = func(done, total int64)

// progressDelay keeps a bar from flashing up for quick work.
const progressDelay = 300 * time.Millisecond

// withProgress runs work. If messages go to a terminal, it first sets *progress to a callback that draws a bar.
func withProgress[R any](s *streams, label string, progress *progressFunc, work func() (R, error)) (R, error) {
	if !isTerminal(s.err) {
		return work()
	}
	const steps = 1000
	var mu sync.Mutex
	var bar *progressbar.ProgressBar
	start := time.Now()
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		if bar != nil {
			_ = bar.Finish()
		}
	}()
	*progress = func(done, total int64) {
		mu.Lock()
		defer mu.Unlock()
		if total <= 0 || time.Since(start) < progressDelay {
			return
		}
		if bar == nil {
			bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(s.err), progressbar.OptionSetDescription(label),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		}
		_ = bar.Set(min(steps-1, int(steps*float64(done)/float64(total))))
	}
	return work()
}
