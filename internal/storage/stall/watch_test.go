package stall

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var limits = Limits{Silence: 3 * time.Second, Grace: 10 * time.Second}

// slowLink takes a body at one byte a second, and never answers.
type slowLink struct{}

func (slowLink) Do(r *http.Request) (*http.Response, error) {
	for r.Context().Err() == nil {
		_, _ = r.Body.Read(make([]byte, 1))
		select {
		case <-time.After(time.Second):
		case <-r.Context().Done():
		}
	}
	return nil, r.Context().Err()
}

func TestOnlySilenceEndsARequest(t *testing.T) {
	// The last byte goes after size-1 seconds. Then come the grace and the limit.
	for size, want := range map[int]time.Duration{1: 0 + 0 + 3, 5: 4 + 4 + 3, 101: 100 + 10 + 3} {
		synctest.Test(t, func(t *testing.T) {
			times, err := Watch(t.Context(), "put", limits, func(ctx context.Context) error {
				return put(ctx, slowLink{}.Do, "http://127.0.0.1", size)
			})
			if !errors.Is(err, errStalled) || times.Elapsed.Truncate(time.Second) != want*time.Second {
				t.Errorf("%d bytes: %v after %v, want a stall after %d s", size, err, times.Elapsed, want)
			}
		})
	}
}

type doFunc func(*http.Request) (*http.Response, error)

func (do doFunc) Do(r *http.Request) (*http.Response, error) { return do(r) }

func put(ctx context.Context, do doFunc, url string, size int) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, url, strings.NewReader(strings.Repeat("x", size)))
	if err != nil {
		return err
	}
	response, err := (&Client{Next: do}).Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestAPauseOfTheProcessIsNotSilence(t *testing.T) {
	start := time.Now()
	w := &watch{limits: limits, checked: start}
	if times := w.check(start.Add(time.Hour)); times.Elapsed > time.Second || times.Silent > time.Second {
		t.Errorf("one late check counted as %+v", times)
	}
}

func TestALargeUploadWaitsWhileAnotherMoves(t *testing.T) {
	for size, want := range map[int]time.Duration{100: 3, sharedBytes: 39 + 10 + 3} {
		synctest.Test(t, func(t *testing.T) {
			var link atomic.Int64
			waiting, other := &watch{limits: limits, checked: time.Now()}, &watch{limits: limits}
			waiting.sent(size, &link)
			for waiting.check(time.Now()).Silent < limits.Silence && waiting.elapsed < time.Hour {
				time.Sleep(time.Second / 2)
				other.sent(sharedBytes, &link)
			}
			if waiting.elapsed.Truncate(time.Second) != want*time.Second {
				t.Errorf("%d bytes stalled after %v, want %d s", size, waiting.elapsed, want)
			}
		})
	}
}

func TestBytesThatLeaveTheSendQueueAreProgress(t *testing.T) {
	const size = 400 << 10 // more than the server's window, and less than the kernel takes at once
	for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		w := &watch{limits: Limits{Silence: time.Hour}, checked: time.Now()}
		await := func(holds func() bool) {
			for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
				w.mu.Lock()
				held := holds()
				w.mu.Unlock()
				if held {
					return
				}
			}
			t.Error("the send queue did not fill and drain")
		}
		server := start(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			await(func() bool { return w.unseen == size && sendQueue(w.conn) > size/4 })
			now := time.Now().Add(time.Minute)
			w.check(now)
			_, _ = io.Copy(io.Discard, r.Body)
			await(func() bool { return sendQueue(w.conn) == 0 })
			if drained, idle := w.check(now.Add(time.Minute)), w.check(now.Add(2*time.Minute)); drained.Silent != 0 || idle.Silent != time.Minute {
				t.Errorf("silent for %v as the queue drained, and for %v a minute later", drained.Silent, idle.Silent)
			}
		}))
		if err := put(context.WithValue(t.Context(), watchKey{}, w), server.Client().Do, server.URL, size); err != nil {
			t.Error(err)
		}
		server.Close()
	}
}
