// Package s3 is the store for Amazon S3 and the services that are compatible
// with it. It is the only importer of the AWS SDK.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"golang.org/x/sync/singleflight"

	"github.com/deltafs/deltafs/internal/storage/stall"
)

const (
	defaultRegion = "us-east-1"
	// idleConnections covers the parallel reads of a log and of several files.
	idleConnections = 128
)

// Options adds to the standard AWS configuration.
type Options struct {
	// Endpoint is the URL of an S3-compatible service.
	Endpoint string
	// PathStyle puts the bucket in the URL's path rather than in its host.
	PathStyle bool
	// Anonymous sends requests unsigned.
	Anonymous bool
	// Patience is how long a call goes on trying. The default is DefaultPatience.
	Patience time.Duration
}

// bucket is what the stores of one bucket share.
type bucket struct {
	name        string
	api         *sdk.Client
	credentials *credentials // nil if anonymous
	region      atomic.Pointer[string]
	patience    time.Duration
	// awayUntil is when calls become patient again, after one has given up.
	awayUntil atomic.Pointer[time.Time]

	conditional atomic.Bool // whether the service is known to honour If-None-Match
	probes      singleflight.Group
	uploads     chan struct{} // one item for each part on its way
}

// New returns the store at bucket/prefix. It finds credentials, and asks the store nothing.
func New(ctx context.Context, location string, opts Options) (*Store, error) {
	name, prefix, err := parseLocation(location)
	if err != nil {
		return nil, err
	}
	cfg, err := loadConfig(ctx, opts.Anonymous)
	if err != nil {
		return nil, err
	}
	b := &bucket{name: name, patience: cmp.Or(opts.Patience, DefaultPatience), uploads: make(chan struct{}, partsInFlight)}
	b.region.Store(new(cmp.Or(cfg.Region, defaultRegion)))
	b.api = sdk.NewFromConfig(cfg, func(o *sdk.Options) {
		if opts.Endpoint != "" {
			o.BaseEndpoint = &opts.Endpoint
		}
		if !opts.Anonymous {
			b.credentials = newCredentials(cfg.Credentials)
			o.Credentials = b.credentials
		}
		o.UsePathStyle = opts.PathStyle
		o.HTTPClient = &stall.Client{Next: withMoreConnections(o.HTTPClient)}
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		o.Logger = logging.Nop{}
		// Many compatible services refuse the SDK's trailing checksums. All take Content-MD5.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	if err := checkEndpoint(b.api.Options().BaseEndpoint); err != nil {
		return nil, err
	}
	if b.credentials != nil {
		if err := b.credentials.check(ctx); err != nil {
			return nil, err
		}
	}
	return &Store{b, prefix}, nil
}

// parseLocation returns a prefix that is empty or ends in a slash.
func parseLocation(location string) (name, prefix string, err error) {
	name, rest, _ := strings.Cut(location, "/")
	switch {
	case name == "":
		return "", "", errors.New("the URL names no bucket: write s3://BUCKET/PREFIX")
	case strings.ContainsAny(name, "@:") || strings.Contains(name, "\\"):
		return "", "", errors.New("an s3:// URL holds only a bucket and a prefix: " +
			"give credentials in the environment or a profile, and a host with --s3-endpoint")
	}
	for element := range strings.SplitSeq(rest, "/") {
		if element == "." || element == ".." {
			return "", "", fmt.Errorf("s3://%s: a prefix may not contain %q", location, element)
		} else if element != "" {
			prefix += element + "/"
		}
	}
	return name, prefix, nil
}

// checkEndpoint does not repeat the endpoint, which may hold a password.
func checkEndpoint(endpoint *string) error {
	if endpoint == nil {
		return nil
	}
	u, err := url.Parse(*endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return errors.New("the S3 endpoint must have the form https://HOST[:PORT] or http://HOST[:PORT]")
	}
	return nil
}

func withMoreConnections(client sdk.HTTPClient) sdk.HTTPClient {
	buildable, ok := client.(*awshttp.BuildableClient)
	if !ok {
		return client
	}
	return buildable.WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost = idleConnections, idleConnections
	})
}

// inRegion directs a request to where the bucket was last said to be.
func (b *bucket) inRegion(o *sdk.Options) { o.Region = *b.region.Load() }
