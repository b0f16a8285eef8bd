package gcs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/gcs"
	"github.com/deltafs/deltafs/internal/storage/keys"
	"github.com/deltafs/deltafs/internal/storage/remote"
	"github.com/deltafs/deltafs/internal/storage/storagetest"
	"github.com/deltafs/deltafs/internal/testkit"
)

func (f *fake) open(t *testing.T, source keys.Source) *remote.Store {
	t.Helper()
	store, err := gcs.New("bucket", gcs.Options{Emulator: strings.TrimPrefix(f.endpoint, "http://")}, source, nil)
	testkit.Must(t, err)
	return store
}

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestContractOnFake(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Store { return newFake(t).open(t, nil).Sub("some/prefix") })
}

func TestAListingStartsWhereItIsAskedTo(t *testing.T) {
	f, got := newFake(t), ""
	for n := range 10 {
		f.objects[fmt.Sprint("log/", n)] = fakeObject{}
	}
	for info, err := range f.open(t, nil).List(t.Context(), "log", "7") {
		testkit.Must(t, err)
		got += info.Name + info.ModTime.Format(".000 ")
	}
	if got != "8.123 9.123 " || f.listed != 3 {
		t.Errorf("got %q, of %d names", got, f.listed)
	}
}

func TestAnUploadSurvivesTheLossOfEachReply(t *testing.T) {
	for _, size := range []int{8<<20 + 1, 8<<20 + 256<<10, 16 << 20} {
		f, data := newFake(t), randomBytes(size)
		seen := map[string]bool{}
		f.intercept = func(_ http.ResponseWriter, r *http.Request, body []byte) bool {
			if span := r.Header.Get("Content-Range"); span != "" && !seen[span] {
				seen[span] = true
				f.resume(httptest.NewRecorder(), r, body)
				panic(http.ErrAbortHandler)
			}
			return false
		}
		testkit.Must(t, storage.Put(t.Context(), f.open(t, nil), "big", data))
		if !bytes.Equal(f.objects["big"].data, data) {
			t.Errorf("%d bytes became %d", size, len(f.objects["big"].data))
		}
	}
}

func TestAnUploadThatGoesWrongLeavesNothing(t *testing.T) {
	for name, spoil := range map[string]func(f *fake, chunk []byte){
		"expired": func(f *fake, _ []byte) { clear(f.uploads) },
		"damaged": func(_ *fake, chunk []byte) { chunk[0]++ },
	} {
		f := newFake(t)
		f.intercept = func(_ http.ResponseWriter, r *http.Request, body []byte) bool {
			if strings.HasPrefix(r.Header.Get("Content-Range"), fmt.Sprint("bytes ", 8<<20, "-")) {
				spoil(f, body)
			}
			return false
		}
		testkit.WantError(t, storage.Put(t.Context(), f.open(t, nil), "big", make([]byte, 9<<20)), storage.ErrUploadLost)
		if len(f.objects)+len(f.uploads) > 0 {
			t.Errorf("%s: left %d objects and %d uploads", name, len(f.objects), len(f.uploads))
		}
	}
}

func TestAPartThatTheEmulatorKeepsTwiceMakesNoObject(t *testing.T) {
	proxy, server := testkit.FakeGCS(t).Proxy(t)
	store, lost := open(t, server), false
	proxy.SetFaults(func(r testkit.Request) testkit.Fault {
		if r.Operation != "PUT" || lost {
			return testkit.NoFault
		}
		lost = true
		return testkit.LoseReply
	})
	testkit.WantError(t, storage.Put(t.Context(), store, "big", make([]byte, 9<<20)), storage.ErrUploadLost)
	testkit.WantError(t, testkit.ErrOf(store.Stat(t.Context(), "big")), fs.ErrNotExist)
}

func TestWhatEachRefusalMeans(t *testing.T) {
	token := func(context.Context) (keys.Keys, error) { return keys.Keys{BearerToken: "hunter2"}, nil }
	for _, c := range []struct {
		status          int
		reason, message string
		kind            error
		attempts        int // or 0 for as many as it takes
	}{
		{429, "rateLimitExceeded", "too often", nil, 0},
		{403, "userRateLimitExceeded", "too often", nil, 0},
		{503, "backendError", "later", nil, 0},
		{400, "invalid", "Provided CRC32C doesn't match", nil, 0},
		{412, "conditionNotMet", "did not hold", fs.ErrExist, 1},
		{404, "notFound", "bucket does not exist", nil, 1},
		{403, "forbidden", "lacks storage.objects.create", fs.ErrPermission, 1},
		{401, "authError", "Invalid Credentials", fs.ErrPermission, 4},
	} {
		f, attempts := newFake(t), 0
		f.intercept = func(w http.ResponseWriter, _ *http.Request, _ []byte) bool {
			if attempts++; attempts > 2 && c.attempts == 0 {
				return false
			}
			testkit.RefuseGCS(w, c.status, c.reason, c.message)
			return true
		}
		err := f.open(t, token).Replace(t.Context(), "a", nil)
		if c.attempts == 0 {
			testkit.Must(t, err)
			continue
		}
		testkit.WantMessage(t, err, c.message)
		for _, kind := range []error{fs.ErrExist, fs.ErrNotExist, fs.ErrPermission, storage.ErrUnavailable} {
			if errors.Is(err, kind) != errors.Is(c.kind, kind) || attempts != c.attempts || strings.Contains(err.Error(), "hunter2") {
				t.Fatalf("%s gives %v after %d attempts", c.reason, err, attempts)
			}
		}
	}
}

func TestAnUploadOutlivesItsToken(t *testing.T) {
	f := newFake(t)
	var issued atomic.Int32
	valid := "Bearer 1"
	f.intercept = func(w http.ResponseWriter, r *http.Request, _ []byte) bool {
		if r.Method == http.MethodPut {
			valid = "Bearer 2"
		}
		if r.Header.Get("Authorization") != valid {
			testkit.RefuseGCS(w, http.StatusUnauthorized, "authError", "Invalid Credentials")
			return true
		}
		return false
	}
	store := f.open(t, func(context.Context) (keys.Keys, error) {
		return keys.Keys{BearerToken: fmt.Sprint(issued.Add(1)), Expires: time.Now().Add(time.Hour)}, nil
	})
	testkit.Must(t, storage.Put(t.Context(), store, "big", make([]byte, 9<<20)))
}

func TestAnEmulatorGetsNoCredentialsAndAWebPageIsNoAnswer(t *testing.T) {
	for _, page := range []string{"<html></html>", "{}"} {
		f := newFake(t)
		f.intercept = func(w http.ResponseWriter, r *http.Request, _ []byte) bool {
			if r.Header.Get("Authorization") != "" {
				t.Error("the emulator got credentials")
			}
			_, _ = fmt.Fprint(w, page)
			return true
		}
		store := f.open(t, nil)
		store.SetRetryTime(100 * time.Millisecond)
		if _, err := store.Stat(t.Context(), "a"); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("took %s for an empty listing: %v", page, err)
		}
		if store.Replace(t.Context(), "a", nil) == nil {
			t.Errorf("took %s for a receipt", page)
		}
	}
}

func TestBadLocationsAreRefusedWithoutShowingSecrets(t *testing.T) {
	for location, emulator := range map[string]string{"": "h:1", "key:hunter2@bucket/t": "h:1", "bucket/../t": "h:1", "bucket": "key:hunter2@h:1"} {
		if _, err := gcs.New(location, gcs.Options{Emulator: emulator}, nil, nil); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q at %q: %v", location, emulator, err)
		}
	}
}
