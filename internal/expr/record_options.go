package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// recordOptions are the options of the functions that read and write JSON and CSV.
type recordOptions struct {
	values  map[string]string // by names in lower case
	formats map[schema.Kind]timeFormat
}

var timeFormatOptions = map[schema.Kind][2]string{ // the name, and the default for writing
	schema.Date:         {"dateformat", "yyyy-MM-dd"},
	schema.Timestamp:    {"timestampformat", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"},
	schema.TimestampNTZ: {"timestampntzformat", "yyyy-MM-dd'T'HH:mm:ss.SSS"},
}

// optionsOf reads the optional last argument. Beside the formats of times, it refuses all but the known options.
func optionsOf(optional []*node, writing bool, known ...string) (recordOptions, error) {
	o := recordOptions{map[string]string{}, map[schema.Kind]timeFormat{}}
	for _, arg := range optional {
		arg, err := coerce(arg, schema.MapOf(stringType, stringType, true))
		if err != nil || arg.value == nil {
			return o, fmt.Errorf("the options must be a constant map of strings")
		}
		for i, entries := 0, arg.value.Children; i < entries[0].Len; i++ {
			o.values[strings.ToLower(string(entries[0].BytesAt(i)))] = string(entries[1].BytesAt(i))
		}
	}
	for kind, option := range timeFormatOptions {
		pattern, letters := o.values[option[0]], lenientLetters
		if writing {
			pattern, letters = o.get(option[0], option[1]), writtenLetters
		}
		var err error
		if o.formats[kind], err = timeFormatOf(letters)(pattern); err != nil {
			return o, err
		}
		known = append(known, option[0])
	}
	for name, value := range o.values {
		if !slices.Contains(known, name) || name == "mode" && !o.failsFast() && !strings.EqualFold(value, "permissive") {
			return o, fmt.Errorf("the option %s=%s is not supported", quote(name), quote(value))
		}
	}
	return o, nil
}

func (o recordOptions) get(name, otherwise string) string {
	if value, ok := o.values[name]; ok {
		return value
	}
	return otherwise
}

// failsFast reports whether a malformed record is an error, and not nulls.
func (o recordOptions) failsFast() bool { return strings.EqualFold(o.values["mode"], "failfast") }

// appendText writes a value that is not nested.
func (o recordOptions) appendText(dst []byte, c *batch.Column, i int) []byte {
	switch kind := c.Type.Kind; {
	case kind == schema.Date:
		return o.formats[kind].append(dst, dateTime(c.Ints[i]))
	case isTimestamp(kind):
		return o.formats[kind].append(dst, timestampTime(c.Ints[i]))
	}
	return appendJavaText(dst, c, i)
}

// putParsed appends a time or a decimal that a text spells, or fails without doing so.
func (o recordOptions) putParsed(out *batch.Column, text string) error {
	r, kind := &row{out: out}, out.Type.Kind
	switch {
	case kind == schema.Decimal:
		if d, ok := scanDecimal([]byte(strings.ReplaceAll(text, ",", ""))); ok {
			return r.putDecimalText(d)
		}
		return errCast
	case o.formats[kind] != nil:
		return r.putChecked(o.formats[kind].parse([]byte(text), kind))
	}
	return r.putChecked(parseTime([]byte(strings.TrimSpace(text)), kind))
}

// recordType reads a constant that is a type, or a list of fields.
func recordType(n *node) (schema.Type, error) {
	text, err := literalText(n, "schema")
	if err != nil {
		return voidType, err
	}
	if t, err := schema.ParseType(text); err == nil {
		return t, nil
	}
	fields, err := schema.ParseDDL(text)
	return schema.StructOf(fields...), err
}
