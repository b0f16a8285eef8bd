package xlsx

import (
	"archive/zip"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/txlog/schema"
)

// Excel's limits.
const (
	maxSheetRows    = 1 << 20 // the header is one of them
	maxSheetColumns = 1 << 14
	maxCellLength   = 1<<15 - 1 // in UTF-16 code units
	// maxSheetBytes is the most that needs no ZIP64, whose form in archive/zip Excel takes for damage.
	maxSheetBytes = 1<<32 - 2
)

const (
	xmlDeclaration = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	openXML        = "http://schemas.openxmlformats.org/"
	sheetNamespace = openXML + "spreadsheetml/2006/main"
	relationTypes  = openXML + "officeDocument/2006/relationships"
	officeTypes    = "application/vnd.openxmlformats-officedocument."
)

// fixedParts are the same in every workbook. The cell styles are listed in the order of cellStyle.
var fixedParts = [...]struct{ name, xml string }{
	{"[Content_Types].xml", `<Types xmlns="` + openXML + `package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Default Extension="xml" ContentType="application/xml"/>` +
		`<Override PartName="/docProps/app.xml" ContentType="` + officeTypes + `extended-properties+xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + officeTypes + `spreadsheetml.sheet.main+xml"/>` +
		`<Override PartName="/xl/styles.xml" ContentType="` + officeTypes + `spreadsheetml.styles+xml"/>` +
		`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + officeTypes + `spreadsheetml.worksheet+xml"/></Types>`},
	{"_rels/.rels", `<Relationships xmlns="` + openXML + `package/2006/relationships">` +
		`<Relationship Id="rId1" Type="` + relationTypes + `/officeDocument" Target="xl/workbook.xml"/>` +
		`<Relationship Id="rId2" Type="` + relationTypes + `/extended-properties" Target="docProps/app.xml"/></Relationships>`},
	{"docProps/app.xml", `<Properties xmlns="` + openXML + `officeDocument/2006/extended-properties">` +
		`<Application>deltafs</Application></Properties>`},
	{"xl/workbook.xml", `<workbook xmlns="` + sheetNamespace + `" xmlns:r="` + relationTypes + `">` +
		`<bookViews><workbookView/></bookViews><sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>`},
	{"xl/_rels/workbook.xml.rels", `<Relationships xmlns="` + openXML + `package/2006/relationships">` +
		`<Relationship Id="rId1" Type="` + relationTypes + `/worksheet" Target="worksheets/sheet1.xml"/>` +
		`<Relationship Id="rId2" Type="` + relationTypes + `/styles" Target="styles.xml"/></Relationships>`},
	{"xl/styles.xml", `<styleSheet xmlns="` + sheetNamespace + `"><numFmts count="3">` +
		`<numFmt numFmtId="164" formatCode="yyyy\-mm\-dd"/><numFmt numFmtId="165" formatCode="yyyy\-mm\-dd\ hh:mm:ss"/>` +
		`<numFmt numFmtId="166" formatCode="yyyy\-mm\-dd\ hh:mm:ss.000"/></numFmts>` +
		`<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>` +
		`<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs><cellXfs count="6">` +
		`<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>` +
		`<xf numFmtId="0" fontId="1" fillId="0" borderId="0" xfId="0" applyFont="1"/>` +
		`<xf numFmtId="1" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>` +
		`<xf numFmtId="164" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>` +
		`<xf numFmtId="165" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>` +
		`<xf numFmtId="166" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/></cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`},
}

// Encoder streams a workbook of one sheet, with a header row. The same rows give the same bytes.
type Encoder struct {
	archive *zip.Writer
	sheet   io.Writer
	fields  schema.Schema
	letters []string // the name of each column in a cell reference
	rows    int64
	size    int64  // of the sheet's XML that is flushed
	number  []byte // of the current row
	text    []byte // of the current cell
	buffer  []byte
}

// CheckSize returns served.ErrTooLarge unless a sheet can hold a header and so many rows and columns.
func CheckSize(rows int64, columns int) error {
	if columns > maxSheetColumns {
		return fmt.Errorf("%w: Excel holds %d columns, not %d", served.ErrTooLarge, maxSheetColumns, columns)
	}
	if rows >= maxSheetRows {
		return fmt.Errorf("%w: Excel holds %d rows below a header, and there are more", served.ErrTooLarge, maxSheetRows-1)
	}
	return nil
}

// NewEncoder starts a workbook. The types of fields decide only the widths of its columns.
func NewEncoder(w io.Writer, fields schema.Schema) (*Encoder, error) {
	if err := CheckSize(0, len(fields)); err != nil {
		return nil, err
	}
	e := &Encoder{archive: zip.NewWriter(w), fields: fields, buffer: codec.NewBlock()}
	e.archive.RegisterCompressor(zip.Deflate, reusedDeflate())
	for _, part := range fixedParts {
		if err := e.startPart(part.name); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(e.sheet, part.xml); err != nil {
			return nil, err
		}
	}
	if err := e.startPart("xl/worksheets/sheet1.xml"); err != nil {
		return nil, err
	}
	return e, e.startSheet()
}

// reusedDeflate shares one compressor, which is costly to make, among the parts of an archive.
func reusedDeflate() zip.Compressor {
	compressor, err := flate.NewWriter(nil, 2)
	return func(w io.Writer) (io.WriteCloser, error) {
		if err == nil {
			compressor.Reset(w)
		}
		return compressor, err
	}
}

func (e *Encoder) startPart(name string) (err error) {
	const firstDOSDate = 1<<5 | 1 // 1980-01-01
	// Setting Modified would add an extra field, which Excel itself does not write
	if e.sheet, err = e.archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, ModifiedDate: firstDOSDate}); err == nil {
		_, err = io.WriteString(e.sheet, xmlDeclaration)
	}
	return err
}

func (e *Encoder) startSheet() error {
	e.add(`<worksheet xmlns="` + sheetNamespace + `"><sheetViews><sheetView workbookViewId="0">` +
		`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>`)
	if len(e.fields) > 0 {
		e.add("<cols>")
		for i, f := range e.fields {
			e.letters = append(e.letters, columnLetters(i))
			e.buffer = fmt.Appendf(e.buffer, `<col min="%d" max="%[1]d" width="%d" customWidth="1"/>`, i+1, displayWidth(f))
		}
		e.add("</cols>")
	}
	e.add("<sheetData>")
	e.startRow()
	for i, f := range e.fields {
		if err := e.textCell(i, headerStyle, []byte(f.Name)); err != nil {
			return fmt.Errorf("name of column %d: %w", i+1, err)
		}
	}
	e.add("</row>")
	return nil
}

// Write adds the rows of b, or returns served.ErrTooLarge if Excel cannot hold them.
func (e *Encoder) Write(b *batch.Batch) error {
	if err := CheckSize(e.rows-1+int64(b.Len), len(b.Columns)); err != nil {
		return err
	}
	for row := range b.Len {
		e.startRow()
		start := len(e.buffer)
		for i, c := range b.Columns {
			if err := e.cell(i, c, row); err != nil {
				return fmt.Errorf("row %d, column %q: %w", e.rows-1, e.fields[i].Name, err)
			}
		}
		if len(e.buffer) == start && len(b.Columns) > 0 {
			e.startCell(0, plainStyle) // readers drop a last row that has no cell
			e.add("/>")
		}
		if e.add("</row>"); len(e.buffer) >= codec.BlockSize {
			if err := e.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close ends the workbook. It does not close the underlying writer.
func (e *Encoder) Close() error {
	e.add("</sheetData></worksheet>")
	if err := e.flush(); err != nil {
		return err
	}
	codec.FreeBlock(e.buffer)
	e.buffer = nil
	return e.archive.Close()
}

func (e *Encoder) startRow() {
	e.rows++
	e.number = scalar.AppendInt(e.number[:0], e.rows)
	e.buffer = append(append(append(e.buffer, `<row r="`...), e.number...), `">`...)
}

func (e *Encoder) add(xml string) { e.buffer = append(e.buffer, xml...) }

func (e *Encoder) flush() error {
	if e.size += int64(len(e.buffer)); int64(len(xmlDeclaration))+e.size > maxSheetBytes {
		return fmt.Errorf("%w: the sheet passes 4 GiB before compression at row %d, and Excel would call it corrupt", served.ErrTooLarge, e.rows-1)
	}
	_, err := e.sheet.Write(e.buffer)
	e.buffer = e.buffer[:0]
	return err
}

func columnLetters(i int) string {
	letter := string(rune('A' + i%26))
	if i < 26 {
		return letter
	}
	return columnLetters(i/26-1) + letter
}

// displayWidth leaves room for dates and numbers, which Excel hides when they do not fit.
func displayWidth(f schema.Field) int {
	width := 12
	switch f.Type.Kind {
	case schema.Timestamp, schema.TimestampNTZ:
		width = 27
	case schema.Long, schema.Double, schema.Decimal, schema.String:
		width = 18
	}
	return max(width, min(utf8.RuneCountInString(f.Name)+2, 60))
}
