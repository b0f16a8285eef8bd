package spool

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/deltafs/deltafs/internal/printable"
)

// shelf is the path of a table's directory in the state directory. It is changed
// only under the state directory's lock.
type shelf string

func (s stateDir) shelf(location string) shelf { return shelf(s.path("tables", tableKey(location))) }

// rejected returns the path of a name below rejected/.
func (s shelf) rejected(name string) string { return filepath.Join(string(s), "rejected", name) }

// attempts returns the path of the file that lists the commits tried for a rejected name.
func (s shelf) attempts(name string) string { return filepath.Join(string(s), "attempts", name) }

func (s shelf) create(location string) error {
	label := filepath.Join(string(s), "location")
	if exists(label) {
		return nil
	}
	return errors.Join(
		os.MkdirAll(s.rejected(""), 0o700),
		os.MkdirAll(s.attempts(""), 0o700),
		syncPaths(string(s), filepath.Dir(string(s)), filepath.Dir(filepath.Dir(string(s)))),
		writeSynced(label, []byte(location+"\n")))
}

// reject moves the files of a record from a mount's directory to rejected/,
// durably, and returns the name that they got. The reason and the attempts are
// written first, so that a rejected file is never without them.
func (s stateDir) reject(dir, id string, r record, reason string) (name string, err error) {
	if err := syncData(dir, r); err != nil {
		return "", err
	}
	guard, err := s.lock()
	if err != nil {
		return "", err
	}
	defer guard.Close()
	shelf := s.shelf(string(r.Table))
	if err := shelf.create(string(r.Table)); err != nil {
		return "", err
	}
	name = shelf.freeName(path.Base(string(r.Path)))
	err = errors.Join(
		shelf.writeAttempts(name, r.Files),
		writeSynced(shelf.rejected(name+reasonSuffix), []byte(printable.Text(reason))))
	if err == nil {
		err = moveFiles(dir, id, r, shelf.rejected(name))
	}
	if err != nil {
		shelf.removeNotes(name)
		return "", err
	}
	return name, syncPaths(shelf.rejected(""))
}

func (s shelf) freeName(name string) string {
	for n := 0; ; n++ {
		if free := rejectedName(name, n); !exists(s.rejected(free)) {
			return free
		}
	}
}

func syncData(dir string, r record) error {
	for _, f := range r.Files {
		if err := syncPaths(filepath.Join(dir, f.Data)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// stagingDir is where the files of a directory gather, to appear in rejected/ at once.
func stagingDir(dir, id string) string { return filepath.Join(dir, id+".staging") }

// moveFiles moves a record's file, or all the files of its directory, to target.
func moveFiles(dir, id string, r record, target string) error {
	if !r.isDir() {
		return os.Rename(filepath.Join(dir, r.Files[0].Data), target)
	}
	staging := stagingDir(dir, id)
	var err error
	for _, f := range r.Files {
		from, to := filepath.Join(dir, f.Data), filepath.Join(staging, string(f.Path))
		if err == nil && exists(from) {
			err = errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(from, to))
		}
	}
	if err == nil {
		err = errors.Join(syncPaths(staging), os.Rename(staging, target))
	}
	if err != nil {
		for _, f := range r.Files {
			_ = os.Rename(filepath.Join(staging, string(f.Path)), filepath.Join(dir, f.Data)) // put back those that moved
		}
	}
	return err
}

func (s shelf) writeAttempts(name string, files []storedFile) error {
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
	return errors.Join(writeSynced(s.attempts(name), content), syncPaths(s.attempts("")))
}

// readAttempts returns the commits tried for the files of a rejected name, by their path in it.
func (s shelf) readAttempts(name string) (map[string][]attempt, error) {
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

// removeNotes deletes what was kept about a name that has left rejected/.
// Anything that stays is replaced when the name is next used.
func (s shelf) removeNotes(name string) {
	_ = os.Remove(s.rejected(name + reasonSuffix))
	_ = os.Remove(s.attempts(name))
}
