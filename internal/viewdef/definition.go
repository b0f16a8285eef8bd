package viewdef

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/charmap"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/fixed"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// keyFormats lists the keys that only some formats have. Any other is a setting for reading, or for all.
var keyFormats = func() map[string]string {
	formats := map[string]string{"sheet": "xlsx", "delimiter": "csv"}
	for these, keys := range map[string]string{
		"fixed":         "widths sign unsigned",
		"csv tsv":       "null escapeFormulas quote trim",
		"csv tsv fixed": "header newline encoding dateFormat timestampFormat timezone booleans decimal",
	} {
		for key := range strings.FieldsSeq(keys) {
			formats[key] = these
		}
	}
	return formats
}()

var (
	// These two are slow to compile, and most commands need neither.
	validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]{0,59}$`) })
	aliased   = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?is)^(.*\\S)\\s+as\\s+(`(?:[^`]|``)+`|[\\pL\\pN_]+)$")
	})
	quoted = regexp.MustCompile("^`(?:[^`]|``)+`$")
	// looseName matches what is no expression, but may be a column's name without its backticks.
	looseName = regexp.MustCompile("^[^(`'\"]+$")

	errName = errors.New("want up to 60 letters, digits, dots, dashes and underscores, starting with no dot or dash")
	signs   = []string{fixed.Leading: "leading", fixed.Trailing: "trailing", fixed.Overpunch: "overpunch"}
)

// definition is a View as it is built from its table in the file.
type definition struct {
	*View
	keys map[string]any
}

// build takes the keys in the file's order. With an error it returns the key to blame, if any.
func (d *definition) build(keys []string) (blamed string, err error) {
	switch {
	case d.keys == nil:
		return "", errors.New("want a view, which starts with a line such as [payroll]")
	case !validName().MatchString(d.Name):
		return "", errName
	}
	d.Key, d.Format, d.Properties = fmt.Sprintf("%#v", d.keys), "csv", map[string]string{}
	// Each of these is needed by keys that follow it.
	for _, key := range slices.Backward([]string{"format", "columns", "widths", "sign", "delimiter"}) {
		if at := slices.Index(keys, key); at >= 0 {
			keys = slices.Insert(slices.Delete(keys, at, at+1), 0, key)
		}
	}
	for _, key := range keys {
		if err := d.set(key, d.keys[key]); err != nil {
			return key, err
		}
	}
	if d.Format == "fixed" && d.Fixed == nil {
		return "format", errors.New("it needs columns and widths")
	}
	return "", d.finish()
}

func (d *definition) set(key string, value any) (err error) {
	if formats, ok := keyFormats[key]; ok && !slices.Contains(strings.Fields(formats), d.Format) {
		return fmt.Errorf("it has no meaning in the format %s, only in %s", d.Format, strings.ReplaceAll(formats, " ", ", "))
	}
	if d.Format == "fixed" && d.Fixed == nil && !slices.Contains([]string{"columns", "widths"}, key) && keyFormats[key] != "" {
		return nil // the lack of widths is the mistake to report
	}
	switch key {
	case "tables":
		return d.setTables(value)
	case "columns":
		return d.setColumns(value)
	case "types":
		return d.setTypes(value)
	case "widths":
		return d.setWidths(value)
	case "unsigned":
		return d.setUnsigned(value)
	case "booleans":
		d.booleans, err = listOf[string](value, `["Y", "N"]`)
		unfit := func(word string) bool { return word == "" || strings.TrimSpace(word) != word }
		if err == nil && (len(d.booleans) != 2 || d.booleans[0] == d.booleans[1] || slices.ContainsFunc(d.booleans, unfit)) {
			err = errors.New("want two different words, for true and for false")
		}
		return err
	}
	switch value.(type) {
	case string, bool, int64:
		return d.setText(key, fmt.Sprint(value))
	}
	return cmp.Or(checkKey(key), errors.New("want a string"))
}

func (d *definition) setText(key, text string) (err error) {
	switch key {
	case "format":
		d.Format, err = oneOf(text, "csv", "tsv", "fixed", "jsonl", "parquet", "xlsx")
	case "extension":
		if d.Extension = strings.TrimPrefix(text, "."); !validName().MatchString(d.Extension) {
			err = errName
		}
	case "where":
		d.Where = text
		d.needs, err = expr.Outline(text)
	case "dateFormat":
		if d.dates, err = expr.NewTimePattern(text); err == nil && (d.dates.Has("HkKhmsSa") || d.dates.Zoned()) {
			err = errors.New("a date has no time of day; the month is MM, and mm is the minute")
		}
	case "timestampFormat":
		d.timestamps, err = expr.NewTimePattern(text)
	case "decimal":
		d.decimal, err = oneOf(text, "point", "comma", "implied")
	case "sign":
		if text, err = oneOf(text, signs[1:]...); err == nil {
			for i := range d.Fixed.Fields {
				d.Fixed.Fields[i].Sign = fixed.Sign(slices.Index(signs, text))
			}
		}
	default:
		err = d.setProperty(key, text)
	}
	return err
}

// setProperty takes a deltafs.view.* or deltafs.csv.* setting by its last word, or both.
func (d *definition) setProperty(key, text string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if key == "newline" && d.Fixed != nil && strings.EqualFold(text, "none") {
		d.Fixed.Newline = ""
		return nil
	}
	d.Properties[codec.ViewPrefix+key], d.Properties[codec.SettingsPrefix+key] = text, text
	settings, err := codec.ParseSettings(d.Properties)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err)
	}
	if key == "encoding" && d.Fixed != nil {
		return fixed.CheckCharset(settings.View.Charset)
	}
	return nil
}

func checkKey(key string) error {
	known := strings.Fields("tables format extension columns types where widths sign unsigned timestampFormat booleans")
	for _, property := range codec.Properties() {
		known = append(known, path.Ext(property)[1:])
	}
	if slices.Contains(known, key) {
		return nil
	}
	for _, other := range known {
		if len(key) < 30 && refusal.EditDistance(strings.ToLower(key), strings.ToLower(other)) <= 2 {
			return fmt.Errorf("there is no such key; did you mean %s?", other)
		}
	}
	return errors.New("there is no such key")
}

// finish spells out the defaults, so that reading a file guesses nothing that the view decides.
func (d *definition) finish() error {
	defaults := map[string]string{"header": "true", "delimiter": ",", "quote": "double", "footer": "0", "emptyRows": "keep"}
	if d.decimal != "" {
		defaults["decimal"] = "point"
	}
	switch d.Format {
	case "xlsx":
		defaults["emptyRows"] = "skip" // a sheet keeps the rows that were cleared
	case "tsv":
		defaults["delimiter"] = "tab"
	case "fixed":
		defaults["header"], defaults["decimal"], d.Extension = "false", "point", cmp.Or(d.Extension, "dat")
	}
	if d.decimal == "comma" {
		defaults["decimal"] = "comma"
	}
	for key, text := range defaults {
		for _, prefix := range []string{codec.ViewPrefix, codec.SettingsPrefix} {
			d.Properties[prefix+key] = cmp.Or(d.Properties[prefix+key], text)
		}
	}
	settings, err := codec.ParseSettings(d.Properties)
	if err != nil {
		return err
	}
	if _, singleByte := settings.View.Charset.Encoding.(*charmap.Charmap); singleByte {
		// Files are still read in it, but one that looks like UTF-8 is then refused, not garbled.
		// Text in an encoding such as Shift JIS can look like UTF-8 by chance.
		delete(d.Properties, codec.SettingsPrefix+"encoding")
	}
	d.Extension, d.Dialect, d.zone = cmp.Or(d.Extension, d.Format), settings.View, settings.Zone
	if d.Fixed != nil {
		if d.Fixed.Charset = d.Dialect.Charset; d.Fixed.Newline != "" {
			d.Fixed.Newline = d.Dialect.Newline
		}
	}
	return nil
}

func (d *definition) setTables(value any) (err error) {
	d.tables, err = listOf[string](value, `["hr/*"]`)
	for i, pattern := range d.tables {
		d.tables[i] = path.Clean(strings.Trim(pattern, "/"))
		if _, err := path.Match(d.tables[i], ""); err != nil {
			return fmt.Errorf("%q: %w", pattern, err)
		}
	}
	return err
}

func (d *definition) setColumns(value any) error {
	texts, err := listOf[string](value, `["id", "upper(name) as name"]`)
	if len(texts) > codec.MaxColumns {
		return codec.TooManyColumns(0)
	}
	taken := map[string]bool{}
	for _, text := range texts {
		c := Column{Source: strings.TrimSpace(text)}
		c.Name = c.Source
		if parts := aliased().FindStringSubmatch(c.Source); parts != nil {
			c.Source, c.Name = parts[1], parts[2]
		}
		c.Name = unquote(c.Name)
		if c.needs, err = expr.Outline(c.Source); err != nil && (errors.Is(err, expr.ErrUsesNow) || !looseName.MatchString(c.Source)) {
			return err
		}
		if taken[strings.ToLower(c.Name)] {
			return fmt.Errorf("the name %q occurs twice", c.Name)
		}
		c.isSQL, taken[strings.ToLower(c.Name)], err = err == nil, true, nil
		d.Columns = append(d.Columns, c)
	}
	return err
}

func unquote(name string) string {
	if quoted.MatchString(name) {
		return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
	}
	return name
}

func (d *definition) checkCount(n int) error {
	if n != len(d.Columns) {
		return fmt.Errorf("it has %d entries, and columns has %d", n, len(d.Columns))
	}
	return nil
}

func (d *definition) setTypes(value any) error {
	names, err := listOf[string](value, `["int", "decimal(9,2)"]`)
	if err = cmp.Or(err, d.checkCount(len(names))); err != nil {
		return err
	}
	for i, name := range names {
		t, err := schema.ParseType(name)
		if err != nil {
			return err
		}
		d.Columns[i].Type = &t
	}
	return nil
}

func (d *definition) setWidths(value any) error {
	const maxRecord = 1 << 20
	widths, err := listOf[int64](value, "[6, 20]")
	if err = cmp.Or(err, d.checkCount(len(widths))); err != nil {
		return err
	}
	d.Fixed = &fixed.Layout{Newline: "\n"}
	var total int64
	for i, width := range widths {
		if total += width; width < 1 || width > maxRecord || total > maxRecord {
			return errors.New("want widths of 1 or more, and 1 MiB in all at most")
		}
		d.Fixed.Fields = append(d.Fixed.Fields, fixed.Field{Name: d.Columns[i].Name, Width: int(width)})
	}
	return nil
}

func (d *definition) setUnsigned(value any) error {
	names, err := listOf[string](value, `["id"]`)
	for _, name := range names {
		at := slices.IndexFunc(d.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
		if at < 0 {
			return fmt.Errorf("the view has no column %q", name)
		}
		d.Fixed.Fields[at].Sign = fixed.Unsigned
	}
	return err
}
