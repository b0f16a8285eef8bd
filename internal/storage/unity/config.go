package unity

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/ini.v1"
)

// Options has the fields of engine.CatalogOptions, and is an alias so that one can be assigned to the other.
type Options = struct {
	Host         string
	Token        string
	ClientID     string
	ClientSecret string
	Profile      string
}

// A login is a host, a way to sign in, or both, as one place gives them.
type login struct {
	from                          string // the place, for messages
	host                          string // scheme://host[:port]
	token, clientID, clientSecret string
	method                        string // a profile's auth_type
}

func (l login) signsIn() bool { return l.token+l.clientID+l.clientSecret+l.method != "" }

// findLogin takes the host from the first place that has one: the options, a named
// profile, the environment, the default profile. It takes the way to sign in from the
// first that has one for that host, so a token never goes to another place's host.
func findLogin(opts Options) (login, error) {
	given := login{from: "the options", token: opts.Token, clientID: opts.ClientID, clientSecret: opts.ClientSecret}
	if err := given.setHost(opts.Host); err != nil {
		return login{}, err
	} else if given.host != "" && given.signsIn() {
		return given.checked()
	}
	env := login{
		from: "the environment", token: os.Getenv("DATABRICKS_TOKEN"),
		clientID: os.Getenv("DATABRICKS_CLIENT_ID"), clientSecret: os.Getenv("DATABRICKS_CLIENT_SECRET"),
	}
	if err := env.setHost(os.Getenv("DATABRICKS_HOST")); err != nil {
		return login{}, err
	}
	name := cmp.Or(opts.Profile, os.Getenv("DATABRICKS_CONFIG_PROFILE"))
	var profile login
	if name != "" || env.host == "" || !env.signsIn() || given.host != "" && given.host != env.host {
		var err error
		if profile, err = readProfile(name); err != nil {
			return login{}, err
		}
	}
	places := []login{env, profile}
	if name != "" {
		if opts.Profile == "" && env.host != "" && profile.host != "" && env.host != profile.host {
			return login{}, fmt.Errorf("DATABRICKS_HOST is %s, but %s is for %s: unset one of DATABRICKS_HOST and DATABRICKS_CONFIG_PROFILE",
				env.host, profile.from, profile.host)
		}
		places = []login{profile, env}
	}
	configured := cmp.Or(places[0].host, places[1].host)
	if given.host = cmp.Or(given.host, configured); given.host == "" {
		return login{}, errors.New("no catalog is set for uc://: set DATABRICKS_HOST with DATABRICKS_TOKEN, " +
			"or with DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET, or add a profile to ~/.databrickscfg")
	}
	for _, place := range places {
		if place.host = cmp.Or(place.host, configured); !given.signsIn() && place.signsIn() && place.host == given.host {
			return place.checked()
		}
	}
	return given.checked() // a server may ask for no login
}

// setHost does not repeat a bad host, which may hold a password.
func (l *login) setHost(host string) error {
	if host = strings.TrimSpace(host); host == "" {
		return nil
	} else if !strings.Contains(host, "://") {
		host = "https://" + host
	}
	u, err := url.Parse(host)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil {
		return fmt.Errorf("the catalog's host in %s must have the form https://HOST[:PORT]", l.from)
	}
	l.host = origin(u)
	return nil
}

func origin(u *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}

// checked returns the login with one way to sign in at most.
func (l login) checked() (login, error) {
	l.token = strings.TrimSpace(l.token)
	switch l.method {
	case "":
	case "pat":
		l.clientID, l.clientSecret = "", ""
	case "oauth-m2m":
		l.token = ""
	default:
		return login{}, fmt.Errorf("auth_type %q in %s is not supported: give a token, or a client id and secret", l.method, l.from)
	}
	switch {
	case (l.clientID == "") != (l.clientSecret == ""):
		return login{}, fmt.Errorf("the catalog's client id and secret go together, and only one is in %s", l.from)
	case l.token != "" && l.clientID != "":
		return login{}, fmt.Errorf("both a token and a client id for the catalog are in %s: keep one", l.from)
	case strings.ContainsFunc(l.token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return login{}, fmt.Errorf("the catalog's token in %s holds a character that no token has", l.from)
	}
	return l, nil
}

// readProfile reads a profile of ~/.databrickscfg. Without a name it is DEFAULT, which may be missing.
func readProfile(name string) (login, error) {
	path := os.Getenv("DATABRICKS_CONFIG_FILE")
	if rest, inHome := strings.CutPrefix(cmp.Or(path, "~/.databrickscfg"), "~/"); inHome {
		home, err := os.UserHomeDir()
		if err != nil && name == "" {
			return login{}, nil
		} else if err != nil {
			return login{}, fmt.Errorf("profile %q: %w", name, err)
		}
		path = filepath.Join(home, rest)
	}
	l := login{from: fmt.Sprintf("profile %q of %s", cmp.Or(name, ini.DefaultSection), path)}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && name == "" {
		return login{}, nil
	} else if err != nil {
		// Not wrapped: callers would take a missing file for a missing table.
		return login{}, fmt.Errorf("%s: %s", l.from, err.Error())
	}
	file, err := ini.LoadSources(ini.LoadOptions{SpaceBeforeInlineComment: true}, data)
	if err != nil { // it quotes the line, which may hold a secret
		return login{}, fmt.Errorf("%s has a line that is neither [PROFILE] nor KEY = VALUE", path)
	}
	section, err := file.GetSection(name)
	if err != nil {
		return login{}, fmt.Errorf("%s has no profile %q", path, name)
	}
	keys := section.KeysHash()
	l.token, l.clientID, l.clientSecret, l.method = keys["token"], keys["client_id"], keys["client_secret"], keys["auth_type"]
	err = l.setHost(keys["host"])
	return l, err
}
