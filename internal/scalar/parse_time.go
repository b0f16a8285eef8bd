package scalar

// cursor reads the fields of a date or a time. Once bad, it stays bad.
type cursor struct {
	text []byte
	bad  bool
}

func (c *cursor) accept(b byte) bool {
	if len(c.text) == 0 || c.text[0] != b {
		return false
	}
	c.text = c.text[1:]
	return true
}

func (c *cursor) expect(b byte) { c.bad = !c.accept(b) || c.bad }

// number reads between least and most digits, and also returns their count.
func (c *cursor) number(least, most int) (n, count int) {
	for ; count < most && count < len(c.text) && c.text[count]-'0' <= 9; count++ {
		n = n*10 + int(c.text[count]-'0')
	}
	c.text, c.bad = c.text[count:], c.bad || count < least
	return n, count
}

func (c *cursor) sign() (sign int, found bool) {
	if c.accept('-') {
		return -1, true
	}
	return 1, c.accept('+')
}

func (c *cursor) date() (days int64, exists bool) {
	sign, _ := c.sign()
	year, _ := c.number(4, 7)
	c.expect('-')
	month, _ := c.number(1, 2)
	c.expect('-')
	day, _ := c.number(1, 2)
	return Days(sign*year, month, day)
}

// clock reads 15:04, 15:04:05 or 15:04:05.999999999.
func (c *cursor) clock() (micros int64, err error) {
	hour, _ := c.number(1, 2)
	c.expect(':')
	minute, _ := c.number(2, 2)
	var second, fraction int
	if c.accept(':') {
		second, _ = c.number(2, 2)
		if c.accept('.') {
			var count int
			for fraction, count = c.number(1, 6); count < 6; count++ {
				fraction *= 10
			}
			if lost, _ := c.number(0, 12); lost != 0 {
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
func (c *cursor) zone() (offsetMicros int64) {
	c.accept(' ')
	switch string(c.text) {
	case "Z", "z", "UTC", "GMT":
		c.text = nil
		return 0
	}
	sign, found := c.sign()
	seconds, _ := c.number(2, 2)
	for range 2 {
		part := 0
		if c.accept(':') || len(c.text) > 0 {
			part, _ = c.number(2, 2)
		}
		seconds, c.bad = seconds*60+part, c.bad || part > 59
	}
	c.bad = c.bad || !found || seconds > 18*3600
	return int64(sign*seconds) * 1e6
}

// ParseDate reads 2006-01-02 as days since 1970.
func ParseDate(text []byte) (int64, error) {
	c := cursor{text: text}
	days, exists := c.date()
	switch {
	case c.bad || len(c.text) > 0:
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
	c := cursor{text: text}
	days, exists := c.date()
	var clock int64
	if c.accept('T') || c.accept(' ') || c.accept('t') {
		clock, err = c.clock()
		if zoned = len(c.text) > 0; zoned {
			clock -= c.zone()
		}
	}
	// The sum may wrap. It is right exactly if it splits back into its parts.
	micros = days*MicrosPerDay + clock
	carry, _ := SplitDay(clock)
	back, _ := SplitDay(micros)
	switch {
	case c.bad || len(c.text) > 0:
		return 0, false, ErrSyntax
	case !exists || back != days+carry:
		return 0, false, ErrRange
	}
	return micros, zoned, err
}
