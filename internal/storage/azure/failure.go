package azure

import (
	"context"
	"encoding/xml"
	"errors"
	"io/fs"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/remote"
)

// errState is the Kind of a 409 that lasts, as for an archived, leased or immutable blob.
var errState = errors.New("the blob's state forbids it")

// answer is what the service said to a failed request. Any field may be zero.
type answer struct {
	status        int
	code, message string
}

func answerOf(err error) answer {
	e, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return answer{}
	}
	// The rest of the body may quote the request's signature.
	var body struct{ Message string }
	if payload, err := runtime.Payload(e.RawResponse); err == nil {
		_ = xml.Unmarshal(payload, &body) // the answer to a HEAD has none
	}
	message, _, _ := strings.Cut(body.Message, "\n")
	return answer{e.StatusCode, e.ErrorCode, message}
}

func (c *container) Explain(err error) remote.Failure {
	a := answerOf(err)
	if a.status == 0 {
		return remote.Failure{Reason: err.Error()}
	}
	f := remote.Answered(a.status, a.code, a.message)
	switch {
	case a.code == "ContainerNotFound" || a.code == "FilesystemNotFound":
		f.Reason = "the container does not exist (" + a.code + ")"
	case a.isMissing():
		f.Reason, f.Kind = "the object does not exist ("+a.code+")", fs.ErrNotExist
	case a.code == "BlobAlreadyExists" || a.code == "PathAlreadyExists":
		f.Kind = fs.ErrExist
	case a.isBadCredentials():
		f = remote.BadCredentials(a.status, a.code, a.message)
	case a.code == "Md5Mismatch":
		f.Kind = storage.ErrUnavailable
	case a.status == http.StatusConflict && a.code != "" && a.code != "OperationAborted" && a.code != "ConcurrentWriteConflict":
		f.Kind = errState
	}
	if c.origin != "" && (a.status == http.StatusUnauthorized || a.status == http.StatusForbidden) {
		f.Reason += "; the credentials came from " + c.origin
	}
	return f
}

// Repair renews the credentials.
func (c *container) Repair(_ context.Context, err error) bool {
	refused := answerOf(err).isBadCredentials()
	if refused {
		c.keys.Refuse()
	}
	return refused
}

func (a answer) isMissing() bool { return a.code == "BlobNotFound" || a.code == "PathNotFound" }

// isBadCredentials tells credentials that are wrong or expired from those that lack a right.
func (a answer) isBadCredentials() bool {
	return a.status == http.StatusUnauthorized || a.code == "AuthenticationFailed" || a.code == "InvalidAuthenticationInfo"
}
