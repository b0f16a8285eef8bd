// Package codec holds what the text formats share: the dialect that a table asks
// for, grids of cells, and the spellings of numbers and dates.
package codec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // zone names must not depend on the host
)

// SettingsPrefix starts the name of every table property that says how files are read.
const SettingsPrefix = "deltafs.csv."

// Settings are a table's answers to what a text file leaves open.
type Settings struct {
	View                Dialect // how the table's own views are written
	Delimiter           rune    // 0: detect it
	Header              bool
	HeaderSet           bool // by deltafs.csv.header, and not by default
	Null                string
	Charset             *Charset // nil: detect it
	DateFormat          DateFormat
	Decimal             byte           // '.' or ','; 0: detect it
	Zone                *time.Location // nil: times without a zone are in UTC
	KeepPadding         bool
	EmptyRows           EmptyRows
	Sheet               string
	MaxErrors           int64
	TruncateNanoseconds bool
	Percent             Percent
	Quoting             Quoting
	Footer              int // last rows to skip
	FooterSet           bool
}

// EmptyRows says what a row of bare separators is.
type EmptyRows uint8

// The readings of an empty row.
const (
	DetectEmptyRows EmptyRows = iota // nulls if the file could be one of the table's views
	KeepEmptyRows
	SkipEmptyRows
)

// Percent says what number a percentage is.
type Percent uint8

// The readings of 12%.
const (
	RefusePercent     Percent = iota
	PercentAsNumber           // 12
	PercentAsFraction         // 0.12
)

// Quoting says what a quote at the start of a field means.
type Quoting uint8

// The ways of quoting.
const (
	DetectQuoting   Quoting = iota
	DoubleQuotes            // it opens the field, inside which a quote is ""
	BackslashQuotes         // the same, with \" for a quote and \\ for a backslash
	NoQuotes                // it is text
)

// MaxFooterRows bounds the rows of a footer.
const MaxFooterRows = 100

// SetProperty words the remedy of setting a deltafs.csv.* property.
func SetProperty(name, to string) string {
	return "set the table property " + SettingsPrefix + name + " to " + to
}

var settingNames = [...]string{
	"delimiter", "header", "null", "encoding", "dateFormat", "decimal", "timezone", "trim", "emptyRows", "sheet",
	"maxErrors", "nanoseconds", "percent", "quote", "footer",
}

// Properties returns the name of every table property that ParseSettings and ParseDialect read.
func Properties() (names []string) {
	for _, name := range settingNames {
		names = append(names, SettingsPrefix+name)
	}
	for _, name := range dialectNames {
		names = append(names, ViewPrefix+name)
	}
	return names
}

// ParseSettings reads the deltafs.csv.* properties, and the deltafs.view.* that are their
// defaults. It ignores names that it does not know, which a later release may have set.
func ParseSettings(properties map[string]string) (*Settings, error) {
	view, err := ParseDialect(properties)
	if err != nil {
		return nil, err
	}
	s := &Settings{View: view, Header: view.Header, Null: view.Null}
	if err := setEach(properties, SettingsPrefix, settingNames[:], s.set); err != nil {
		return nil, err
	}
	return s, nil
}

// SameSettings reports whether two sets of properties agree on all that ParseSettings reads.
func SameSettings(a, b map[string]string) bool {
	return !slices.ContainsFunc(Properties(), func(name string) bool {
		x, inA := a[name]
		y, inB := b[name]
		return x != y || inA != inB
	})
}

// setEach calls set, in the order of names, for each that properties has under the prefix.
func setEach(properties map[string]string, prefix string, names []string, set func(name, value string) error) error {
	for _, name := range names {
		if value, ok := properties[prefix+name]; ok {
			if err := set(name, value); err != nil {
				return fmt.Errorf("table property %s%s is %q: %w", prefix, name, value, err)
			}
		}
	}
	return nil
}

func (s *Settings) set(name, value string) (err error) {
	switch name {
	case "delimiter":
		s.Delimiter, err = ParseDelimiter(value)
	case "header":
		s.Header, err = parseSwitch(value)
		s.HeaderSet = true
	case "null":
		s.Null = value
	case "encoding":
		s.Charset = new(Charset)
		*s.Charset, err = parseCharset(value)
	case "dateFormat":
		s.DateFormat, err = parseDateFormat(value)
	case "decimal":
		s.Decimal, err = choose(value, "point or comma", map[string]byte{".": '.', "point": '.', "dot": '.', ",": ',', "comma": ','})
	case "timezone":
		s.Zone, err = parseZone(value)
	case "trim":
		var trim bool
		trim, err = parseSwitch(value)
		s.KeepPadding = !trim
	case "emptyRows":
		s.EmptyRows, err = choose(value, "keep or skip", map[string]EmptyRows{"keep": KeepEmptyRows, "skip": SkipEmptyRows})
	case "sheet":
		s.Sheet = value
	case "maxErrors":
		if s.MaxErrors, err = strconv.ParseInt(value, 10, 64); err != nil || s.MaxErrors < 0 {
			err = errors.New("want a number of rows, 0 or more")
		}
	case "nanoseconds":
		s.TruncateNanoseconds, err = choose(value, "truncate or refuse", map[string]bool{"truncate": true, "refuse": false})
	case "quote":
		s.Quoting, err = choose(value, "double, backslash or none", map[string]Quoting{"double": DoubleQuotes, "backslash": BackslashQuotes, "none": NoQuotes})
	case "footer":
		s.Footer, err = parseFooter(value)
		s.FooterSet = true
	case "percent":
		s.Percent, err = choose(value, "number or fraction", map[string]Percent{"number": PercentAsNumber, "fraction": PercentAsFraction})
	}
	return err
}

func parseFooter(text string) (int, error) {
	rows, err := strconv.Atoi(text)
	if err != nil || rows < 0 || rows > MaxFooterRows {
		return 0, fmt.Errorf("want a number of rows from 0 to %d", MaxFooterRows)
	}
	return rows, nil
}

// choose returns the choice that text names, in any letter case. want words the choices for an error.
func choose[T any](text, want string, choices map[string]T) (T, error) {
	choice, ok := choices[strings.ToLower(text)]
	if !ok {
		return choice, errors.New("want " + want)
	}
	return choice, nil
}

func parseZone(text string) (*time.Location, error) {
	if offset, ok := parseOffset([]byte(text)); ok {
		return time.FixedZone(text, offset), nil
	}
	zone, err := time.LoadLocation(text)
	if err != nil || text == "" || text == "Local" {
		return nil, errors.New("want a zone such as UTC, Europe/Paris or +05:30")
	}
	return zone, nil
}
