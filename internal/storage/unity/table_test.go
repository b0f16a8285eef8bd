package unity_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/storagetest"
	"github.com/deltafs/deltafs/internal/storage/stores"
	"github.com/deltafs/deltafs/internal/storage/unity"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/unitytest"
)

const tableName = "main.sales.t"

func newFake(t *testing.T) *unitytest.Catalog {
	fake := unitytest.New(t, testkit.FakeS3(t))
	fake.Setenv(t)
	return fake
}

func openTable(t *testing.T, opts stores.Options) *unity.TableStore {
	root, err := stores.Open(t.Context(), "uc://"+tableName, opts)
	testkit.Must(t, err)
	return root.Sub("").(*unity.TableStore)
}

func TestContract(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Store {
		fake := newFake(t)
		fake.Add(tableName, unitytest.Table{Location: fake.S3.URL("t")})
		return openTable(t, stores.Options{})
	})
}

func TestReadingOutlastsTheRightToWriteButNotToRead(t *testing.T) {
	fake := newFake(t)
	fake.Add(tableName, unitytest.Table{Location: fake.S3.URL("t")})
	store := openTable(t, stores.Options{})
	testkit.Must(t, storage.Put(t.Context(), store, "a", []byte("a")))
	testkit.Must(t, testkit.ErrOf(store.Stat(t.Context(), "a")))

	fake.Update(tableName, func(table *unitytest.Table) { table.ReadOnly = true })
	fake.ExpireLoans()
	if err := store.Delete(t.Context(), "a"); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("a deletion gave %v", err)
	}
	testkit.Must(t, testkit.ErrOf(store.Stat(t.Context(), "a")))

	store = openTable(t, stores.Options{})
	testkit.Must(t, testkit.ErrOf(store.Stat(t.Context(), "a")))
	fake.Drop(tableName)
	fake.ExpireLoans()
	if _, err := store.Stat(t.Context(), "a"); !errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with no loan, a file that exists gave %v", err)
	}
}

func TestMissingCommitsEndpointIsNotAMissingTable(t *testing.T) {
	fake := newFake(t)
	fake.Add(tableName, unitytest.Table{Type: "MANAGED", CatalogManaged: true, Location: fake.S3.URL("t")})
	fake.Configure(unitytest.Settings{NoDeltaAPI: true, Intercept: func(w http.ResponseWriter, r *http.Request) bool {
		commits := r.URL.Path == "/api/2.1/unity-catalog/delta/preview/commits"
		if commits {
			http.NotFound(w, r)
		}
		return commits
	}})
	if _, err := openTable(t, stores.Options{}).Stat(t.Context(), "a"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestAzureAndGoogleAreSentWhatTheCatalogLends(t *testing.T) {
	empty := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("comp") == "list" {
			w.Header().Set("Content-Type", "application/xml")
			fmt.Fprint(w, `<EnumerationResults ContainerName="container"><Blobs/><NextMarker/></EnumerationResults>`)
		} else {
			fmt.Fprint(w, `{"kind": "storage#objects"}`)
		}
	}))
	defer empty.Close()
	fake := newFake(t)
	var opts stores.Options
	opts.GCS.Emulator = fake.Guard(empty.URL)
	opts.Azure.Endpoint = opts.GCS.Emulator + "/account"
	for _, location := range []string{"abfss://container@account.dfs.core.windows.net/t", "gs://bucket/t"} {
		for _, tableType := range []string{"EXTERNAL", "MANAGED"} { // each has its own API
			fake.Add(tableName, unitytest.Table{Type: tableType, Location: location})
			store := openTable(t, opts)
			for _, err := range store.List(t.Context(), "_delta_log", "") {
				t.Errorf("%s, %s: %v", location, tableType, err)
			}
			if store.Location() != location {
				t.Errorf("%s, %s: opened %q", location, tableType, store.Location())
			}
		}
	}
	if loans, refusals := fake.Loans(), fake.Refusals(); len(loans) != 4 || len(refusals) > 0 {
		t.Errorf("%d loans, and the refusals %q", len(loans), refusals)
	}
}
