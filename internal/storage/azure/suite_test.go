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

func TestContractThroughFaults(t *testing.T) { storagetest.RunThroughFaults(t, testkit.Azurite, open) }
