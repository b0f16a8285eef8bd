package codec

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/scalar"
)

// DateFormat settles the dates that cannot speak for themselves. Separators
// and times of day never need it.
type DateFormat uint8

// The formats of dates.
const (
	UnknownDates DateFormat = iota
	DayFirst
	MonthFirst
	YearFirst
	Serial1900 // a spreadsheet's count of days
	Serial1904
	Serial1899 // LibreOffice's, which has no false leap day and goes below zero
)

// parseDateFormat reads the order of a pattern such as dd/MM/yyyy or %m/%d/%y, or
// the names excel and excel1904.
func parseDateFormat(pattern string) (DateFormat, error) {
	pattern = strings.ToLower(pattern)
	switch pattern {
	case "excel", "excel1900":
		return Serial1900, nil
	case "excel1904":
		return Serial1904, nil
	}
	var order []rune
	for _, r := range strings.ReplaceAll(pattern, "%b", "m") {
		if strings.ContainsRune("ymd", r) && !slices.Contains(order, r) {
			order = append(order, r)
		}
	}
	switch string(order) {
	case "dmy":
		return DayFirst, nil
	case "mdy":
		return MonthFirst, nil
	case "ymd":
		return YearFirst, nil
	}
	return 0, errors.New("want a pattern such as dd/MM/yyyy, MM/dd/yyyy or yy-MM-dd, or excel or excel1904")
}

// The ways in which a date can be read as more than one day.
var (
	ErrDateOrder  = errors.New("the day and the month could be either way round")
	ErrShortYear  = errors.New("a year of two digits could be any of the three parts")
	ErrSerialDate = errors.New("a number could count days from 1900 or from 1904, or be no date at all")
)

// pivotYear is the first two-digit year that is taken to be in the 1900s, as in POSIX.
const pivotYear = 69

// RespellDate reads text as people write a date, perhaps with a time and a
// zone, and appends it as scalar.ParseTimestamp reads it. If the digits alone
// show whether the day or the month comes first, it returns that too.
func RespellDate(dst, text []byte, format DateFormat) (iso []byte, shown DateFormat, err error) {
	s := dateScanner{text: text}
	year, month, day, shown, err := s.date(format)
	if errors.Is(err, scalar.ErrSyntax) {
		iso, err = respellSerial(dst, text, format)
		return iso, UnknownDates, err
	}
	days, exists := scalar.Days(year, month, day)
	dst, ok := s.appendClock(scalar.AppendDate(dst, days))
	switch {
	case !ok:
		return dst, UnknownDates, scalar.ErrSyntax
	case err == nil && !exists:
		return dst, UnknownDates, scalar.ErrRange
	}
	return dst, shown, err
}

func respellSerial(dst, text []byte, format DateFormat) ([]byte, error) {
	serial, ok := RoughNumber(text)
	if !ok || serial < 0 || serial > maxSerial {
		return dst, scalar.ErrSyntax
	}
	if format < Serial1900 {
		return dst, ErrSerialDate
	}
	return AppendSerialDate(dst, serial, format)
}

// maxSerial is the end of the year 9999.
const maxSerial = 2958466

// AppendSerialDate appends a spreadsheet's date in ISO 8601, to the millisecond.
func AppendSerialDate(dst []byte, serial float64, system DateFormat) ([]byte, error) {
	const (
		millisPerDay   = scalar.MicrosPerDay / 1000
		days1900To1970 = 25569
		days1904To1970 = 24107
		falseLeapDay   = 60      // the 1900 system counts a 29 February that never was
		gregorianStart = -115858 // 15 October 1582, before which LibreOffice has another calendar
	)
	if !((serial >= 0 || system == Serial1899 && serial >= gregorianStart) && serial < maxSerial) {
		return dst, scalar.ErrRange
	}
	millis := int64(math.Round(serial * millisPerDay))
	days, clock := scalar.SplitDay(millis * 1000)
	switch {
	case system == Serial1904:
		days -= days1904To1970
	case system == Serial1899:
		days -= days1900To1970
	case days == 0 || days == falseLeapDay:
		return dst, scalar.ErrRange
	case days < falseLeapDay:
		days -= days1900To1970 - 1
	default:
		days -= days1900To1970
	}
	if dst = scalar.AppendDate(dst, days); clock == 0 {
		return dst, nil
	}
	return scalar.AppendTime(append(dst, 'T'), clock), nil
}

var (
	monthNames = strings.Fields("january february march april may june july august september october november december")
	dayNames   = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
)

type dateScanner struct{ text []byte }

// datePart is a number, or the name of a month if it has no digits.
type datePart struct{ value, digits int }

func (s *dateScanner) date(format DateFormat) (year, month, day int, shown DateFormat, err error) {
	if s.name(dayNames) > 0 {
		s.skip("., ")
	}
	parts, ok := s.parts(format)
	if !ok {
		return 0, 0, 0, 0, scalar.ErrSyntax
	}
	a, b, c := parts[0], parts[1], parts[2]
	switch {
	case a.digits == 4 && b.digits <= 2 && c.digits > 0 && c.digits <= 2:
		return a.value, b.value, c.value, 0, nil
	case a.digits > 2 || b.digits > 2 || a.digits+b.digits == 0:
		return 0, 0, 0, 0, scalar.ErrSyntax
	case format == YearFirst && a.digits == 2 && c.digits > 0 && c.digits <= 2:
		return fullYear(a.value), b.value, c.value, 0, nil
	case c.digits == 2 && (format == DayFirst || format == MonthFirst):
		c.value = fullYear(c.value)
	case c.digits == 2:
		return 1970, 1, 1, 0, ErrShortYear
	case c.digits != 4:
		return 0, 0, 0, 0, scalar.ErrSyntax
	}
	switch {
	case a.digits == 0:
		return c.value, a.value, b.value, 0, nil
	case b.digits == 0 || format == DayFirst || a.value == b.value:
		return c.value, b.value, a.value, 0, nil
	case format == MonthFirst:
		return c.value, a.value, b.value, 0, nil
	case a.value > 12 || a.value == 0:
		return c.value, b.value, a.value, DayFirst, nil
	case b.value > 12 || b.value == 0:
		return c.value, a.value, b.value, MonthFirst, nil
	}
	return 1970, 1, 1, 0, ErrDateOrder
}

func fullYear(short int) int {
	if short >= pivotYear {
		return 1900 + short
	}
	return 2000 + short
}

// parts reads the three parts of a date, which eight digits may run together.
func (s *dateScanner) parts(format DateFormat) (parts [3]datePart, ok bool) {
	if countDigits(s.text) == 8 {
		n := s.number(8).value
		century, month := n/1e6, n/100%100
		if (century == 19 || century == 20) && month <= 12 || format == YearFirst {
			return [3]datePart{{n / 1e4, 4}, {month, 2}, {n % 100, 2}}, true
		}
		return [3]datePart{{n / 1e6, 2}, {n / 1e4 % 100, 2}, {n % 1e4, 4}}, format == DayFirst || format == MonthFirst
	}
	for i := range parts {
		if parts[i] = s.number(4); parts[i].digits == 0 {
			parts[i].value = s.name(monthNames)
			if parts[i].value == 0 {
				return parts, false
			}
		} else if countDigits(s.text) > 0 {
			return parts, false
		} else if parts[i].digits <= 2 {
			s.word("st", "nd", "rd", "th")
		}
		if s.word("年", "月", "日"); i < 2 {
			s.skip("-/., ")
		}
	}
	return parts, true
}

// appendClock appends the time of day and the zone that follow the date, if any.
func (s *dateScanner) appendClock(dst []byte) ([]byte, bool) {
	if len(s.text) == 0 {
		return dst, true
	}
	if s.skip("Tt,_ ") == 0 {
		return dst, false
	}
	hour, minute, second, ok := s.clock()
	var fraction []byte
	if len(s.text) > 1 && (s.text[0] == '.' || s.text[0] == ',') && second.digits > 0 {
		n := countDigits(s.text[1:])
		fraction, s.text = s.text[1:1+n], s.text[1+n:]
	}
	s.skip(" \u00a0\u202f")
	if half := s.word("am", "a.m.", "pm", "p.m."); half > 0 {
		ok = ok && hour >= 1 && hour <= 12
		if hour %= 12; half > 2 {
			hour += 12
		}
		s.skip(" ")
	}
	dst = appendPair(append(appendPair(append(dst, 'T'), hour), ':'), minute)
	dst = appendPair(append(dst, ':'), second.value)
	if len(fraction) > 0 {
		dst = append(append(dst, '.'), fraction...)
	}
	if len(s.text) == 0 {
		return dst, ok
	}
	offset, zoned := parseOffset(s.text)
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	return appendPair(appendPair(append(dst, sign), offset/3600), offset/60%60), ok && zoned
}

func (s *dateScanner) clock() (hour, minute int, second datePart, ok bool) {
	if countDigits(s.text) == 6 {
		return s.number(2).value, s.number(2).value, s.number(2), true
	}
	h := s.number(2)
	ok = h.digits > 0 && s.word(":") > 0
	m := s.number(2)
	if s.word(":") > 0 {
		second = s.number(2)
		ok = ok && second.digits == 2
	}
	return h.value, m.value, second, ok && m.digits == 2
}

// parseOffset reads Z, UTC, +01:00, -0500 or GMT+2 as seconds east of Greenwich.
// Names such as IST and CST mean several zones, so it takes none.
func parseOffset(text []byte) (seconds int, ok bool) {
	s := dateScanner{text: text}
	if s.word("utc", "gmt", "z") > 0 && len(s.text) == 0 {
		return 0, true
	}
	sign := s.word("-", "+")
	hours, minutes := s.number(2), datePart{digits: 2}
	if s.word(":") > 0 || len(s.text) > 0 {
		minutes = s.number(2)
	}
	if seconds = hours.value*3600 + minutes.value*60; sign == 1 {
		seconds = -seconds
	}
	return seconds, sign > 0 && hours.digits > 0 && hours.value <= 18 && minutes.digits == 2 && minutes.value < 60 && len(s.text) == 0
}

func appendPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10%10), byte('0'+n%10)) }

func (s *dateScanner) number(most int) (part datePart) {
	part.digits = min(most, countDigits(s.text))
	for _, digit := range s.text[:part.digits] {
		part.value = part.value*10 + int(digit-'0')
	}
	s.text = s.text[part.digits:]
	return part
}

// word takes one of the words, in any case, and returns its number from 1; or 0.
func (s *dateScanner) word(words ...string) int {
	for i, word := range words {
		if len(s.text) >= len(word) && bytes.EqualFold(s.text[:len(word)], []byte(word)) {
			s.text = s.text[len(word):]
			return i + 1
		}
	}
	return 0
}

// name is word for names, which may be cut to three letters or more.
func (s *dateScanner) name(names []string) int {
	n := 0
	for n < len(s.text) && s.text[n]|0x20-'a' < 26 {
		n++
	}
	for i, name := range names {
		if n >= 3 && n <= len(name) && bytes.EqualFold(s.text[:n], []byte(name[:n])) {
			s.text = s.text[n:]
			return i + 1
		}
	}
	return 0
}

// skip takes any of the characters, and returns how many bytes that was.
func (s *dateScanner) skip(characters string) int {
	before := len(s.text)
	s.text = bytes.TrimLeft(s.text, characters)
	return before - len(s.text)
}
