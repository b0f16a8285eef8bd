// Package gcs is the store for Google Cloud Storage. Credentials come from Google's
// OAuth library, of which it is the only importer. The few requests of the JSON API
// are made here, since Google's storage client would bring gRPC and OpenTelemetry
// into the binary, and retries of its own.
package gcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"golang.org/x/oauth2/google"

	"github.com/deltafs/deltafs/internal/storage/keys"
	"github.com/deltafs/deltafs/internal/storage/remote"
	"github.com/deltafs/deltafs/internal/storage/stall"
)

const (
	googleEndpoint = "https://storage.googleapis.com"
	scope          = "https://www.googleapis.com/auth/devstorage.read_write"
)

// Options has the fields of engine.GCSOptions, and is an alias so that one can be assigned to the other.
type Options = struct{ Emulator string }

// emulator returns the URL of the emulator, if any.
func emulator(opts Options) string {
	host := cmp.Or(opts.Emulator, os.Getenv("STORAGE_EMULATOR_HOST"))
	if host != "" && !strings.Contains(host, "://") {
		host = "http://" + host
	}
	return strings.TrimSuffix(host, "/")
}

// Query spells the emulator, that of the environment if the options have none, as the query of a URL.
func Query(opts Options) string { return remote.EndpointQuery(emulator(opts)) }

// bucket implements remote.Service.
type bucket struct {
	name     string
	endpoint string
	keys     *keys.Cache // nil if none are sent
	http     *stall.Client
	uploads  sync.Map // of *upload, by id
}

// New returns the store at bucket/prefix, without I/O. If source is nil, it has
// the application default credentials, or none for an emulator.
func New(location string, opts Options, source keys.Source, clients *remote.Clients) (*remote.Store, error) {
	name, prefix, _ := strings.Cut(location, "/")
	b := &bucket{name: name, endpoint: cmp.Or(emulator(opts), googleEndpoint), http: clients.Get("gcs", remote.NewClient)}
	switch {
	case name == "" || name[0] == '.' || strings.ContainsAny(name, `@:\?#`):
		return nil, errors.New("a gs:// URL has the form gs://BUCKET/PREFIX, and holds no credentials")
	case !remote.IsEndpoint(b.endpoint):
		return nil, errors.New("STORAGE_EMULATOR_HOST must have the form HOST:PORT or http://HOST:PORT")
	case source != nil:
		b.keys = keys.NewCache(source)
	case emulator(opts) == "":
		b.keys = keys.NewCache(signIn)
	}
	return remote.New(b, "gs://"+name, prefix)
}

// signIn looks for the credentials anew each time, since the library would keep a token that was refused.
func signIn(ctx context.Context) (keys.Keys, error) {
	credentials, err := google.FindDefaultCredentials(ctx, scope)
	if err != nil {
		return keys.Keys{}, fmt.Errorf("run gcloud auth application-default login, or set GOOGLE_APPLICATION_CREDENTIALS: %w", err)
	}
	token, err := credentials.TokenSource.Token()
	if err != nil {
		return keys.Keys{}, err
	}
	return keys.Keys{BearerToken: token.AccessToken, Expires: token.Expiry}, nil
}

// Keys implements remote.Keyed.
func (b *bucket) Keys() *keys.Cache { return b.keys }

// objects returns the path of the bucket's objects.
func (b *bucket) objects() string { return "/storage/v1/b/" + url.PathEscape(b.name) + "/o" }

func (b *bucket) object(key string) string { return b.objects() + "/" + url.PathEscape(key) }

// request is one request. Target is its path and query.
type request struct {
	method, target string
	header         http.Header
	body           io.Reader
	length         int
}

// do sends a request. A status other than 2xx is an *answer.
func (b *bucket) do(ctx context.Context, r request) (*http.Response, error) {
	if r.length == 0 {
		r.body = nil
	}
	out, err := http.NewRequestWithContext(ctx, r.method, b.endpoint+r.target, r.body)
	if err != nil {
		return nil, remote.Permanent{Err: errors.New("the request has no valid URL")}
	}
	if out.ContentLength = int64(r.length); r.header != nil {
		out.Header = r.header
	}
	if b.keys != nil {
		k, err := b.keys.Get(ctx)
		if err != nil {
			return nil, err
		} else if k.BearerToken == "" {
			return nil, remote.Permanent{Err: errors.New("the credentials have no BearerToken")}
		}
		out.Header.Set("Authorization", "Bearer "+k.BearerToken)
	}
	response, err := b.http.Do(out)
	if err == nil && response.StatusCode/100 != 2 {
		return nil, readAnswer(response)
	}
	return response, err
}
