// Package azure is the store for Azure Blob Storage, Data Lake Storage Gen2 and
// OneLake, all through the Blob API. It is the only importer of the Azure SDK.
package azure

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	sdk "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/deltafs/deltafs/internal/storage/keys"
	"github.com/deltafs/deltafs/internal/storage/remote"
	"github.com/deltafs/deltafs/internal/storage/stall"
)

// Options has the fields of engine.AzureOptions, and is an alias so that one can be assigned to the other.
type Options = struct{ Endpoint string }

// container implements remote.Service.
type container struct {
	location
	url    *url.URL
	keys   *keys.Cache
	origin string // of the keys, unless a program or a catalog gives them
	http   *stall.Client
	latest atomic.Pointer[client]
}

// client is the SDK's, for one set of keys.
type client struct {
	keys keys.Keys
	api  *sdk.Client
}

// New returns the store at a URL less its scheme, without I/O. If source is
// nil, credentials come from the environment, or else from the SDK's chain.
func New(text string, opts Options, source keys.Source, clients *remote.Clients) (*remote.Store, error) {
	env, err := readEnvironment()
	if err != nil {
		return nil, err
	}
	l, err := parseLocation(text, env)
	if err != nil {
		return nil, err
	}
	endpoint := env.endpoint(l, opts)
	if holdsSignature(l.path) {
		return nil, errors.New("the URL holds a shared access signature: give it in AZURE_STORAGE_SAS_TOKEN")
	} else if !remote.IsEndpoint(endpoint) {
		return nil, errors.New("the Azure endpoint must have the form https://HOST[:PORT][/ACCOUNT]")
	}
	fixed, origin := env.keys(l)
	switch {
	case source != nil:
		origin = ""
	case fixed != (keys.Keys{}):
		source = func(context.Context) (keys.Keys, error) { return fixed, nil }
	default:
		source = func(ctx context.Context) (keys.Keys, error) { return l.signIn(ctx, origin) }
	}
	c := &container{location: l, origin: origin, keys: keys.NewCache(source), http: clients.Get("azure", remote.NewClient)}
	if c.url, err = url.Parse(strings.TrimSuffix(endpoint, "/") + "/" + url.PathEscape(l.container)); err != nil {
		return nil, err
	}
	return remote.New(c, l.root(), l.path)
}

// signIn gets a token from the SDK's chain: a service principal, a workload or managed identity, or the Azure CLI.
func (l location) signIn(ctx context.Context, origin string) (keys.Keys, error) {
	var opts azidentity.DefaultAzureCredentialOptions
	opts.Cloud = map[string]cloud.Configuration{"core.usgovcloudapi.net": cloud.AzureGovernment, "core.chinacloudapi.cn": cloud.AzureChina}[l.suffix]
	chain, err := azidentity.NewDefaultAzureCredential(&opts)
	if err != nil {
		return keys.Keys{}, err
	}
	token, err := chain.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}})
	if err != nil {
		return keys.Keys{}, fmt.Errorf("for the account %s, run az login, or set AZURE_STORAGE_CONNECTION_STRING, "+
			"AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN; tried %s: %w", l.account, origin, err)
	}
	return keys.Keys{BearerToken: token.Token, Expires: token.ExpiresOn}, nil
}

// Keys implements remote.Keyed.
func (c *container) Keys() *keys.Cache { return c.keys }

// api returns a client that has the current keys.
func (c *container) api(ctx context.Context) (*sdk.Client, error) {
	k, err := c.keys.Get(ctx)
	if err != nil {
		return nil, err
	}
	if latest := c.latest.Load(); latest != nil && latest.keys == k {
		return latest.api, nil
	}
	api, err := c.newClient(k)
	if err != nil {
		return nil, remote.Permanent{Err: err}
	}
	c.latest.Store(&client{k, api})
	return api, nil
}

func (c *container) newClient(k keys.Keys) (*sdk.Client, error) {
	opts := new(sdk.ClientOptions)
	opts.Retry.MaxRetries, opts.PerCallPolicies = -1, []policy.Policy{startFrom{}}
	switch {
	case k.AccountKey != "":
		key, err := sdk.NewSharedKeyCredential(c.account, k.AccountKey)
		if err != nil {
			return nil, errors.New("the account key is not in base64")
		}
		opts.Transport = c.http
		return sdk.NewClientWithSharedKeyCredential(c.url.String(), key, opts)
	case k.SASToken != "":
		signature := strings.TrimPrefix(strings.TrimSpace(k.SASToken), "?")
		if _, err := url.ParseQuery(signature); err != nil || strings.ContainsFunc(signature, func(r rune) bool { return r <= ' ' || r == '#' }) {
			return nil, errors.New("the shared access signature is not the query of a URL")
		}
		opts.Transport = authorizer{next: c.http, signature: signature}
	case k.BearerToken == "":
		return nil, errors.New("the credentials have no AccountKey, SASToken or BearerToken")
	case c.url.Scheme != "https" && c.url.Hostname() != "localhost" && !net.ParseIP(c.url.Hostname()).IsLoopback():
		return nil, errors.New("a bearer token is sent only over HTTPS")
	default:
		opts.Transport = authorizer{next: c.http, token: k.BearerToken}
	}
	return sdk.NewClientWithNoCredential(c.url.String(), opts)
}

// authorizer adds a signature or a token beneath the SDK, whose errors and logs then cannot show it.
type authorizer struct {
	next             *stall.Client
	signature, token string
}

func (a authorizer) Do(request *http.Request) (*http.Response, error) {
	signed := request.Clone(request.Context())
	if a.token != "" {
		signed.Header.Set("Authorization", "Bearer "+a.token)
	} else {
		signed.URL.RawQuery = strings.TrimPrefix(signed.URL.RawQuery+"&"+a.signature, "&")
	}
	response, err := a.next.Do(signed)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		failed.URL = request.URL.String()
	} else if err == nil {
		response.Request = request
	}
	return response, err
}
