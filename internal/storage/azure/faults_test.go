package azure_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/azure"
	"github.com/deltafs/deltafs/internal/storage/keys"
	"github.com/deltafs/deltafs/internal/storage/remote"
	"github.com/deltafs/deltafs/internal/storage/storagetest"
	"github.com/deltafs/deltafs/internal/testkit"
)

const dataLake = "c@account.dfs.core.windows.net"

func fixed(k keys.Keys) keys.Source {
	return func(context.Context) (keys.Keys, error) { return k, nil }
}

var signature = fixed(keys.Keys{SASToken: "?sv=1&sig=hunter2"})

func (f *fake) open(t *testing.T, location string, source keys.Source) *remote.Store {
	t.Helper()
	store, err := azure.New(location, azure.Options{Endpoint: f.endpoint}, source, nil)
	testkit.Must(t, err)
	return store
}

func wantList(t *testing.T, store storage.Store, dir, after string, want ...string) {
	t.Helper()
	var got []string
	for info, err := range store.List(t.Context(), dir, after) {
		testkit.Must(t, err)
		got = append(got, info.Name+map[bool]string{true: "/"}[info.IsDir])
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("List(%q, %q) = %q, want %q", dir, after, got, want)
	}
}

func TestContractUnderAHierarchicalNamespace(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Store { return newFake(t).open(t, dataLake+"/some/prefix", signature) })
}

func TestDirectoriesThatOtherToolsMarkAreShownOnceAndRemoved(t *testing.T) {
	f := newFake(t)
	f.flat = true
	folder := fakeBlob{folder: true}
	f.blobs = map[string]fakeBlob{"a": folder, "a-b": folder, "a-c/x": {}, "a/x": {}, "file": {}, "slash/": {}}
	store := f.open(t, dataLake, signature)
	wantList(t, store, "", "", "a-b/", "a-c/", "a/", "file", "slash/")
	for _, dir := range []string{"a-b", "slash", "file"} {
		testkit.Must(t, store.Rmdir(t.Context(), dir))
	}
	wantList(t, store, "", "", "a-c/", "a/", "file")
}

func TestAListingStartsWhereItIsAskedToExceptOnOneLake(t *testing.T) {
	for location, want := range map[string]int{dataLake: 3, "c@onelake.dfs.fabric.microsoft.com": 10} {
		f := newFake(t)
		for n := range 10 {
			f.blobs[fmt.Sprint("log/", n)] = fakeBlob{}
		}
		wantList(t, f.open(t, location, signature), "log", "7", "8", "9")
		if f.listed != want {
			t.Errorf("%s listed %d names, want %d", location, f.listed, want)
		}
	}
}

func TestWhatEachRefusalMeans(t *testing.T) {
	for _, c := range []struct {
		status   int
		code     string
		kind     error
		attempts int // or 0 for as many as it takes
	}{
		{503, "ServerBusy", nil, 0},
		{500, "OperationTimedOut", nil, 0},
		{400, "Md5Mismatch", nil, 0},
		{412, "ConditionNotMet", fs.ErrExist, 1},
		{409, "BlobAlreadyExists", fs.ErrExist, 1},
		{409, "BlobImmutableDueToPolicy", nil, 1},
		{404, "ContainerNotFound", nil, 1},
		{403, "AuthorizationPermissionMismatch", fs.ErrPermission, 1},
		{403, "AuthenticationFailed", fs.ErrPermission, 4},
	} {
		f, attempts := newFake(t), 0
		f.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
			if attempts++; attempts > 2 && c.attempts == 0 {
				return false
			}
			testkit.RefuseAzure(w, c.status, c.code)
			return true
		}
		err := f.open(t, dataLake, signature).Replace(t.Context(), "a", nil)
		if c.attempts == 0 {
			testkit.Must(t, err)
			continue
		}
		testkit.WantMessage(t, err, c.code)
		for _, kind := range []error{fs.ErrExist, fs.ErrNotExist, fs.ErrPermission, storage.ErrUnavailable} {
			if errors.Is(err, kind) != errors.Is(c.kind, kind) || attempts != c.attempts {
				t.Fatalf("%s gives %v after %d attempts", c.code, err, attempts)
			}
		}
	}
}

func TestARefusalNamesTheVariableThatGaveTheCredentials(t *testing.T) {
	f := newFake(t)
	f.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
		testkit.RefuseAzure(w, http.StatusForbidden, "AuthorizationFailure")
		return true
	}
	// Each takes precedence over those before it.
	variables := [][2]string{
		{"AZURE_STORAGE_SAS_TOKEN", "sv=1&sig=S"}, {"AZURE_STORAGE_ACCOUNT_KEY", "a2V5"},
		{"AZURE_STORAGE_CONNECTION_STRING", "AccountName=account;AccountKey=a2V5"},
	}
	t.Setenv("AZURE_STORAGE_ACCOUNT_NAME", "account")
	for _, v := range variables {
		t.Setenv(v[0], "")
	}
	for _, v := range variables {
		t.Setenv(v[0], v[1])
		testkit.WantMessage(t, f.open(t, dataLake, nil).Delete(t.Context(), "a"), "the credentials came from "+v[0])
	}
	if err := f.open(t, dataLake, signature).Delete(t.Context(), "a"); err == nil || strings.Contains(err.Error(), "came from") {
		t.Errorf("a program's own credentials give %v", err)
	}
}

func TestAnOpenFileOutlivesItsCredentials(t *testing.T) {
	for _, bearer := range []bool{false, true} {
		f := newFake(t)
		f.blobs["a"] = fakeBlob{data: []byte("0123")}
		var issued, valid atomic.Int32
		f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			switch want := fmt.Sprint(valid.Load()); {
			case r.URL.Query().Get("sig") == want || r.Header.Get("Authorization") == "Bearer "+want:
				return false
			case bearer:
				testkit.RefuseAzure(w, http.StatusUnauthorized, "InvalidAuthenticationInfo")
			default:
				testkit.RefuseAzure(w, http.StatusForbidden, "AuthenticationFailed")
			}
			return true
		}
		r, err := f.open(t, dataLake, func(context.Context) (keys.Keys, error) {
			token, expires := fmt.Sprint(issued.Add(1)), time.Now().Add(time.Hour)
			if bearer {
				return keys.Keys{BearerToken: token, Expires: expires}, nil
			}
			return keys.Keys{SASToken: "sig=" + token, Expires: expires}, nil
		}).Open(t.Context(), "a", 4)
		testkit.Must(t, err)
		for off := range int64(2) {
			valid.Add(1)
			got := make([]byte, 1)
			if _, err := r.ReadAt(got, off); err != nil || got[0] != "0123"[off] {
				t.Fatalf("read %q, %v", got, err)
			}
		}
	}
}

func TestAnUploadWhoseBlocksAreGoneIsLost(t *testing.T) {
	f := newFake(t)
	f.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Get("comp") == "blocklist" {
			clear(f.blocks)
		}
		return false
	}
	testkit.WantError(t, storage.Put(t.Context(), f.open(t, dataLake, signature), "big", make([]byte, 9<<20)), storage.ErrUploadLost)
}

func TestNoErrorShowsTheSignature(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"no answer":  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"a web page": func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html></html>") },
		"a redirect": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.String(), http.StatusFound) },
		"an echo":    func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusBadGateway) },
	} {
		f := newFake(t)
		f.intercept = func(w http.ResponseWriter, r *http.Request) bool { answer(w, r); return true }
		store := f.open(t, dataLake, signature)
		store.SetRetryTime(100 * time.Millisecond)
		var err error
		for _, err = range store.List(t.Context(), "", "") {
		}
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestUnfitCredentialsAreNamedAndNotShown(t *testing.T) {
	f := newFake(t)
	for k, want := range map[keys.Keys]string{
		{AccountKey: "hunter2!"}: "base64", {SASToken: "sig=hunter2%"}: "not the query", {SecretAccessKey: "hunter2"}: "no AccountKey",
	} {
		err := f.open(t, dataLake, fixed(k)).Delete(t.Context(), "a")
		if testkit.WantMessage(t, err, want); strings.Contains(err.Error(), "hunter2") {
			t.Error(err)
		}
	}
}
