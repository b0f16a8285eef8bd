package s3_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/s3"
	"github.com/deltafs/deltafs/internal/testkit"
)

// serve returns a bucket on a server that is only the handler.
func serve(t *testing.T, handler http.HandlerFunc) testkit.S3 {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return testkit.S3{Endpoint: server.URL, Bucket: "bucket"}
}

func TestAFailedMultipartUploadIsAborted(t *testing.T) {
	server := testkit.FakeS3(t)
	proxy := server.Proxy(t)
	proxy.SetFaults(func(r testkit.Request) testkit.Fault {
		if strings.Contains(r.Detail, "partNumber=2") {
			return testkit.Unavailable
		}
		return testkit.NoFault
	})
	testkit.WantError(t, storage.Put(t.Context(), open(t, proxy.S3, 3*time.Second), "big", make([]byte, 9<<20)), storage.ErrUnavailable)
	if keys, uploads := server.Keys(t, ""), server.OpenUploads(t); len(keys) > 0 || uploads > 0 {
		t.Errorf("left %q and %d uploads", keys, uploads)
	}
}

func TestAReaderNeverMixesTwoObjects(t *testing.T) {
	store := open(t, testkit.FakeS3(t), 0)
	testkit.Must(t, store.Replace(t.Context(), "a", []byte("one")))
	r, err := store.Open(t.Context(), "a", 3)
	testkit.Must(t, err)
	_, err = r.ReadAt(make([]byte, 1), 0)
	testkit.Must(t, err)
	testkit.Must(t, store.Replace(t.Context(), "a", []byte("two")))
	_, err = r.ReadAt(make([]byte, 2), 1)
	testkit.WantError(t, err, storage.ErrChanged)
}

func TestAServerThatIsNotQuiteS3GivesErrors(t *testing.T) {
	store := open(t, serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html></html>") }), time.Second)
	r, err := store.Open(t.Context(), "a", int64(len("<html></html>")))
	testkit.Must(t, err)
	if _, err := r.ReadAt(make([]byte, 2), 1); err == nil {
		t.Error("took the whole object for a range of it")
	}
	if _, err := store.Stat(t.Context(), "a"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("took a web page for an empty listing: %v", err)
	}
}

func TestCallsAreBriefWhileTheStoreIsAway(t *testing.T) {
	proxy := testkit.FakeS3(t).Proxy(t)
	store := open(t, proxy.S3, time.Second)
	proxy.SetFaults(func(testkit.Request) testkit.Fault { return testkit.Unavailable })
	testkit.WantError(t, store.Delete(t.Context(), "a"), storage.ErrUnavailable)
	patient := len(proxy.Take())
	testkit.WantError(t, store.Delete(t.Context(), "a"), storage.ErrUnavailable)
	if brief := len(proxy.Take()); patient < 2 || brief > 1 {
		t.Errorf("%d attempts, and then %d", patient, brief)
	}
}

func TestAStallAfterAQuickFailureIsTriedAgain(t *testing.T) {
	proxy := testkit.FakeS3(t).Proxy(t)
	store, faults := open(t, proxy.S3, 3*time.Second), []testkit.Fault{testkit.Unavailable, testkit.Stall}
	proxy.SetFaults(func(testkit.Request) (fault testkit.Fault) {
		if len(faults) > 0 {
			fault, faults = faults[0], faults[1:]
		}
		return fault
	})
	testkit.Must(t, store.Delete(t.Context(), "a"))
}

func TestARefusalAfterALostReplyPromisesNothing(t *testing.T) {
	answers := make(chan int, 3)
	store := open(t, serve(t, func(w http.ResponseWriter, _ *http.Request) { testkit.RefuseS3(w, <-answers, "Refused") }), 0)
	answers <- http.StatusForbidden
	testkit.WantError(t, store.Replace(t.Context(), "a", nil), fs.ErrPermission)
	answers <- http.StatusGatewayTimeout
	answers <- http.StatusForbidden
	if err := store.Replace(t.Context(), "a", nil); err == nil || errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
}

func TestExpiredKeysAreReadAgainAndTheRegionIsFollowed(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch signature := r.Header.Get("Authorization"); {
		case !strings.Contains(signature, "/eu-west-2/"):
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-2")
			testkit.RefuseS3(w, http.StatusMovedPermanently, "PermanentRedirect")
		case !strings.Contains(signature, "Credential=renewed/"):
			testkit.RefuseS3(w, http.StatusBadRequest, "ExpiredToken")
		}
	})
	server.Setenv(t)
	file := filepath.Join(t.TempDir(), "credentials")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	setKey := func(key string) {
		testkit.Must(t, os.WriteFile(file, []byte("[default]\naws_access_key_id="+key+"\naws_secret_access_key=secret\n"), 0o600))
	}
	setKey("expired")
	store, err := s3.New(t.Context(), server.Bucket, s3.Options{})
	testkit.Must(t, err)
	setKey("renewed")
	testkit.Must(t, store.Replace(t.Context(), "a", nil))
}

func TestWhatTheSDKRetriesIsRetried(t *testing.T) {
	for _, code := range []string{"ThrottlingException", "RequestLimitExceeded", "SlowDown", "RequestTimeoutException"} {
		var requests atomic.Int32
		store := open(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) == 1 {
				testkit.RefuseS3(w, http.StatusBadRequest, code)
			}
		}), 0)
		testkit.Must(t, store.Replace(t.Context(), "a", nil))
	}
}

func TestTheStoresClockAndAnOptInRegionAreFollowed(t *testing.T) {
	store := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		now := time.Now().Add(3 * time.Hour)
		w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
		if signed, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")); now.Sub(signed).Abs() > 15*time.Minute {
			testkit.RefuseS3(w, http.StatusForbidden, "RequestTimeTooSkewed")
		} else if !strings.Contains(r.Header.Get("Authorization"), "/eu-south-1/") {
			w.Header().Set("X-Amz-Bucket-Region", "eu-south-1")
			testkit.RefuseS3(w, http.StatusBadRequest, "IllegalLocationConstraintException")
		}
	}), 0)
	testkit.Must(t, store.Replace(t.Context(), "a", nil))
}

func TestBadLocationsAreRefusedWithoutShowingSecrets(t *testing.T) {
	server := testkit.FakeS3(t)
	server.Setenv(t)
	for location, endpoint := range map[string]string{
		"": "", "key:hunter2@bucket/t": "", "bucket/../t": "",
		"bucket/a": strings.TrimPrefix(server.Endpoint, "http://"), "bucket/b": strings.Replace(server.Endpoint, "//", "//key:hunter2@", 1),
	} {
		if _, err := s3.New(t.Context(), location, s3.Options{Endpoint: endpoint}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q at %q: %v", location, endpoint, err)
		}
	}
}

func TestAConflictOnCompletingAnUploadEndsIt(t *testing.T) {
	server := testkit.FakeS3(t)
	proxy := server.Proxy(t)
	proxy.SetFaults(func(r testkit.Request) testkit.Fault {
		if r.Operation == "POST" && strings.Contains(r.Detail, "uploadId") {
			return testkit.Conflict
		}
		return testkit.NoFault
	})
	testkit.WantError(t, storage.Put(t.Context(), open(t, proxy.S3, 0), "big", make([]byte, 9<<20)), storage.ErrUploadLost)
	if uploads := server.OpenUploads(t); uploads > 0 {
		t.Errorf("left %d uploads", uploads)
	}
}

func TestEveryRequestAcceptsTheChargesOfARequesterPaysBucket(t *testing.T) {
	server := testkit.FakeS3(t)
	upstream, err := url.Parse(server.Endpoint)
	testkit.Must(t, err)
	forward := httputil.NewSingleHostReverseProxy(upstream)
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Amz-Request-Payer") != "requester" || !strings.Contains(r.Header.Get("Authorization"), "x-amz-request-payer") {
			testkit.RefuseS3(w, http.StatusForbidden, "AccessDenied")
			return
		}
		forward.ServeHTTP(w, r)
	}).Setenv(t)
	for opts, want := range map[s3.Options]error{{}: fs.ErrPermission, {RequesterPays: true}: nil} {
		store, err := s3.New(t.Context(), server.Bucket, s3.ParseQuery(mustParseQuery(t, s3.Query(opts))))
		testkit.Must(t, err)
		testkit.WantError(t, storage.Put(t.Context(), store, "big", make([]byte, 9<<20)), want)
		testkit.WantError(t, testkit.ErrOf(store.Open(t.Context(), "big", -1)), want)
		testkit.WantError(t, store.Delete(t.Context(), "big"), want)
	}
}

func mustParseQuery(t *testing.T, text string) url.Values {
	query, err := url.ParseQuery(text)
	testkit.Must(t, err)
	return query
}
