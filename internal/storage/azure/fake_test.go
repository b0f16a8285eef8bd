package azure_test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

// fake is the container "c", with what Microsoft documents and Azurite lacks: a
// hierarchical namespace, listings that start at a name, and pages that are empty.
type fake struct {
	endpoint string
	flat     bool // no hierarchical namespace
	// intercept may answer a request, and then returns true.
	intercept func(http.ResponseWriter, *http.Request) bool

	mu      sync.Mutex
	blobs   map[string]fakeBlob
	blocks  map[string]map[string][]byte
	changes int
	listed  int // entries, in all pages
}

type fakeBlob struct {
	data   []byte
	folder bool
	etag   int
}

func newFake(t *testing.T) *fake {
	f := &fake{blobs: map[string]fakeBlob{}, blocks: map[string]map[string][]byte{}}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.endpoint = server.URL
	return f
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.intercept != nil && f.intercept(w, r) {
		return
	}
	name, query := strings.TrimPrefix(r.URL.Path, "/c/"), r.URL.Query()
	blob, found := f.blobs[name]
	switch {
	case query.Get("comp") == "list":
		f.list(w, r)
	case !f.flat && strings.HasSuffix(name, "/"):
		testkit.RefuseAzure(w, http.StatusBadRequest, "InvalidUri")
	case query.Get("comp") == "block":
		if f.blocks[name] == nil {
			f.blocks[name] = map[string][]byte{}
		}
		f.blocks[name][query.Get("blockid")] = body
		w.WriteHeader(http.StatusCreated)
	case r.Method == http.MethodPut && found && r.Header.Get("If-None-Match") == "*":
		testkit.RefuseAzure(w, http.StatusConflict, "BlobAlreadyExists")
	case r.Method == http.MethodPut:
		f.put(w, r, name, body)
	case !found:
		testkit.RefuseAzure(w, http.StatusNotFound, "BlobNotFound")
	case r.Method == http.MethodDelete:
		f.delete(w, name)
	default:
		w.Header().Set("ETag", fmt.Sprintf(`"0x%X"`, blob.etag))
		if blob.folder {
			w.Header().Set("X-Ms-Meta-Hdi_isfolder", "true")
		}
		if r.Header.Set("Range", r.Header.Get("X-Ms-Range")); len(blob.data) == 0 && r.Method == http.MethodGet {
			testkit.RefuseAzure(w, http.StatusRequestedRangeNotSatisfiable, "InvalidRange")
			return
		}
		http.ServeContent(w, r, "", time.Unix(1e9, 0), bytes.NewReader(blob.data))
	}
}

func (f *fake) put(w http.ResponseWriter, r *http.Request, name string, data []byte) {
	if r.URL.Query().Get("comp") == "blocklist" {
		var list struct{ Latest []string }
		_ = xml.Unmarshal(data, &list)
		data = nil
		for _, id := range list.Latest {
			if f.blocks[name][id] == nil || len(id) != len(list.Latest[0]) {
				testkit.RefuseAzure(w, http.StatusBadRequest, "InvalidBlockList")
				return
			}
			data = append(data, f.blocks[name][id]...)
		}
	}
	f.changes++
	f.blobs[name] = fakeBlob{data, r.Header.Get("X-Ms-Meta-Hdi_isfolder") == "true", f.changes}
	delete(f.blocks, name)
	for dir := path.Dir(name); dir != "." && !f.flat; dir = path.Dir(dir) {
		f.blobs[dir] = fakeBlob{folder: true}
	}
	w.WriteHeader(http.StatusCreated)
}

func (f *fake) delete(w http.ResponseWriter, name string) {
	for other := range f.blobs {
		if !f.flat && strings.HasPrefix(other, name+"/") {
			testkit.RefuseAzure(w, http.StatusConflict, "DirectoryNotEmpty")
			return
		}
	}
	delete(f.blobs, name)
	w.WriteHeader(http.StatusAccepted)
}

// list gives an empty page before each page of two entries.
func (f *fake) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	prefix := query.Get("prefix")
	for dir := path.Dir(prefix); dir != "." && !f.flat; dir = path.Dir(dir) {
		if blob, found := f.blobs[dir]; found && !blob.folder {
			testkit.RefuseAzure(w, http.StatusConflict, "PathConflict")
			return
		}
	}
	entries := map[string]string{}
	for name, blob := range f.blobs {
		rest, inside := strings.CutPrefix(name, prefix)
		if !inside {
			continue
		}
		if dir, _, below := strings.Cut(rest, "/"); query.Has("delimiter") && (below || blob.folder && !f.flat) {
			entries[prefix+dir+"/"] = "<BlobPrefix><Name>" + escape(prefix+dir+"/") + "</Name></BlobPrefix>"
		} else {
			entries[name] = f.describe(name, blob, query.Get("include") == "metadata")
		}
	}
	names := slices.Sorted(maps.Keys(entries))
	step, from, _ := strings.Cut(query.Get("marker"), "!")
	if step == "" {
		from = query.Get("startFrom")
	}
	first, _ := slices.BinarySearch(names, from)
	size, err := strconv.Atoi(query.Get("maxresults"))
	if err != nil {
		size = 2
	}
	page, next := "", "full!"+from
	if step == "full" {
		last := min(first+size, len(names))
		for _, name := range names[first:last] {
			page += entries[name]
			f.listed++
		}
		if next = ""; last < len(names) {
			next = "empty!" + names[last]
		}
	}
	_, _ = fmt.Fprintf(w, `<EnumerationResults ContainerName="c"><Blobs>%s</Blobs><NextMarker>%s</NextMarker></EnumerationResults>`, page, escape(next))
}

func (f *fake) describe(name string, blob fakeBlob, withMetadata bool) string {
	var kind, metadata string
	if blob.folder && !f.flat {
		kind = "<ResourceType>directory</ResourceType>"
	} else if blob.folder && withMetadata {
		metadata = "<Metadata><hdi_isfolder>true</hdi_isfolder></Metadata>"
	}
	return fmt.Sprintf("<Blob><Name>%s</Name><Properties><Last-Modified>Sun, 09 Sep 2001 01:46:40 GMT</Last-Modified><Etag>0x%X</Etag>"+
		"%s<Content-Length>%d</Content-Length></Properties>%s</Blob>", escape(name), blob.etag, kind, len(blob.data), metadata)
}

func escape(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text))
	return escaped.String()
}
