package testkit

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// The account that Azurite comes with. Its key is public.
const (
	AzureAccount = "devstoreaccount1"
	AzureKey     = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

// Cloud is a new, empty container or bucket on a loopback emulator of Azure or Google Cloud.
type Cloud struct {
	Endpoint string
	Bucket   string
	azure    bool
}

// Azurite makes a container on the server at DELTAFS_TEST_AZURITE, and skips the test if there is none.
func Azurite(t testing.TB) Cloud {
	t.Helper()
	c := newCloud(t, "DELTAFS_TEST_AZURITE", true)
	container := "/" + AzureAccount + "/" + c.Bucket + "?restype=container"
	Must(t, c.request(http.MethodPut, container, nil))
	t.Cleanup(func() { _ = c.request(http.MethodDelete, container, nil) })
	return c
}

// FakeGCS makes a bucket on the fake-gcs-server at DELTAFS_TEST_GCS, and skips the test if there is none.
func FakeGCS(t testing.TB) Cloud {
	t.Helper()
	c := newCloud(t, "DELTAFS_TEST_GCS", false)
	Must(t, c.request(http.MethodPost, "/storage/v1/b", fmt.Appendf(nil, `{"name":%q}`, c.Bucket)))
	return c
}

func newCloud(t testing.TB, variable string, azure bool) Cloud {
	t.Helper()
	endpoint := os.Getenv(variable)
	if endpoint == "" {
		Skip(t, "needs %s, the URL of an emulator such as .ci/emulators.sh starts", variable)
	}
	return Cloud{strings.TrimSuffix(endpoint, "/"), "test-" + strings.ToLower(rand.Text()[:12]), azure}
}

// URL returns the abfss:// or gs:// URL of a prefix.
func (c Cloud) URL(prefix string) string {
	if c.azure {
		return "abfss://" + path.Join(c.Bucket+"@"+AzureAccount+".dfs.core.windows.net", prefix)
	}
	return "gs://" + path.Join(c.Bucket, prefix)
}

// Env returns the variables that lead deltafs, and for Azure delta-rs, to this server and to no other.
func (c Cloud) Env() []string {
	if !c.azure {
		return []string{"STORAGE_EMULATOR_HOST=" + c.Endpoint}
	}
	return []string{
		"AZURE_STORAGE_CONNECTION_STRING=AccountName=" + AzureAccount + ";AccountKey=" + AzureKey + ";BlobEndpoint=" + c.Endpoint + "/" + AzureAccount,
		"AZURE_STORAGE_USE_EMULATOR=true", "AZURITE_BLOB_STORAGE_URL=" + c.Endpoint,
		"AZURE_STORAGE_ACCOUNT_NAME=" + AzureAccount, "AZURE_STORAGE_ACCOUNT_KEY=" + AzureKey,
	}
}

// Setenv puts Env in this process's environment, so the test cannot be parallel.
func (c Cloud) Setenv(t testing.TB) {
	for _, variable := range c.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// Upload copies the files under dir to prefix.
func (c Cloud) Upload(t testing.TB, dir, prefix string) {
	t.Helper()
	uploadDir(t, dir, func(name string, data []byte) error {
		key := path.Join(prefix, name)
		if c.azure {
			return c.request(http.MethodPut, "/"+AzureAccount+"/"+c.Bucket+"/"+url.PathEscape(key), data)
		}
		return c.request(http.MethodPost, "/upload/storage/v1/b/"+c.Bucket+"/o?uploadType=media&name="+url.QueryEscape(key), data)
	})
}

func (c Cloud) request(method, target string, body []byte) error {
	request, err := http.NewRequest(method, c.Endpoint+target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if c.azure {
		request.Header.Set("X-Ms-Blob-Type", "BlockBlob")
		request.Header.Set("X-Ms-Version", "2025-01-05")
		signForAzure(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, target, response.Status, answer)
	}
	return err
}

// signForAzure signs a request with the account's shared key.
func signForAzure(request *http.Request) {
	header, length := request.Header, ""
	header.Set("X-Ms-Date", time.Now().UTC().Format(http.TimeFormat))
	if request.ContentLength > 0 {
		length = strconv.FormatInt(request.ContentLength, 10)
	}
	lines := []string{
		request.Method, "", "", length, header.Get("Content-MD5"), header.Get("Content-Type"), "", "",
		header.Get("If-Match"), header.Get("If-None-Match"), "", header.Get("Range"),
	}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if strings.HasPrefix(name, "X-Ms-") {
			lines = append(lines, strings.ToLower(name)+":"+header.Get(name))
		}
	}
	lines = append(lines, "/"+AzureAccount+request.URL.EscapedPath())
	query := request.URL.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		lines = append(lines, strings.ToLower(name)+":"+query.Get(name))
	}
	key, _ := base64.StdEncoding.DecodeString(AzureKey)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(strings.Join(lines, "\n")))
	header.Set("Authorization", "SharedKey "+AzureAccount+":"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

// Proxy starts a proxy for the server, and returns the bucket as reached through it.
func (c Cloud) Proxy(t testing.TB) (*Proxy, Cloud) {
	api := gcsAPI
	if c.azure {
		api = azureAPI
	}
	p, endpoint := startProxy(t, c.Endpoint, api)
	return p, Cloud{endpoint, c.Bucket, c.azure}
}

var azureAPI = api{
	describe: func(r *http.Request) Request {
		query, elements := r.URL.Query(), strings.SplitN(r.URL.Path, "/", 4)
		switch {
		case query.Get("comp") == "list":
			return Request{Operation: "LIST", Key: query.Get("prefix")}
		case query.Has("comp"):
			return Request{r.Method, elements[len(elements)-1], r.URL.RawQuery}
		}
		return Request{r.Method, elements[len(elements)-1], r.Header.Get("X-Ms-Range")}
	},
	// Azurite ignores startFrom, and is slow to list a whole log. Its markers are names.
	adapt: func(r *http.Request) bool {
		from := r.URL.Query().Get("startFrom")
		if from != "" {
			r.URL.RawQuery += "&marker=" + url.QueryEscape(from[:len(from)-1])
		}
		return from != ""
	},
	pageSize:      "maxresults",
	dropCondition: func(r *http.Request) { r.Header.Del("If-None-Match") },
	sign:          signForAzure,
	conflict:      func(w http.ResponseWriter) { RefuseAzure(w, http.StatusInternalServerError, "OperationTimedOut") },
	unavailable:   func(w http.ResponseWriter) { RefuseAzure(w, http.StatusServiceUnavailable, "ServerBusy") },
}

var gcsAPI = api{
	describe: func(r *http.Request) Request {
		query := r.URL.Query()
		switch _, key, named := strings.Cut(r.URL.Path, "/o/"); {
		case named:
			return Request{r.Method, key, r.Header.Get("Range")}
		case r.Method == http.MethodGet:
			return Request{Operation: "LIST", Key: query.Get("prefix")}
		}
		return Request{r.Method, query.Get("name"), r.Header.Get("Content-Range")}
	},
	pageSize: "maxResults",
	dropCondition: func(r *http.Request) {
		query := r.URL.Query()
		query.Del("ifGenerationMatch")
		r.URL.RawQuery = query.Encode()
	},
	sign: func(*http.Request) {},
	conflict: func(w http.ResponseWriter) {
		RefuseGCS(w, http.StatusTooManyRequests, "rateLimitExceeded", "Refused by the test.")
	},
	unavailable: func(w http.ResponseWriter) {
		RefuseGCS(w, http.StatusServiceUnavailable, "backendError", "Refused by the test.")
	},
}

// RefuseAzure answers a request with one of Azure's errors.
func RefuseAzure(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "\ufeff<?xml version=\"1.0\" encoding=\"utf-8\"?><Error><Code>%s</Code><Message>Refused by the test.\nRequestId:1</Message></Error>", code)
}

// RefuseGCS answers a request with one of Google's errors.
func RefuseGCS(w http.ResponseWriter, status int, reason, message string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"error":{"code":%d,"message":%q,"errors":[{"reason":%q}]}}`, status, message, reason)
}
