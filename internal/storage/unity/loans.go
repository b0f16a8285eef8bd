package unity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/keys"
)

// An Opener opens the store at a table's location, a URL or an absolute path, with the lender's keys and no others.
type Opener func(ctx context.Context, location string, lender keys.Source) (storage.Store, error)

// loans borrows credentials for one table. Reading and writing have their own,
// so that a reader never holds the right to write, and loses nothing with it.
type loans struct {
	place
	catalog     *catalog
	name        name
	read, write *loan
}

// A loan is the store that one kind of credentials opens.
type loan struct {
	operation string
	opened    atomic.Pointer[storage.Store]

	asking  *semaphore.Weighted // guards the following, and changes to opened
	asked   time.Time           // when mayWrite last asked
	refusal error               // and what it was told
}

func newLoans(c *catalog, n name, p place) *loans {
	return &loans{
		place: p, catalog: c, name: n,
		read:  &loan{operation: "READ", asking: semaphore.NewWeighted(1)},
		write: &loan{operation: "READ_WRITE", asking: semaphore.NewWeighted(1)},
	}
}

// store returns the table's files, opened with a loan that the store renews from then on.
func (t *loans) store(ctx context.Context, l *loan) (storage.Store, error) {
	if l.opened.Load() == nil {
		if err := l.asking.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer l.asking.Release(1)
	}
	if store := l.opened.Load(); store != nil {
		return *store, nil
	}
	// Borrow before the first request, so that a refusal is reported for the table and not for some file.
	borrowed, err := t.borrow(ctx, l)
	if err != nil {
		return nil, err
	}
	var first atomic.Pointer[keys.Keys]
	first.Store(&borrowed)
	store, err := t.catalog.open(ctx, storeLocation(t.location), func(ctx context.Context) (keys.Keys, error) {
		if k := first.Swap(nil); k != nil && (k.Expires.IsZero() || time.Now().Before(k.Expires)) {
			return *k, nil
		}
		return t.borrow(ctx, l)
	})
	if err != nil {
		return nil, err
	}
	l.opened.Store(&store)
	return store, nil
}

// mayWrite tries to borrow credentials that can write, the one test that works on every server.
// While the catalog is unavailable its last answer stands, and with none the answer is yes.
func (t *loans) mayWrite(ctx context.Context) error {
	l := t.write
	if err := l.asking.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.asking.Release(1)
	if time.Since(l.asked) > trustTime {
		if _, err := t.borrow(ctx, l); err != nil && ctx.Err() != nil {
			return err
		} else if !errors.Is(err, storage.ErrUnavailable) {
			l.refusal = err
		}
		l.asked = time.Now()
	}
	return l.refusal
}

// borrow gets new credentials. A refusal is fs.ErrPermission.
func (t *loans) borrow(ctx context.Context, l *loan) (keys.Keys, error) {
	ask, verb := t.borrowByID, "read"
	if t.deltaAPI {
		ask = t.borrowByName
	}
	if l == t.write {
		verb = "write to"
	}
	k, err := ask(ctx, l.operation)
	switch status := statusOf(err); {
	case status == http.StatusBadRequest || status == http.StatusForbidden || status == http.StatusNotFound:
		return k, fmt.Errorf("no credentials are lent to %s it: %s%.0w", verb, err.Error(), fs.ErrPermission)
	case err == nil && k.AccessKeyID+k.SASToken+k.BearerToken == "" && !strings.HasPrefix(storeLocation(t.location), "/"):
		return k, unsupported("the catalog lends no credentials for it of a kind that deltafs knows")
	}
	return k, err
}

func (t *loans) borrowByID(ctx context.Context, operation string) (keys.Keys, error) {
	var answer struct {
		AWS struct {
			ID     string `json:"access_key_id"`
			Secret string `json:"secret_access_key"`
			Token  string `json:"session_token"`
		} `json:"aws_temp_credentials"`
		Azure struct {
			Token string `json:"sas_token"`
		} `json:"azure_user_delegation_sas"`
		Entra struct {
			Token string `json:"aad_token"`
		} `json:"azure_aad"`
		Google struct {
			Token string `json:"oauth_token"`
		} `json:"gcp_oauth_token"`
		Expires int64 `json:"expiration_time"`
	}
	request := map[string]string{"table_id": t.id, "operation": operation}
	err := t.catalog.call(ctx, http.MethodPost, "/temporary-table-credentials", request, &answer)
	return keys.Keys{
		AccessKeyID: answer.AWS.ID, SecretAccessKey: answer.AWS.Secret, SessionToken: answer.AWS.Token,
		SASToken: answer.Azure.Token, BearerToken: cmp.Or(answer.Google.Token, answer.Entra.Token), Expires: expiry(answer.Expires),
	}, err
}

// borrowByName takes, of the credentials in the answer, those with the longest prefix of the table's location.
func (t *loans) borrowByName(ctx context.Context, operation string) (k keys.Keys, err error) {
	var answer struct {
		Credentials []struct {
			Prefix  string
			Expires int64 `json:"expiration-time-ms"`
			Config  map[string]string
		} `json:"storage-credentials"`
	}
	if err := t.catalog.get(ctx, t.name.deltaPath()+"/credentials", url.Values{"operation": {operation}}, &answer); err != nil {
		return k, err
	}
	asPrefix := func(location string) string {
		_, rest, _ := strings.Cut(location, "://")
		return strings.TrimRight(rest, "/") + "/"
	}
	longest := 0
	for _, c := range answer.Credentials {
		if prefix := asPrefix(c.Prefix); len(prefix) > longest && strings.HasPrefix(asPrefix(t.location), prefix) {
			longest, k = len(prefix), keys.Keys{
				AccessKeyID: c.Config["s3.access-key-id"], SecretAccessKey: c.Config["s3.secret-access-key"], SessionToken: c.Config["s3.session-token"],
				SASToken: c.Config["azure.sas-token"], BearerToken: c.Config["gcs.oauth-token"], Expires: expiry(c.Expires),
			}
		}
	}
	return k, nil
}

func expiry(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

// storeLocation spells the URI that a catalog has for a table as a user would: unescaped, and a file as a path.
func storeLocation(uri string) string {
	if unescaped, err := url.PathUnescape(uri); err == nil {
		uri = unescaped
	}
	if rest, ok := strings.CutPrefix(uri, "file:"); ok && strings.HasPrefix(rest, "/") {
		if path := strings.TrimPrefix(strings.TrimPrefix(rest, "//"), "localhost"); strings.HasPrefix(path, "/") {
			return path
		}
	}
	return uri
}
