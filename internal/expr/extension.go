package expr

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/txlog/schema"
)

// deltafs converts some arguments that Spark does not. That is harmless in a
// command, but Spark cannot write to a table whose definition holds such a call.

// checkSparkTypes refuses a call whose arguments Spark's analysis refuses.
func checkSparkTypes(tree *syntax, args []*node, _ *node) error {
	if tree.form != formCall {
		return nil
	}
	if tree.text == "interval literal" {
		return checkSparkInterval(tree.args[0].text)
	}
	if tree.text == "date_part" || tree.text == "datepart" {
		if part, _ := literalText(args[0], "part"); slices.Contains([]string{"yy", "yyyy", "mm", "dd", "weekday"}, strings.ToLower(part)) {
			return fmt.Errorf("the part %s is refused by Spark: write its full name", quote(part))
		}
	}
	for i, arg := range args {
		if wantsConstant(tree.text, args, i) && (!arg.constant || !isPlainConstant(tree.args[i])) {
			return fmt.Errorf("argument %d of %s must be a constant for Spark: write its value", i+1, tree.text)
		}
	}
	if i, ok := optionsPosition[tree.text]; ok && i < len(args) {
		if tree.args[i].form != formCall || tree.args[i].text != "map" || typeText(args[i].typ) != "map<string,string>" {
			return fmt.Errorf("the options of %s must be written as map('name', 'value') for Spark", tree.text)
		}
	}
	if r, ok := constantRanges[tree.text]; ok && r.arg < len(args) {
		if n, err := coerce(args[r.arg], intType); err == nil && n.value != nil && !n.isNull() && (n.value.Ints[0] < r.least || n.value.Ints[0] > r.most) {
			return fmt.Errorf("argument %d of %s must be from %d to %d for Spark", r.arg+1, tree.text, r.least, r.most)
		}
	}
	types := make([]schema.Type, len(args))
	for i, arg := range args {
		types[i] = arg.typ
	}
	if fitsKinds(sparkParameters[tree.text], types) && sparkTakes(tree.text, types) {
		return nil
	}
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.String()
	}
	return fmt.Errorf("%s of (%s) is refused by Spark: add a CAST", tree.text, strings.Join(names, ", "))
}

// sparkRange matches a range of fields in which none after the first is too great.
var sparkRange = regexp.MustCompile(`^[+-]*(\d+-(0?\d|1[01]) year|\d+ ([01]?\d|2[0-3])(:[0-5]?\d)*(\.\d+)? day|\d+(:[0-5]?\d)+(\.\d+)? (hour|minute)) to \w+$`)

func checkSparkInterval(text string) error {
	if lower := strings.ToLower(text); strings.Contains(lower, "quarter") || strings.Contains(lower, " to ") && !sparkRange.MatchString(lower) {
		return fmt.Errorf("the interval %s is refused by Spark: write it as amounts of months, days or seconds", quote(text))
	}
	return nil
}

// kindTest says which types an argument may have, beside that of null.
type kindTest func(schema.Kind) bool

func oneOf(kinds ...schema.Kind) kindTest {
	return func(k schema.Kind) bool { return slices.Contains(kinds, k) }
}

var (
	anyKind    kindTest = func(schema.Kind) bool { return true }
	integral   kindTest = schema.Kind.IsInteger
	textual             = oneOf(schema.String)
	dayCount            = oneOf(schema.Byte, schema.Short, schema.Integer, schema.String)
	timeOrText          = oneOf(schema.String, schema.Date, schema.Timestamp, schema.TimestampNTZ)
)

// sparkParameters holds the functions for which Spark converts fewer arguments than usual.
var sparkParameters = byName(map[string][]kindTest{
	"unix_date":                            {oneOf(schema.Date)},
	"unix_seconds unix_millis unix_micros": {oneOf(schema.Timestamp)},
	"timestamp_millis timestamp_micros ~":  {integral},
	"timestamp_seconds":                    {isNumber},
	"date_add dateadd date_sub":            {anyKind, dayCount},
	"unix_timestamp to_unix_timestamp":     {timeOrText, textual},
	"to_date to_timestamp try_to_timestamp to_timestamp_ntz to_timestamp_ltz": {anyKind, isAtomic},
	"floor ceil ceiling": {anyKind, oneOf(schema.Integer)},
	"array_size":         {oneOf(schema.Array)},
	"get":                {oneOf(schema.Array), integral},
	"array_repeat":       {anyKind, oneOf(schema.Integer)},

	"str_to_map mask soundex parse_url try_parse_url get_json_object json_array_length json_object_keys": slices.Repeat([]kindTest{textual}, 5),
	"from_json from_csv schema_of_json schema_of_csv":                                                    {textual},
	xpathNames: {textual, textual},

	"array_join":    {anyKind, textual, textual},
	"format_number": {isNumber, oneOf(schema.Integer, schema.String)},
	"nanvl isnan":   {numberOrText, numberOrText},
})

const xpathNames = "xpath xpath_boolean xpath_short xpath_int xpath_long xpath_float xpath_double xpath_number xpath_string"

// firstConstant holds, for some functions, the position from which Spark wants constant arguments.
var firstConstant = byName(map[string]int{
	"schema_of_json schema_of_csv": 0, xpathNames: 1, "mask sort_array to_number try_to_number to_binary try_to_binary": 1, "regexp_replace": 3,
	"round bround floor ceil ceiling from_json from_csv": 1,
})

func wantsConstant(name string, args []*node, i int) bool {
	switch name {
	case "to_char", "to_varchar":
		return i == 1 && !isTime(args[0].typ.Kind)
	case "date_part", "datepart":
		return i == 0
	case "named_struct":
		return i%2 == 0
	}
	first, ok := firstConstant[name]
	return ok && i >= first
}

// foldable lists functions that Spark evaluates before it checks for a constant. Many, such as left and nvl, it does not.
var foldable = strings.Fields("negative positive concat lower upper map schema_of_json schema_of_csv")

func isPlainConstant(tree *syntax) bool {
	if tree.form == formCall && isPlainName(tree.text) && !isCastFunction(tree.text) && !slices.Contains(foldable, tree.text) {
		return false
	}
	return !slices.ContainsFunc(tree.args, func(arg *syntax) bool { return !isPlainConstant(arg) })
}

var optionsPosition = byName(map[string]int{"to_json to_csv schema_of_json schema_of_csv": 1, "from_json from_csv": 2})

// constantRanges bounds an argument of some functions. To round, Spark computes 10 to the power of the digits.
var constantRanges = byName(map[string]struct {
	arg         int
	least, most int64
}{"regexp_replace": {3, 1, math.MaxInt32}, "round bround floor ceil ceiling": {1, -100_000, 100_000}})

func numberOrText(k schema.Kind) bool { return k == schema.String || isNumber(k) }

func byName[T any](lists map[string]T) map[string]T {
	each := map[string]T{}
	for names, value := range lists {
		for name := range strings.FieldsSeq(names) {
			each[name] = value
		}
	}
	return each
}

func fitsKinds(tests []kindTest, types []schema.Type) bool {
	for i := range min(len(tests), len(types)) {
		if kind := types[i].Kind; kind != schema.Void && !tests[i](kind) {
			return false
		}
	}
	return true
}

// sparkTakes holds the rules that relate arguments to each other.
func sparkTakes(name string, types []schema.Type) bool {
	var first, last schema.Type
	if len(types) > 0 {
		first, last = types[0], types[len(types)-1]
	}
	switch name {
	case "to_timestamp", "try_to_timestamp", "to_timestamp_ltz":
		return len(types) == 1 || !isNumber(first.Kind)
	case "make_timestamp_ntz", "try_make_timestamp_ntz":
		return len(types) == 6
	case "overlay":
		return (first.Kind == schema.Binary) == (types[1].Kind == schema.Binary) || first.Kind == schema.Void || types[1].Kind == schema.Void
	case "schema_of_json", "schema_of_csv", "to_json", "to_csv":
		return last.Kind != schema.Void
	case "iff":
		return false
	case "is unknown":
		return first.Kind == schema.Boolean || first.Kind == schema.Void
	case "+", "-", "try_add", "try_subtract":
		isPair := func(a, b schema.Kind) bool {
			return first.Kind == a && last.Kind == b || first.Kind == b && last.Kind == a
		}
		return !isPair(schema.Date, schema.Long) && !isPair(schema.String, schema.YearMonthInterval)
	case "&", "|", "^":
		t, _ := widerType(first, last)
		return t.Kind != schema.String
	case "div":
		t, _ := widerType(first, last)
		return !isFloat(t.Kind)
	case "[]":
		return first.Kind != schema.Array || last.Kind.IsInteger()
	case "array_join":
		return first.Kind != schema.Array || oneOf(schema.String, schema.Void)(first.Fields[0].Type.Kind)
	case "element_at", "try_element_at":
		if first.Kind == schema.Map {
			return meet(first.Fields[0].Type, last, exactly)
		}
		return last.Kind.IsInteger() && last.Kind != schema.Long
	case "array_contains", "map_contains_key":
		return !first.Kind.IsNested() || last.Kind != schema.Void && meet(first.Fields[0].Type, last, amongNumbers)
	case "array_position", "array_remove", "array_append", "array_prepend":
		return !first.Kind.IsNested() || meet(first.Fields[0].Type, last, exactly)
	case "array_insert":
		return types[1].Kind.IsInteger() && types[1].Kind != schema.Long && meet(first.Fields[0].Type, last, exactly)
	case "array_union", "array_except", "array_intersect", "arrays_overlap":
		return last.Kind == schema.Array && meet(first, last, exactly)
	case "greatest", "least":
		return allMeet(types, amongNumbers)
	case "=", "==", "<>", "!=", "<", "<=", ">", ">=", "!<", "!>", "<=>", "equal_null", "nullif":
		return !first.Kind.IsNested() || sameShape(first, last) || meet(first, last, exactly)
	case "in":
		return sameShape(first, last) || allMeet(types, throughText)
	case "case when":
		var results []schema.Type
		for pair := range slices.Chunk(types, 2) {
			if results = append(results, pair[len(pair)-1]); len(pair) == 2 && pair[0].Kind == schema.Void {
				return false
			}
		}
		return allMeet(results, throughText)
	case "if", "nvl2":
		return allMeet(types[1:], throughText)
	case "concat", "||", "map_concat":
		isOtherKind := func(t schema.Type) bool { return t.Kind != first.Kind }
		return (!first.Kind.IsNested() || !slices.ContainsFunc(types, isOtherKind)) && allMeet(types, throughText)
	case "coalesce", "nvl", "ifnull", "array":
		return allMeet(types, throughText)
	}
	return true
}

// widening is how far Spark goes to find a type for two values.
type widening uint8

const (
	exactly      widening = iota // no string converts, and a decimal only holds an integer
	amongNumbers                 // no string converts
	throughText
)

// meet reports whether Spark finds a type for a and b, given that deltafs does.
func meet(a, b schema.Type, how widening) bool {
	switch {
	case a.Kind == schema.Void || b.Kind == schema.Void || a.Equal(b):
		return true
	case a.Kind.IsNested():
		return slices.EqualFunc(a.Fields, b.Fields, func(f, g schema.Field) bool {
			return strings.EqualFold(f.Name, g.Name) && meet(f.Type, g.Type, how)
		})
	case a.Kind == schema.String || b.Kind == schema.String:
		return how == throughText
	case how == exactly && (a.Kind == schema.Decimal || b.Kind == schema.Decimal):
		wider, _ := widerType(a, b)
		return (a.Kind.IsInteger() || b.Kind.IsInteger()) && (wider.Equal(a) || wider.Equal(b))
	}
	return true
}

func allMeet(types []schema.Type, how widening) bool {
	wider := voidType
	for _, t := range types {
		if !meet(wider, t, how) {
			return false
		}
		wider, _ = widerType(wider, t)
	}
	return true
}

// sameShape reports whether two types differ only in the names of fields.
func sameShape(a, b schema.Type) bool {
	if !a.Kind.IsNested() {
		return a.Equal(b)
	}
	return a.Kind == b.Kind && slices.EqualFunc(a.Fields, b.Fields, func(f, g schema.Field) bool { return sameShape(f.Type, g.Type) })
}
