package unity

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/unitytest"
)

var (
	withToken  = Options{Token: unitytest.Token}
	withSecret = Options{ClientID: unitytest.ClientID, ClientSecret: unitytest.ClientSecret}
)

// newRoot returns a fake that has the schema main.sales, and its root, which opens no table.
func newRoot(t *testing.T, opts Options) (*unitytest.Catalog, *Store) {
	fake := unitytest.New(t, testkit.FakeS3(t))
	fake.AddFolder("main.sales")
	opts.Host = fake.URL
	root, err := New("", opts, nil)
	testkit.Must(t, err)
	return fake, root
}

func names(t *testing.T, s storage.Store, dir string) (names []string, err error) {
	for info, err := range s.List(t.Context(), dir, "") {
		if err != nil {
			return nil, err
		}
		names = append(names, info.Name)
	}
	return slices.Sorted(slices.Values(names)), nil
}

func intercept(fake *unitytest.Catalog, f func(http.ResponseWriter, *http.Request) bool) {
	fake.Configure(unitytest.Settings{Intercept: f})
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got %v; want an error with %q", err, phrase)
	}
}

func TestListingGoesPastEmptyPagesAndAnswersLookups(t *testing.T) {
	fake, root := newRoot(t, withToken)
	var want []string
	for i := range 400 {
		name, hidden := fmt.Sprintf("t%03d", i), i >= 90 && i < 310
		if fake.Add("main.sales."+name, unitytest.Table{Hidden: hidden}); !hidden {
			want = append(want, name)
		}
	}
	if got, err := names(t, root, "main/sales"); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v", got, err)
	}
	fake.Take()
	for _, name := range want {
		testkit.Must(t, testkit.ErrOf(root.Stat(t.Context(), "main/sales/"+name)))
	}
	for _, name := range []string{".git", "main.sales", "main/sales/t000/x", "main/a b", "main/\xff"} {
		if _, err := root.Stat(t.Context(), name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q: %v", name, err)
		}
	}
	if requests := fake.Take(); len(requests) > 0 {
		t.Errorf("lookups made the requests %q", requests)
	}
	if _, err := root.Stat(t.Context(), "main/sales/t000?x"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a name was not escaped: %v", err)
	}
}

func TestRedirectsStayOnTheCatalogsHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another server was sent %s %v", r.URL, r.Header)
	}))
	defer other.Close()
	for _, opts := range []Options{withToken, withSecret} {
		fake, root := newRoot(t, opts)
		for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
			intercept(fake, func(w http.ResponseWriter, r *http.Request) bool {
				http.Redirect(w, r, other.URL+r.URL.RequestURI(), status)
				return true
			})
			wantError(t, testkit.ErrOf(names(t, root, "")), "redirect to "+other.URL)
		}
		intercept(fake, func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Query().Has("moved") {
				return false
			}
			http.Redirect(w, r, r.URL.Path+"?moved", http.StatusTemporaryRedirect)
			return true
		})
		if got, err := names(t, root, ""); err != nil || len(got) != 1 {
			t.Errorf("after a redirect on the same host: %q, %v", got, err)
		}
	}
}

func TestClientSecretSignsInAgainWhenDueOrRefused(t *testing.T) {
	fake, root := newRoot(t, withSecret)
	wantRequests := func(want string) {
		t.Helper()
		testkit.Must(t, testkit.ErrOf(names(t, root, "")))
		if got := strings.Join(fake.Take(), ", "); got != want {
			t.Fatalf("got %s; want %s", got, want)
		}
	}
	wantRequests("POST /oidc/v1/token, GET /catalogs")
	wantRequests("GET /catalogs")
	fake.RevokeTokens()
	fake.Configure(unitytest.Settings{Lifetime: time.Second})
	wantRequests("GET /catalogs, POST /oidc/v1/token, GET /catalogs")
	time.Sleep(800 * time.Millisecond)
	fake.Configure(unitytest.Settings{})
	wantRequests("POST /oidc/v1/token, GET /catalogs")

	_, root = newRoot(t, Options{ClientID: unitytest.ClientID, ClientSecret: "wrong"})
	wantError(t, testkit.ErrOf(names(t, root, "")), "invalid_client")
}

func TestPassingFaultsAreRetried(t *testing.T) {
	fake, root := newRoot(t, withToken)
	root.catalog.retryTime = defaultRetryTime / 2 // for shorter pauses
	var n atomic.Int32
	intercept(fake, func(w http.ResponseWriter, _ *http.Request) bool {
		switch n.Add(1) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, `{"catalogs": []}`)
		case 4:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			return false
		}
		return true
	})
	start := time.Now()
	if got, err := names(t, root, ""); err != nil || len(got) != 1 || time.Since(start) < time.Second {
		t.Fatalf("got %q, %v after %v", got, err, time.Since(start))
	}
}

func TestBadAnswersAreErrorsWithoutTheToken(t *testing.T) {
	for phrase, answer := range map[string]func(http.ResponseWriter, *http.Request){
		"not in Unity Catalog's format": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
		"do not come to an end":         func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"next_page_token": "a"}`) },
		"one redirect after another":    func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) },
		"cannot be reached":             func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"answers 502":                   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"(BAD: Bearer ***)": func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error_code": "BAD", "message": %q}`, r.Header.Get("Authorization"))
		},
	} {
		t.Run(phrase, func(t *testing.T) {
			t.Parallel()
			fake, root := newRoot(t, withToken)
			if phrase == "cannot be reached" || phrase == "answers 502" {
				root.catalog.retryTime = 400 * time.Millisecond
			}
			intercept(fake, func(w http.ResponseWriter, r *http.Request) bool {
				answer(w, r)
				return true
			})
			wantError(t, testkit.ErrOf(names(t, root, "")), phrase)
		})
	}
}

func FuzzNameSurvivesItsURL(f *testing.F) {
	for _, seed := range []string{"", "a", "a.b/c/", "a..b", "a.b.c.d", "me:secret@host", "é.%2F"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := parseName(text)
		if err != nil {
			return
		}
		dir, ok := Below("", strings.TrimPrefix(n.url(), "uc://"))
		if !ok || Join("", dir) != n.url() || len(n) > tableDepth {
			t.Fatalf("%q is %q, and then %q", text, n.url(), dir)
		}
	})
}
