package stall

import (
	"io"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/deltafs/deltafs/internal/metrics"
)

var (
	bytesRead    = metrics.StoreBytes.WithLabelValues("read")
	bytesWritten = metrics.StoreBytes.WithLabelValues("written")
)

// Client tells each request's Watch, and the metrics, what goes over the wire.
type Client struct {
	Next interface {
		Do(*http.Request) (*http.Response, error)
	}
	link atomic.Int64
}

// Do sends a request through Next.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	w, ok := request.Context().Value(watchKey{}).(*watch)
	if !ok {
		return c.Next.Do(request)
	}
	if request.Body != nil && request.Body != http.NoBody {
		request = request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
			GotConn: func(got httptrace.GotConnInfo) { w.connected(got.Conn) },
		}))
		request.Body = &watchedBody{request.Body, func(n int) {
			w.sent(n, &c.link)
			bytesWritten.Add(float64(n))
		}}
	}
	start := time.Now()
	response, err := c.Next.Do(request)
	if err != nil {
		metrics.StoreRequests.WithLabelValues(w.operation, "none").Inc()
		return response, err
	}
	metrics.StoreRequests.WithLabelValues(w.operation, strconv.Itoa(response.StatusCode)).Inc()
	metrics.StoreSeconds.WithLabelValues(w.operation).Observe(time.Since(start).Seconds())
	w.received()
	response.Body = &watchedBody{response.Body, func(n int) {
		w.received()
		bytesRead.Add(float64(n))
	}}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	moved func(n int)
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.moved(n)
	}
	return n, err
}
