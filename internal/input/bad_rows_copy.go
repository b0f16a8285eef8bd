package input

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/jsonl"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/refusal"
)

// ErrNotRows means that the faults of a file cannot be set apart as rows.
var ErrNotRows = errors.New("the faults are not confined to rows")

// CopyBadRows writes the rows that reads of src leave out, as a text file that can be corrected
// and loaded into the same table. It returns a name for that file.
func CopyBadRows(ctx context.Context, src Source, out io.Writer) (name string, err error) {
	c := &rowCopier{ctx: ctx, bad: src.BadRows(), out: bufio.NewWriter(out)}
	cached, ok := src.Data.(*cachedData)
	c.isLog = ok && cached.isLog()
	err = withFile(src, c.bad.options.Properties, func(f *file) error {
		name = path.Base(f.name)
		if name == "/" || name == "." || name == ".." {
			name = "rows"
		}
		if f.compression != "" && path.Ext(strings.ToLower(name)) != f.extension() {
			name = strings.TrimSuffix(name, path.Ext(name))
		}
		stem := strings.TrimSuffix(name, path.Ext(name))
		switch format := f.format.(type) {
		case *parquetFile:
			name = stem + ".jsonl"
			return c.fromParquet(format, f.settings)
		case jsonFile:
			return format.decode(c.fromJSON)
		case cellFile:
			l, err := format.layout(ctx, indexFields(c.bad.options.Schema), false)
			if l == nil || err != nil {
				return err
			}
			if f.view != nil && f.view.Fixed != nil {
				return c.fromFixed(fixedFile{f}, l)
			}
			if l.delimiter == 0 {
				name = stem + ".csv"
			}
			return c.fromCells(l, format)
		}
		return nil
	})
	if _, refused := errors.AsType[*refusal.Error](err); refused || err == nil && c.copied != c.bad.Count() {
		return "", ErrNotRows
	}
	return name, cmp.Or(err, c.out.Flush())
}

// rowCopier is the state of one CopyBadRows. A failure to write shows when out is flushed.
type rowCopier struct {
	ctx    context.Context
	bad    *BadRows
	out    *bufio.Writer
	copied int64
	isLog  bool
}

// takes reports whether the row on a line is to be copied, and counts it.
func (c *rowCopier) takes(line int64) bool {
	bad := c.bad.omits(line)
	if bad {
		c.copied++
	}
	return bad
}

func (c *rowCopier) writeLine(text []byte) {
	_, _ = c.out.Write(append(text[:len(text):len(text)], '\n'))
}

func (c *rowCopier) eachBlock(stream codec.Stream, visit func(*codec.Block) error) error {
	for block := new(codec.Block); !block.Last; {
		if err := cmp.Or(c.ctx.Err(), stream.Next(block, blockBytes)); err != nil {
			return err
		}
		if err := visit(block); err != nil {
			return err
		}
	}
	return nil
}

// fromJSON puts each object on a line.
func (c *rowCopier) fromJSON(objects codec.Stream) error {
	return c.eachBlock(&distinctLines{Stream: objects}, func(b *codec.Block) error {
		for _, row := range b.Rows {
			if c.takes(row.Line) {
				parts := bytes.FieldsFunc(b.Text(b.Cells[row.First]), func(r rune) bool { return r == '\r' || r == '\n' })
				c.writeLine(bytes.Join(parts, []byte(" ")))
			}
		}
		return nil
	})
}

// fromParquet writes JSON. It fails on a value that it could not keep whole.
func (c *rowCopier) fromParquet(p *parquetFile, settings *codec.Settings) error {
	opts := parquetio.ReadOptions{Schema: p.stored, Exact: true, TruncateTimes: settings.TruncateNanoseconds}
	err := p.Each(c.ctx, opts, func(b *batch.Batch, position int64) (err error) {
		for row := range b.Len {
			if !c.takes(position + int64(row) + 1) {
				continue
			}
			line := []byte("{")
			for i, column := range b.Columns {
				if i > 0 {
					line = append(line, ',')
				}
				line, _ = jsontext.AppendQuote(line, b.Schema[i].Name)
				if line, err = jsonl.AppendValue(append(line, ':'), column, row); err != nil {
					return err
				}
			}
			c.writeLine(append(line, '}'))
		}
		return nil
	})
	if err != nil {
		return cmp.Or(c.ctx.Err(), ErrNotRows)
	}
	return nil
}

// fromCells writes the header and the rows, as the table reads CSV.
func (c *rowCopier) fromCells(l *region, format cellFile) error {
	settings := l.settings
	stream, done, err := l.open(l.headerLine + 1)
	if err != nil {
		return err
	}
	defer done()
	if settings.Charset != nil && settings.Charset.Encoding != nil || settings.View.Charset.Encoding != nil {
		_, _ = c.out.WriteString("\ufeff") // the copy is in UTF-8, whatever the table expects
	}
	if d, ok := format.cellFormat.(*delimited); ok && d.hintLength > 0 {
		c.writeLine([]byte("sep=" + string(l.delimiter)))
	}
	wanted := func(line int64) bool { return line == l.headerLine || line > l.headerLine && c.takes(line) }
	err = c.eachBlock(stream, func(b *codec.Block) error {
		if l.delimiter != 0 {
			return c.copyRecords(l, stream, b, wanted)
		}
		return stream.Split(b, func(g *codec.Grid) {
			for _, row := range g.Rows {
				if wanted(row.Line) {
					c.writeLine(sheetRowAsCSV(g, row, l, settings))
				}
			}
		})
	})
	if c.isLog {
		return err
	}
	for range settings.Footer {
		c.writeLine([]byte("(a line for " + codec.SettingsPrefix + "footer to skip)"))
	}
	return err
}

// copyRecords writes the wanted records of a block of text just as they were written, less
// an index, which would no longer count the rows.
func (c *rowCopier) copyRecords(l *region, stream codec.Stream, b *codec.Block, wanted func(line int64) bool) error {
	text, line, copying := bytes.Clone(b.Data), b.Line, false // Split changes the data
	advance := func(to int64) {
		for ; line < to && len(text) > 0; line++ {
			content, end := codec.CutLine(text)
			if copying && len(end) == 0 {
				c.writeLine(content)
			} else if copying {
				_, _ = c.out.Write(text[:len(content)+len(end)])
			}
			text = text[len(content)+len(end):]
		}
	}
	err := stream.Split(b, func(g *codec.Grid) {
		for _, row := range g.Rows {
			advance(row.Line)
			if copying = wanted(row.Line); copying && l.firstCell > 0 && (row.Line > l.headerLine || int(row.Count) == len(l.names)) {
				first, _ := codec.CutLine(text)
				if index, _, ok := bytes.Cut(first, []byte(string(l.delimiter))); ok {
					text = text[len(index)+utf8.RuneLen(l.delimiter):]
				}
			}
		}
	})
	advance(math.MaxInt64)
	return err
}

// sheetRowAsCSV spells a row as wide as the header. A cell that has no value gets the reason,
// misquoted so that it is refused until it is corrected.
func sheetRowAsCSV(g *codec.Grid, row codec.Row, l *region, settings *codec.Settings) []byte {
	delimiter := string(cmp.Or(settings.Delimiter, ','))
	fields := make([]string, max(len(l.names), int(row.Count)))
	for i, cell := range g.CellsOf(row) {
		text := string(g.Text(cell))
		if cell.Kind == codec.Number && settings.Decimal == ',' {
			text = strings.Replace(text, ".", ",", 1)
		}
		if cell.Kind == codec.Quoted || cell.Kind == codec.Broken || strings.ContainsAny(text, delimiter+"\"\r\n") {
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
		if fields[i] = text; cell.Kind == codec.Broken {
			fields[i] += "?"
		}
	}
	return []byte(strings.Join(fields[l.firstCell:], delimiter))
}
