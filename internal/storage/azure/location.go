package azure

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/storage/keys"
	"github.com/deltafs/deltafs/internal/storage/remote"
)

const (
	publicSuffix = "core.windows.net"
	fabricSuffix = "fabric.microsoft.com"
	// The emulator's account, which Microsoft publishes.
	developmentStorage = "AccountName=devstoreaccount1;BlobEndpoint=http://127.0.0.1:10000/devstoreaccount1;" +
		"AccountKey=Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

// suffixes are Microsoft's own domains. A URL alone sends credentials nowhere else.
var suffixes = []string{publicSuffix, "core.usgovcloudapi.net", "core.chinacloudapi.cn", fabricSuffix}

// location is a parsed URL.
type location struct{ container, account, suffix, path string }

// root spells the container's URL in the one way that Store.URL does.
func (l location) root() string {
	return "abfss://" + l.container + "@" + l.account + ".dfs." + l.suffix
}

// parseLocation reads CONTAINER@HOST/PATH, or CONTAINER/PATH in the environment's
// account. Its errors do not repeat the text, which may hold a secret.
func parseLocation(text string, env environment) (location, error) {
	authority, path, _ := strings.Cut(text, "/")
	container, host, hasHost := strings.Cut(authority, "@")
	l := location{container: container, path: path}
	_, misplacedHost := cutHost(container)
	switch {
	case misplacedHost != "" && !hasHost:
		return l, errors.New("the container comes before the host: write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH")
	case container == "" || container == "." || container == ".." || strings.ContainsAny(authority, `:\?#`):
		return l, errors.New("an Azure URL has the form abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH or az://CONTAINER/PATH, and holds no credentials")
	case !hasHost:
		l.account, l.suffix = cmp.Or(env.connection.account, env.variables.account), cmp.Or(env.connection.suffix, publicSuffix)
		if l.account == "" {
			return l, errors.New("the URL names no account: set AZURE_STORAGE_ACCOUNT_NAME, or write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH")
		}
	default:
		l.account, l.suffix = cutHost(host)
		if l.suffix == "" || !slices.Contains(suffixes, l.suffix) && l.suffix != env.connection.suffix {
			return l, errors.New("the URL's host is not ACCOUNT.dfs.core.windows.net or another of Azure's: " +
				"name any other endpoint in AZURE_STORAGE_CONNECTION_STRING")
		}
	}
	if strings.Trim(l.account, "abcdefghijklmnopqrstuvwxyz0123456789-.") != "" || l.account == "" {
		return l, errors.New("the name of an Azure account has only letters and digits")
	}
	return l, nil
}

// cutHost splits ACCOUNT.dfs.SUFFIX or ACCOUNT.blob.SUFFIX. Any other host has no suffix.
func cutHost(host string) (account, suffix string) {
	for _, service := range []string{".dfs.", ".blob."} {
		if account, suffix, found := strings.Cut(strings.ToLower(host), service); found {
			return account, suffix
		}
	}
	return "", ""
}

// holdsSignature reports whether a path ends in a shared access signature.
func holdsSignature(path string) bool {
	found, _ := regexp.MatchString(`\?(.*&)?sig=`, path)
	return found
}

// ObjectURL spells a location, less its scheme, as Store.URL does.
func ObjectURL(text string) (string, error) {
	env, _ := readEnvironment() // New reports a bad one
	l, err := parseLocation(text, env)
	return strings.TrimSuffix(l.root()+"/"+l.path, "/"), err
}

// Query spells the endpoint of a location as the query of a URL, unless it is the one that its host implies.
func Query(text string, opts Options) string {
	env, _ := readEnvironment()
	l, _ := parseLocation(text, env)
	if endpoint := env.endpoint(l, opts); endpoint != l.endpoint() && remote.IsEndpoint(endpoint) {
		return remote.EndpointQuery(endpoint)
	}
	return ""
}

func (l location) endpoint() string { return "https://" + l.account + ".blob." + l.suffix }

// environment is what the AZURE_STORAGE_ variables say.
type environment struct{ connection, variables account }

// account is how to reach one account. Any field may be empty.
type account struct {
	account, suffix, endpoint string
	keys                      keys.Keys
	variable                  string // the one that keys came from
}

func readEnvironment() (env environment, err error) {
	env.variables = account{
		account: strings.ToLower(os.Getenv("AZURE_STORAGE_ACCOUNT_NAME")),
		keys:    keys.Keys{AccountKey: os.Getenv("AZURE_STORAGE_ACCOUNT_KEY"), SASToken: os.Getenv("AZURE_STORAGE_SAS_TOKEN")},
	}
	env.variables.variable = "AZURE_STORAGE_SAS_TOKEN"
	if env.variables.keys.AccountKey != "" {
		env.variables.variable = "AZURE_STORAGE_ACCOUNT_KEY"
	}
	if text := os.Getenv("AZURE_STORAGE_CONNECTION_STRING"); text != "" {
		if env.connection, err = parseConnectionString(text); err != nil {
			err = fmt.Errorf("AZURE_STORAGE_CONNECTION_STRING %w", err)
		}
	}
	return env, err
}

func (env environment) endpoint(l location, opts Options) string {
	if env.connection.account != l.account {
		return cmp.Or(opts.Endpoint, l.endpoint())
	}
	return cmp.Or(opts.Endpoint, env.connection.endpoint, l.endpoint())
}

// keys returns the key or signature that the environment has for an account, or none if the SDK's chain
// must sign in. Those of another account stay unsent. The origin tells a user which were chosen.
func (env environment) keys(l location) (k keys.Keys, origin string) {
	origin = "the SDK's chain"
	for _, a := range []account{env.connection, env.variables} {
		switch {
		case a.keys == (keys.Keys{}):
		case a.account == "" || a.account == l.account:
			return a.keys, a.variable
		default:
			origin = fmt.Sprintf("the SDK's chain, since %s is for the account %s", a.variable, a.account)
		}
	}
	return k, origin
}

// parseConnectionString differs from the SDK's parser, which is private, in that it needs no credentials.
func parseConnectionString(text string) (account, error) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(text, ";") {
		name, value, found := strings.Cut(strings.TrimSpace(field), "=")
		if !found && name != "" {
			return account{}, errors.New("must have the form NAME=VALUE;NAME=VALUE")
		}
		fields[strings.ToLower(name)] = value
	}
	if strings.EqualFold(fields["usedevelopmentstorage"], "true") {
		return parseConnectionString(developmentStorage)
	}
	a := account{
		account: strings.ToLower(fields["accountname"]), suffix: strings.ToLower(fields["endpointsuffix"]), endpoint: fields["blobendpoint"],
		keys:     keys.Keys{AccountKey: fields["accountkey"], SASToken: fields["sharedaccesssignature"]},
		variable: "AZURE_STORAGE_CONNECTION_STRING",
	}
	if a.endpoint != "" {
		if !remote.IsEndpoint(a.endpoint) {
			return account{}, errors.New("must have a BlobEndpoint of the form https://HOST[:PORT][/ACCOUNT]")
		}
		u, _ := url.Parse(a.endpoint)
		inHost, suffix := cutHost(u.Hostname())
		inHost, _, _ = strings.Cut(inHost, ".") // as in ACCOUNT.privatelink
		a.account, a.suffix = cmp.Or(a.account, inHost, strings.ToLower(strings.Trim(u.Path, "/"))), cmp.Or(a.suffix, suffix)
	} else if strings.EqualFold(fields["defaultendpointsprotocol"], "http") {
		a.endpoint = "http://" + a.account + ".blob." + cmp.Or(a.suffix, publicSuffix)
	}
	if a.account == "" {
		return account{}, errors.New("must have an AccountName")
	}
	return a, nil
}
