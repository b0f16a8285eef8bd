package txlog

import (
	"errors"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit/txlogtest"
)

var noLogRetention = map[string]string{"delta.logRetentionDuration": "interval 0 seconds"}

// cleanedUpTo2 leaves only a checkpoint of version 2, which holds the given actions.
func cleanedUpTo2(store *txlogtest.Store, lines ...string) {
	putCommit(store, 2, lines...)
	putCheckpoint(store, 2, append([]string{"start", "add a", "add b"}, lines...)...)
	store.Remove(commitPath(0), commitPath(1))
}

func TestACommitUnderANameThatCleanupFreedIsNotASuccess(t *testing.T) {
	onBothStores(t, func(t *testing.T, opts Options) {
		for want, tx := range map[error]*Transaction{
			ErrConflict:       appending("mine"),
			ErrOutcomeUnknown: {Txns: []*Txn{{AppID: "app"}}},
		} {
			store, log, base := create(t, opts, noLogRetention)
			store.Before = func(op, name string) error {
				if op == "commit" && name == commitPath(1) {
					cleanedUpTo2(store, "add theirs")
				}
				return nil
			}
			if _, err := log.Commit(t.Context(), base, tx); !errors.Is(err, want) {
				t.Errorf("got %v, want %v; the table holds %s", err, want, show(reopen(t, store)))
			}
		}
	})
}

func TestACommitThatIsCleanedAwayAtOnceIsASuccess(t *testing.T) {
	for _, later := range []string{"add mine", `{"remove":{"path":"mine","deletionTimestamp":9999999999999}}`} {
		store, log, base := create(t, Options{}, noLogRetention)
		store.AfterCommit = func(string) error {
			cleanedUpTo2(store, later)
			return nil
		}
		must(log.Commit(t.Context(), base, appending("mine")))(t)
	}
}
