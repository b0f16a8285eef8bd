package expr

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/deltafs/deltafs/txlog/schema"
)

// numberTemplate is a format of to_char and to_number, such as $9,990.00MI.
type numberTemplate struct {
	text                                       string
	lead, currency, whole, point, places, tail string // lead and tail say where the sign goes
}

var numberTemplateSyntax = regexp.MustCompile(`^(S|MI)?(\$)?((?:[09]+(?:,[09]+)*)?)(?:(\.)([09]*))?(S|MI|PR)?$`)

func numberTemplateOf(n *node) (numberTemplate, error) {
	text, err := literalText(n, "format")
	m := numberTemplateSyntax.FindStringSubmatch(strings.NewReplacer("G", ",", "D", ".").Replace(strings.ToUpper(text)))
	if err != nil || m == nil || m[3]+m[5] == "" || m[1] != "" && m[6] != "" || len(m[3]+m[5])-strings.Count(m[3], ",") > schema.MaxPrecision {
		return numberTemplate{}, cmp.Or(err, fmt.Errorf("the number format %s is invalid or not supported", quote(text)))
	}
	return numberTemplate{text, m[1], m[2], m[3], m[4], m[5], m[6]}, nil
}

func (t numberTemplate) wholeDigits() int { return len(t.whole) - strings.Count(t.whole, ",") }

func toChar(args []*node) (*node, error) {
	if isTime(args[0].typ.Kind) {
		return formatTime(args)
	}
	if !isExact(args[0].typ.Kind) {
		return nil, wrongType(args[0], "an integer, a decimal or a time")
	}
	t, err := numberTemplateOf(args[1])
	if err != nil {
		return nil, err
	}
	return rowwise(stringType, func(r *row) error {
		v := exactValue(r.at(0))
		whole, fraction := fixedDigits(v, len(t.places), towardZero)
		whole = strings.TrimLeft(whole, "0")
		if places, _ := v.FloatPrec(); places > len(t.places) || len(whole) > t.wholeDigits() || t.point != "" && t.places == "" {
			return fmt.Errorf("the number %s does not fit the format %s", v.FloatString(places), quote(t.text))
		}
		return r.putString(t.format(v.Sign() < 0, whole, fraction))
	}, args[0]), nil
}

// format puts a space for each digit that is not needed, unless the template starts with 0.
func (t numberTemplate) format(negative bool, whole, fraction string) string {
	if strings.HasPrefix(t.whole, "0") {
		whole = strings.Repeat("0", t.wholeDigits()-len(whole)) + whole
	} else if whole == "" && t.whole != "" && t.point != "" {
		whole = "0"
	}
	digits := []byte(t.whole)
	for i := len(digits) - 1; i >= 0; i-- {
		if whole == "" {
			digits[i] = ' '
		} else if digits[i] != ',' {
			digits[i], whole = whole[len(whole)-1], whole[:len(whole)-1]
		}
	}
	signs := map[string][2]string{"S": {"+", "-"}, "MI": {" ", "-"}, "PR": {"  ", ">"}}
	lead, number := signs[t.lead][toInt(negative)], t.currency+string(digits)+t.point+fraction
	if t.tail == "PR" && negative {
		lead = "<"
	}
	unpadded := strings.TrimLeft(number, " ")
	return number[:len(number)-len(unpadded)] + lead + unpadded + signs[t.tail][toInt(negative)]
}

// pattern has the groups of a leading sign, the whole digits, the fraction and a trailing sign.
func (t numberTemplate) pattern() *regexp.Regexp {
	signs := map[string]string{"S": "[+-]?", "MI": "-?", "PR": ">?"}
	groups := strings.Split(t.whole, ",")
	whole := fmt.Sprintf(`\d{0,%d}`, len(groups[0]))
	if strings.HasPrefix(t.whole, "0") {
		whole = fmt.Sprintf(`\d{%d}`, len(groups[0]))
	}
	for _, group := range groups[1:] {
		if whole = fmt.Sprintf(`%s,\d{%d}`, whole, len(group)); t.whole[0] == '9' {
			whole = fmt.Sprintf(`(?:%s|\d{%d,%d})`, whole, len(group)*toInt(group[0] == '0'), len(group))
		}
	}
	return regexp.MustCompile(fmt.Sprintf(`^\s*(%s)\s*%s\s*(%s)(?:\.(\d{0,%d})){0,%d}(%s)\s*$`,
		signs[t.lead]+strings.Repeat("<?", toInt(t.tail == "PR")), regexp.QuoteMeta(t.currency), whole, len(t.places), len(t.point), signs[t.tail]))
}

func toNumber(args []*node) (*node, error) {
	t, err := numberTemplateOf(args[1])
	if err != nil {
		return nil, err
	}
	pattern := t.pattern()
	return simple(schema.DecimalOf(t.wholeDigits()+len(t.places), len(t.places)), func(r *row) error {
		if m := pattern.FindStringSubmatch(string(r.bytes(0))); m != nil && (m[1] == "<") == (m[4] == ">") {
			if m[2] == "" && t.places == "" { // even try_to_number fails on this in Spark
				return fmt.Errorf("the string %s has no digits: %w", quote(m[0]), errors.ErrUnsupported)
			}
			if d, ok := scanDecimal([]byte("0" + strings.ReplaceAll(m[2], ",", "") + "." + m[3])); ok {
				d.negative = strings.ContainsAny(m[1]+m[4], "-<")
				return r.putDecimalText(d)
			}
		}
		return fmt.Errorf("the string %s is not a number in the format %s", quote(r.bytes(0)), quote(t.text))
	}, stringType).build(args[:1])
}
