package scalar

// MicrosPerDay is the length of a day in a timestamp.
const MicrosPerDay = 24 * 60 * 60 * 1_000_000

// The conversions count from a 1 March far in the past, so that a leap day
// comes last in its year and every quantity is positive.
const (
	daysPerEra  = 146097 // 400 years
	shiftEras   = 20_000 // earlier than any 32-bit date
	daysToEpoch = 719468 + shiftEras*daysPerEra
)

// Civil returns the proleptic Gregorian date that lies days after 1970-01-01.
func Civil(days int64) (year, month, day int) {
	quarters := 4*uint64(days+daysToEpoch) + 3
	century := quarters / daysPerEra
	quarters = quarters%daysPerEra | 3
	year = int(100*century+quarters/1461) - 400*shiftEras
	fifths := 5*(quarters%1461/4) + 2
	month, day = int(fifths/153)+3, int(fifths%153/5)+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// months spares Days the branches that a column of dates makes unpredictable. It has each month's
// usual length, its start since 1 March, and -1 if that March was in the year before.
var months = [13]struct{ days, start, year int16 }{
	{}, {31, 306, -1}, {28, 337, -1}, {31, 0, 0}, {30, 31, 0}, {31, 61, 0}, {30, 92, 0},
	{31, 122, 0}, {31, 153, 0}, {30, 184, 0}, {31, 214, 0}, {30, 245, 0}, {31, 275, 0},
}

// Days returns the days from 1970-01-01 to a date, and whether that date
// exists and fits Delta's 32 bits.
func Days(year, month, day int) (int64, bool) {
	if year < -6_000_000 || year > 6_000_000 || month < 1 || month > 12 || day < 1 ||
		day > int(months[month].days) && day > DaysIn(year, month) {
		return 0, false
	}
	y := uint32(year + int(months[month].year) + 400*shiftEras)
	centuries := y / 100
	days := 365*int64(y) + int64(y/4-centuries+centuries/4) + int64(months[month].start) + int64(day-1) - daysToEpoch
	return days, days == int64(int32(days))
}

// DaysIn returns the length of a month.
func DaysIn(year, month int) int {
	switch {
	case month != 2:
		return 30 + (month+month/8)%2
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}

// SplitDay splits a timestamp into its date and the microseconds since that midnight.
func SplitDay(micros int64) (days, rest int64) { return DivMod(micros, MicrosPerDay) }

// DivMod divides by a positive b and rounds down, so that the rest is never negative.
func DivMod(a, b int64) (quotient, rest int64) {
	quotient, rest = a/b, a%b
	if rest < 0 {
		return quotient - 1, rest + b
	}
	return quotient, rest
}

// FloorDiv is the quotient of DivMod.
func FloorDiv(a, b int64) int64 { quotient, _ := DivMod(a, b); return quotient }
