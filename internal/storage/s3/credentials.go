package s3

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"

	"github.com/deltafs/deltafs/internal/storage/keys"
	"github.com/deltafs/deltafs/internal/storage/remote"
)

const (
	// renewEarly is how long before their expiry credentials are renewed.
	renewEarly = time.Minute
	// reloadInterval keeps a burst of refusals from reloading the configuration once each.
	reloadInterval = time.Second
	// credentialsTimeout bounds the first search, which may run a program that asks the user.
	credentialsTimeout = 2 * time.Minute
)

func loadConfig(ctx context.Context, anonymous bool) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{
		config.WithLogger(logging.Nop{}),
		config.WithDefaultRegion(defaultRegion),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewEarly }),
	}
	if anonymous {
		options = append(options, config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return cfg, fmt.Errorf("the AWS configuration: %w", err)
	}
	return cfg, nil
}

// provider gives the SDK its credentials.
type provider interface {
	aws.CredentialsProvider
	// reload follows a refusal.
	reload(context.Context)
}

// supplied is a caller's own credentials.
type supplied struct{ cache *keys.Cache }

// Retrieve implements aws.CredentialsProvider.
func (s supplied) Retrieve(ctx context.Context) (aws.Credentials, error) {
	k, err := s.cache.Get(ctx)
	if err == nil && (k.AccessKeyID == "" || k.SecretAccessKey == "") {
		err = remote.Permanent{Err: errors.New("the credentials have no AccessKeyID and SecretAccessKey")}
	}
	return aws.Credentials{AccessKeyID: k.AccessKeyID, SecretAccessKey: k.SecretAccessKey, SessionToken: k.SessionToken}, err
}

func (s supplied) reload(context.Context) { s.cache.Refuse() }

// credentials is the standard chain, which renews what it knows will expire.
// Keys in a file carry no expiry, so the chain is built anew when they are refused.
type credentials struct {
	chain atomic.Pointer[aws.CredentialsProvider]

	mu       sync.Mutex
	reloaded time.Time
}

func newCredentials(cfg aws.Config) *credentials {
	c := new(credentials)
	c.chain.Store(&cfg.Credentials)
	return c
}

// Retrieve implements aws.CredentialsProvider.
func (c *credentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	return (*c.chain.Load()).Retrieve(ctx)
}

func (c *credentials) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, credentialsTimeout)
	defer cancel()
	if _, err := c.Retrieve(ctx); err != nil {
		return fmt.Errorf("no AWS credentials (set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; "+
			"for a public bucket, use --s3-anonymous): %w", err)
	}
	return nil
}

func (c *credentials) reload(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.reloaded) < reloadInterval {
		return
	}
	if cfg, err := loadConfig(ctx, false); err == nil {
		c.chain.Store(&cfg.Credentials)
	}
	c.reloaded = time.Now()
}
