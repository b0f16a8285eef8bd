package engine_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
)

func TestSuppliedCredentialsReachEachStoreAndAreRenewed(t *testing.T) {
	for location, listing := range map[string]string{
		"s3://b/t": "<ListBucketResult><Name>b</Name></ListBucketResult>",
		"abfss://c@account.dfs.core.windows.net/t": `<EnumerationResults ContainerName="c"/>`,
		"gs://b/t": `{"kind":"storage#objects"}`,
	} {
		var mu sync.Mutex
		var issued, seen string
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			seen = r.Header.Get("X-Amz-Security-Token") + " " + r.Header.Get("Authorization")
			_, _ = fmt.Fprint(w, listing)
		}))
		defer server.Close()
		testkit.S3{Endpoint: server.URL}.Setenv(t)
		var refusal error
		source, err := engine.OpenSource(t.Context(), location, engine.Options{
			CacheDir: t.TempDir(), Azure: engine.AzureOptions{Endpoint: server.URL}, GCS: engine.GCSOptions{Emulator: server.URL},
			Credentials: func(_ context.Context, asked string) (engine.Credentials, error) {
				mu.Lock()
				defer mu.Unlock()
				if issued += "x"; asked != location {
					t.Errorf("asked for %s, not %s", asked, location)
				}
				token := "<" + issued + ">"
				return engine.Credentials{
					AccessKeyID: "id", SecretAccessKey: "secret", SessionToken: token, BearerToken: token, Expires: time.Now().Add(50 * time.Millisecond),
				}, refusal
			},
		})
		if testkit.Must(t, err); issued != "" {
			t.Errorf("%s asked for credentials before its first request", location)
		}
		defer source.Close()
		testkit.Eventually(t, "the third credentials are sent", func() bool {
			testkit.Must(t, testkit.ErrOf(source.ReadDir(t.Context(), "")))
			mu.Lock()
			defer mu.Unlock()
			return strings.Contains(seen, "<xxx")
		})
		mu.Lock()
		refusal = fmt.Errorf("revoked: %w", fs.ErrPermission)
		mu.Unlock()
		testkit.Eventually(t, "the refusal shows", func() bool {
			_, err = source.ReadDir(t.Context(), "")
			return err != nil
		})
		testkit.WantError(t, err, fs.ErrPermission)
		testkit.WantMessage(t, err, "revoked")
	}
}

func TestCredentialsAreNotPrinted(t *testing.T) {
	credentials := engine.Credentials{SASToken: "hunter2"}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %s", credentials, &credentials, credentials, credentials)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("got", "credentials", credentials)
	if strings.Contains(out.String(), "hunter2") {
		t.Error(out.String())
	}
}
