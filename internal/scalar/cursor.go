package scalar

// Cursor reads the fields of a number, a date or a time. Once bad, it stays bad.
type Cursor struct {
	Rest []byte
	Bad  bool
}

// Skip consumes b if that comes next.
func (c *Cursor) Skip(b byte) bool {
	if len(c.Rest) == 0 || c.Rest[0] != b {
		return false
	}
	c.Rest = c.Rest[1:]
	return true
}

func (c *Cursor) expect(b byte) { c.Bad = !c.Skip(b) || c.Bad }

// Number reads between least and most digits.
func (c *Cursor) Number(least, most int) (n int) {
	count := 0
	for ; count < most && count < len(c.Rest) && c.Rest[count]-'0' <= 9; count++ {
		n = n*10 + int(c.Rest[count]-'0')
	}
	c.Rest, c.Bad = c.Rest[count:], c.Bad || count < least
	return n
}

// Fraction reads at most so many digits after a point as microseconds, dropping any finer.
func (c *Cursor) Fraction(most int) int {
	before := len(c.Rest)
	micros := c.Number(0, min(most, 6))
	count := before - len(c.Rest)
	c.Number(0, most-count)
	return micros * int(powersOfTen[6-count])
}

// Sign reads an optional + or -, and returns 1 or -1.
func (c *Cursor) Sign() int {
	if c.Skip('-') {
		return -1
	}
	c.Skip('+')
	return 1
}

// RequiredSign is Sign where one must come.
func (c *Cursor) RequiredSign() int {
	c.Bad = c.Bad || len(c.Rest) == 0 || c.Rest[0] != '+' && c.Rest[0] != '-'
	return c.Sign()
}

func (c *Cursor) digits() []byte {
	start := c.Rest
	for len(c.Rest) > 0 && c.Rest[0]-'0' <= 9 {
		c.Rest = c.Rest[1:]
	}
	return start[:len(start)-len(c.Rest)]
}
