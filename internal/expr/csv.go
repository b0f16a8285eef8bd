package expr

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

var csvFunctions = catalog{
	"from_csv":      {2, 3, false, fromCSV},
	"to_csv":        {1, 2, false, toCSV},
	"schema_of_csv": {1, 2, false, schemaOfCSV},
}

func csvOptions(optional []*node, writing bool) (o recordOptions, separator string, err error) {
	o, err = optionsOf(optional, writing, "sep", "delimiter", "mode")
	if separator = o.get("sep", o.get("delimiter", ",")); err == nil && (separator == "" || strings.ContainsAny(separator, `\"`)) {
		err = fmt.Errorf("the separator %s is not supported", quote(separator))
	}
	return o, separator, err
}

var (
	// Spark escapes a quote with a backslash, where standard CSV doubles it.
	csvQuoted   = regexp.MustCompile(`^"((?s:[^"\\]|\\.)*)"`)
	csvEscape   = strings.NewReplacer(`"`, `\"`, `\`, `\\`)
	csvUnescape = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

// splitCSV refuses stray quotes and line ends, from which Spark recovers in ways of its own.
func splitCSV(text, separator string) (fields []string, err error) {
	for rest, more := text, true; more; {
		var field string
		quoted := csvQuoted.FindStringSubmatch(rest)
		if quoted != nil {
			rest = rest[len(quoted[0]):]
		}
		field, rest, more = strings.Cut(rest, separator)
		if strings.HasPrefix(field, `"`) || quoted != nil && field != "" || strings.ContainsAny(field, "\r\n") {
			return nil, fmt.Errorf("the string %s has a stray quote or line end", quote(text))
		}
		if quoted != nil {
			field = csvUnescape.Replace(quoted[1])
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func fromCSV(args []*node) (*node, error) {
	t, err := recordType(args[1])
	if err != nil {
		return nil, err
	}
	if t.Kind != schema.Struct || slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return !isAtomic(f.Type.Kind) }) {
		return nil, fmt.Errorf("CSV cannot be read as type %s", t)
	}
	options, separator, err := csvOptions(args[2:], false)
	if err != nil {
		return nil, err
	}
	return simple(t, func(r *row) error {
		fields, err := splitCSV(string(r.bytes(0)), separator)
		malformed := len(fields) != len(t.Fields)
		for i, child := range r.out.Children {
			if i >= len(fields) || fields[i] == "" {
				child.AppendNull()
			} else if options.putCSVField(child, fields[i]) != nil {
				child.AppendNull()
				malformed = true
			}
		}
		if err == nil && malformed && options.failsFast() {
			err = fmt.Errorf("the string %s is not CSV of type %s", quote(r.bytes(0)), t)
		}
		return r.putNested(err)
	}, stringType).build(args[:1])
}

var (
	csvFloat      = regexp.MustCompile(`^\s*([+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|Infinity))[dDfF]?\s*$`)
	csvNonNumbers = map[string]float64{"NaN": math.NaN(), "Inf": math.Inf(1), "-Inf": math.Inf(-1)}
)

// putCSVField appends a value, or fails without doing so.
func (o recordOptions) putCSVField(out *batch.Column, text string) error {
	switch r, kind := (&row{out: out}), out.Type.Kind; {
	case kind == schema.String, kind == schema.Binary:
		return r.putString(text)
	case kind.IsInteger():
		v, err := strconv.ParseInt(text, 10, 64)
		return r.putChecked(v, err == nil)
	case kind == schema.Boolean && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		return r.putBool(len(text) == len("true"))
	case kind == schema.Decimal, isTime(kind):
		return o.putParsed(out, text)
	case isFloat(kind):
		if v, ok := csvNonNumbers[text]; ok {
			return r.putFloat(v)
		} else if m := csvFloat.FindStringSubmatch(text); m != nil {
			v, _ = strconv.ParseFloat(m[1], scalar.BitSize(kind))
			return r.putFloat(v)
		}
	}
	return errCast
}

func toCSV(args []*node) (*node, error) {
	t := args[0].typ
	if t.Kind != schema.Struct || slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return !isAtomic(f.Type.Kind) || f.Type.Kind == schema.Binary }) {
		return nil, wrongType(args[0], "a struct without nested or binary fields")
	}
	options, separator, err := csvOptions(args[1:], true)
	return rowwise(stringType, func(r *row) error {
		record, i := r.at(0)
		fields := make([]string, len(record.Children))
		for j, child := range record.Children {
			if child.IsNull(i) {
				continue
			}
			text := strings.TrimFunc(string(options.appendText(nil, child, i)), func(c rune) bool { return c <= ' ' })
			if text == "" || strings.Contains(text, separator) || strings.ContainsAny(text, "\"\r\n") || j == 0 && text[0] == '#' {
				text = `"` + csvEscape.Replace(text) + `"`
			}
			fields[j] = text
		}
		if line := strings.Join(fields, separator); line != "" {
			return r.putString(line)
		}
		return r.putNull()
	}, args[0]), err
}

var csvDate = regexp.MustCompile(`^(\d{4}|-\d{4,}|\+\d{5,})-\d\d-\d\d$`)

// inferCSVNumber takes a number such as 1. or 1.5e1, whose last digit counts ones, for a decimal.
func inferCSVNumber(text string) schema.Type {
	t := inferNumber(text)
	if d, ok := scanDecimal([]byte(text)); ok && t.Kind == schema.Double && len(d.fraction) == d.exponent {
		if digits := len(strings.TrimLeft(string(d.whole)+string(d.fraction), "0")); digits <= schema.MaxPrecision {
			return schema.DecimalOf(max(digits, 1), 0)
		}
	}
	return t
}

func schemaOfCSV(args []*node) (*node, error) {
	options, separator, err := csvOptions(args[1:], false)
	if err != nil {
		return nil, err
	}
	if options.formats[schema.Date] != nil || options.formats[schema.Timestamp] != nil {
		return nil, errors.New("formats of times are not supported")
	}
	return simple(stringType, func(r *row) error {
		fields, err := splitCSV(string(r.bytes(0)), separator)
		if err != nil {
			return err
		}
		record := schema.StructOf()
		for i, text := range fields {
			candidates := []schema.Type{intType, inferCSVNumber(text), dateType, timestampType, booleanType, stringType}
			fits := slices.IndexFunc(candidates, func(t schema.Type) bool {
				return (t.Kind != schema.Date || csvDate.MatchString(text)) && options.putCSVField(batch.NewColumn(t), text) == nil
			})
			record.Fields = append(record.Fields, schema.Field{Name: fmt.Sprint("_c", i), Type: candidates[fits]})
		}
		return r.putString(schemaText(record))
	}, stringType).build(args[:1])
}
