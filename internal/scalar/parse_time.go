package scalar

func (c *Cursor) date() (days int64, exists bool) {
	sign := c.Sign()
	year := c.Number(4, 7)
	c.expect('-')
	month := c.Number(1, 2)
	c.expect('-')
	day := c.Number(1, 2)
	return Days(sign*year, month, day)
}

// clock reads 15:04, 15:04:05 or 15:04:05.999999999.
func (c *Cursor) clock() (micros int64, err error) {
	hour := c.Number(1, 2)
	c.expect(':')
	minute := c.Number(2, 2)
	var second, fraction int
	if c.Skip(':') {
		second = c.Number(2, 2)
		if c.Skip('.') {
			c.Bad = c.Bad || len(c.Rest) == 0 || c.Rest[0]-'0' > 9
			if fraction = c.Fraction(6); c.Number(0, 12) != 0 {
				err = ErrInexact
			}
		}
	}
	if hour > 23 || minute > 59 || second > 59 {
		err = ErrRange
	}
	return int64((hour*60+minute)*60+second)*1e6 + int64(fraction), err
}

// zone reads Z, UTC, +01, +0100, +01:00 or +01:00:00, perhaps after a space.
func (c *Cursor) zone() (offsetMicros int64) {
	c.Skip(' ')
	switch string(c.Rest) {
	case "Z", "z", "UTC", "GMT":
		c.Rest = nil
		return 0
	}
	sign := c.RequiredSign()
	seconds := c.Number(2, 2)
	for range 2 {
		part := 0
		if c.Skip(':') || len(c.Rest) > 0 {
			part = c.Number(2, 2)
		}
		seconds, c.Bad = seconds*60+part, c.Bad || part > 59
	}
	c.Bad = c.Bad || seconds > 18*3600
	return int64(sign*seconds) * 1e6
}

// ParseDate reads 2006-01-02 as days since 1970.
func ParseDate(text []byte) (int64, error) {
	c := Cursor{Rest: text}
	days, exists := c.date()
	switch {
	case c.Bad || len(c.Rest) > 0:
		return 0, ErrSyntax
	case !exists:
		return 0, ErrRange
	}
	return days, nil
}

// ParseTimestamp reads a date, then perhaps a T or a space, a time and a zone.
// It returns microseconds since 1970, in UTC if the text is zoned and on the
// text's own clock otherwise. With ErrInexact it returns them truncated.
func ParseTimestamp(text []byte) (micros int64, zoned bool, err error) {
	c := Cursor{Rest: text}
	days, exists := c.date()
	var clock int64
	if c.Skip('T') || c.Skip(' ') || c.Skip('t') {
		clock, err = c.clock()
		if zoned = len(c.Rest) > 0; zoned {
			clock -= c.zone()
		}
	}
	// The sum may wrap. It is right exactly if it splits back into its parts.
	micros = days*MicrosPerDay + clock
	carry, _ := SplitDay(clock)
	back, _ := SplitDay(micros)
	switch {
	case c.Bad || len(c.Rest) > 0:
		return 0, false, ErrSyntax
	case !exists || back != days+carry:
		return 0, false, ErrRange
	}
	return micros, zoned, err
}
