package gcs

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/remote"
)

// maxErrorBytes is how much is read of an error's body.
const maxErrorBytes = 16 << 10

var errNoBucket = remote.Permanent{Err: errors.New("the bucket does not exist")}

// answer is what the service said to a request that did not succeed.
type answer struct {
	status          int
	header          http.Header
	reason, message string
}

func readAnswer(response *http.Response) *answer {
	defer response.Body.Close()
	a := &answer{status: response.StatusCode, header: response.Header}
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status says enough
	var body struct {
		Error struct {
			Message string
			Errors  []struct{ Reason string }
		}
	}
	if json.Unmarshal(text, &body) == nil {
		if a.message = body.Error.Message; len(body.Error.Errors) > 0 {
			a.reason = body.Error.Errors[0].Reason
		}
	} else if !strings.ContainsAny(string(text), "<{") { // a download is refused in plain text
		a.message, _, _ = strings.Cut(string(text), "\n")
	}
	return a
}

func (a *answer) Error() string { return remote.Answered(a.status, a.reason, a.message).Reason }

func statusOf(err error) int {
	if a, ok := errors.AsType[*answer](err); ok {
		return a.status
	}
	return 0
}

// ofBucket interprets the error of a request in which only the bucket can be missing.
func ofBucket(err error) error {
	if statusOf(err) == http.StatusNotFound {
		return errNoBucket
	}
	return err
}

func (*bucket) Explain(err error) remote.Failure {
	a, ok := errors.AsType[*answer](err)
	if !ok {
		return remote.Failure{Reason: err.Error()}
	}
	f := remote.Answered(a.status, a.reason, a.message)
	switch {
	case a.status == http.StatusNotFound && strings.Contains(a.message, "bucket does not exist"):
		f.Reason = errNoBucket.Error()
	case a.status == http.StatusNotFound:
		f.Reason, f.Kind = "the object does not exist", fs.ErrNotExist
	case a.status == http.StatusUnauthorized:
		f = remote.BadCredentials(a.status, a.reason, a.message)
	case a.reason == "rateLimitExceeded" || a.reason == "userRateLimitExceeded",
		a.status == http.StatusBadRequest && strings.Contains(a.message, "CRC32C"):
		f.Kind = storage.ErrUnavailable
	}
	return f
}

// Repair renews the credentials.
func (b *bucket) Repair(_ context.Context, err error) bool {
	refused := b.keys != nil && statusOf(err) == http.StatusUnauthorized
	if refused {
		b.keys.Refuse()
	}
	return refused
}
