package codec

import "bytes"

// DateOrders is a set of the formats DayFirst, MonthFirst and YearFirst.
type DateOrders uint8

// AllDateOrders has all three.
const AllDateOrders DateOrders = 1<<DayFirst | 1<<MonthFirst | 1<<YearFirst

// Choose returns the only order of the set. Among several it takes DayFirst if that is
// customary, and otherwise returns UnknownDates.
func (o DateOrders) Choose(dayFirstByCustom bool) DateFormat {
	for order := DayFirst; order <= YearFirst; order++ {
		if o == 1<<order || o&(1<<order) != 0 && order == DayFirst && dayFirstByCustom {
			return order
		}
	}
	return UnknownDates
}

// DateShape is what the spelling of one date says about the order of its parts.
type DateShape struct {
	Fits DateOrders // those that give a day which exists
	// DayFirstByCustom is for 04.03.2024 and 04-Mar-24, which hardly anyone writes otherwise.
	DayFirstByCustom bool
	// LikeCode is for 1.2.10 and 1 2 10, which are more often versions or lists.
	LikeCode bool
}

// ShapeOfDate examines a date for which RespellDate gives ErrDateOrder or ErrShortYear.
func ShapeOfDate(text []byte) (shape DateShape) {
	s := dateScanner{text: text}
	if s.name(dayNames) > 0 {
		s.skip("., ")
	}
	start := s.text
	parts, _ := s.parts(UnknownDates)
	date, first, middle := start[:len(start)-len(s.text)], parts[0], parts[1]
	var buffer [64]byte
	for order := DayFirst; order <= YearFirst; order++ {
		if first.digits == 0 && order != MonthFirst || middle.digits == 0 && order == MonthFirst {
			continue
		}
		if _, _, err := RespellDate(buffer[:0], text, order); err == nil {
			shape.Fits |= 1 << order
		}
	}
	partedBy := func(separator string) bool { return bytes.Count(date, []byte(separator)) == 2 }
	shape.DayFirstByCustom = middle.digits == 0 || partedBy(".")
	shape.LikeCode = first.digits > 0 && middle.digits > 0 && !partedBy("/") &&
		(first.digits+middle.digits < 4 || !partedBy(".") && !partedBy("-"))
	return shape
}
