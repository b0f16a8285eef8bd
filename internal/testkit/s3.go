package testkit

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/xml"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"golang.org/x/sync/errgroup"
)

// The keys and the region of every test server. .ci/minio.sh has them too.
const (
	S3AccessKey = "deltafs-test"
	S3SecretKey = "deltafs-test-secret"
	s3Region    = "us-east-1"
)

// S3 is a new, empty bucket on a loopback server.
type S3 struct {
	Endpoint string
	Bucket   string
}

// FakeS3 starts a server in this process. It checks no signature, and dates
// objects in whole seconds, as Amazon S3 does.
func FakeS3(t testing.TB) S3 {
	t.Helper()
	backend := s3mem.New(s3mem.WithTimeSource(wholeSeconds{}))
	server := httptest.NewServer(gofakes3.New(backend, gofakes3.WithoutVersioning()).Server())
	t.Cleanup(server.Close)
	return newBucket(t, server.URL)
}

type wholeSeconds struct{}

func (wholeSeconds) Now() time.Time                  { return time.Now().UTC().Truncate(time.Second) }
func (wholeSeconds) Since(t time.Time) time.Duration { return time.Since(t) }

// MinIO makes a bucket on the server at DELTAFS_TEST_MINIO, and skips the test if there is none.
func MinIO(t testing.TB) S3 {
	t.Helper()
	endpoint := os.Getenv("DELTAFS_TEST_MINIO")
	if endpoint == "" {
		Skip(t, "needs DELTAFS_TEST_MINIO, the URL of a MinIO server such as .ci/minio.sh starts")
	}
	s := newBucket(t, endpoint)
	t.Cleanup(func() { _, _ = s.request(http.MethodDelete, "", nil, nil, "X-Minio-Force-Delete", "true") })
	return s
}

func newBucket(t testing.TB, endpoint string) S3 {
	t.Helper()
	s := S3{Endpoint: strings.TrimSuffix(endpoint, "/"), Bucket: "test-" + strings.ToLower(rand.Text()[:12])}
	s.Put(t, "", nil)
	return s
}

// URL returns the s3:// URL of a prefix.
func (s S3) URL(prefix string) string { return "s3://" + path.Join(s.Bucket, prefix) }

// Env returns the variables that lead deltafs and delta-rs to this server, and to no other.
func (s S3) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.Endpoint, "AWS_ENDPOINT_URL_S3=" + s.Endpoint, "AWS_REGION=" + s3Region,
		"AWS_ACCESS_KEY_ID=" + S3AccessKey, "AWS_SECRET_ACCESS_KEY=" + S3SecretKey,
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ALLOW_HTTP=true",
	}
}

// Setenv puts Env in this process's environment, so the test cannot be parallel.
func (s S3) Setenv(t testing.TB) {
	for _, name := range []string{"AWS_PROFILE", "AWS_SESSION_TOKEN"} {
		t.Setenv(name, "")
		_ = os.Unsetenv(name)
	}
	for _, variable := range s.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// Python runs a script as the function Python does, with Env set.
func (s S3) Python(t testing.TB, script string, args ...string) string {
	t.Helper()
	return Python(t, fmt.Sprintf("import os\nos.environ.update(v.split('=', 1) for v in %q.split())\n%s",
		strings.Join(s.Env(), " "), script), args...)
}

// Put sets an object.
func (s S3) Put(t testing.TB, key string, data []byte) {
	t.Helper()
	s.mustRequest(t, http.MethodPut, key, nil, data)
}

// Get returns an object.
func (s S3) Get(t testing.TB, key string) []byte {
	t.Helper()
	return s.mustRequest(t, http.MethodGet, key, nil, nil)
}

// Delete removes every object whose key starts with prefix.
func (s S3) Delete(t testing.TB, prefix string) {
	t.Helper()
	for _, key := range s.Keys(t, prefix) {
		s.mustRequest(t, http.MethodDelete, key, nil, nil)
	}
}

// Keys returns the keys that start with prefix, in order.
func (s S3) Keys(t testing.TB, prefix string) (keys []string) {
	t.Helper()
	for query := (url.Values{"list-type": {"2"}, "prefix": {prefix}}); ; query.Set("start-after", keys[len(keys)-1]) {
		var page struct {
			Keys        []string `xml:"Contents>Key"`
			IsTruncated bool
		}
		Must(t, xml.Unmarshal(s.mustRequest(t, http.MethodGet, "", query, nil), &page))
		if keys = append(keys, page.Keys...); !page.IsTruncated {
			return keys
		}
	}
}

// OpenUploads returns the number of multipart uploads that are neither completed nor aborted.
func (s S3) OpenUploads(t testing.TB) int {
	t.Helper()
	return bytes.Count(s.mustRequest(t, http.MethodGet, "", url.Values{"uploads": {""}}, nil), []byte("<Upload>"))
}

// Upload copies the files under dir to prefix.
func (s S3) Upload(t testing.TB, dir, prefix string) {
	t.Helper()
	uploadDir(t, dir, func(name string, data []byte) error {
		return ErrOf(s.request(http.MethodPut, path.Join(prefix, name), nil, data))
	})
}

func uploadDir(t testing.TB, dir string, put func(name string, data []byte) error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	files := os.DirFS(dir)
	walkErr := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			group.Go(func() error {
				data, err := fs.ReadFile(files, name)
				if err == nil {
					err = put(name, data)
				}
				return err
			})
		}
		return err
	})
	if err := group.Wait(); err != nil || walkErr != nil {
		t.Fatalf("upload %s: %v, %v", dir, walkErr, err)
	}
}

func (s S3) mustRequest(t testing.TB, method, key string, query url.Values, body []byte) []byte {
	t.Helper()
	answer, err := s.request(method, key, query, body)
	Must(t, err)
	return answer
}

func (s S3) request(method, key string, query url.Values, body []byte, header ...string) ([]byte, error) {
	address := s.Endpoint + "/" + s.Bucket + "/" + httpbinding.EscapePath(key, false) + "?" + query.Encode()
	request, err := http.NewRequest(method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	sign(request)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, address, response.Status, answer)
	}
	return answer, err
}

func sign(request *http.Request) {
	const payload = "UNSIGNED-PAYLOAD"
	request.Header.Set("X-Amz-Content-Sha256", payload)
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	keys := aws.Credentials{AccessKeyID: S3AccessKey, SecretAccessKey: S3SecretKey}
	_ = signer.SignHTTP(context.Background(), keys, request, payload, "s3", s3Region, time.Now()) // the server reports a failure
}
