package s3

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/deltafs/deltafs/internal/storage"
)

// A failure is a request that did not succeed. It does not wrap the error of
// the SDK or the network, where a missing file or an early end would mislead.
type failure struct {
	operation, url string
	cause          error
	status         int // 0 without an answer
	code, message  string
	region         string // where the answer says that the bucket is
	// repeated says that an earlier attempt at the request may have taken effect.
	repeated bool
}

// final marks an error that no further attempt can cure.
type final struct{ error }

func (e final) Unwrap() error { return e.error }

func newFailure(operation, url string, err error) *failure {
	f := &failure{operation: operation, url: url, cause: err}
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && answer.Response != nil && answer.Response.Response != nil {
		f.status, f.region = answer.HTTPStatusCode(), answer.Response.Header.Get("X-Amz-Bucket-Region")
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		f.code, f.message = refusal.ErrorCode(), refusal.ErrorMessage()
	}
	return f
}

func (f *failure) Error() string { return f.operation + " " + f.url + ": " + f.reason() }

func (f *failure) reason() string {
	switch {
	case f.code == "NoSuchBucket":
		return "the bucket does not exist (NoSuchBucket)"
	case f.code == "NoSuchKey":
		return "the object does not exist (NoSuchKey)"
	case f.isBadCredentials():
		return fmt.Sprintf("the store refuses the credentials (%s: %s)", f.code, f.message)
	case f.code != "":
		return fmt.Sprintf("the store answers %d (%s: %s)", f.status, f.code, f.message)
	}
	if network, ok := errors.AsType[*url.Error](f.cause); ok {
		return "the store cannot be reached: " + network.Err.Error()
	} else if wrapped, ok := errors.AsType[*smithy.OperationError](f.cause); ok {
		return wrapped.Err.Error()
	}
	return f.cause.Error()
}

// Unwrap returns the error that the storage contract has for the failure, if any.
func (f *failure) Unwrap() error {
	if own, ok := errors.AsType[final](f.cause); ok {
		return own.error
	}
	switch {
	case f.code == "NoSuchKey":
		return fs.ErrNotExist
	case f.status == http.StatusPreconditionFailed:
		return fs.ErrExist
	case f.isTransient():
		return storage.ErrUnavailable
	case f.repeated:
		return nil // the following promise that nothing was written
	case f.status == http.StatusForbidden || f.isBadCredentials():
		return fs.ErrPermission
	case f.status == http.StatusNotImplemented:
		return errors.ErrUnsupported
	}
	return nil
}

func (f *failure) isTransient() bool {
	_, own := errors.AsType[final](f.cause)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](f.cause)
	_, unreadable := errors.AsType[*smithy.DeserializationError](f.cause)
	_, timeout := retry.DefaultRetryableErrorCodes[f.code]
	_, throttled := retry.DefaultThrottleErrorCodes[f.code]
	switch {
	case own || untrusted || errors.Is(f.cause, http.ErrSchemeMismatch) || f.status == http.StatusNotImplemented:
		return false
	case unreadable || timeout || throttled || f.code == "IncompleteBody" || f.code == "BadDigest":
		return true
	}
	// Below 300 there was no answer, or one that broke off.
	return f.status < 300 || f.status >= 500 ||
		f.status == http.StatusRequestTimeout || f.status == http.StatusConflict || f.status == http.StatusTooManyRequests
}

func (f *failure) isWrongRegion() bool {
	return f.region != "" && (f.status/100 == 3 || f.code == "AuthorizationHeaderMalformed" || f.code == "IllegalLocationConstraintException")
}

func (f *failure) isBadCredentials() bool {
	switch f.code {
	case "ExpiredToken", "TokenRefreshRequired", "InvalidToken", "InvalidTokenId", "InvalidAccessKeyId", "SignatureDoesNotMatch":
		return true
	}
	return false
}

// hasCode reports whether err is the store's answer with the given code.
func hasCode(err error, code string) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.code == code
}
