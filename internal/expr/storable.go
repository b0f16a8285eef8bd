package expr

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/txlog/schema"
)

// generable lists the functions that Delta on Spark allows in a generated column,
// beside casts and operators. It leaves out now, which Spark allows by oversight.
var generable = strings.Fields(`
	coalesce nvl ifnull nvl2 if isnull isnotnull isnan nanvl greatest least typeof
	abs sign signum negative positive round bround rint floor ceil ceiling mod pmod factorial pow power sqrt cbrt hypot
	e exp expm1 ln log log1p log2 log10 pi degrees radians sin cos tan cot asin acos atan atan2 sinh cosh tanh asinh acosh atanh
	bin conv bit_count shiftleft shiftright shiftrightunsigned
	length len char_length character_length octet_length bit_length ascii char chr upper ucase lower lcase initcap
	trim ltrim rtrim lpad rpad space repeat reverse concat concat_ws elt replace translate overlay
	substring substr substring_index left right instr locate position find_in_set levenshtein soundex sentences
	format_number format_string printf parse_url str_to_map like rlike regexp regexp_like regexp_extract regexp_replace split
	hex unhex base64 unbase64 encode decode crc32 md5 sha sha1 sha2 hash xxhash64
	get_json_object to_json from_json schema_of_json to_csv from_csv schema_of_csv
	xpath xpath_boolean xpath_short xpath_int xpath_long xpath_float xpath_double xpath_number xpath_string
	year quarter month day dayofmonth dayofweek weekday dayofyear weekofyear hour minute second extract date_part datepart
	trunc date_trunc date_add dateadd date_sub datediff date_diff add_months months_between last_day next_day
	timestampadd timestampdiff timediff make_date make_timestamp make_timestamp_ltz make_timestamp_ntz make_interval
	to_date to_timestamp to_timestamp_ltz to_timestamp_ntz try_to_timestamp date_format
	unix_timestamp to_unix_timestamp from_unixtime from_utc_timestamp to_utc_timestamp
	array array_contains arrays_overlap array_intersect array_union array_except array_distinct array_remove array_repeat
	array_join array_position array_min array_max arrays_zip sort_array flatten sequence slice size cardinality element_at
	map map_from_arrays map_from_entries map_entries map_keys map_values map_concat struct named_struct
	and or not in div`)

// CheckGenerated refuses what Spark does not allow in a generated column: with
// it, Spark could no longer change the table's definition.
func CheckGenerated(text string, s schema.Schema) error {
	tokens, err := tokenize(text)
	for i, t := range tokens {
		// The parser turns these into simpler operators, so the tree does not show them.
		isInfix := i > 0 && t.kind == tokenWord && s.Index(t.text) < 0 && !tokens[i-1].is(".")
		if isInfix && t.is("between") {
			return errors.New("BETWEEN is not allowed there by Spark: write >= and <=")
		}
		if isInfix && tokens[i-1].is("like") && tokens[i+1].is("(") && slices.ContainsFunc([]string{"any", "some", "all"}, t.is) {
			return errors.New("LIKE with a list is not allowed there by Spark: write OR or AND")
		}
	}
	if err != nil {
		return err
	}
	return checkParts(text, s, func(tree *syntax, args []*node, n *node) error {
		if what := notGenerable(tree, args, n); what != "" {
			return fmt.Errorf("%s is not allowed there by Spark", what)
		}
		return nil
	})
}

func notGenerable(tree *syntax, args []*node, n *node) string {
	name := strings.ToLower(tree.text)
	switch {
	case tree.form == formColumn && n.path == nil, name == "now" && tree.form == formCall, name == "unix_timestamp" && tree.form == formCall && len(args) == 0:
		return "the clock, " + name + ","
	case (tree.form == formField || name == "[]" && tree.form == formCall) && args[0].typ.Kind == schema.Map:
		return "a map's value by [] or a dot, unlike element_at,"
	case tree.form == formField && args[0].typ.Kind == schema.Array:
		return "a field of all the structs in an array"
	case tree.form != formCall, isCastFunction(name):
	case (name == "+" || name == "-") && isTime(n.typ.Kind) && (args[0].unit != noUnit || args[1].unit != noUnit),
		name == "-" && n.unit != noUnit:
		return "arithmetic with an interval, unlike timestampadd and datediff,"
	case (name == "floor" || strings.HasPrefix(name, "ceil") || name == "decode") && len(args) == 2,
		(name == "lpad" || name == "rpad") && n.typ.Kind == schema.Binary:
		return name + " with such arguments"
	case (name == "date_part" || name == "datepart") && !isGenerablePart(args[0], n):
		return "this part of a time"
	case isPlainName(name) && !slices.Contains(generable, name):
		return "the function " + name
	}
	return ""
}

func isGenerablePart(part, result *node) bool {
	name, _ := literalText(part, "part")
	return result.typ.Kind == schema.Integer && !strings.EqualFold(name, "yearofweek")
}

// CheckConstraint refuses a condition that Spark can parse, but fails on at each write.
func CheckConstraint(text string, s schema.Schema) error {
	return checkParts(text, s, func(tree *syntax, args []*node, _ *node) error {
		if tree.form == formField && args[0].path != nil && args[0].typ.Kind != schema.Struct {
			return fmt.Errorf("in a constraint, Spark takes .%s only after a struct; for a map, write ['%[1]s']", tree.text)
		}
		return nil
	})
}

// checkParts calls check for each part of an expression, and joins the errors.
func checkParts(text string, s schema.Schema, check func(tree *syntax, args []*node, n *node) error) error {
	b := newBinder(s, "")
	if _, err := b.compile(text); err != nil {
		return err
	}
	var causes []string
	for tree, n := range b.bound {
		args := make([]*node, len(tree.args))
		for i, arg := range tree.args {
			args[i] = cmp.Or(b.bound[arg], nullOf(voidType)) // a lambda is no value
		}
		if err := check(tree, args, n); err != nil {
			causes = append(causes, err.Error())
		}
	}
	if slices.Sort(causes); len(causes) > 0 {
		return errors.New(strings.Join(slices.Compact(causes), "; "))
	}
	return nil
}

var typeUnknownToSpark = regexp.MustCompile(`(?i)(^|[<,:\s])(text|bool|timestampntz)\s*($|[,>])`)

// Unparsable reports whether Spark cannot parse the text for a bare name or a type.
func Unparsable(text string) bool {
	tokens, err := tokenize(text)
	if err != nil {
		return false
	}
	if slices.ContainsFunc(tokens, func(t token) bool { return t.kind == tokenWord && !isPlainName(t.text) }) {
		return true
	}
	p := &parser{source: text, tokens: tokens}
	p.expression()
	return p.err == nil && slices.ContainsFunc(p.respellings, func(r respelling) bool {
		return r.function == "" && typeUnknownToSpark.MatchString(text[r.start:r.end])
	})
}

// SplitDoubledQuotes returns the text as Spark before 4.1 reads it. There a doubled
// quote ends one string and starts another, so the value has no quote at all.
func SplitDoubledQuotes(text string) string {
	tokens, _ := tokenize(text) // without any, the text stays as it is
	var out strings.Builder
	done := 0
	for _, t := range tokens {
		for i := t.start + 1; t.kind == tokenString && isQuote(text[t.start]) && i < t.end-1; i++ {
			switch text[i] {
			case '\\':
				i++
			case text[t.start]:
				i++
				out.WriteString(text[done:i] + " ")
				done = i
			}
		}
	}
	return out.String() + text[done:]
}
