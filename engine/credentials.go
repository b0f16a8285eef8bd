package engine

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/deltafs/deltafs/internal/storage/keys"
)

// Credentials let a program into one store. Set the fields of one way to sign in.
// Printing or logging the value shows none of them.
type Credentials struct {
	// AccessKeyID and SecretAccessKey are for S3, with SessionToken if they are temporary.
	AccessKeyID, SecretAccessKey, SessionToken string
	// AccountKey or SASToken, a shared access signature, is for Azure.
	AccountKey, SASToken string
	// BearerToken is an OAuth access token, for Azure or Google Cloud.
	BearerToken string
	// Expires is when they stop working, or zero for never.
	Expires time.Time
}

const hiddenCredentials = "[credentials]"

// Format implements fmt.Formatter.
func (Credentials) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, hiddenCredentials) }

// LogValue implements slog.LogValuer.
func (Credentials) LogValue() slog.Value { return slog.StringValue(hiddenCredentials) }

// A CredentialsFunc gives the credentials for a location: a source's URL, or one of
// Options.AllowPaths, spelt as it was given.
//
// It is called at that store's first request, five minutes before the credentials
// expire (or halfway, if they last less than ten), and when the store refuses them.
// Open files go on with the new ones. Calls for one store never overlap.
//
// While it fails, the old credentials serve until they expire. After that it is
// retried as a store that is away would be, unless its error is fs.ErrPermission.
// The text of its error is shown to users.
type CredentialsFunc func(ctx context.Context, location string) (Credentials, error)

// keys adapts f to stores.Options.
func (f CredentialsFunc) keys() func(context.Context, string) (keys.Keys, error) {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, location string) (keys.Keys, error) {
		credentials, err := f(ctx, location)
		return keys.Keys(credentials), err
	}
}
