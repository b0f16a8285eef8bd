// Package refusal describes input that breaks a rule: where, why, and how to put it right.
package refusal

import (
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/deltafs/deltafs/internal/printable"
)

// maxFaults is how many faults an Error lists. The rest are only counted.
const maxFaults = 20

// maxShownValue is how many bytes of an offending value a fault keeps.
const maxShownValue = 120

// Kind marks the faults that code tells apart. A message is only for people.
type Kind uint8

// The kinds of faults.
const (
	Other          Kind = iota
	AmbiguousValue      // it is valid, but has several readings
	InvalidJSON
	UnknownColumn
	NoHeader
	NotNull
	WrongType // a column of another type could hold it
)

// Fault is one reason to refuse a file. Only Rule is always set.
type Fault struct {
	Kind   Kind
	File   string
	Line   int64  // counted from 1; the row number in Parquet and XLSX
	Column string // a dotted path for a nested field
	Value  string
	Rule   string // what is wrong
	Remedy string // what would put it right
}

// String gives the fault as one line that is safe to print on a terminal.
func (f Fault) String() string {
	var where []string
	if f.File != "" {
		where = append(where, f.File)
	}
	if f.Line > 0 {
		where = append(where, "line "+strconv.FormatInt(f.Line, 10))
	}
	if f.Column != "" {
		where = append(where, "column "+strconv.Quote(f.Column))
	}
	if f.Value != "" {
		where = append(where, "value "+strconv.Quote(f.Value))
	}
	text := f.Rule
	if len(where) > 0 {
		text = strings.Join(where, ", ") + ": " + text
	}
	if f.Remedy != "" {
		text += "; " + f.Remedy
	}
	return printable.Line(text)
}

// Shorten returns text cut, at a character, to the length that a fault shows.
func Shorten[T string | []byte](text T) string {
	if len(text) <= maxShownValue {
		return string(text)
	}
	end := maxShownValue
	for end > maxShownValue-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return string(text[:end]) + "..."
}

// Faults collects the earliest maxFaults faults and counts them all. Faults
// may arrive out of line order. The zero value is ready, and safe for
// concurrent use.
type Faults struct {
	mu    sync.Mutex
	files []string // in order of first appearance
	first []Fault
	total int64
	watch func(Fault)
}

// Watch passes each fault from now on to watch too, one at a time. Nil ends that.
func (fs *Faults) Watch(watch func(Fault)) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.watch = watch
}

// Add records a fault.
func (fs *Faults) Add(f Fault) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.total++; fs.watch != nil {
		fs.watch(f)
	}
	if !slices.Contains(fs.files, f.File) && len(fs.first) < maxFaults {
		fs.files = append(fs.files, f.File)
	}
	rank := slices.Index(fs.files, f.File)
	if rank < 0 {
		return
	}
	at := sort.Search(len(fs.first), func(i int) bool {
		other := slices.Index(fs.files, fs.first[i].File)
		return other > rank || other == rank && fs.first[i].Line > f.Line
	})
	if at < maxFaults {
		f.Value = Shorten(f.Value)
		fs.first = slices.Insert(fs.first, at, f)
		fs.first = fs.first[:min(len(fs.first), maxFaults)]
	}
}

// Total returns the number of faults so far.
func (fs *Faults) Total() int64 {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.total
}

// Err returns an *Error, or nil if there was no fault.
func (fs *Faults) Err() error {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.total == 0 {
		return nil
	}
	return &Error{Faults: slices.Clone(fs.first), Total: fs.total}
}

// Error is for input that breaks a rule, as opposed to input
// that could not be read.
type Error struct {
	Faults []Fault // the first maxFaults
	Total  int64
	Detail string // further lines, such as the two schemas
}

// New returns an Error of one fault.
func New(f Fault) *Error {
	f.Value = Shorten(f.Value)
	return &Error{Faults: []Fault{f}, Total: 1}
}

// Error gives a line for each fault, then their total and the detail.
func (r *Error) Error() string {
	var lines []string
	for _, f := range r.Faults {
		lines = append(lines, f.String())
	}
	if r.Total > int64(len(r.Faults)) {
		lines = append(lines, fmt.Sprintf("%d faults in all; the first %d are shown", r.Total, len(r.Faults)))
	} else if r.Total > 1 {
		lines = append(lines, fmt.Sprintf("%d faults in all", r.Total))
	}
	for line := range strings.Lines(r.Detail) {
		lines = append(lines, printable.Line(strings.TrimSuffix(line, "\n")))
	}
	return strings.Join(lines, "\n")
}
