package gcs_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

const (
	objects = "/storage/v1/b/bucket/o"
	// mostKept is how much of one chunk the fake keeps.
	mostKept = 3 << 20
)

// fake is the bucket "bucket", with what Google documents and fake-gcs-server lacks: pages that
// are empty or count prefixes, checksums, and uploads that keep part of a chunk and ignore a repeated one.
type fake struct {
	endpoint string
	// intercept may answer a request, and then returns true. It may change the body.
	intercept func(w http.ResponseWriter, r *http.Request, body []byte) bool

	mu         sync.Mutex
	objects    map[string]fakeObject
	uploads    map[string]*fakeUpload
	generation int
	listed     int // entries, in all pages
}

type fakeObject struct {
	data       []byte
	generation int
}

type fakeUpload struct {
	name string
	data []byte
	done bool
}

func newFake(t *testing.T) *fake {
	f := &fake{objects: map[string]fakeObject{}, uploads: map[string]*fakeUpload{}}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.endpoint = server.URL
	return f
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.intercept != nil && f.intercept(w, r, body) {
		return
	}
	name, query := strings.TrimPrefix(r.URL.Path, objects+"/"), r.URL.Query()
	object, found := f.objects[name]
	switch {
	case r.URL.Path == objects:
		f.list(w, r)
	case query.Has("upload_id"):
		f.resume(w, r, body)
	case query.Get("uploadType") == "resumable" && query.Get("ifGenerationMatch") == "0":
		f.generation++
		f.uploads[fmt.Sprint(f.generation)] = &fakeUpload{name: query.Get("name")}
		w.Header().Set("Location", fmt.Sprintf("%s/upload%s?uploadType=resumable&upload_id=%d", f.endpoint, objects, f.generation))
	case query.Get("uploadType") == "multipart":
		_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		parts := multipart.NewReader(bytes.NewReader(body), params["boundary"])
		var metadata struct{ Name, CRC32C string }
		first, _ := parts.NextPart()
		_ = json.NewDecoder(first).Decode(&metadata)
		second, _ := parts.NextPart()
		data, _ := io.ReadAll(second)
		f.create(w, metadata.Name, data, metadata.CRC32C, query.Get("ifGenerationMatch") == "0")
	case !found:
		http.Error(w, "No such object: bucket/"+name, http.StatusNotFound)
	case r.Method == http.MethodDelete:
		delete(f.objects, name)
		w.WriteHeader(http.StatusNoContent)
	case len(object.data) == 0:
		http.Error(w, "Request range not satisfiable", http.StatusRequestedRangeNotSatisfiable)
	default:
		w.Header().Set("X-Goog-Generation", fmt.Sprint(object.generation))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(object.data))
	}
}

func (f *fake) create(w http.ResponseWriter, name string, data []byte, sum string, ifAbsent bool) bool {
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	hash.Write(data)
	if _, found := f.objects[name]; found && ifAbsent {
		testkit.RefuseGCS(w, http.StatusPreconditionFailed, "conditionNotMet", "The precondition did not hold.")
		return false
	} else if sum != base64.StdEncoding.EncodeToString(hash.Sum(nil)) {
		testkit.RefuseGCS(w, http.StatusBadRequest, "invalid", "Provided CRC32C doesn't match calculated CRC32C.")
		return false
	}
	f.generation++
	f.objects[name] = fakeObject{data, f.generation}
	_ = json.NewEncoder(w).Encode(f.describe(name))
	return true
}

func (f *fake) describe(name string) map[string]string {
	o := f.objects[name]
	return map[string]string{"name": name, "size": fmt.Sprint(len(o.data)), "generation": fmt.Sprint(o.generation), "updated": "2024-03-01T12:00:00.123Z"}
}

func (f *fake) resume(w http.ResponseWriter, r *http.Request, chunk []byte) {
	id := r.URL.Query().Get("upload_id")
	u := f.uploads[id]
	span, total, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Content-Range"), "bytes "), "/")
	first, _, _ := strings.Cut(span, "-")
	off, _ := strconv.Atoi(first)
	switch {
	case u == nil:
		w.WriteHeader(http.StatusGone)
	case r.Method == http.MethodDelete:
		delete(f.uploads, id)
		w.WriteHeader(499)
	case u.done:
		_ = json.NewEncoder(w).Encode(f.describe(u.name))
	case off > len(u.data) || total == "*" && len(chunk)%(256<<10) != 0:
		testkit.RefuseGCS(w, http.StatusBadRequest, "invalid", "The chunk does not fit.")
	default:
		fresh := chunk[min(len(u.data)-off, len(chunk)):]
		if u.data = append(u.data, fresh[:min(len(fresh), mostKept)]...); total == fmt.Sprint(len(u.data)) {
			u.done = f.create(w, u.name, u.data, strings.TrimPrefix(r.Header.Get("X-Goog-Hash"), "crc32c="), true)
			return
		}
		w.Header().Set("Range", fmt.Sprint("bytes=0-", len(u.data)-1))
		w.WriteHeader(http.StatusPermanentRedirect)
	}
}

// list gives an empty page before each page of two entries.
func (f *fake) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	prefix := query.Get("prefix")
	isPrefix := map[string]bool{}
	for name := range f.objects {
		rest, inside := strings.CutPrefix(name, prefix)
		if dir, _, below := strings.Cut(rest, "/"); !inside || name < query.Get("startOffset") {
			continue
		} else if below && query.Has("delimiter") {
			isPrefix[prefix+dir+"/"] = true
		} else {
			isPrefix[name] = false
		}
	}
	names := slices.Sorted(maps.Keys(isPrefix))
	step, from, _ := strings.Cut(query.Get("pageToken"), "!")
	page := struct {
		Kind          string              `json:"kind"`
		NextPageToken string              `json:"nextPageToken,omitempty"`
		Prefixes      []string            `json:"prefixes,omitempty"`
		Items         []map[string]string `json:"items,omitempty"`
	}{Kind: "storage#objects", NextPageToken: "full!" + from}
	if step == "full" {
		first, _ := slices.BinarySearch(names, from)
		last := min(first+2, len(names))
		for _, name := range names[first:last] {
			if f.listed++; isPrefix[name] {
				page.Prefixes = append(page.Prefixes, name)
			} else {
				page.Items = append(page.Items, f.describe(name))
			}
		}
		if page.NextPageToken = ""; last < len(names) {
			page.NextPageToken = "empty!" + names[last]
		}
	}
	_ = json.NewEncoder(w).Encode(page)
}
