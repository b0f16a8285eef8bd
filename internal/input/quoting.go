package input

import (
	"bytes"
	"slices"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/csv"
)

// quotingBytes is how much of a file decides its quoting. Later text that does not fit is refused.
const quotingBytes = 4 << 20

// reading is a way to split delimited text.
type reading struct {
	delimiter rune
	quoting   codec.Quoting
	rowWidth  int // see csv.Decoder
}

// open returns the file's records, until done is called.
func (d *delimited) open(r reading) (stream codec.Stream, done func(), err error) {
	text, done, err := d.openText()
	if err != nil {
		return nil, nil, err
	}
	if _, err = text.Peek(d.hintLength); err != nil {
		done()
		return nil, nil, err
	}
	text.Discard(d.hintLength)
	decoder := csv.NewDecoder(text, r.delimiter)
	decoder.Quoting, decoder.RowWidth = r.quoting, r.rowWidth
	return decoder, done, nil
}

// quoteSigns is what a search of a file's first bytes finds.
type quoteSigns struct{ quote, escapedQuote, tab bool }

// findQuoteSigns ignores a failure, which the pass that loads the rows will meet as well.
func findQuoteSigns(text *codec.Text) (signs quoteSigns) {
	block := newBlock()
	defer freeBlock(block)
	for read := 0; read < quotingBytes && text.Next(block, 4*sampleBytes, codec.LastLineEnd) == nil; read += len(block.Data) {
		signs.tab = signs.tab || bytes.IndexByte(block.Data, '\t') >= 0
		signs.quote = signs.quote || bytes.IndexByte(block.Data, '"') >= 0
		if signs.escapedQuote = signs.quote && bytes.Contains(block.Data, []byte(`\"`)); signs.escapedQuote || block.Last {
			break
		}
	}
	return signs
}

// chooseReading takes doubled quotes, unless another quoting gives a more regular grid. With
// tabs, it also reports whether the lines are as regular if quotes are text.
func (d *delimited) chooseReading(delimiter rune) (best reading, linesAreRows bool) {
	best = reading{delimiter: delimiter, quoting: d.settings.Quoting}
	tabs := delimiter == '\t' && (d.signs.tab || d.delimiters[0] == '\t')
	if best.quoting != codec.DetectQuoting || !d.signs.escapedQuote && (!tabs || !d.signs.quote) {
		return best, tabs && best.quoting == codec.DetectQuoting
	}
	doubled := d.rate(best)
	if d.signs.escapedQuote && doubled.flaws > 0 {
		escaped := reading{delimiter: delimiter, quoting: codec.BackslashQuotes}
		if r := d.rate(escaped); !r.misquoted && r.flaws < doubled.flaws {
			return escaped, false
		}
	}
	if !tabs || doubled.flaws == 0 && !doubled.joins {
		return best, tabs
	}
	unquoted := reading{delimiter: delimiter, quoting: codec.NoQuotes}
	flaws := d.rate(unquoted).flaws
	if flaws < doubled.flaws && !doubled.quotedHeader {
		return unquoted, false
	}
	return best, flaws <= doubled.flaws
}

// rating is how well a reading fits the start of a file.
type rating struct {
	flaws        int  // rows of an unusual width, and misplaced quotes
	misquoted    bool // there are some of the latter
	joins        bool // a value holds a line end
	quotedHeader bool // the first row starts with a quoted field, so its writer does quote
}

func (d *delimited) rate(how reading) (r rating) {
	widths, usual := map[int32]int{}, 0
	stream, done, err := d.open(how)
	if err != nil {
		return r
	}
	defer done()
	block := newBlock()
	defer freeBlock(block)
	for read := 0; read < quotingBytes && err == nil; read += len(block.Data) {
		if err = stream.Next(block, blockBytes); err != nil {
			break
		}
		err = stream.Split(block, func(g *codec.Grid) {
			for _, row := range g.Rows {
				if !isBlank(g, row) {
					r.quotedHeader = r.quotedHeader || usual == 0 && g.Cells[row.First].Kind == codec.Quoted
					widths[row.Count]++
					r.flaws, usual = r.flaws+1, max(usual, widths[row.Count])
				}
			}
			for _, cell := range g.Cells {
				if cell.Kind == codec.Broken {
					r.flaws, r.misquoted = r.flaws+1, true
				}
				r.joins = r.joins || cell.Kind == codec.Quoted && slices.ContainsFunc(g.Text(cell), isLineEnd)
			}
		})
		if block.Last {
			break
		}
	}
	if r.flaws -= usual; err != nil { // the rest of the file is lost
		r.flaws, r.misquoted = r.flaws+quotingBytes, true
	}
	return r
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// quotingNotes tell of a quoting that was detected.
var quotingNotes = map[codec.Quoting]string{
	codec.BackslashQuotes: `read \" as a quote, as with ` + codec.SettingsPrefix + "quote=backslash",
	codec.NoQuotes:        "read quotes as text, as with " + codec.SettingsPrefix + "quote=none",
}
