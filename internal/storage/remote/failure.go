package remote

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/keys"
)

// Permanent marks an error that no further attempt can cure.
type Permanent struct{ Err error }

func (e Permanent) Error() string { return e.Err.Error() }
func (e Permanent) Unwrap() error { return e.Err }

// Failure is a request that did not succeed. It does not wrap the error of
// the SDK or the network, where a missing file or an early end would mislead.
type Failure struct {
	Status int // of HTTP, or 0 without an answer
	Reason string
	// Kind is the error that the storage contract has for it, if any. A Service
	// sets it where the status does not tell. storage.ErrUnavailable is retried.
	Kind error
}

func (f Failure) Error() string { return f.Reason }
func (f Failure) Unwrap() error { return f.Kind }

// Answered is the Failure for an answer with the service's own code and message. Either may be "".
func Answered(status int, code, message string) Failure {
	return Failure{Status: status, Reason: fmt.Sprintf("the store answers %d (%s)", status, detail(status, code, message))}
}

// BadCredentials is Answered for credentials that are wrong or have expired.
func BadCredentials(status int, code, message string) Failure {
	return Failure{Status: status, Reason: "the store refuses the credentials (" + detail(status, code, message) + ")", Kind: fs.ErrPermission}
}

func detail(status int, code, message string) string {
	return cmp.Or(strings.Trim(code+": "+message, ": "), http.StatusText(status))
}

// explain adds what HTTP says to what the service does. Retried says that an
// earlier attempt may have taken effect.
func (b *bucket) explain(err error, retried bool) Failure {
	f := b.service.Explain(err)
	if missing, ok := errors.AsType[*keys.Error](err); ok {
		f = Failure{Reason: missing.Error(), Kind: missing.Unwrap()}
	}
	if network, ok := errors.AsType[*url.Error](err); ok {
		f.Reason = "the store cannot be reached: " + network.Err.Error()
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch permanent, ok := errors.AsType[Permanent](err); {
	case ok:
		f.Kind = permanent.Err
		return f
	case untrusted || errors.Is(err, http.ErrSchemeMismatch):
		f.Kind = nil
	case f.Status == http.StatusNotImplemented:
		f.Kind = errors.ErrUnsupported
	case f.Status == http.StatusPreconditionFailed:
		f.Kind = fs.ErrExist
	case f.Kind != nil:
	case f.Status == http.StatusForbidden:
		f.Kind = fs.ErrPermission
	case f.Status < 300, // there was no answer, or one that broke off
		f.Status >= 500, f.Status == http.StatusRequestTimeout, f.Status == http.StatusConflict, f.Status == http.StatusTooManyRequests:
		f.Kind = storage.ErrUnavailable
	}
	if retried && (errors.Is(f, fs.ErrPermission) || errors.Is(f, errors.ErrUnsupported)) {
		f.Kind = nil // these promise that nothing was written
	}
	return f
}

// isPastEnd reports whether a Get started past the object's end.
func isPastEnd(err error) bool {
	f, ok := errors.AsType[Failure](err)
	return ok && f.Status == http.StatusRequestedRangeNotSatisfiable
}
