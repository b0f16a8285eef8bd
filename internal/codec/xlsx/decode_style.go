package xlsx

import (
	"strconv"
	"strings"
)

// numberStyle is what a cell's format says about the meaning of its number.
type numberStyle struct {
	meaning numberMeaning
	digits  uint8 // for meansCode
}

type numberMeaning uint8

const (
	meansNumber   numberMeaning = iota
	meansDate                   // with or without a time
	meansClock                  // a time of day
	meansDuration               // hours that may pass 24
	meansCode                   // padded with zeros, as a postal code is
)

func (w *Workbook) loadStyles(part string) error {
	custom := map[int]numberStyle{}
	section := ""
	return w.walk(part, func(r *xmlReader) error {
		id, _ := strconv.Atoi(r.attribute("numFmtId"))
		switch name := string(r.name); {
		case len(custom)+len(w.styles) > maxEntries:
			return damagedPart(r.part, errTooManyEntries)
		case name == "numFmts" || name == "cellStyleXfs" || name == "cellXfs" || name == "dxfs":
			section = name
		case name == "numFmt" && section == "numFmts":
			custom[id] = styleOfCode(r.attribute("formatCode"))
		case name == "xf" && section == "cellXfs":
			style, ok := custom[id]
			if !ok {
				style = builtInStyle(id)
			}
			w.styles = append(w.styles, style)
		}
		return nil
	})
}

// builtInStyle knows the formats of ECMA-376, with those for East Asian and Thai dates.
func builtInStyle(id int) numberStyle {
	switch {
	case id == 46 || id == 79:
		return numberStyle{meaning: meansDuration}
	case id >= 18 && id <= 21, id == 32, id == 33, id == 45, id == 47, id == 75, id == 76, id == 78, id == 80:
		return numberStyle{meaning: meansClock}
	case id >= 14 && id <= 22, id >= 27 && id <= 36, id >= 50 && id <= 58, id >= 71 && id <= 81:
		return numberStyle{meaning: meansDate}
	}
	return numberStyle{}
}

// styleOfCode reads the first section of a format such as dd/mm/yyyy;@.
func styleOfCode(code string) numberStyle {
	const longestCode = 32
	if len(code) > 1 && len(code) <= longestCode && strings.Trim(code, "0") == "" {
		return numberStyle{meaning: meansCode, digits: uint8(len(code))}
	}
	var letters []byte
	code = strings.ToLower(code)
	for i := 0; i < len(code) && code[i] != ';'; i++ {
		switch code[i] {
		case '\\', '_', '*':
			i++
		case '"':
			literal, _, _ := strings.Cut(code[i+1:], `"`)
			i += len(literal) + 1
		case '[':
			inner, _, _ := strings.Cut(code[i+1:], "]")
			if i += len(inner) + 1; inner != "" && strings.Trim(inner, "hms") == "" {
				return numberStyle{meaning: meansDuration}
			}
		default:
			letters = append(letters, code[i])
		}
	}
	switch text := string(letters); {
	case strings.Contains(text, "general") || strings.ContainsAny(text, "#?"):
	case strings.ContainsAny(text, "yd"):
		return numberStyle{meaning: meansDate}
	case strings.ContainsAny(text, "hs"):
		return numberStyle{meaning: meansClock}
	case strings.Contains(text, "m") && !strings.Contains(text, "0"):
		return numberStyle{meaning: meansDate}
	}
	return numberStyle{}
}
