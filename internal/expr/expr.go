// Package expr compiles SQL expressions and evaluates them over column batches.
//
// Expressions mean what they do in Spark in ANSI mode, by default with UTC as the
// session's time zone. Text is parsed into a syntax tree, which is bound to a schema as a
// tree of typed nodes. Each node evaluates a whole column at a time.
package expr

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Limits on an expression.
const (
	// maxLength is the most bytes of text.
	maxLength = 1 << 20
	// maxDepth is how deep parentheses, calls and operators may nest. Lists of
	// AND, OR, IN and WHEN may have any length.
	maxDepth = 256
	// maxSteps is the most operations for one row, counting repeats such as
	// the two uses that BETWEEN makes of its subject.
	maxSteps = 1 << 20
	// maxValueSize is the most bytes to which a function may grow a string.
	maxValueSize = 16 << 20
	// maxColumnSize is the most bytes that one operation may give for a batch.
	maxColumnSize = 256 << 20
)

// Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	text    string
	schema  schema.Schema
	root    *node
	columns []int
	inputs  []*node
	zone    sessionZone
}

// RowError is a failure, such as an overflow, caused by one row of a batch.
type RowError struct {
	Row int
	Err error
}

func (e *RowError) Error() string { return e.Err.Error() }
func (e *RowError) Unwrap() error { return e.Err }

// Compile resolves the names and types in text against s. The value of
// current_timestamp and its kin is the time of this call.
func Compile(text string, s schema.Schema) (*Expr, error) { return CompileIn(text, s, "") }

// CompileIn is Compile for a session in the named time zone. An empty name is UTC.
func CompileIn(text string, s schema.Schema, zone string) (*Expr, error) {
	return newBinder(s, zone).expr(text)
}

// CompileAt is Compile with now as the current time, unless that is zero.
func CompileAt(text string, s schema.Schema, now time.Time) (*Expr, error) {
	b := newBinder(s, "")
	if !now.IsZero() {
		b.now, b.zone.now = now, now
	}
	return b.expr(text)
}

func (b *binder) expr(text string) (*Expr, error) {
	root, err := b.compile(text)
	if err != nil {
		return nil, fmt.Errorf("expression %s: %w", quote(text), err)
	}
	return &Expr{text: text, schema: b.schema, root: root, columns: slices.Sorted(maps.Keys(b.used)), inputs: slices.Collect(maps.Values(b.inputs)), zone: b.zone}, nil
}

// CompileCondition is Compile for an expression that must be boolean.
func CompileCondition(text string, s schema.Schema) (*Expr, error) {
	e, err := Compile(text, s)
	if err != nil {
		return nil, err
	}
	return e.AsCondition()
}

// AsCondition returns the expression as a boolean, which it must be unless it is null.
func (e *Expr) AsCondition() (*Expr, error) {
	if err := e.checkCondition(); err != nil {
		return nil, err
	}
	return e.As(booleanType)
}

func (e *Expr) checkCondition() error {
	if kind := e.Type().Kind; kind != schema.Boolean && kind != schema.Void {
		return fmt.Errorf("expression %s is of type %s, but a condition must be boolean", quote(e.text), e.Type())
	}
	return nil
}

// Column compiles the plain name of a column, or a path to a struct field such as a.b.
func Column(name string, s schema.Schema) (*Expr, error) {
	if s.Index(name) >= 0 {
		name = backticks(name)
	}
	e, err := Compile(name, s)
	if err == nil && e.root.path == nil {
		return nil, fmt.Errorf("%s is not a column", quote(name))
	}
	return e, err
}

// SplitAssignment divides "column.field = value" into the target's path and
// the text of the value.
func SplitAssignment(text string) (path []string, value string, err error) {
	tokens, err := tokenize(text)
	if err == nil {
		p := &parser{source: text, tokens: tokens}
		for more := true; more; more = p.skip(".") {
			path = append(path, p.name())
		}
		p.expect("=")
		value, err = text[p.peek().start:], p.err
	}
	if err != nil {
		return nil, "", fmt.Errorf("assignment %s is not COLUMN=EXPRESSION: %w", quote(text), err)
	}
	return path, value, nil
}

// String returns the text that was compiled.
func (e *Expr) String() string { return e.text }

// Type returns the type of the expression's values.
func (e *Expr) Type() schema.Type { return e.root.typ }

// Columns returns, in order, the positions in the schema of the columns that
// the expression reads. A batch's other columns may be nil.
func (e *Expr) Columns() []int { return e.columns }

// UsesZone reports whether the values may depend on the session's time zone.
func (e *Expr) UsesZone() bool { return e.zone.used }

// UsesNow reports whether the values may depend on the time of compilation.
func (e *Expr) UsesNow() bool { return e.zone.nowUsed }

// Now returns the current time as far as the expression reads it: the instant, the start
// of its day if it reads only the date, or else zero.
func (e *Expr) Now() time.Time {
	switch {
	case e.zone.instantUsed:
		return e.zone.now.UTC().Truncate(time.Microsecond)
	case e.zone.nowUsed:
		return e.zone.now.UTC().Truncate(24 * time.Hour)
	}
	return time.Time{}
}

// As returns the expression converted for storing in a column of type t.
// Numbers convert to numbers, times to times, and strings to and from either.
func (e *Expr) As(t schema.Type) (*Expr, error) {
	converted := *e
	root, err := coerce(e.root, t)
	if err == nil {
		root, err = converted.zone.adjust(&syntax{form: formCast}, []*node{e.root}, root)
	}
	if err != nil {
		return nil, fmt.Errorf("expression %s: %w", quote(e.text), err)
	}
	converted.root = root
	return &converted, nil
}

// Eval returns a value for each row of b, or a *RowError. The result may share
// memory with b or with the expression, so it must not be changed.
func (e *Expr) Eval(b *batch.Batch) (*batch.Column, error) {
	if b.Len == 0 {
		return batch.NewColumn(e.Type()), nil
	}
	f := &frame{batch: b, len: b.Len}
	values, err := e.root.eval(f)
	if err != nil {
		return nil, err
	}
	values, err = expand(values, b.Len)
	return values, f.locate(err)
}

// Matches appends to dst[:0] the rows of b for which the expression is true.
func (e *Expr) Matches(b *batch.Batch, dst []int32) ([]int32, error) {
	if err := e.checkCondition(); err != nil {
		return nil, err
	}
	values, err := e.Eval(b)
	if err != nil {
		return nil, err
	}
	dst = dst[:0]
	for row, isTrue := range values.Bools { // a null's slot is false
		if isTrue {
			dst = append(dst, int32(row))
		}
	}
	return dst, nil
}

// quote shows the start of text in a message.
func quote[T string | []byte](text T) string {
	const shown = 200
	if len(text) > shown {
		return fmt.Sprintf("%q...", text[:shown])
	}
	return fmt.Sprintf("%q", text)
}
