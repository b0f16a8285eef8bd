package engine

// Result reports what an operation did to a table.
type Result struct {
	// Version is the version that the operation committed. If it committed
	// nothing, it is the version that it found, or -1 if there is no table.
	Version int64 `json:"version"`
	// Committed is false if there was nothing to do.
	Committed    bool  `json:"committed"`
	RowsAdded    int64 `json:"rowsAdded"`
	RowsRemoved  int64 `json:"rowsRemoved"`
	FilesAdded   int64 `json:"filesAdded"`
	FilesRemoved int64 `json:"filesRemoved"`
	// Skipped names the inputs that AppendOptions.Once left out.
	Skipped []string `json:"skipped,omitempty"`
}
