package spool

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
)

const recordSuffix = ".record"

// stage says how far a file had come.
type stage string

const (
	stageOpen       stage = "open"       // being written again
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

// writeRecord adds r to the record file id. Without durable it outlasts the
// process but not a power cut, which is enough for a file whose writer has not
// had its answer yet.
func (s *Spool) writeRecord(id string, r record, durable bool) error {
	if !durable {
		r.Boot = s.boot
	}
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	name := s.path(id + recordSuffix)
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// The leading newline ends a line that a full disk cut short.
	_, err = f.Write(append([]byte{'\n'}, line...))
	if err = errors.Join(err, f.Close()); err != nil || !durable {
		return err
	}
	return syncPaths(name, s.dir, filepath.Dir(s.dir))
}

// parseRecord returns the last whole record in the content of a record file.
func parseRecord(content []byte) (last record, ok bool) {
	for line := range bytes.Lines(content) {
		var r record
		if json.Unmarshal(line, &r) == nil && r.valid() {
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
