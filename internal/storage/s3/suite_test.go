package s3_test

import (
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/s3"
	"github.com/deltafs/deltafs/internal/storage/storagetest"
	"github.com/deltafs/deltafs/internal/testkit"
)

// open returns a store that finds the server through the environment.
func open(t *testing.T, server testkit.S3, retryTime time.Duration) storage.Store {
	t.Helper()
	server.Setenv(t)
	store, err := s3.New(t.Context(), strings.TrimPrefix(server.URL("some/prefix"), "s3://"), s3.Options{})
	testkit.Must(t, err)
	if retryTime > 0 {
		store.SetRetryTime(retryTime)
	}
	return store
}

func TestContractOnFake(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Store { return open(t, testkit.FakeS3(t), 0) })
}

func TestContractOnMinIO(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Store { return open(t, testkit.MinIO(t), 0) })
}

func TestContractThroughFaults(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Store {
		proxy := testkit.MinIO(t).Proxy(t)
		proxy.SetPageSize(2)
		random := testkit.RandomFaults(1, 0.2, testkit.Conflict, testkit.Unavailable, testkit.CutBody, testkit.Drop)
		proxy.SetFaults(func(r testkit.Request) testkit.Fault {
			if r.Operation == "POST" { // the suite does not expect a write to meet its own first attempt
				return testkit.NoFault
			}
			return random(r)
		})
		return open(t, proxy.S3, 0)
	})
}
