package scalar

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Slot takes the text of one usual value. Its methods write what the Append functions do, but
// with no check of capacity and hardly a branch. They return the length, or 0 for a value that
// they leave to those functions.
type Slot [32]byte

// at returns room for a word, at an offset of at most 24.
func (s *Slot) at(offset int) []byte { return s[offset : offset+8] }

// PutInt takes integers of up to 16 digits.
func (s *Slot) PutInt(v int64) int {
	sign := uint64(v) >> 63
	return s.putWhole(uint64(v^-int64(sign))+sign, int(sign))
}

// putWhole writes n, after a minus if sign is 1.
func (s *Slot) putWhole(n uint64, sign int) int {
	s[0], sign = '-', sign&1
	long, low := n >= 1e8, uint64(0)
	if long {
		if n, low = n/1e8, n%1e8; n >= 1e8 {
			return 0
		}
	}
	digits := eightDigits(n)
	leading := bits.TrailingZeros64(digits|1<<56) >> 3 & 7
	binary.LittleEndian.PutUint64(s.at(sign), (digits|zeros)>>(8*leading))
	end := sign + 8 - leading
	if long {
		binary.LittleEndian.PutUint64(s.at(end), eightDigits(low)|zeros)
		end += 8
	}
	return end
}

// PutDecimal takes unscaled decimals with up to 16 digits before the point, and 7 after it.
func (s *Slot) PutDecimal(v int64, scale int) int {
	sign := uint64(v) >> 63
	n := uint64(v^-int64(sign)) + sign
	var whole, fraction uint64
	switch {
	case scale == 2: // division by a constant is much cheaper
		whole, fraction = n/100, pair(uint32(n%100))
	case scale == 0:
		return s.putWhole(n, int(sign))
	case uint(scale) < 8:
		unit := powersOfTen[scale]
		whole, fraction = n/unit, (eightDigits(n%unit)|zeros)>>(8*(8-scale))
	default:
		return 0
	}
	end := s.putWhole(whole, int(sign))
	if end == 0 {
		return 0
	}
	binary.LittleEndian.PutUint64(s.at(end), fraction<<8|'.')
	return end + 1 + scale
}

// PutDouble takes the doubles that are a short number of millionths.
func (s *Slot) PutDouble(v float64) int {
	n, ok := asMillionths(math.Abs(v))
	if !ok {
		return 0
	}
	end := s.putWhole(n/1e6, int(math.Float64bits(v)>>63))
	fraction := eightDigits(n%1e6) >> 16
	binary.LittleEndian.PutUint64(s.at(end), (fraction|zeros)<<8|'.')
	return end + 1 + (bits.Len64(fraction|1)+7)>>3
}

// The dates from 0000-03-01 to 9999-12-31, in days since 1970.
const (
	firstSlotDay = -719468
	lastSlotDay  = 2932896
)

// monthAndDay has the text -01-02 for each day of a year that starts in March. Its top byte is 1
// in January and February, which belong to the next year.
var monthAndDay = func() (t [512]uint64) {
	for i := range 366 {
		year, month, day := Civil(firstSlotDay + 3*365 + int64(i)) // the year 4 is a leap year
		t[i] = '-' | pair(uint32(month))<<8 | '-'<<24 | pair(uint32(day))<<32 | uint64(year-3)<<56
	}
	return t
}()

// PutDate takes dates whose year has four digits.
func (s *Slot) PutDate(days int64) int {
	if days < firstSlotDay || days > lastSlotDay {
		return 0
	}
	quarters := 4*uint32(days-firstSlotDay) + 3
	century := quarters / daysPerEra
	quarters = quarters%daysPerEra | 3
	rest := monthAndDay[quarters%1461/4&511]
	year := quarters/1461 + uint32(rest>>56)
	if year == 100 {
		century, year = century+1, 0
	}
	halves := century | year<<16
	tens := halves * 103 >> 10 & 0x000f000f
	binary.LittleEndian.PutUint32(s[:], tens|(halves-tens*10)<<8|zeros>>32)
	binary.LittleEndian.PutUint64(s[4:], rest)
	return len("2006-01-02")
}

// PutTimestamp takes the times of those dates, and adds a Z if zoned.
func (s *Slot) PutTimestamp(micros int64, zoned bool) int {
	// An earlier time wraps around to a date that is too late.
	since := uint64(micros - firstSlotDay*MicrosPerDay)
	if s.PutDate(int64(since/MicrosPerDay)+firstSlotDay) == 0 {
		return 0
	}
	seconds, fraction := uint32(since%MicrosPerDay/1e6), since%1e6
	minutes := seconds / 60
	clock := uint64(minutes/60) | uint64(minutes%60)<<24 | uint64(seconds%60)<<48
	tens := clock * 103 >> 10 & 0x000f00000f00000f
	s[10] = 'T'
	binary.LittleEndian.PutUint64(s[11:], tens|(clock-tens*10)<<8|0x30303a30303a3030)
	binary.LittleEndian.PutUint64(s[19:], (eightDigits(fraction)|zeros)>>16<<8|'.'|'Z'<<56)
	if zoned {
		return len("2006-01-02T15:04:05.000000Z")
	}
	return len("2006-01-02T15:04:05.000000")
}
