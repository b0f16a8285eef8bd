package checkpoint

import (
	"context"

	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/txlog"
)

// Store is where a table's checkpoints go. It serves [txlog.New] too.
type Store interface {
	txlog.Store
	// Replace atomically sets a small object, whether or not it exists.
	Replace(ctx context.Context, name string, data []byte) error
}

// DirStore returns the store of the table in a local directory, which need not
// exist yet. It follows no symbolic link that leads out of the directory.
func DirStore(dir string) (Store, error) {
	store, err := local.New(dir, local.Options{})
	if err != nil {
		return nil, err
	}
	return store, nil
}
