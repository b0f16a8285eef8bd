package spool

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/printable"
)

// tableDir is a table's directory in the state directory. It is changed
// only under the state directory's lock.
type tableDir struct {
	disk
	dir string
}

func (s stateDir) tableDir(location string) tableDir {
	return tableDir{s.disk, s.path("tables", tableKey(location))}
}

// rejected returns the path of a name below rejected/.
func (s tableDir) rejected(name string) string { return filepath.Join(s.dir, "rejected", name) }

// attempts returns the path of the file that lists the commits tried for a rejected name.
func (s tableDir) attempts(name string) string { return filepath.Join(s.dir, "attempts", name) }

func (s tableDir) create(location string) error {
	label := filepath.Join(s.dir, "location")
	if exists(label) {
		return nil
	}
	err := errors.Join(
		os.MkdirAll(s.rejected(""), 0o700),
		os.MkdirAll(s.attempts(""), 0o700),
		s.sync(s.dir, filepath.Dir(s.dir), filepath.Dir(filepath.Dir(s.dir))))
	if err != nil {
		return err
	}
	return s.writeSynced(label, []byte(location+"\n"))
}

// reject moves the files of a record from a mount's directory to rejected/,
// durably, and returns the name that they got. The reason and the attempts are
// written first, so that a rejected file is never without them.
func (s stateDir) reject(dir, id string, r record, reason string) (name string, err error) {
	if err := s.syncData(dir, r); err != nil {
		return "", err
	}
	guard, err := s.lock()
	if err != nil {
		return "", err
	}
	defer guard.Close()
	table := s.tableDir(string(r.Table))
	if err := table.create(string(r.Table)); err != nil {
		return "", err
	}
	name = table.freeName(path.Base(string(r.Path)))
	err = errors.Join(
		table.writeAttempts(name, r.Files),
		s.writeSynced(table.rejected(name+reasonSuffix), []byte(printable.Text(reason+r.columnsHint()+r.editHint()))),
		s.sync(table.attempts(""), table.rejected("")))
	if err == nil {
		err = s.moveFiles(dir, id, r, table.rejected(name))
	}
	if err != nil {
		table.removeNotes(name)
		return "", err
	}
	return name, s.sync(table.rejected(""))
}

// columnsHint warns that the name in rejected/ lacks the values that the record's path gave.
func (r record) columnsHint() string {
	dir := string(r.Path)
	if !r.isDir() {
		dir = path.Dir(dir)
	}
	if _, _, isHive := partition.ParseDirectory(path.Base(dir)); !isHive || r.editHint() != "" {
		return ""
	}
	return "Its path gives it column values. To keep them, move it back to " + r.shownPath() + ".\n"
}

func (s tableDir) freeName(name string) string {
	for n := 0; ; n++ {
		if free := rejectedName(name, n); !exists(s.rejected(free)) {
			return free
		}
	}
}

func (d disk) syncData(dir string, r record) error {
	for _, f := range r.Files {
		if err := d.sync(filepath.Join(dir, f.Data)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// stagingDir is where the files of a directory gather, to appear in rejected/ at once.
func stagingDir(dir, id string) string { return filepath.Join(dir, id+".staging") }

// moveFiles moves a record's file, or all the files of its directory, to target.
func (d disk) moveFiles(dir, id string, r record, target string) error {
	if !r.isDir() {
		return d.rename(filepath.Join(dir, r.Files[0].Data), target)
	}
	staging := stagingDir(dir, id)
	err := d.sync(filepath.Join(dir, id+recordSuffix), dir)
	for _, f := range r.Files {
		from, to := filepath.Join(dir, f.Data), filepath.Join(staging, string(f.Path))
		if err == nil && !missing(from) {
			err = errors.Join(d.mkdirAll(filepath.Dir(to)), d.rename(from, to))
		}
	}
	if err == nil {
		err = d.sync(dir) // a rename is atomic, so this holds each file in its new place too
	}
	if err == nil {
		err = d.rename(staging, target)
	}
	if err != nil {
		for _, f := range r.Files {
			_ = d.rename(filepath.Join(staging, string(f.Path)), filepath.Join(dir, f.Data)) // put back those that moved
		}
	}
	return err
}

func (s tableDir) writeAttempts(name string, files []storedFile) error {
	var tried []storedFile
	for _, f := range files {
		if len(f.Attempts) > 0 {
			tried = append(tried, storedFile{Path: f.Path, Attempts: f.Attempts})
		}
	}
	if len(tried) == 0 {
		return os.RemoveAll(s.attempts(name))
	}
	content, err := json.Marshal(tried)
	if err != nil {
		return err
	}
	return s.writeSynced(s.attempts(name), content)
}

// readAttempts returns the commits tried for the files of a rejected name, by their path in it.
func (s tableDir) readAttempts(name string) (map[string][]attempt, error) {
	content, err := os.ReadFile(s.attempts(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var tried []storedFile
	if err := json.Unmarshal(content, &tried); err != nil {
		return nil, &fs.PathError{Op: "read", Path: s.attempts(name), Err: err}
	}
	attempts := make(map[string][]attempt)
	for _, f := range tried {
		attempts[string(f.Path)] = f.Attempts
	}
	return attempts, nil
}

// removeNotes deletes what was kept about a name that has durably left rejected/.
// Anything that stays is replaced when the name is next used.
func (s tableDir) removeNotes(name string) {
	_ = s.remove(s.rejected(name + reasonSuffix))
	_ = s.remove(s.attempts(name))
}
