package local_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/testkit"
)

func TestHadoopsChecksumGoesWithTheBytesThatItDescribes(t *testing.T) {
	dir := t.TempDir()
	store, err := local.New(dir, local.Options{})
	testkit.Must(t, err)
	checksum := filepath.Join(dir, ".f.crc")
	for _, step := range []struct {
		name  string
		do    func() error
		stays bool
	}{
		{"create", func() error { return storage.Put(t.Context(), store, "f", nil) }, false},
		{"refused create", func() error { return storage.Put(t.Context(), store, "f", nil) }, true},
		{"replace", func() error { return store.Replace(t.Context(), "f", []byte("x")) }, false},
		{"delete", func() error { return store.Delete(t.Context(), "f") }, false},
	} {
		testkit.Must(t, os.WriteFile(checksum, nil, 0o666))
		err := step.do()
		if _, statErr := os.Stat(checksum); (statErr == nil) != step.stays || (err != nil) != step.stays {
			t.Errorf("%s: %v, and the checksum: %v", step.name, err, statErr)
		}
	}
}
