package remote

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/deltafs/deltafs/internal/storage/stall"
)

// IdleConnections covers the parallel reads of a log and of several files.
const IdleConnections = 128

// NewClient returns an HTTP client for a Service. It speaks HTTP/1.1, since HTTP/2
// would put all transfers on one connection. It leaves a body as it is stored,
// and follows no redirect, which would take credentials elsewhere.
func NewClient() *stall.Client {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, Protocols: new(http.Protocols), DisableCompression: true,
		DialContext:  (&net.Dialer{KeepAlive: 30 * time.Second}).DialContext,
		MaxIdleConns: IdleConnections, MaxIdleConnsPerHost: IdleConnections, IdleConnTimeout: 90 * time.Second,
	}
	transport.Protocols.SetHTTP1(true)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &stall.Client{Next: &http.Client{Transport: transport, CheckRedirect: stay}}
}

// Clients lets stores share their connections: a catalog opens one store for each
// table. Credentials belong to a request, so a client holds none.
type Clients struct{ byKind sync.Map }

// Get returns the client for a kind of store, which build makes if there is none. A nil Clients shares nothing.
func (c *Clients) Get(kind string, build func() *stall.Client) *stall.Client {
	if c == nil {
		return build()
	}
	client, found := c.byKind.Load(kind)
	if !found {
		client, _ = c.byKind.LoadOrStore(kind, build())
	}
	return client.(*stall.Client)
}

// IsEndpoint reports whether text is an HTTP or HTTPS URL with no place for a secret.
func IsEndpoint(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil && u.RawQuery == ""
}

// EndpointQuery spells an endpoint as a parameter of a URL, or gives "" for none.
func EndpointQuery(endpoint string) string {
	if endpoint == "" {
		return ""
	}
	return "endpoint=" + EscapeEndpoint(endpoint)
}

// EscapeEndpoint is url.QueryEscape, but keeps colons and slashes, so that the list of mounts stays readable.
func EscapeEndpoint(endpoint string) string {
	return strings.NewReplacer("%3A", ":", "%2F", "/").Replace(url.QueryEscape(endpoint))
}

// NewRange checks that the answer to a Get starts at off, and closes its body if
// not. contentRange is that header, and length is Content-Length, or -1.
func NewRange(body io.ReadCloser, off int64, contentRange string, length int64, tag string) (Range, error) {
	var first, last, size int64
	if contentRange == "" {
		size = length
	} else if _, err := fmt.Sscanf(contentRange, "bytes %d-%d/%d", &first, &last, &size); err != nil {
		first = -1
	}
	if first != off || size < 0 {
		_ = body.Close()
		return Range{}, Permanent{fmt.Errorf("asked for the bytes from %d, and got the range %q", off, contentRange)}
	}
	return Range{Body: body, Size: size, Tag: tag}, nil
}
