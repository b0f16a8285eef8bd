package azure_test

import (
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/azure"
	"github.com/deltafs/deltafs/internal/storage/storagetest"
	"github.com/deltafs/deltafs/internal/testkit"
)

// open returns a store that finds the emulator through the environment.
func open(t *testing.T, server testkit.Cloud) storage.Store {
	t.Helper()
	server.Setenv(t)
	store, err := azure.New(strings.TrimPrefix(server.URL("some/prefix"), "abfss://"), azure.Options{}, nil, nil)
	testkit.Must(t, err)
	return store
}

func TestContractOnTheEmulator(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Store { return open(t, testkit.Azurite(t)) })
}

func TestContractThroughFaults(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Store {
		proxy, server := testkit.Azurite(t).Proxy(t)
		proxy.SetPageSize(2)
		random := testkit.RandomFaults(1, 0.2, testkit.Conflict, testkit.Unavailable, testkit.CutBody, testkit.Drop)
		proxy.SetFaults(func(r testkit.Request) testkit.Fault {
			// The suite does not expect a write to meet its own first attempt.
			if fault := random(r); fault != testkit.CutBody || r.Operation == "GET" || r.Operation == "LIST" {
				return fault
			}
			return testkit.Drop
		})
		return open(t, server)
	})
}
