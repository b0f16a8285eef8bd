package spool

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/deltafs/deltafs/internal/metrics"
	"github.com/deltafs/deltafs/internal/printable"
)

// maxReasonBytes is the size at which a log's NAME.error stops growing.
const maxReasonBytes = 1 << 20

// reject adds a segment's bad lines to the log's file in rejected/. Where they
// go is on record first, so a second try can see that they are there.
func (l *logFile) reject(seg *segment, done progress) error {
	in, bad := l.inbox, done.Bad
	guard, err := in.spool.state.lock()
	if err != nil {
		return err
	}
	defer guard.Close()
	if err := in.files.create(in.location); err != nil {
		return err
	}
	if old := in.files.rejected(string(done.Rejected)); done.Rejected != "" {
		if holdsAt(old, done.Offset, bad.Lines) {
			return in.files.sync(old, in.files.rejected(""))
		}
		if err := cutTorn(old, done.Offset, bad.Lines); err != nil {
			return err
		}
	}
	title := fmt.Sprintf("These lines of %s were not committed. Correct them, and copy the file to incoming/.\n", l.shownPath())
	name := in.files.nameForLines(path.Base(string(l.origin.Path)), title, bad.Header)
	file, reasons := in.files.rejected(name), in.files.rejected(name+reasonSuffix)
	size, text := sizeOf(file), printable.Text(strings.Join(bad.Reasons, "\n")+"\n")
	if more := bad.Count - int64(len(bad.Reasons)); more > 0 {
		text += fmt.Sprintf("and %d more\n", more)
	}
	var lead []byte
	if size == 0 {
		lead, err = bad.Header, errors.Join(os.RemoveAll(in.files.attempts(name)), in.files.writeSynced(reasons, []byte(title+text)), in.files.sync(in.files.rejected("")))
	} else if sizeOf(reasons) < maxReasonBytes {
		err = in.files.write(reasons, os.O_APPEND, []byte(text))
	}
	if size > 0 && !holdsAt(file, size-1, []byte("\n")) { // a crash cut it
		lead = []byte("\n")
	}
	done.Rejected, done.Offset = rawText(name), size+int64(len(lead))
	if err = errors.Join(err, seg.writeProgress(done)); err != nil {
		return err
	}
	if err := in.files.write(file, os.O_APPEND, append(bytes.Clone(lead), bad.Lines...)); err != nil {
		_ = os.Truncate(file, size) // so that the next try doubles no line
		return err
	}
	metrics.Rejections.Inc()
	in.spool.space.move(0, int64(len(bad.Lines)))
	in.logger.Warn("refused lines", "file", l.shownPath(), "lines", bad.Count, "kept", "rejected/"+printable.Line(name), "reason", printable.Line(bad.Reasons[0]))
	return in.files.sync(file, in.files.rejected(""))
}

// nameForLines returns the first name in rejected/ that is free, or holds lines of this log under this header.
func (s tableDir) nameForLines(base, title string, header []byte) string {
	for n := 0; ; n++ {
		name := rejectedName(base, n)
		file := s.rejected(name)
		if !exists(file) || holdsAt(file+reasonSuffix, 0, []byte(title)) && (sizeOf(file) == 0 || holdsAt(file, 0, header)) {
			return name
		}
	}
}

// cutTorn takes back a write of data at off that a crash left unfinished, if the file ends with that.
func cutTorn(name string, off int64, data []byte) error {
	got := make([]byte, len(data)+1)
	n, _ := unopened(name).ReadAt(got, off)
	if n == 0 || n > len(data) || !bytes.HasPrefix(data, bytes.TrimRight(got[:n], "\x00")) {
		return nil
	}
	return os.Truncate(name, off)
}

func holdsAt(name string, off int64, want []byte) bool {
	got := make([]byte, len(want))
	n, _ := unopened(name).ReadAt(got, off)
	return bytes.Equal(got[:n], want)
}

func sizeOf(name string) int64 {
	if info, err := os.Lstat(name); err == nil {
		return info.Size()
	}
	return 0
}
