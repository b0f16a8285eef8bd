package input

import "github.com/deltafs/deltafs/internal/codec"

// addShortDate adds a date whose year has two digits, unless no order of its parts gives a day.
func (p *profiler) addShortDate(g *profile, text []byte) (iso []byte, ok bool) {
	shape := codec.ShapeOfDate(text)
	if shape.Fits == 0 || shape.LikeCode && !p.typed {
		return nil, false
	}
	g.misfits |= codec.AllDateOrders &^ shape.Fits
	g.seen |= hasShortYear
	g.add(lacksCustomaryOrder, !shape.DayFirstByCustom)
	for order := codec.DayFirst; !ok; order++ {
		var err error
		iso, _, err = codec.RespellDate(p.scratch[0][:0], text, order)
		ok = err == nil
	}
	return iso, true
}

// dateOrders returns the orders that fit all the dates of a column.
func (g *profile) dateOrders() codec.DateOrders { return codec.AllDateOrders &^ g.misfits }

// hasUnsettledYears reports whether the column has years of two digits, in no evident place.
func (g *profile) hasUnsettledYears() bool {
	return g.seen&hasShortYear != 0 && g.dateOrders().Choose(g.seen&lacksCustomaryOrder == 0) == codec.UnknownDates
}

var orderNames = map[codec.DateFormat]string{
	codec.DayFirst: "day, month, year", codec.MonthFirst: "month, day, year", codec.YearFirst: "year, month, day",
}

// dateOrder settles a date that cannot speak for itself by the others of its column, if they do.
func (r *cellReader) dateOrder(column *boundColumn, text []byte, shortYear bool) codec.DateFormat {
	if r.conventions == nil {
		return codec.UnknownDates
	}
	shape := codec.ShapeOfDate(text)
	order := (r.conventions.profileOf(column).dateOrders() & shape.Fits).Choose(shape.DayFirstByCustom)
	switch {
	case order == codec.UnknownDates:
	case shortYear:
		r.note(remark{"column %q: read the dates as %s, with years of two digits from 1969 to 2068", column.path, orderNames[order]})
	default:
		r.note(remark{"column %q: read the dates as %s", column.path, orderNames[order]})
	}
	return order
}
