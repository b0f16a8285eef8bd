package input

import (
	"context"
	"sync"

	"github.com/deltafs/deltafs/internal/codec"
)

// maxProfiledBytes is the size up to which a file is profiled before 1.234 is taken to have a
// decimal point. A larger one is spared the second pass, and refused if it proves to have commas.
const maxProfiledBytes = 4 << 20

// conventions tells how the rest of a file writes numbers and dates. The first
// question costs a pass over the file. It is safe for concurrent use.
type conventions struct {
	ctx     context.Context
	size    int64 // of the file
	region  *region
	columns []boundColumn

	once    sync.Once
	cells   []profile
	numbers traits // of all the numeric columns
}

// scanFile profiles the numeric and temporal columns. It ignores a failure, which the
// pass that loads the rows will meet as well.
func (c *conventions) scanFile() {
	c.once.Do(func() {
		c.cells = make([]profile, c.region.needed)
		wanted := make([]*profile, len(c.cells))
		for _, column := range c.columns {
			if kind := column.Type.Kind; isNumeric(kind) || isTemporal(kind) {
				wanted[column.cell] = &c.cells[column.cell]
			}
		}
		_ = profileCells(c.ctx, c.region, wanted, true)
		for _, column := range c.columns {
			if isNumeric(column.Type.Kind) {
				c.numbers |= c.cells[column.cell].seen
			}
		}
	})
}

// expectsCommas is true for a file with semicolons, which spreadsheets write where the decimal mark is a comma.
func (c *conventions) expectsCommas() bool {
	return c.region.delimiter == ';' && c.region.settings.View.Delimiter != ';'
}

func (c *conventions) trust() pointTrust {
	switch mark := c.region.settings.Decimal; {
	case mark == ',':
		return trustNone
	case mark == 0 && (c.expectsCommas() || c.size <= maxProfiledBytes):
		return trustUngrouped
	}
	return trustAll
}

// decimalMark settles a number such as 1.234 (eitherPoint) or 1,234 (eitherComma). It
// returns showsPoint, showsComma, or anything else if nothing does.
func (c *conventions) decimalMark(column *boundColumn, form traits) traits {
	const marks = showsPoint | showsComma
	if c == nil {
		return 0
	}
	c.scanFile()
	if own := c.cells[column.cell].seen & marks; own != 0 {
		return own
	}
	others, whole := c.numbers&marks, column.Type.Kind.IsInteger()
	switch {
	case form == eitherComma || whole || others == showsPoint:
		return others
	case others == 0 && !c.expectsCommas():
		return showsPoint
	}
	return 0
}

// allowsComma reports whether a decimal comma can be taken, which it cannot be
// once other numbers may have been misread.
func (c *conventions) allowsComma() bool {
	if c == nil || c.trust() != trustAll {
		return true
	}
	c.scanFile()
	return c.numbers&eitherPoint == 0
}

// dateOrder returns the order that all the other dates of a column agree on, if they do.
func (c *conventions) dateOrder(column *boundColumn) codec.DateFormat {
	if c == nil {
		return codec.UnknownDates
	}
	c.scanFile()
	switch c.cells[column.cell].seen & (showsDayFirst | showsMonthFirst) {
	case showsDayFirst:
		return codec.DayFirst
	case showsMonthFirst:
		return codec.MonthFirst
	}
	return codec.UnknownDates
}
