package unity

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/stall"
)

const (
	apiRoot   = "/api/2.1/unity-catalog"
	tokenPath = "/oidc/v1/token"

	// defaultRetryTime is how long a call goes on trying, and how long an attempt may be silent.
	defaultRetryTime = 10 * time.Second
	maxAnswerBytes   = 64 << 20
	maxMessageBytes  = 1000
	maxRedirects     = 5
	idleConnections  = 16
)

var errRedirect = errors.New("redirect")

// client makes the requests to one catalog.
type client struct {
	login     login
	http      *stall.Client
	retryTime time.Duration
	// downUntil is when calls are retried again, after one has given up.
	downUntil atomic.Pointer[time.Time]

	signingIn   *semaphore.Weighted // guards the following
	accessToken string              // for the client id and secret
	renewAt     time.Time
}

func newClient(l login) *client {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: time.Minute,
		HTTP2: &http.HTTP2Config{SendPingTimeout: defaultRetryTime / 2, PingTimeout: defaultRetryTime / 2},
	}
	// By itself net/http would pass the token on to another port, to a subdomain, or from https to http.
	follow := func(next *http.Request, via []*http.Request) error {
		if to := origin(next.URL); to != l.host {
			return fmt.Errorf("it answers with a %w to %s, and the token goes to no other host", errRedirect, to)
		} else if len(via) > maxRedirects {
			return fmt.Errorf("it answers with one %w after another", errRedirect)
		}
		return nil
	}
	return &client{
		login: l, retryTime: defaultRetryTime, signingIn: semaphore.NewWeighted(1),
		http: &stall.Client{Next: &http.Client{Transport: transport, CheckRedirect: follow}},
	}
}

// failure is a request that did not succeed.
type failure struct {
	status     int // of HTTP, or 0 without an answer
	reason     string
	kind       error // of the storage contract, if any
	retryAfter time.Duration
}

func (f *failure) Error() string { return f.reason }
func (f *failure) Unwrap() error { return f.kind }

func statusOf(err error) int {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.status
	}
	return 0
}

// get is call for the commonest kind of request.
func (c *client) get(ctx context.Context, path string, query url.Values, answer any) error {
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	return c.call(ctx, http.MethodGet, path, nil, answer)
}

// call makes a request of the API, with a body in JSON unless that is nil. None changes the catalog, so any may be repeated.
func (c *client) call(ctx context.Context, method, path string, body, answer any) (err error) {
	var data []byte
	header := http.Header{}
	if body != nil {
		if data, err = json.Marshal(body); err != nil {
			return err
		}
		header.Set("Content-Type", "application/json")
	}
	for refused := ""; ; {
		token, err := c.token(ctx, refused)
		if err != nil {
			return err
		} else if token != "" {
			header.Set("Authorization", "Bearer "+token)
		}
		err = c.retry(ctx, func(ctx context.Context) error { return c.send(ctx, method, apiRoot+path, header, data, answer) })
		if statusOf(err) != http.StatusUnauthorized || c.login.clientID == "" || refused != "" {
			return err
		}
		refused = token
	}
}

// token returns the bearer token, or "" if there is no login. For a client id
// and secret it gets a new one when the last is due, or is the refused one.
func (c *client) token(ctx context.Context, refused string) (string, error) {
	if c.login.clientID == "" {
		return c.login.token, nil
	}
	if err := c.signingIn.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer c.signingIn.Release(1)
	if c.accessToken != refused && time.Now().Before(c.renewAt) {
		return c.accessToken, nil
	}
	request := http.Request{Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}}
	request.SetBasicAuth(url.QueryEscape(c.login.clientID), url.QueryEscape(c.login.clientSecret))
	var answer struct {
		Token   string  `json:"access_token"`
		Seconds float64 `json:"expires_in"`
	}
	asked := time.Now().Round(0) // the wall clock also runs while the machine sleeps
	err := c.retry(ctx, func(ctx context.Context) error {
		return c.send(ctx, http.MethodPost, tokenPath, request.Header, []byte("grant_type=client_credentials&scope=all-apis"), &answer)
	})
	if err == nil && answer.Token == "" {
		err = errors.New("the catalog gives no token")
	}
	if errors.Is(err, storage.ErrUnavailable) || err != nil && ctx.Err() != nil {
		return "", err
	} else if err != nil { // not wrapped: its status says nothing about a table
		return "", fmt.Errorf("sign in with the client id in %s: %s", c.login.from, err.Error())
	}
	lifetime := cmp.Or(time.Duration(answer.Seconds*float64(time.Second)), time.Hour)
	c.accessToken, c.renewAt = answer.Token, asked.Add(lifetime/4*3)
	return c.accessToken, nil
}

// retry repeats an attempt while the catalog is unavailable. Once a call has run
// out of time, calls make one attempt each for a while, so that they end soon.
func (c *client) retry(ctx context.Context, attempt func(context.Context) error) error {
	deadline, pause := time.Now().Add(c.retryTime), c.retryTime/200
	limits := stall.Limits{Silence: c.retryTime * 3 / 4}
	until := c.downUntil.Load()
	down := until != nil && time.Now().Before(*until)
	for {
		_, err := stall.Watch(ctx, "catalog", limits, attempt)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		f, answered := errors.AsType[*failure](err)
		if err != nil && !answered {
			f = c.unanswered(err)
			err = f
		}
		if !errors.Is(err, storage.ErrUnavailable) {
			c.downUntil.Store(nil)
			return err
		} else if down {
			return err
		}
		wait := max(f.retryAfter, pause/2+rand.N(pause/2+1))
		if time.Until(deadline) < wait {
			c.downUntil.Store(new(time.Now().Add(2 * c.retryTime)))
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
		pause = min(2*pause, c.retryTime/5)
	}
}

func (c *client) unanswered(err error) *failure {
	if network, ok := errors.AsType[*url.Error](err); ok {
		err = network.Err
	}
	f := &failure{reason: fmt.Sprintf("the catalog at %s cannot be reached: %v", c.login.host, err)}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); !untrusted &&
		!errors.Is(err, errRedirect) && !errors.Is(err, http.ErrSchemeMismatch) {
		f.kind = storage.ErrUnavailable
	}
	return f
}

// send makes one attempt. If there was an answer, an error is a *failure.
func (c *client) send(ctx context.Context, method, path string, header http.Header, body []byte, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.login.host+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header.Clone()
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "deltafs")
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		_, secret, _ := strings.Cut(header.Get("Authorization"), " ")
		return c.refusal(response, data, secret)
	case len(data) > maxAnswerBytes:
		return &failure{reason: fmt.Sprintf("the catalog's answer is longer than the limit of %d MiB", maxAnswerBytes>>20)}
	case json.Unmarshal(data, answer) != nil: // its error may quote credentials
		return &failure{reason: fmt.Sprintf("the answer from %s is not in Unity Catalog's format", c.login.host)}
	}
	return nil
}

// refusal explains an answer other than 200. Secret is what the request signed in with.
func (c *client) refusal(response *http.Response, body []byte, secret string) *failure {
	f := &failure{status: response.StatusCode, reason: fmt.Sprintf("the catalog answers %d", response.StatusCode)}
	detail := errorDetail(body)
	for _, secret := range []string{secret, c.login.clientSecret} {
		if secret != "" {
			detail = strings.ReplaceAll(detail, secret, "***")
		}
	}
	if detail != "" {
		f.reason += " (" + strings.ToValidUTF8(detail[:min(len(detail), maxMessageBytes)], "") + ")"
	}
	switch status := f.status; {
	case status == http.StatusUnauthorized && secret == "":
		f.reason += "; no token or client id is set for " + c.login.host
	case status == http.StatusUnauthorized:
		f.reason += "; it refuses the login in " + c.login.from
	case status == http.StatusForbidden:
		f.kind = fs.ErrPermission
	case status == http.StatusNotFound:
		f.kind = fs.ErrNotExist
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= 500 && status != http.StatusNotImplemented:
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
		f.kind, f.retryAfter = storage.ErrUnavailable, time.Duration(seconds)*time.Second
	}
	return f
}

// errorDetail returns the code and message of an error, in the form of the main API, of the Delta API or of OAuth.
func errorDetail(body []byte) string {
	var answer struct {
		Code        any    `json:"error_code"`
		Message     string `json:"message"`
		Error       any    `json:"error"`
		Description string `json:"error_description"`
	}
	_ = json.Unmarshal(body, &answer) // a proxy's page has no detail
	code, _ := answer.Code.(string)
	message := cmp.Or(answer.Message, answer.Description)
	switch e := answer.Error.(type) {
	case string:
		code = e
	case map[string]any:
		code, _ = e["type"].(string)
		message, _ = e["message"].(string)
	}
	if code == "" || message == "" {
		return code + message
	}
	return code + ": " + message
}
