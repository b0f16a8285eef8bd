package gcs_test

import (
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/gcs"
	"github.com/deltafs/deltafs/internal/storage/storagetest"
	"github.com/deltafs/deltafs/internal/testkit"
)

// open returns a store that finds the emulator through the environment.
func open(t *testing.T, server testkit.Cloud) storage.Store {
	t.Helper()
	server.Setenv(t)
	store, err := gcs.New(strings.TrimPrefix(server.URL("some/prefix"), "gs://"), gcs.Options{}, nil, nil)
	testkit.Must(t, err)
	return store
}

func TestContractOnTheEmulator(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Store { return open(t, testkit.FakeGCS(t)) })
}

func TestContractThroughFaults(t *testing.T) { storagetest.RunThroughFaults(t, testkit.FakeGCS, open) }
