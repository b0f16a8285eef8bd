// Package partition converts among the forms of a partition value: typed, as
// text in the log, escaped in a directory's name, and encoded in a log path.
package partition

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Lookup returns the entry of a file's partitionValues for a column's stored
// name. Letter case matters only to choose among keys that differ by nothing else.
func Lookup(values map[string]string, name string) string {
	if text, ok := values[name]; ok {
		return text
	}
	for key, text := range values {
		if strings.EqualFold(key, name) {
			return text
		}
	}
	return ""
}

// Parse reads an entry of partitionValues as a column of one row. The empty
// string is null. A timestamp without a zone is taken as UTC, since the log
// does not record its writer's zone.
func Parse(text string, t schema.Type) (*batch.Column, error) {
	c := batch.NewColumn(t)
	if text == "" || t.Kind == schema.Void {
		c.AppendNull()
		return c, nil
	}
	if err := appendParsed(c, text); err != nil {
		if numErr, ok := errors.AsType[*strconv.NumError](err); ok {
			err = numErr.Err
		}
		return nil, fmt.Errorf("partition value %q is not of type %s: %w", text, t, err)
	}
	return c, nil
}

func appendParsed(c *batch.Column, text string) error {
	switch kind := c.Type.Kind; kind {
	case schema.String, schema.Binary:
		c.AppendString(text)
		return nil
	case schema.Boolean:
		v, err := strconv.ParseBool(text)
		c.AppendBool(v)
		return err
	case schema.Byte, schema.Short, schema.Integer, schema.Long:
		v, err := strconv.ParseInt(text, 10, scalar.BitSize(kind))
		c.AppendInt(v)
		return err
	case schema.Float, schema.Double:
		v, err := strconv.ParseFloat(text, scalar.BitSize(kind))
		c.AppendFloat(v)
		return err
	case schema.Decimal:
		v, err := scalar.ParseDecimal([]byte(text), c.Type.Precision, c.Type.Scale)
		c.AppendDecimal(v)
		return err
	case schema.Date:
		v, err := scalar.ParseDate([]byte(text))
		c.AppendInt(v)
		return err
	case schema.Timestamp, schema.TimestampNTZ:
		v, _, err := scalar.ParseTimestamp([]byte(text))
		c.AppendInt(v)
		return err
	case schema.YearMonthInterval, schema.DayTimeInterval:
		v, err := scalar.ParseInterval(text, kind)
		c.AppendInt(v)
		return err
	}
	return errors.New("a table cannot be partitioned by that type")
}

// Format returns the one spelling of a value for partitionValues, with "" for
// null. Binary comes as its bytes, which a log can hold only if they are UTF-8.
func Format(c *batch.Column, row int) string {
	switch {
	case c.IsNull(row):
		return ""
	case c.Type.Kind == schema.Binary:
		return string(c.BytesAt(row))
	case c.Type.Kind == schema.TimestampNTZ:
		return strings.Replace(string(scalar.AppendText(nil, c, row)), "T", " ", 1)
	}
	return string(scalar.AppendText(nil, c, row))
}
