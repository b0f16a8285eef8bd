package testkit

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// A Fault is what a Proxy does to one request.
type Fault int

// The faults. Only after LoseReply, CutBody and StallBody has the request taken effect.
const (
	NoFault         Fault = iota
	Drop                  // closes the connection
	LoseReply             // passes the request on, then closes the connection
	Conflict              // answers 409 on S3, and elsewhere another error that passes
	Unavailable           // answers 503
	CutBody               // closes the connection halfway through the answer
	Stall                 // never answers
	StallBody             // falls silent halfway through the answer
	IgnoreCondition       // passes the request on without its condition
)

// A Request is what a Proxy saw.
type Request struct {
	// Operation is the HTTP method, or LIST.
	Operation string
	// Key is the object's key, or the prefix of a listing.
	Key string
	// Detail is the range of a read, or the query of a multipart upload.
	Detail string
}

func (r Request) String() string {
	return strings.TrimSpace(r.Operation + " " + r.Key + " " + r.Detail)
}

// Proxy stands before a server on loopback, records requests and injects faults.
type Proxy struct {
	// S3 is the bucket as reached through the proxy, if it is one of S3.
	S3
	api       api
	upstream  string
	transport *http.Transport
	closing   chan struct{}

	mu       sync.Mutex
	requests []Request
	faults   func(Request) Fault
	pageSize int
}

// api is what a Proxy must know of one kind of store.
type api struct {
	describe              func(*http.Request) Request
	pageSize              string                             // the parameter of a listing
	adapt                 func(*http.Request) (changed bool) // if not nil, makes up for what an emulator lacks
	dropCondition, sign   func(*http.Request)
	conflict, unavailable func(http.ResponseWriter)
}

var s3API = api{
	describe: func(r *http.Request) Request {
		_, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch query := r.URL.Query(); {
		case query.Has("list-type"):
			return Request{Operation: "LIST", Key: query.Get("prefix")}
		case query.Has("uploads") || query.Has("uploadId"):
			return Request{r.Method, key, r.URL.RawQuery}
		}
		return Request{r.Method, key, r.Header.Get("Range")}
	},
	pageSize:      "max-keys",
	dropCondition: func(r *http.Request) { r.Header.Del("If-None-Match") },
	sign:          sign,
	conflict:      func(w http.ResponseWriter) { RefuseS3(w, http.StatusConflict, "ConditionalRequestConflict") },
	unavailable:   func(w http.ResponseWriter) { RefuseS3(w, http.StatusServiceUnavailable, "SlowDown") },
}

// Proxy starts a proxy for the server.
func (s S3) Proxy(t testing.TB) *Proxy {
	p, endpoint := startProxy(t, s.Endpoint, s3API)
	p.S3 = S3{Endpoint: endpoint, Bucket: s.Bucket}
	return p
}

func startProxy(t testing.TB, upstream string, api api) (p *Proxy, endpoint string) {
	p = &Proxy{
		api: api, upstream: upstream, closing: make(chan struct{}),
		transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true},
	}
	server := httptest.NewServer(p)
	t.Cleanup(func() {
		close(p.closing)
		server.Close()
		p.transport.CloseIdleConnections()
	})
	return p, server.URL
}

// SetFaults has choose pick the fault of each request, one at a time. Nil means none.
func (p *Proxy) SetFaults(choose func(Request) Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = choose
}

// RandomFaults gives a share of all requests one of the faults.
func RandomFaults(seed uint64, share float64, faults ...Fault) func(Request) Fault {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(Request) Fault {
		if random.Float64() >= share {
			return NoFault
		}
		return faults[random.IntN(len(faults))]
	}
}

// SetPageSize limits each page of a listing.
func (p *Proxy) SetPageSize(keys int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pageSize = keys
}

// Take returns the requests since the last call.
func (p *Proxy) Take() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := p.requests
	p.requests = nil
	return requests
}

func (p *Proxy) record(r *http.Request) (fault Fault, pageSize int) {
	seen := p.api.describe(r)
	p.mu.Lock()
	defer p.mu.Unlock()
	if seen.Operation == "LIST" && !r.URL.Query().Has(p.api.pageSize) {
		pageSize = p.pageSize
	}
	if p.requests = append(p.requests, seen); p.faults != nil {
		fault = p.faults(seen)
	}
	return fault, pageSize
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fault, pageSize := p.record(r)
	body, err := io.ReadAll(r.Body)
	switch {
	case err != nil || fault == Drop:
		panic(http.ErrAbortHandler)
	case fault == Stall:
		p.stall(r)
	case fault == Conflict:
		p.api.conflict(w)
		return
	case fault == Unavailable:
		p.api.unavailable(w)
		return
	}
	response, err := p.forward(r, body, fault, pageSize)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || fault == LoseReply {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	if fault != CutBody && fault != StallBody || len(answer) == 0 {
		_, _ = w.Write(answer)
		return
	}
	_, _ = w.Write(answer[:len(answer)/2])
	_ = http.NewResponseController(w).Flush()
	if fault == StallBody {
		p.stall(r)
	}
	panic(http.ErrAbortHandler)
}

// forward keeps the client's signature unless it has to change the request.
func (p *Proxy) forward(r *http.Request, body []byte, fault Fault, pageSize int) (*http.Response, error) {
	request, err := http.NewRequest(r.Method, p.upstream+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Host, request.Header = r.Host, r.Header.Clone()
	if pageSize > 0 {
		request.URL.RawQuery += "&" + p.api.pageSize + "=" + strconv.Itoa(pageSize)
	}
	if fault == IgnoreCondition {
		p.api.dropCondition(request)
	}
	if adapted := p.api.adapt != nil && p.api.adapt(request); adapted || pageSize > 0 || fault == IgnoreCondition {
		p.api.sign(request)
	}
	return p.transport.RoundTrip(request)
}

// stall waits for the client to give up, and does not return.
func (p *Proxy) stall(r *http.Request) {
	select {
	case <-r.Context().Done():
	case <-p.closing:
	}
	panic(http.ErrAbortHandler)
}

// RefuseS3 answers a request with one of S3's errors.
func RefuseS3(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>Refused by the test.</Message></Error>", code)
}
