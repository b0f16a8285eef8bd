package xlsx

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

const (
	// maxSharedBytes bounds the shared strings, which are the one part that is held in memory.
	maxSharedBytes = 128 << 20
	// maxEntries bounds the sheets, relationships and cell formats of a workbook.
	maxEntries = 1 << 17
	// maxNameBytes bounds the name of a sheet or of a part.
	maxNameBytes = 1024
)

// Workbook is an XLSX file whose sheets can be read, several at once.
type Workbook struct {
	Sheets []Sheet
	Dates  codec.DateFormat // Serial1900, Serial1904 or Serial1899
	IsView bool             // deltafs wrote it, so that empty rows and padding are data

	parts      map[string]*zip.File // by name in lower case
	limit      int64                // on what its parts, or the text of one sheet, may expand to
	styles     []numberStyle
	shared     []byte
	sharedEnds []uint32
}

// Sheet names a worksheet.
type Sheet struct {
	Name   string
	Hidden bool
	part   string
}

// Open reads all of a workbook but its sheets. Its errors are *refusal.Error.
func Open(r io.ReaderAt, size int64) (*Workbook, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, refusal.New(refusal.Fault{Rule: "the workbook is damaged or cut short: " + err.Error()})
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	w := &Workbook{Dates: codec.Serial1900, limit: codec.ExpansionLimit(size), parts: make(map[string]*zip.File, len(archive.File))}
	room := uint64(w.limit)
	for _, f := range archive.File {
		// The zip reader fails on a part that is longer than it says.
		if f.UncompressedSize64 > room {
			return nil, codec.ExpandsTooFar(w.limit)
		}
		room -= f.UncompressedSize64
		w.parts[strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(f.Name, `\`, "/"), "/"))] = f
	}
	return w, w.load()
}

func (w *Workbook) load() error {
	top, err := w.relations("")
	main := top.ofKind["officeDocument"]
	if main == "" {
		main = "xl/workbook.xml"
	}
	notWorkbook := refusal.New(refusal.Fault{
		Rule: "the file is a zip archive, but not an XLSX workbook", Remedy: "unpack it, or save it as .xlsx or CSV",
	})
	switch {
	case w.parts["mimetype"] != nil && w.parts["content.xml"] != nil:
		notWorkbook = refusal.New(refusal.Fault{Rule: "the file is an OpenDocument file, such as .ods", Remedy: "save it as .xlsx or CSV"})
	case w.parts[main] != nil:
		notWorkbook = refusal.New(refusal.Fault{Rule: "the file is an Office file, but not an XLSX workbook", Remedy: "save it as .xlsx or CSV"})
	}
	if err != nil {
		return err
	} else if w.parts[main] == nil || path.Ext(main) != ".xml" {
		return notWorkbook
	}
	related, err := w.relations(main)
	if err != nil {
		return err
	}
	if err := w.loadSheets(main, related); err != nil {
		return err
	} else if len(w.Sheets) == 0 {
		return notWorkbook
	}
	if err := w.loadProducer(); err != nil {
		return err
	}
	if err := w.loadStyles(related.ofKind["styles"]); err != nil {
		return err
	}
	return w.loadShared(related.ofKind["sharedStrings"])
}

// walk visits the start of each element of a part, if there is such a part.
func (w *Workbook) walk(name string, visit func(*xmlReader) error) error {
	if w.parts[name] == nil {
		return nil
	}
	r, err := newXMLReader(w.parts[name])
	if err != nil {
		return err
	}
	defer r.Close()
	for r.next() {
		if r.kind == startTag {
			if err := visit(r); err != nil {
				return err
			}
		}
	}
	return r.err
}

var errTooManyEntries = fmt.Errorf("more than the limit of %d entries, or too long a name", maxEntries)

// relations are the parts that one part refers to.
type relations struct{ ofKind, worksheets map[string]string }

func (w *Workbook) relations(part string) (relations, error) {
	found := relations{ofKind: map[string]string{}, worksheets: map[string]string{}}
	dir, base := path.Split(part)
	count := 0
	return found, w.walk(dir+"_rels/"+base+".rels", func(r *xmlReader) error {
		id, kind, target := r.attribute("Id"), path.Base(r.attribute("Type")), r.attribute("Target")
		if count++; count > maxEntries || len(id)+len(kind)+len(target) > maxNameBytes {
			return damagedPart(r.part, errTooManyEntries)
		}
		if !strings.HasPrefix(target, "/") {
			target = dir + target
		}
		target = strings.ToLower(strings.TrimPrefix(path.Clean(target), "/"))
		if found.ofKind[kind] = target; kind == "worksheet" {
			found.worksheets[id] = target
		}
		return nil
	})
}

func (w *Workbook) loadSheets(main string, related relations) error {
	return w.walk(main, func(r *xmlReader) error {
		switch string(r.name) {
		case "workbookPr":
			if on := r.attribute("date1904"); on == "1" || on == "true" {
				w.Dates = codec.Serial1904
			}
		case "sheet":
			id, name, state := r.attribute("id"), r.attribute("name"), r.attribute("state")
			part, isWorksheet := related.worksheets[id]
			if len(name) > maxNameBytes {
				return damagedPart(r.part, errTooManyEntries)
			}
			if isWorksheet {
				delete(related.worksheets, id)
				w.Sheets = append(w.Sheets, Sheet{Name: name, Hidden: state != "" && state != "visible", part: part})
			}
		}
		return nil
	})
}

func (w *Workbook) loadProducer() error {
	return w.walk("docprops/app.xml", func(r *xmlReader) error {
		if !r.starts("Application") {
			return nil
		}
		name, err := r.appendText(nil, "Application")
		w.IsView = string(name) == "deltafs"
		if w.Dates == codec.Serial1900 && (strings.HasPrefix(string(name), "LibreOffice") || strings.HasPrefix(string(name), "Collabora")) {
			w.Dates = codec.Serial1899
		}
		return err
	})
}

func (w *Workbook) loadShared(part string) error {
	if f := w.parts[part]; f != nil { // its size bounds the text, so that the buffer need never be copied
		w.shared = make([]byte, 0, min(f.UncompressedSize64, maxSharedBytes+2*maxTokenBytes))
	}
	return w.walk(part, func(r *xmlReader) (err error) {
		if !r.starts("si") {
			return nil
		}
		w.shared, err = r.appendText(w.shared, "si")
		w.sharedEnds = append(w.sharedEnds, uint32(len(w.shared)))
		if len(w.shared)+8*len(w.sharedEnds) > maxSharedBytes {
			return refusal.New(refusal.Fault{
				Rule:   fmt.Sprintf("the workbook has more than the limit of %d MiB of distinct text", maxSharedBytes>>20),
				Remedy: "save the sheet as CSV",
			})
		}
		return err
	})
}

func (w *Workbook) sharedString(i int) []byte {
	if i == 0 {
		return w.shared[:w.sharedEnds[0]]
	}
	return w.shared[w.sharedEnds[i-1]:w.sharedEnds[i]]
}
