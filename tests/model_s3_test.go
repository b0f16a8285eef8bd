package tests

import (
	"fmt"
	"testing"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
)

// The store is chosen through the environment, so nothing here is parallel.
func TestModelOnS3(t *testing.T) {
	for i, server := range []struct {
		name  string
		start func(testing.TB) testkit.S3
	}{{"gofakes3", testkit.FakeS3}, {"MinIO", testkit.MinIO}} {
		t.Run(server.name, func(t *testing.T) {
			bucket := server.start(t)
			bucket.Setenv(t)
			for n := range testkit.Scale(1, 4) {
				seed := 3 + 4*i + n
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
					runModel(t, bucket.URL(fmt.Sprint("table-", seed)), engine.Options{CacheDir: t.TempDir()}, seed, testkit.Scale(18, 36))
				})
			}
		})
	}
}
