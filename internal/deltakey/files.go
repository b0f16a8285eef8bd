package deltakey

// The files that a clone adds to its copy.
const (
	// CommitTimesFile, in the log's directory, has the commits' original times, where
	// their files cannot. It is a JSON array of CommitTime.
	CommitTimesFile = "_deltafs-commit-times"
	// UnfinishedClonePrefix, followed by a digest of the table's id, names an empty file in
	// the table's directory. It claims the data files that arrive before the log does.
	UnfinishedClonePrefix = "_deltafs-clone-"
)

// CommitTime is an entry of CommitTimesFile. It holds only for a commit file of that size.
type CommitTime struct {
	Version int64 `json:"version"`
	Size    int64 `json:"size"`
	Millis  int64 `json:"timestamp"`
}

// RatifiedTag starts the Tag of each file in a listing of a log that shows the commits which
// the table's catalog has ratified, and no others. Only such a log gives a catalog-managed table.
const RatifiedTag = "ratified:"
