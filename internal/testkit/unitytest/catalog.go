// Package unitytest is a Unity Catalog server for tests, written from the API
// specifications of unitycatalog/unitycatalog, with that server's paging and errors.
// The store behind it admits only the credentials that it has lent.
package unitytest

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/internal/testkit"
)

// What the catalog accepts as a login.
const (
	Token        = "dapi-test-token"
	ClientID     = "test-client"
	ClientSecret = "test-client-secret"
)

// Table is a table or a view in the catalog.
type Table struct {
	// Type and Format are EXTERNAL and DELTA by default.
	Type, Format string
	Location     string
	// The user may not write to a ReadOnly table, sees a Denied one but gets no
	// credentials for it, and may not even see a Hidden one.
	ReadOnly, Denied, Hidden bool

	// CatalogManaged tables have a Latest version, and Commits that are not known to be published.
	CatalogManaged bool
	Latest         int64
	Commits        []Commit

	id string
}

// Commit is a ratified commit, whose File is in _delta_log/_staged_commits.
type Commit struct {
	Version int64
	File    string
	Size    int64
}

// Settings say how the server behaves.
type Settings struct {
	// Lifetime is that of lent credentials, and of the tokens for a client id. It is an hour by default.
	Lifetime time.Duration
	// NoDeltaAPI makes it a server from before that API. DeltaAPIOnly refuses
	// credentials for MANAGED tables in the main API, as a newer one may.
	NoDeltaAPI, DeltaAPIOnly bool
	// Intercept sees each request first, and reports whether it has answered it.
	Intercept func(http.ResponseWriter, *http.Request) bool
}

// Catalog is a server on loopback.
type Catalog struct {
	URL string
	// S3 is the bucket as reached with lent credentials.
	S3 testkit.S3

	t        testing.TB
	mu       sync.Mutex
	settings Settings
	tables   map[string]*Table          // by full name
	folders  map[string]map[string]bool // the names in the root, "", and in each catalog and schema
	tokens   map[string]time.Time       // when each expires
	loans    map[string]*Loan           // by secret
	requests []string
	refusals []string
}

// New starts an empty catalog whose tables lie in a bucket of testkit.FakeS3.
func New(t testing.TB, bucket testkit.S3) *Catalog {
	c := &Catalog{
		t: t, tables: map[string]*Table{}, folders: map[string]map[string]bool{"": {}},
		tokens: map[string]time.Time{Token: time.Now().AddDate(1, 0, 0)}, loans: map[string]*Loan{},
	}
	server := httptest.NewServer(c.api())
	t.Cleanup(server.Close)
	c.URL, c.S3 = server.URL, testkit.S3{Endpoint: c.Guard(bucket.Endpoint), Bucket: bucket.Bucket}
	return c
}

// Env returns the variables that lead deltafs and delta-rs to the catalog and its store. The store refuses the AWS keys in them.
func (c *Catalog) Env() []string {
	return append(c.S3.Env(), "DATABRICKS_HOST="+c.URL, "DATABRICKS_TOKEN="+Token, "DATABRICKS_CONFIG_FILE="+os.DevNull,
		"DATABRICKS_CLIENT_ID=", "DATABRICKS_CLIENT_SECRET=", "DATABRICKS_CONFIG_PROFILE=")
}

// Setenv puts Env in this process's environment, so the test cannot be parallel.
func (c *Catalog) Setenv(t testing.TB) {
	c.S3.Setenv(t)
	for _, variable := range c.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// Configure replaces the settings.
func (c *Catalog) Configure(settings Settings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings = settings
}

// AddFolder makes CATALOG or CATALOG.SCHEMA.
func (c *Catalog) AddFolder(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link(name)
}

func (c *Catalog) link(name string) {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		c.folders[strings.Join(parts[:i], ".")][part] = true
		if folder := strings.Join(parts[:i+1], "."); i < 2 && c.folders[folder] == nil {
			c.folders[folder] = map[string]bool{}
		}
	}
}

// Add makes the table CATALOG.SCHEMA.TABLE with a new id, in place of any that has the name.
func (c *Catalog) Add(name string, table Table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	table.id, table.Type, table.Format = uuid.NewString(), cmp.Or(table.Type, "EXTERNAL"), cmp.Or(table.Format, "DELTA")
	c.tables[name] = &table
	c.link(name)
}

// Update changes a table.
func (c *Catalog) Update(name string, change func(*Table)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c.tables[name])
}

// Drop removes a table.
func (c *Catalog) Drop(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	dot := strings.LastIndexByte(name, '.')
	delete(c.tables, name)
	delete(c.folders[name[:dot]], name[dot+1:])
}

// Take returns the requests since the last call, each a method and a path below the API's root.
func (c *Catalog) Take() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	requests := c.requests
	c.requests = nil
	return requests
}

// Refusals returns the requests that the store has refused, each with the reason.
func (c *Catalog) Refusals() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.refusals)
}

func (c *Catalog) lifetime() time.Duration { return cmp.Or(c.settings.Lifetime, time.Hour) }
