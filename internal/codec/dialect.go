package codec

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	textunicode "golang.org/x/text/encoding/unicode"
)

// ViewPrefix starts the name of every table property that sets the Dialect.
const ViewPrefix = "deltafs.view."

// Dialect is the spelling of a table's delimited text views.
type Dialect struct {
	Delimiter      rune
	Header         bool
	Newline        string // "\n" or "\r\n"
	Charset        Charset
	Null           string // the unquoted field that stands for null
	EscapeFormulas bool   // put an apostrophe before text that a spreadsheet would run
}

// Charset is a character encoding.
type Charset struct {
	Name     string
	Encoding encoding.Encoding // nil for UTF-8; it neither writes nor expects a mark
	Mark     string            // the byte order mark that starts a file, already encoded
}

// DefaultDialect is RFC 4180 with a header, UTF-8 and LF.
func DefaultDialect() Dialect {
	return Dialect{Delimiter: ',', Header: true, Newline: "\n", Charset: Charset{Name: "utf-8"}}
}

var dialectNames = [...]string{"delimiter", "header", "newline", "encoding", "null", "escapeFormulas"}

var (
	newlineNames   = map[string]string{"lf": "\n", "\n": "\n", `\n`: "\n", "crlf": "\r\n", "\r\n": "\r\n", `\r\n`: "\r\n"}
	delimiterNames = map[string]rune{"tab": '\t', `\t`: '\t', "comma": ',', "semicolon": ';', "pipe": '|', "space": ' '}
)

// ParseDialect reads the deltafs.view.* properties. It ignores names that it does not know,
// which a later release may have set.
func ParseDialect(properties map[string]string) (Dialect, error) {
	d := DefaultDialect()
	if err := setEach(properties, ViewPrefix, dialectNames[:], d.set); err != nil {
		return Dialect{}, err
	}
	return d, nil
}

func (d *Dialect) set(name, value string) (err error) {
	switch name {
	case "delimiter":
		d.Delimiter, err = ParseDelimiter(value)
	case "header":
		d.Header, err = parseSwitch(value)
	case "newline":
		d.Newline, err = choose(value, "lf or crlf", newlineNames)
	case "encoding":
		d.Charset, err = parseCharset(value)
	case "null":
		d.Null = value
		if strings.ContainsAny(value, "\"\r\n\t"+string(d.Delimiter)) || !utf8.ValidString(value) || strings.TrimSpace(value) != value {
			err = fmt.Errorf("it must be UTF-8 without a quote, a line break, a tab, outer spaces or the delimiter %q", d.Delimiter)
		}
	case "escapeFormulas":
		d.EscapeFormulas, err = parseSwitch(value)
	}
	return err
}

// Key is equal for two dialects only if they give the same bytes.
func (d Dialect) Key() string {
	return fmt.Sprintf("%q %t %q %s %q %t", d.Delimiter, d.Header, d.Newline, d.Charset.Name, d.Null, d.EscapeFormulas)
}

// ParseDelimiter reads a delimiter: one character, or the name of a common one.
func ParseDelimiter(text string) (rune, error) {
	if r, ok := delimiterNames[strings.ToLower(text)]; ok {
		return r, nil
	}
	r, size := utf8.DecodeRuneInString(text)
	if r == utf8.RuneError || size != len(text) {
		return 0, errors.New("want one character, or tab, comma, semicolon, pipe or space")
	}
	if r == 0 || r == '"' || r == '\r' || r == '\n' || unicode.IsLetter(r) || unicode.IsDigit(r) {
		return 0, fmt.Errorf("%q cannot separate fields", r)
	}
	return r, nil
}

// parseCharset finds an encoding by its IANA name or a common alias. "utf-8-bom" and "utf-16"
// (little-endian) start a file with a byte order mark.
func parseCharset(text string) (Charset, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	littleEndian := textunicode.UTF16(textunicode.LittleEndian, textunicode.IgnoreBOM)
	switch strings.NewReplacer("-", "", "_", "").Replace(name) {
	case "utf8":
		return Charset{Name: "utf-8"}, nil
	case "utf8bom", "utf8sig":
		return Charset{Name: "utf-8-bom", Mark: "\xef\xbb\xbf"}, nil
	case "utf16":
		return Charset{Name: "utf-16", Encoding: littleEndian, Mark: "\xff\xfe"}, nil
	case "utf16le":
		return Charset{Name: "utf-16le", Encoding: littleEndian}, nil
	case "utf16be":
		return Charset{Name: "utf-16be", Encoding: textunicode.UTF16(textunicode.BigEndian, textunicode.IgnoreBOM)}, nil
	case "ascii":
		name = "us-ascii"
	case "latin1", "iso88591":
		name = "iso-8859-1"
	}
	// IANA comes first, because the web's index widens Latin-1 and ASCII to Windows-1252.
	enc, err := ianaindex.IANA.Encoding(name)
	if err != nil {
		enc, _ = htmlindex.Get(name)
	}
	if enc == nil || enc == encoding.Replacement {
		return Charset{}, errors.New("unknown encoding; want a name such as utf-8, utf-16, windows-1252, iso-8859-1 or, for EBCDIC, ibm037")
	}
	if canonical, _ := ianaindex.IANA.Name(enc); strings.HasPrefix(canonical, "UTF-") && strings.ToLower(canonical) != name {
		return parseCharset(canonical)
	}
	return Charset{Name: name, Encoding: enc}, nil
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		return false, errors.New("want true or false")
	}
	return on, nil
}
