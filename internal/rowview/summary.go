package rowview

import (
	"cmp"
	"encoding/json"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/txlog"
)

// sourceParameter holds the names of the files that a commit loaded, as a JSON array.
const sourceParameter = "deltafs.source"

// Summary describes one commit. A count is nil if the log does not give it.
type Summary struct {
	Version      int64
	Timestamp    time.Time
	Operation    string
	Parameters   map[string]string
	RowsAdded    *int64
	RowsRemoved  *int64
	FilesAdded   *int64
	FilesRemoved *int64
	Source       string
	User         string
}

func (s *Summary) describe(commit *txlog.Commit) {
	info := cmp.Or(commit.Info, &txlog.CommitInfo{})
	s.Operation, s.Parameters = info.Operation, maps.Clone(info.Parameters)
	_ = json.Unmarshal(info.Extra[deltakey.UserName], &s.User) // it is optional, and of any form
	var names []string
	if json.Unmarshal([]byte(s.Parameters[sourceParameter]), &names) == nil {
		s.Source = strings.Join(names, ", ")
		delete(s.Parameters, sourceParameter)
	}
	s.FilesAdded, s.FilesRemoved = new(int64(len(commit.Adds))), new(int64(len(commit.Removes)))
	if !changesRows(commit) {
		s.RowsAdded, s.RowsRemoved = new(int64), new(int64)
		return
	}
	m := readMetrics(info)
	added, removed := rowsInFiles(commit)
	inserted, updated := m.first("numtargetrowsinserted"), m.first("numupdatedrows", "numtargetrowsupdated")
	deleted := m.first("numdeletedrows", "numtargetrowsdeleted", "numremovedrows")
	switch {
	// These operations copy rows that they do not change, so the files overstate both counts.
	case inserted != nil || updated != nil || s.Operation == "DELETE" && deleted != nil:
		s.RowsAdded, s.RowsRemoved = new(orZero(inserted)+orZero(updated)), new(orZero(deleted)+orZero(updated))
	case s.Operation == "DELETE":
		if s.RowsAdded = new(int64); added != nil && removed != nil {
			s.RowsRemoved = new(*removed - *added)
		}
	default:
		s.RowsAdded, s.RowsRemoved = cmp.Or(added, m.first("numoutputrows", "numaddedrows")), cmp.Or(removed, deleted)
	}
}

// rowsInFiles counts by statistics. A file that stays counts by the change in its deletion vector.
func rowsInFiles(commit *txlog.Commit) (added, removed *int64) {
	added, removed = new(int64), new(int64)
	count := func(total **int64, rows int64, known bool) {
		if !known {
			*total = nil
		} else if *total != nil {
			**total += rows
		}
	}
	gone := make(map[string]*txlog.Remove, len(commit.Removes))
	for _, remove := range commit.Removes {
		gone[decodedPath(remove.Path)] = remove
	}
	for _, add := range commit.Adds {
		if remove := gone[decodedPath(add.Path)]; remove != nil {
			delete(gone, decodedPath(add.Path))
			hidden := scan.DeletedRows(add.DeletionVector) - scan.DeletedRows(remove.DeletionVector)
			count(&added, max(-hidden, 0), true)
			count(&removed, max(hidden, 0), true)
		} else {
			rows, known := scan.LiveRows(add)
			count(&added, rows, known)
		}
	}
	for _, remove := range gone {
		rows, known := scan.LiveRows(&txlog.Add{Stats: remove.Stats, DeletionVector: remove.DeletionVector})
		count(&removed, rows, known)
	}
	return added, removed
}

// operationMetrics is keyed in lower case without underscores, since writers differ in both.
type operationMetrics map[string]int64

func readMetrics(info *txlog.CommitInfo) operationMetrics {
	m := operationMetrics{}
	for name, text := range info.Metrics {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			m[strings.ToLower(strings.ReplaceAll(name, "_", ""))] = n
		}
	}
	return m
}

func (m operationMetrics) first(names ...string) *int64 {
	for _, name := range names {
		if n, ok := m[name]; ok {
			return &n
		}
	}
	return nil
}

func orZero(n *int64) int64 { return *cmp.Or(n, new(int64)) }
