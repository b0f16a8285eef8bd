// Package s3 is the store for Amazon S3 and the services that are compatible
// with it. It is the only importer of the AWS SDK.
package s3

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/deltafs/deltafs/internal/storage/keys"
	"github.com/deltafs/deltafs/internal/storage/remote"
	"github.com/deltafs/deltafs/internal/storage/stall"
)

const defaultRegion = "us-east-1"

// Options has the fields of engine.S3Options, and is an alias so that one can be assigned to the other.
type Options = struct {
	Endpoint      string
	PathStyle     bool
	Anonymous     bool
	RequesterPays bool
}

// Query spells the options as the query of a URL, with the endpoint of the environment if they have none.
func Query(opts Options) string {
	var query []string
	if endpoint := cmp.Or(opts.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")); endpoint != "" {
		query = append(query, remote.EndpointQuery(endpoint))
	}
	if opts.PathStyle {
		query = append(query, "path-style")
	}
	if opts.Anonymous {
		query = append(query, "anonymous")
	}
	if opts.RequesterPays {
		query = append(query, "requester-pays")
	}
	return strings.Join(query, "&")
}

// ParseQuery undoes Query.
func ParseQuery(query url.Values) Options {
	return Options{
		Endpoint: query.Get("endpoint"), PathStyle: query.Has("path-style"),
		Anonymous: query.Has("anonymous"), RequesterPays: query.Has("requester-pays"),
	}
}

// bucket implements remote.Service.
type bucket struct {
	name        string
	api         *sdk.Client
	credentials provider // nil if anonymous
	region      atomic.Pointer[string]
}

// New returns the store at bucket/prefix. It finds credentials, and asks the store nothing.
func New(ctx context.Context, location string, opts Options) (*remote.Store, error) {
	return NewWithKeys(ctx, location, opts, nil, nil)
}

// NewWithKeys is New with the credentials of source, unless that is nil.
func NewWithKeys(ctx context.Context, location string, opts Options, source keys.Source, clients *remote.Clients) (*remote.Store, error) {
	name, prefix, _ := strings.Cut(location, "/")
	switch {
	case name == "":
		return nil, errors.New("the URL names no bucket: write s3://BUCKET/PREFIX")
	case strings.ContainsAny(name, `@:\`):
		return nil, errors.New("an s3:// URL holds only a bucket and a prefix: " +
			"give credentials in the environment or a profile, and a host with --s3-endpoint")
	case opts.Anonymous && opts.RequesterPays:
		return nil, errors.New("an anonymous request has no requester to pay for it")
	}
	b := &bucket{name: name}
	store, err := remote.New(b, "s3://"+name, prefix)
	if err != nil {
		return nil, err
	}
	cfg, err := loadConfig(ctx, opts.Anonymous || source != nil)
	if err != nil {
		return nil, err
	}
	switch {
	case opts.Anonymous:
	case source != nil:
		b.credentials = supplied{keys.NewCache(source)}
	default:
		b.credentials = newCredentials(cfg)
	}
	b.region.Store(new(cmp.Or(cfg.Region, defaultRegion)))
	b.api = sdk.NewFromConfig(cfg, func(o *sdk.Options) {
		if opts.Endpoint != "" {
			o.BaseEndpoint = &opts.Endpoint
		}
		if b.credentials != nil {
			o.Credentials = b.credentials
		}
		if opts.RequesterPays {
			o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue("X-Amz-Request-Payer", "requester"))
		}
		o.UsePathStyle = opts.PathStyle
		o.HTTPClient = clients.Get("s3", func() *stall.Client { return &stall.Client{Next: withMoreConnections(o.HTTPClient)} })
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		o.Logger = logging.Nop{}
		// Many compatible services refuse the SDK's trailing checksums. All take Content-MD5.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	if err := checkEndpoint(b.api.Options().BaseEndpoint); err != nil {
		return nil, err
	}
	if chain, ok := b.credentials.(*credentials); ok {
		if err := chain.check(ctx); err != nil {
			return nil, err
		}
	}
	return store, nil
}

// checkEndpoint does not repeat the endpoint, which may hold a password.
func checkEndpoint(endpoint *string) error {
	if endpoint != nil && !remote.IsEndpoint(*endpoint) {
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
		t.MaxIdleConns, t.MaxIdleConnsPerHost = remote.IdleConnections, remote.IdleConnections
	})
}

// Keys implements remote.Keyed. New has already waited for the standard chain.
func (b *bucket) Keys() *keys.Cache {
	own, _ := b.credentials.(supplied)
	return own.cache
}

// inRegion directs a request to where the bucket was last said to be.
func (b *bucket) inRegion(o *sdk.Options) { o.Region = *b.region.Load() }
