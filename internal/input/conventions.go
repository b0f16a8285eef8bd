package input

import (
	"bytes"
	"context"
	"sync"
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
		_ = profileCells(c.ctx, c.region, wanted, nil)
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

// impliesThousands reports whether 1,234 is a thousand and more, in a file that shows no decimal
// mark: it is in dollars or pounds, or the column holds integers.
func (c *conventions) impliesThousands(column *boundColumn, text []byte, unit string) bool {
	if c == nil {
		return false
	}
	if c.expectsCommas() { // where 1,000 may well be the integer 1
		return column.Type.Kind.IsInteger() && !bytes.Contains(text, []byte(",000"))
	}
	return column.Type.Kind.IsInteger() || unit == "$" || unit == "£"
}

// sharesUnit reports whether all the numbers of a column, apart from 0, have the same sign.
func (c *conventions) sharesUnit(column *boundColumn) bool {
	return c != nil && c.profileOf(column).seen&(lacksUnit|mixesUnits) == 0
}

func (c *conventions) profileOf(column *boundColumn) *profile {
	c.scanFile()
	return &c.cells[column.cell]
}
