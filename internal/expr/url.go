package expr

import (
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"
)

var urlFunctions = catalog{
	"parse_url": {2, 3, false, simple(stringType, parseURL, stringType).build},
	"url_encode": simple(stringType, func(r *row) error {
		return r.putString(javaURLEscapes.Replace(url.QueryEscape(string(r.bytes(0)))))
	}, stringType),
	"url_decode": simple(stringType, func(r *row) error {
		text, err := url.QueryUnescape(string(r.bytes(0)))
		if err != nil || !utf8.ValidString(text) {
			return fmt.Errorf("the string %s is not URL-encoded UTF-8", quote(r.bytes(0)))
		}
		return r.putString(text)
	}, stringType),
}

var javaURLEscapes = strings.NewReplacer("~", "%7E", "%2A", "*")

// The grammar is RFC 2396, as Java has it. net/url takes other URLs, and does not keep their parts as written.
const (
	urlCharacter = `[\w!~*'().;:&=+$,-]|%[[:xdigit:]]{2}|[^\x00-\x{9F}\pZ]`
	urlTail      = `(?:` + urlCharacter + `|[@/?\[\]])*`
	urlScheme    = `(?P<PROTOCOL>[a-zA-Z][a-zA-Z0-9+.-]*):`
	urlFragment  = `(?:#(?P<REF>` + urlTail + `))?$`
	hostLabel    = `[[:alnum:]](?:[[:alnum:]-]*[[:alnum:]])?`
)

var (
	opaqueURL       = lazyRegexp(`^` + urlScheme + `(?:` + urlCharacter + `|[@?\[\]])` + urlTail + urlFragment)
	hierarchicalURL = lazyRegexp(`^(?:` + urlScheme + `)?(?://(?P<AUTHORITY>(?:` + urlCharacter + `|[@\[\]])+)?)?` +
		`(?P<FILE>(?P<PATH>(?:` + urlCharacter + `|[@/])*)(?:\?(?P<QUERY>` + urlTail + `))?)` + urlFragment)
	serverAuthority = lazyRegexp(`^(?:(?P<USERINFO>[^@\[\]]*)@)?(?P<HOST>\[[[:xdigit:]:.]+\]|(?:` + hostLabel + `\.)*` + hostLabel + `\.?)(?::\d{0,9})?$`)
	numericDomain   = lazyRegexp(`\.\d[^.]*\.?$`)
	badScheme       = lazyRegexp(`^[^/?#]*:`)
)

// namedGroups adds to parts the groups that took part in a match, and reports whether there is one.
func namedGroups(parts map[string]string, pattern *regexp.Regexp, text string) bool {
	m := pattern.FindStringSubmatchIndex(text)
	for i, name := range pattern.SubexpNames() {
		if m != nil && name != "" && m[2*i] >= 0 {
			parts[name] = text[m[2*i]:m[2*i+1]]
		}
	}
	return m != nil
}

// urlParts returns nil for an invalid URL. An authority that is no host name has no HOST.
func urlParts(text string) map[string]string {
	parts := map[string]string{}
	if namedGroups(parts, opaqueURL(), text) {
		return parts
	}
	if !namedGroups(parts, hierarchicalURL(), text) || parts["PROTOCOL"] == "" && badScheme().MatchString(text) ||
		parts["AUTHORITY"]+parts["FILE"] == "" && text != "" && !strings.Contains(text, "#") {
		return nil
	}
	namedGroups(parts, serverAuthority(), parts["AUTHORITY"])
	address, err := netip.ParseAddr(strings.Trim(parts["HOST"], "[]"))
	if strings.ContainsAny(parts["AUTHORITY"], "[]") && !address.Is6() {
		return nil
	}
	if err != nil && numericDomain().MatchString(parts["HOST"]) {
		delete(parts, "HOST")
		delete(parts, "USERINFO")
	}
	return parts
}

func parseURL(r *row) error {
	part, hasKey := string(r.bytes(1)), len(r.args) == 3
	if hasKey && part != "QUERY" {
		return r.putNull()
	}
	parts := urlParts(string(r.bytes(0)))
	value, found := parts[part]
	switch {
	case parts == nil:
		return fmt.Errorf("the string %s is not a URL", quote(r.bytes(0)))
	case !found:
		return r.putNull()
	case !hasKey:
		return r.putString(value)
	}
	// Spark takes the key for a regular expression.
	p, err := compileArg(r, 2, func(key string) (*javaRegexp, error) { return compileRegexp("(&|^)" + key + "=([^&]*)") })
	if err != nil {
		return err
	}
	m, err := p.first([]byte(value))
	if err != nil {
		return err
	} else if m == nil {
		return r.putNull()
	}
	return r.putString(m.GroupByNumber(2).String())
}
