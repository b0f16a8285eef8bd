package expr

import (
	"errors"
	"slices"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

var tryFunctions = catalog{
	"try_add": orNull(arithmeticFunctions["+"]), "try_subtract": orNull(arithmeticFunctions["-"]),
	"try_multiply": orNull(arithmeticFunctions["*"]), "try_divide": orNull(arithmeticFunctions["/"]),
	"try_mod":       orNull(arithmeticFunctions["%"]),
	"try_to_binary": orNull(charsetFunctions["to_binary"]),
	"try_to_number": orNull(formatFunctions["to_number"]),
	"try_parse_url": orNull(urlFunctions["parse_url"]), "try_url_decode": orNull(urlFunctions["url_decode"]),
	"try_make_timestamp":     orNull(makeTimestamp(timestampType), timestampParts...),
	"try_make_timestamp_ltz": orNull(makeTimestamp(timestampType), timestampParts...),
	"try_make_timestamp_ntz": orNull(makeTimestamp(localTimestampType), timestampParts...),

	"nullifzero": {1, 1, false, func(args []*node) (*node, error) {
		return logicFunctions["nullif"].build(append(args, intOf(intType, 0)))
	}},
	"zeroifnull": {1, 1, false, func(args []*node) (*node, error) { return coalesce(append(args, intOf(intType, 0))) }},
}

// orNull gives null for the rows on which f fails. An argument that fails is still an error,
// as is one that does not convert to the type of its parameter, where those are given.
func orNull(f function, params ...schema.Type) function {
	return function{f.least, f.most, f.intervals, func(args []*node) (*node, error) {
		if err := coerceEach(args[:min(len(args), len(params))], params...); err != nil {
			return nil, err
		}
		evaluated := slices.Clone(args)
		for i, arg := range args {
			if arg.value == nil {
				evaluated[i] = reference(arg.typ, []string{""}, func(b *batch.Batch) *batch.Column { return b.Columns[i] })
			}
		}
		attempt, err := f.build(evaluated)
		if err != nil {
			return nil, err
		}
		return apply(node{typ: attempt.typ, args: args}, func(columns []*batch.Column) (*batch.Column, error) {
			b := &batch.Batch{Columns: columns, Len: rowCount(columns)}
			if all, err := attempt.eval(&frame{batch: b, len: b.Len}); err == nil {
				return all, nil
			}
			return eachRow(attempt.typ, func(r *row) error {
				one := &batch.Batch{Len: 1}
				for arg := range columns {
					c, i := r.at(arg)
					one.Columns = append(one.Columns, copyRange(c, i, i+1))
				}
				if value, err := attempt.eval(&frame{batch: one, len: 1}); err == nil {
					return r.putCopy(value, 0)
				} else if errors.Is(err, errors.ErrUnsupported) {
					return errors.Unwrap(err)
				}
				return r.putNull()
			})(columns)
		}), nil
	}}
}
