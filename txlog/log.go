package txlog

import (
	"context"
	"errors"
	"time"
)

// Options configures a Log.
type Options struct {
	// Remote says that each call to the store costs a network request.
	Remote bool
}

// Log is the transaction log of one table.
type Log struct{}

// Version is a version that the log can rebuild.
type Version struct {
	Number    int64
	Timestamp time.Time
}

type logFile struct{}

func (logFile) stamp() string { return "" }

var errPending = errors.New("txlog: not implemented")

func New(store Store, checkpoints CheckpointReader, opts Options) *Log        { return &Log{} }
func (l *Log) Latest(ctx context.Context) (*Snapshot, error)                  { return nil, errPending }
func (l *Log) Cached() *Snapshot                                              { return nil }
func (l *Log) Snapshot(ctx context.Context, version int64) (*Snapshot, error) { return nil, errPending }
func (l *Log) VersionAt(ctx context.Context, t time.Time) (int64, error)      { return 0, errPending }
func (l *Log) Versions(ctx context.Context) ([]Version, error)                { return nil, errPending }
func (l *Log) ReadCommit(ctx context.Context, version int64) (*Commit, error) { return nil, errPending }
func (l *Log) FindCommit(ctx context.Context, id string, since int64) (version int64, found bool, err error) {
	return 0, false, errPending
}
func (l *Log) Commit(ctx context.Context, base *Snapshot, tx *Transaction) (*Snapshot, error) {
	return nil, errPending
}
