package s3

import (
	"context"
	"errors"
	"io/fs"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/remote"
)

// answer is what the service said to a failed request. Any field may be zero.
type answer struct {
	status        int
	code, message string
	region        string // where the bucket is
}

func answerOf(err error) (a answer) {
	if e, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && e.Response != nil && e.Response.Response != nil {
		a.status, a.region = e.HTTPStatusCode(), e.Response.Header.Get("X-Amz-Bucket-Region")
	}
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		a.code, a.message = e.ErrorCode(), e.ErrorMessage()
	}
	return a
}

func (*bucket) Explain(err error) remote.Failure {
	a := answerOf(err)
	f := remote.Failure{Status: a.status, Reason: err.Error()}
	if a.code != "" {
		f = remote.Answered(a.status, a.code, a.message)
	} else if wrapped, ok := errors.AsType[*smithy.OperationError](err); ok {
		f.Reason = wrapped.Err.Error()
	}
	_, unreadable := errors.AsType[*smithy.DeserializationError](err)
	_, timeout := retry.DefaultRetryableErrorCodes[a.code]
	_, throttled := retry.DefaultThrottleErrorCodes[a.code]
	switch {
	case a.code == "NoSuchBucket":
		f.Reason = "the bucket does not exist (NoSuchBucket)"
	case a.code == "NoSuchKey":
		f.Reason, f.Kind = "the object does not exist (NoSuchKey)", fs.ErrNotExist
	case a.code == "InvalidRange":
		f.Status = http.StatusRequestedRangeNotSatisfiable
	case a.isBadCredentials():
		f = remote.BadCredentials(a.status, a.code, a.message)
	case unreadable || timeout || throttled || a.code == "IncompleteBody" || a.code == "BadDigest":
		f.Kind = storage.ErrUnavailable
	}
	return f
}

// Repair corrects the region, the clock or the credentials.
func (b *bucket) Repair(ctx context.Context, err error) bool {
	switch a := answerOf(err); {
	case a.isWrongRegion():
		b.region.Store(&a.region)
	case a.code == "RequestTimeTooSkewed": // the SDK has taken the store's time from the answer
	case a.isBadCredentials() && b.credentials != nil:
		b.credentials.reload(ctx)
	default:
		return false
	}
	return true
}

func (a answer) isWrongRegion() bool {
	return a.region != "" && (a.status/100 == 3 || a.code == "AuthorizationHeaderMalformed" || a.code == "IllegalLocationConstraintException")
}

func (a answer) isBadCredentials() bool {
	switch a.code {
	case "ExpiredToken", "TokenRefreshRequired", "InvalidToken", "InvalidTokenId", "InvalidAccessKeyId", "SignatureDoesNotMatch":
		return true
	}
	return false
}
