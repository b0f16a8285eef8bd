package input

import (
	"fmt"
	"slices"
	"sync"

	"github.com/deltafs/deltafs/internal/printable"
)

// maxNotes is how many notes of one load are listed.
const maxNotes = 50

// Notes collects what a load decides beyond the plain reading of its files. A note is kept
// once, under the first file that gives it. The zero value is ready, and safe for concurrent use.
type Notes struct {
	mu      sync.Mutex
	notes   []note
	more    bool // some were left out
	skipped []string
}

type note struct {
	file, text string
	others     bool // further files give it too
}

// Add records a note about a file, whose name may be empty.
func (n *Notes) Add(file, text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch i := slices.IndexFunc(n.notes, func(known note) bool { return known.text == text }); {
	case i >= 0:
		n.notes[i].others = n.notes[i].others || n.notes[i].file != file
	case len(n.notes) < maxNotes:
		n.notes = append(n.notes, note{file: file, text: text})
	default:
		n.more = true
	}
}

// addSkipped records the lines and sheets that a file's load left out.
func (n *Notes) addSkipped(file string, skipped []string) {
	for _, what := range skipped {
		n.Add(file, "skipped "+what)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.skipped = append(n.skipped, skipped...)
}

// Skipped returns the SkippedLines of every file.
func (n *Notes) Skipped() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.skipped)
}

// List returns the notes, each as one line that is safe to print on a terminal.
func (n *Notes) List() (lines []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, note := range n.notes {
		switch {
		case note.others:
			note.file += " and other files: "
		case note.file != "":
			note.file += ": "
		}
		lines = append(lines, printable.Line(note.file+note.text))
	}
	if n.more {
		lines = append(lines, fmt.Sprintf("only the first %d notes are shown", maxNotes))
	}
	return lines
}

// note records a decision about the file. It is safe for concurrent use.
func (l *load) note(format string, args ...any) {
	l.Notes.Add(l.file.name, fmt.Sprintf(format, args...))
}

// remark is a note that values may give very often: a format, and its one or two arguments.
type remark [3]string

// note passes a remark on to the load, if there is one, the first time that it comes.
func (c *converter) note(r remark) {
	if c.load == nil || c.remarks[r] {
		return
	}
	if c.remarks == nil {
		c.remarks = map[remark]bool{}
	}
	if c.remarks[r] = true; r[2] == "" {
		c.load.note(r[0], r[1])
	} else {
		c.load.note(r[0], r[1], r[2])
	}
}
