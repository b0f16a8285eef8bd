package codec

import (
	"strings"
	"testing"
)

func TestABadDialectNamesItsProperty(t *testing.T) {
	for _, setting := range []string{
		"delimiter=", "delimiter=ab", `delimiter="`, "delimiter=x", "header=maybe", "newline=cr", "encoding=klingon",
		"encoding=utf-7", "encoding=replacement", "null=a,b", "null=a\n", "null= ", "escapeFormulas=",
	} {
		name, value, _ := strings.Cut(ViewPrefix+setting, "=")
		if _, err := ParseDialect(map[string]string{name: value}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%q: got %v", setting, err)
		}
	}
}

func TestCharsetsByName(t *testing.T) {
	for name, want := range map[string]string{
		"UTF8": "é€", "utf-8-sig": "\xef\xbb\xbfé€", "UTF-16": "\xff\xfe\xe9\x00\xac\x20", "utf-16be": "\x00\xe9\x20\xac",
		"cp1252": "\xe9\x80", "Windows-1252": "\xe9\x80", "ISO-8859-15": "\xe9\xa4", "IBM01140": "\x51\x9f",
		"latin1": "", "ascii": "", // they lack the euro sign
	} {
		charset, err := parseCharset(name)
		got := "é€"
		if err == nil && charset.Encoding != nil {
			got, _ = charset.Encoding.NewEncoder().String(got)
		}
		if err != nil || want != "" && charset.Mark+got != want || want == "" && len(got) > 1 {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
