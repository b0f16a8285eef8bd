package filestats

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// ParseBound reads a minimum (outward is -1) or a maximum (+1), or returns nil.
func ParseBound(field schema.Field, value []byte, outward int64) *batch.Column {
	if len(value) == 0 || string(value) == "null" {
		return nil
	}
	text, quoted := value, value[0] == '"'
	if quoted {
		text, _ = jsontext.AppendUnquote(nil, value) // invalid UTF-8 is replaced
	}
	c := batch.NewColumn(field.Type)
	switch kind := field.Type.Kind; {
	case kind == schema.Boolean && (string(text) == "true" || string(text) == "false"):
		c.AppendBool(text[0] == 't')
	case kind.IsInteger():
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			c.AppendInt(n)
		}
	case kind == schema.Float, kind == schema.Double:
		appendFloatBound(c, text, outward, field.Metadata[deltakey.TypeChanges] != nil)
	case kind == schema.Decimal && !quoted:
		appendDecimalBound(c, text, outward)
	case kind == schema.String && quoted && field.Metadata[deltakey.Collations] == nil:
		// Spark has ended a cut maximum with U+FFFD, which sorts below emoji, and
		// the same character marks a cut inside one. What comes before it is sound.
		text, _, _ = bytes.Cut(text, []byte(string(utf8.RuneError)))
		c.AppendBytes(text)
	case kind == schema.Date:
		if days, err := scalar.ParseDate(text); err == nil {
			c.AppendInt(days)
		}
	case kind == schema.Timestamp, kind == schema.TimestampNTZ:
		appendTimestampBound(c, text, outward)
	}
	if c.Len == 0 {
		return nil
	}
	return c
}

// appendFloatBound allows, in a widened column, for digits that were printed from a float.
func appendFloatBound(c *batch.Column, text []byte, outward int64, widened bool) {
	x, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(x) {
		return
	}
	narrow, _ := strconv.ParseFloat(string(text), 32)
	if c.Type.Kind == schema.Float || widened && (narrow-x)*float64(outward) > 0 {
		x = narrow
	}
	c.AppendFloat(x)
}

// appendDecimalBound allows for writers that pass decimals through a double,
// which keeps 15 digits.
func appendDecimalBound(c *batch.Column, text []byte, outward int64) {
	const safe, errorBits = 1e15, 48
	n, err := scalar.ParseDecimal(text, c.Type.Precision, c.Type.Scale)
	if err != nil {
		return
	}
	if small, ok := n.Int64(); !ok || small <= -safe || small >= safe {
		exact := n.Big()
		slack := new(big.Int).Rsh(new(big.Int).Abs(exact), errorBits)
		n, _ = batch.Int128FromBig(exact.Add(exact, slack.Mul(slack, big.NewInt(outward))))
	}
	c.AppendDecimal(n)
}

func appendTimestampBound(c *batch.Column, text []byte, outward int64) {
	const (
		millisecond = 1000
		minute      = 60_000 * millisecond
		// Until 1972 some zones' offsets had seconds, which Spark leaves out.
		wholeOffsetsSince = 3 * 365 * scalar.MicrosPerDay
	)
	micros, zoned, err := scalar.ParseTimestamp(text)
	if err != nil || c.Type.Kind == schema.Timestamp && !zoned || micros < math.MinInt64+minute {
		return
	}
	switch {
	case zoned && !bytes.HasSuffix(text, []byte("Z")) && micros < wholeOffsetsSince:
		micros += outward * minute
	case outward < 0 && micros <= 0: // truncating toward zero raises such a minimum
		micros -= millisecond
	}
	c.AppendInt(micros)
}
