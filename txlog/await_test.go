package txlog

import (
	"errors"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestACommitAppearsOnlyOnceItsFilesAreDurable(t *testing.T) {
	onBothStores(t, func(t *testing.T, opts Options) {
		store, log, base := create(t, opts, nil)
		failure, tx := errors.New("the disk is full"), appending("c")
		tx.AwaitFiles = func() error {
			if store.Get(commitPath(1)) != nil {
				t.Error("the commit came before its files")
			}
			return failure
		}
		_, err := log.Commit(t.Context(), base, tx)
		testkit.WantError(t, err, failure)
		if errors.Is(err, ErrOutcomeUnknown) || reopen(t, store).Version() != 0 {
			t.Fatalf("a commit without its files gave %v, and left %q", err, store.Names())
		}
		failure = nil
		if got := show(must(log.Commit(t.Context(), base, tx))(t)); got != "a b c" {
			t.Errorf("got %s", got)
		}
	})
}
