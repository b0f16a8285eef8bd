package stores_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/keys"
	"github.com/deltafs/deltafs/internal/storage/remote"
	"github.com/deltafs/deltafs/internal/storage/stores"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/unitytest"
)

// emptyStore answers every request with an empty listing.
type emptyStore struct {
	root        string
	opts        stores.Options
	connections atomic.Int32
}

func forEachCloud(t *testing.T, test func(*testing.T, *emptyStore)) {
	for root, listing := range map[string]string{
		"s3://b":                                 "<ListBucketResult><Name>b</Name></ListBucketResult>",
		"abfss://c@account.dfs.core.windows.net": `<EnumerationResults ContainerName="c"/>`,
		"gs://b":                                 `{"kind":"storage#objects"}`,
	} {
		scheme, _, _ := strings.Cut(root, ":")
		t.Run(scheme, func(t *testing.T) {
			s := &emptyStore{root: root}
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, listing) }))
			server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				if state == http.StateNew {
					s.connections.Add(1)
				}
			}
			server.Start()
			defer server.Close()
			testkit.S3{Endpoint: server.URL}.Setenv(t)
			s.opts.S3.Endpoint, s.opts.Azure.Endpoint, s.opts.GCS.Emulator = server.URL, server.URL, server.URL
			test(t, s)
		})
	}
}

func mustList(t *testing.T, store storage.Store) {
	t.Helper()
	for _, err := range store.List(t.Context(), "", "") {
		testkit.Must(t, err)
	}
}

func TestTablesOfACatalogShareConnections(t *testing.T) {
	forEachCloud(t, func(t *testing.T, s *emptyStore) {
		catalog := unitytest.New(t, testkit.FakeS3(t))
		catalog.Setenv(t)
		schema, err := stores.Open(t.Context(), "uc://main.sales", s.opts)
		testkit.Must(t, err)
		const tables = 20
		for i := range tables {
			name := fmt.Sprint("t", i)
			catalog.Add("main.sales."+name, unitytest.Table{Location: s.root + "/" + name})
			mustList(t, schema.Sub(name))
		}
		// A request may start just before the last one's connection is idle.
		if n := s.connections.Load(); n == 0 || n > tables/2 {
			t.Errorf("%d tables made %d connections", tables, n)
		}
	})
}

func TestASlowFirstSignInIsNoStall(t *testing.T) {
	forEachCloud(t, func(t *testing.T, s *emptyStore) {
		const retryTime = 300 * time.Millisecond
		s.opts.Credentials = func(context.Context, string) (keys.Keys, error) {
			time.Sleep(2 * retryTime)
			return keys.Keys{AccessKeyID: "id", SecretAccessKey: "secret", BearerToken: "token"}, nil
		}
		store, err := stores.Open(t.Context(), s.root, s.opts)
		testkit.Must(t, err)
		store.(*remote.Store).SetRetryTime(retryTime)
		mustList(t, store)
	})
}

func TestBelowUndoesJoin(t *testing.T) {
	for root, dir := range map[string]string{"/data": "a/b", "s3://bucket": "a", "uc://": "main/sales/t", "uc://main": "sales/q1:2024"} {
		if got, ok := stores.Below(root, stores.Join(root, dir)); got != dir || !ok {
			t.Errorf("%s below %s: got %q, %v", dir, root, got, ok)
		}
	}
}
