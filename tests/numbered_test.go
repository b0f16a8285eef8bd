package tests

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The tests that drop numbered files do so from this process. They are not
// parallel: a child forked for another test would hold their descriptors for a
// moment, and then their close would not be the last.

// numberedRows is how many rows a numbered file has, so that a part of one shows.
const numberedRows = 3

// numberedLines returns the lines of the file with an id, for a table (id long, name string).
func numberedLines(id int) []string {
	lines := []string{"id,name\n"}
	for row := range numberedRows {
		lines = append(lines, fmt.Sprintf("%d,row%d\n", id, row))
	}
	return lines
}

// writeNumbered writes a file line by line, so that wherever it is cut it is still valid.
func writeNumbered(path string, id int, pause time.Duration) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	for _, line := range numberedLines(id) {
		if _, err := f.WriteString(line); err != nil {
			return errors.Join(err, f.Close())
		}
		time.Sleep(pause)
	}
	return f.Close()
}

// renameNumbered writes a file under a temporary name, and renames it to path.
func renameNumbered(path string, id int) error {
	temporary := filepath.Join(filepath.Dir(path), fmt.Sprintf(".%d", id))
	if err := writeNumbered(temporary, id, 0); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// readNumbered returns the ids in a CSV file, in the order of their first rows.
// A file that is there in part, or twice, is an error.
func readNumbered(path string) ([]int, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	body, ok := strings.CutPrefix(string(content), "id,name\n")
	if !ok {
		return nil, fmt.Errorf("%s has no header: %.100q", path, content)
	}
	var ids []int
	rows := make(map[int][]string)
	for line := range strings.Lines(body) {
		text, _, _ := strings.Cut(line, ",")
		id, err := strconv.Atoi(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if rows[id] = append(rows[id], line); len(rows[id]) == 1 {
			ids = append(ids, id)
		}
	}
	for id, lines := range rows {
		if slices.Sort(lines); !slices.Equal(lines, numberedLines(id)[1:]) {
			return nil, fmt.Errorf("%s: file %d is partial or doubled: %q", path, id, lines)
		}
	}
	return ids, nil
}
