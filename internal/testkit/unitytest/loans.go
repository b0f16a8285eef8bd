package unitytest

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

// SecretPrefix starts each lent secret.
const SecretPrefix = "LENT"

var secretPattern = regexp.MustCompile(SecretPrefix + `[A-Z2-7]{26}`)

// Loan is one set of credentials.
type Loan struct {
	Table     string
	Operation string // READ or READ_WRITE
	Secret    string

	location string
	expires  time.Time
}

func (l *Loan) cloud() string {
	scheme, _, _ := strings.Cut(l.location, "://")
	return strings.Replace(scheme, "abfss", "abfs", 1)
}

func (l *Loan) sas() string { return "sv=2024-08-04&sr=d&sig=" + l.Secret }

// lend answers with f, if the user has the right.
func (c *Catalog) lend(name string, table *Table, operation string, f func(*Loan) any) any {
	switch {
	case operation != "READ" && operation != "READ_WRITE":
		return invalid("Invalid operation: " + operation)
	case table.Denied:
		return denied("User does not have SELECT on Table '" + name + "'.")
	case table.ReadOnly && operation != "READ":
		return denied("User does not have MODIFY on Table '" + name + "'.")
	}
	l := &Loan{name, operation, SecretPrefix + rand.Text()[:26], table.Location, time.Now().Add(c.lifetime())}
	c.loans[l.Secret] = l
	return f(l)
}

// Loans returns all that have been made, by the time that they expire.
func (c *Catalog) Loans() []*Loan {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.loans), func(a, b *Loan) int { return a.expires.Compare(b.expires) })
}

// ExpireLoans ends all loans now, as a store whose clock is ahead would.
func (c *Catalog) ExpireLoans() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.loans {
		l.expires = time.Now()
	}
}

// Guard starts a proxy for a store that checks no credentials, and returns its URL. It passes on
// only what a loan allows, and fails the test if it is shown a login that is meant for the catalog.
func (c *Catalog) Guard(endpoint string) string {
	upstream, err := url.Parse(endpoint)
	testkit.Must(c.t, err)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status, code := c.admit(r); code != "" {
			testkit.RefuseS3(w, status, code)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	c.t.Cleanup(server.Close)
	return server.URL
}

// admit returns the error of S3 for a request that no loan allows.
func (c *Catalog) admit(r *http.Request) (status int, code string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	shown := fmt.Sprint(r.URL, " ", r.Header)
	if strings.Contains(shown, Token) || strings.Contains(shown, ClientSecret) {
		c.t.Errorf("the store was sent the catalog's login: %s", shown)
	}
	l := c.loans[secretPattern.FindString(shown)]
	switch status = http.StatusForbidden; {
	case l == nil, l.cloud() == "s3" && r.Header.Get("X-Amz-Security-Token") != l.Secret:
		code = "InvalidAccessKeyId"
	case time.Now().After(l.expires):
		status, code = http.StatusBadRequest, "ExpiredToken"
	case !l.covers(r), l.Operation == "READ" && r.Method != http.MethodGet && r.Method != http.MethodHead:
		code = "AccessDenied"
	default:
		return 0, ""
	}
	c.refusals = append(c.refusals, fmt.Sprintf("%s %s: %s", r.Method, r.URL.Path, code))
	return status, code
}

// covers reports whether a request's object, or the prefix of its listing, lies in the table.
func (l *Loan) covers(r *http.Request) bool {
	location, err := url.Parse(l.location)
	if err != nil {
		return false
	}
	query := r.URL.Query()
	return strings.Contains(r.URL.Path+"/"+query.Get("prefix")+query.Get("name"), strings.TrimSuffix(location.Path, "/")+"/")
}
