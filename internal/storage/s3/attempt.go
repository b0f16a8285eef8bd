package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/deltafs/deltafs/internal/metrics"
)

var (
	errStalled = errors.New("no answer")

	bytesRead    = metrics.StoreBytes.WithLabelValues("read")
	bytesWritten = metrics.StoreBytes.WithLabelValues("written")
)

// A watch follows one attempt, which may take any time so long as bytes move.
type watch struct {
	operation string
	start     time.Time
	active    atomic.Int64 // when bytes last moved, since start
}

type watchKey struct{}

func (w *watch) touch()                { w.active.Store(int64(time.Since(w.start))) }
func (w *watch) lastActive() time.Time { return w.start.Add(time.Duration(w.active.Load())) }

// attempt runs send once, and ends it if no byte moves for the time stall.
func attempt(ctx context.Context, operation string, stall time.Duration, send func(context.Context) error) (lastActive time.Time, err error) {
	w := &watch{operation: operation, start: time.Now()}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, watchKey{}, w))
	defer cancel(nil)
	go func() {
		for left := stall; left > 0; left = stall - time.Since(w.lastActive()) {
			select {
			case <-time.After(left):
			case <-ctx.Done():
				return
			}
		}
		cancel(errStalled)
	}()
	if err = send(ctx); err != nil && errors.Is(context.Cause(ctx), errStalled) {
		err = fmt.Errorf("%w for %v", errStalled, stall.Round(100*time.Millisecond))
	}
	return w.lastActive(), err
}

// watchedClient tells each attempt's watch, and the metrics, what goes over the wire.
type watchedClient struct{ sdk.HTTPClient }

func (c watchedClient) Do(request *http.Request) (*http.Response, error) {
	w, ok := request.Context().Value(watchKey{}).(*watch)
	if !ok {
		return c.HTTPClient.Do(request)
	}
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = &watchedBody{request.Body, w, bytesWritten}
	}
	start := time.Now()
	response, err := c.HTTPClient.Do(request)
	if err != nil {
		metrics.StoreRequests.WithLabelValues(w.operation, "none").Inc()
		return response, err
	}
	metrics.StoreRequests.WithLabelValues(w.operation, strconv.Itoa(response.StatusCode)).Inc()
	metrics.StoreSeconds.WithLabelValues(w.operation).Observe(time.Since(start).Seconds())
	w.touch()
	response.Body = &watchedBody{response.Body, w, bytesRead}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	watch *watch
	total prometheus.Counter
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.watch.touch()
		b.total.Add(float64(n))
	}
	return n, err
}
