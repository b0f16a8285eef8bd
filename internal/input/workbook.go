package input

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/xlsx"
	"github.com/deltafs/deltafs/internal/refusal"
)

// maxSampledBytes bounds the first rows of all the sheets together.
const maxSampledBytes = 64 << 20

// workbook is an XLSX file, one of whose sheets holds the rows.
type workbook struct {
	*file
	book       *xlsx.Workbook
	candidates func() ([]*candidate, error) // sampleSheets, run once
}

func openWorkbook(f *file) (format, error) {
	data, err := f.randomAccess()
	if err != nil {
		return nil, err
	}
	if err := f.reserve(min(workbookExpansion*data.Size(), maxWorkbookMemory)); err != nil {
		return nil, err
	}
	book, err := xlsx.Open(data, data.Size())
	if err != nil {
		return nil, err
	}
	// The dialect of the table's text views says nothing about a workbook.
	s := f.settings
	if s.Null == s.View.Null {
		s.Null = ""
	}
	s.View, s.Header = codec.DefaultDialect(), s.Header || !s.HeaderSet
	if book.IsView {
		*s = codec.Settings{View: s.View, Header: true, Zone: time.UTC, EmptyRows: codec.KeepEmptyRows, FooterSet: true, MaxErrors: s.MaxErrors}
	}
	w := &workbook{file: f, book: book}
	w.candidates = sync.OnceValues(w.sampleSheets)
	return f.cells(w), nil
}

func (w *workbook) hasRows(fieldIndex) (bool, error) {
	sheets, err := w.candidates()
	return slices.ContainsFunc(sheets, func(c *candidate) bool {
		return len(c.sample) != 1 || !c.whole || !w.settings.Header || w.book.IsView && c.lastLine > 1 ||
			header{candidate: c}.looksLikeData(fieldIndex{})
	}), err
}

// sampleSheets returns the sheet that the table names, or else the visible ones that hold anything.
func (w *workbook) sampleSheets() (sheets []*candidate, err error) {
	var names []string
	named, size := false, 0
	for _, sheet := range w.book.Sheets {
		names = append(names, sheet.Name)
		if want := w.settings.Sheet; want == "" && sheet.Hidden || want != "" && !strings.EqualFold(want, sheet.Name) {
			continue
		}
		named = true
		c := &candidate{settings: w.settings, sheet: sheet.Name, open: func(dataLine int64) (codec.Stream, func(), error) {
			decoder, err := w.book.Read(sheet, dataLine)
			return decoder, func() { decoder.Close() }, err
		}}
		err := c.takeSample()
		switch size += c.size; {
		case err != nil:
			return nil, err
		case c.damage != nil:
			return nil, c.damage
		case size > maxSampledBytes:
			return nil, refusal.New(refusal.Fault{
				Rule:   "the workbook has too many large sheets to search for the rows",
				Remedy: codec.SetProperty("sheet", "the name of one"),
			})
		case len(c.sample) > 0:
			sheets = append(sheets, c)
		case !c.whole:
			return nil, tooManyBlankLines()
		}
	}
	if !named {
		rule := "the workbook has no visible sheet"
		if w.settings.Sheet != "" {
			rule = fmt.Sprintf("the workbook has no sheet %q", w.settings.Sheet)
		}
		return nil, refusal.New(refusal.Fault{Rule: rule, Remedy: codec.SetProperty("sheet", fmt.Sprintf("one of %q", names))})
	}
	return sheets, nil
}

func (w *workbook) region(table fieldIndex) (l *region, err error) {
	sheets, err := w.candidates()
	if len(sheets) == 0 || err != nil {
		return nil, err
	}
	h, err := chooseSheet(sheets, table)
	switch {
	case err != nil:
	case !w.settings.Header:
		l, err = positional(h.candidate, table)
	case !w.settings.HeaderSet && !w.book.IsView && h.looksLikeData(table):
		err = h.missing()
	default:
		l, err = newRegion(h, table)
	}
	if err != nil {
		return nil, err
	}
	if l.dates = w.book.Dates; w.settings.EmptyRows == codec.KeepEmptyRows {
		l.emptyRowsUntil = keepAllEmptyRows
	}
	for _, other := range w.book.Sheets {
		if other.Name != l.sheet && (other.Hidden || slices.ContainsFunc(sheets, func(c *candidate) bool { return c.sheet == other.Name })) {
			l.skipped = append(l.skipped, fmt.Sprintf("sheet %q", other.Name))
		}
	}
	return l, nil
}

// chooseSheet takes the one sheet that names columns of the table; or, if none does, the one
// that is more than a column of notes. A sheet with no rows below its header comes last.
func chooseSheet(sheets []*candidate, table fieldIndex) (header, error) {
	var headers []header
	for _, c := range sheets {
		headers = append(headers, findHeader(c, table))
	}
	for _, qualifies := range []func(header) bool{
		func(h header) bool { return h.matches > 0 },
		func(h header) bool { return 2*h.matches > h.row().filled },
		func(h header) bool { return h.at+1 < len(h.sample) },
		func(h header) bool {
			return h.matches > 0 || h.row().filled > 1 || holdsValues(h.sample[h.at+1:], len(h.row().cells)-1)
		},
	} {
		if slices.ContainsFunc(headers, qualifies) {
			headers = slices.DeleteFunc(headers, func(h header) bool { return !qualifies(h) })
		}
	}
	if len(headers) == 1 {
		return headers[0], nil
	}
	var names []string
	for _, h := range headers {
		names = append(names, h.sheet)
	}
	return header{}, refusal.New(refusal.Fault{
		Rule:   fmt.Sprintf("ambiguous workbook: each of the sheets %q could hold the rows", names),
		Remedy: "save each as a file of its own, or " + codec.SetProperty("sheet", "the name of one"),
	})
}
