package spool

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
)

const recordSuffix = ".record"

// stage says how far a file had come.
type stage string

const (
	stageOpen       stage = "open"       // being written, or left unfinished
	stageWaiting    stage = "waiting"    // closed, and waiting for a rename or to settle
	stageCommitting stage = "committing" // its commit may have been made
)

// record describes a file, or a directory of them, well enough to move it to
// rejected/ after a crash. A record file has one on each line, and the last
// whole line counts.
type record struct {
	Stage stage   `json:"stage"`
	Table rawText `json:"table"`
	// Path is the name below incoming/.
	Path  rawText      `json:"path"`
	Files []storedFile `json:"files"`
	// Boot is the machine's boot id, unless the files were synced.
	Boot string `json:"boot,omitempty"`
	// Planned is the commit that a single file is to get. With it in each line,
	// the line that begins the commit needs no sync.
	Planned *attempt `json:"planned,omitempty"`
}

// storedFile is one file of a record.
type storedFile struct {
	// Path is its name inside a directory, or empty if it stands alone.
	Path rawText `json:"path,omitempty"`
	// Data names its content in the mount's directory.
	Data     string    `json:"data,omitempty"`
	Attempts []attempt `json:"attempts,omitempty"`
}

// attempt is a commit of a file that may have been made.
type attempt struct {
	ID string `json:"id"`
	// Since is a version at or before the one that the commit would have made.
	Since int64 `json:"since"`
}

// rawText is a name, percent-encoded in JSON because it may not be UTF-8.
type rawText string

func (t rawText) MarshalText() ([]byte, error) {
	return []byte((&url.URL{Path: string(t)}).EscapedPath()), nil
}

func (t *rawText) UnmarshalText(text []byte) error {
	plain, err := url.PathUnescape(string(text))
	*t = rawText(plain)
	return err
}

// writeRecord adds r to the record file id. It outlasts the process, and with
// sync a power cut.
func (s *Spool) writeRecord(id string, r record, sync bool) error {
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	// The newlines part it from a line that a full disk cut short, and from one that a power cut tears.
	err = s.state.write(s.path(id+recordSuffix), os.O_APPEND, []byte("\n"+string(line)+"\n"))
	if err != nil || !sync {
		return err
	}
	return s.syncRecord(id)
}

// syncRecord makes a record durable, with the names of all the mount's files.
func (s *Spool) syncRecord(id string) error {
	return s.state.sync(s.path(id+recordSuffix), s.dir, filepath.Dir(s.dir))
}

// parseRecord returns the last whole record in the content of a record file.
func parseRecord(content []byte) (last record, ok bool) {
	for line := range bytes.Lines(content) {
		var r record
		// Not every release ends its lines, and a power cut can leave zeros in place of the next.
		if json.Unmarshal(bytes.TrimRight(line, "\x00"), &r) == nil && r.valid() {
			last, ok = r, true
		}
	}
	return last, ok
}

func (r record) valid() bool {
	for _, f := range r.Files {
		alone := f.Path == "" && len(r.Files) == 1
		if !filepath.IsLocal(f.Data) || !alone && !filepath.IsLocal(string(f.Path)) {
			return false
		}
	}
	return len(r.Files) > 0 && filepath.IsLocal(string(r.Path))
}

func (r record) isDir() bool { return r.Files[0].Path != "" }
