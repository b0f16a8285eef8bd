package input

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"path"
	"strings"
	"sync/atomic"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/viewdef"
	"github.com/deltafs/deltafs/txlog/schema"
)

// file is a source whose format is known.
type file struct {
	content
	name       string
	properties map[string]string // that the settings come from
	settings   *codec.Settings
	view       *viewdef.View // whose layout it has, if any
	format     format

	hold     *parallel.Hold
	reserved atomic.Int64 // the most that it has needed

	assumed1252 atomic.Bool // a read of its text fell back on Windows-1252
}

// format is one kind of file.
type format interface {
	// read passes the rows to the load.
	read(*load) error
	// infer adds what the file shows of its columns.
	infer(context.Context, *inference) error
	hasRows(table fieldIndex) (bool, error)
}

// foreignFormats are files that people drop by mistake, by their first bytes.
var foreignFormats = []struct{ magic, what, remedy string }{
	{"\xd0\xcf\x11\xe0", "an old or password-protected Office file", "save it as .xlsx without a password, or as CSV"},
	{"PARE\x15", "encrypted Parquet", "write it without encryption"},
	{"%PDF-", "a PDF", ""},
	{"Obj\x01", "Avro", ""},
	{"ARROW1\x00", "Arrow IPC", ""},
	{"SQLite format 3\x00", "an SQLite database", ""},
	{"<?xml ", "XML", ""},
	{"<!DOCTYPE ", "HTML", ""},
	{"<!doctype ", "HTML", ""},
	{"<html", "HTML", ""},
	{"BZh91AY", "compressed with bzip2", "use gzip or zstd"},
	{"\xfd7zXZ", "compressed with xz", "use gzip or zstd"},
	{"\x04\x22\x4d\x18", "compressed with LZ4", "use gzip or zstd"},
	{"7z\xbc\xaf", "a 7-Zip archive", "unpack it"},
	{"\x1f\x8b", "compressed twice", "decompress it"},
	{"\x28\xb5\x2f\xfd", "compressed twice", "decompress it"},
}

func notAccepted(what, remedy string) error {
	if remedy == "" {
		remedy = "convert it to Parquet, CSV, TSV, JSONL, a JSON array or XLSX"
	}
	return refusal.New(refusal.Fault{Rule: "the file is " + what, Remedy: remedy})
}

// withFile opens src, or finds it in its cache, and calls use. It names the file in any refusal.
func withFile(src Source, properties map[string]string, use func(*file) error) (err error) {
	defer parallel.Contain(&err)
	cached, _ := src.Data.(*cachedData)
	properties = cached.withSettings(properties)
	settings, err := codec.ParseSettings(properties)
	if err != nil {
		return refusal.New(refusal.Fault{File: src.Name, Rule: err.Error()})
	}
	var f *file
	if cached != nil {
		f = cached.reopen()
	}
	defer func() { f.close() }()
	if f == nil || !f.holdsFor(properties) || f.counter.failure.Load() != nil {
		f.close()
		f = &file{name: src.Name, properties: properties, settings: settings, hold: src.Memory}
		if cached != nil {
			f.view = cached.cache.View
		}
		f.content = content{counter: &counter{data: src.Data}, size: src.Size, memory: fileBytes}
		f.format, err = f.detect()
	} else {
		f.hold = src.Memory
		err = f.reserve(f.reserved.Load())
	}
	if _, isParquet := f.format.(*parquetFile); isParquet { // which stays open under any properties
		f.settings = settings
	}
	if err == nil {
		f.counter.count.Store(0)
		err = use(f)
	}
	if failure := f.counter.failure.Load(); failure != nil {
		return *failure
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		for i := range refused.Faults {
			refused.Faults[i].File = cmp.Or(refused.Faults[i].File, src.Name)
			f.fitViewRemedy(&refused.Faults[i])
		}
	}
	if err == nil && cached != nil {
		cached.keep(f)
		f = nil
	}
	return err
}

// holdsFor reports whether sniffing the file under other properties would find the same.
func (f *file) holdsFor(properties map[string]string) bool {
	_, isParquet := f.format.(*parquetFile)
	return isParquet || codec.SameSettings(f.properties, properties)
}

func (f *file) close() {
	if f != nil && f.unpacked != nil {
		f.unpacked.Close()
	}
}

func (f *file) detect() (format, error) {
	head, err := f.head()
	if f.compression = compressionOf(head); f.compression != "" && err == nil {
		head, err = f.head()
	}
	if err != nil {
		return nil, err
	}
	for _, foreign := range foreignFormats {
		if bytes.HasPrefix(head, []byte(foreign.magic)) {
			return nil, notAccepted(foreign.what, foreign.remedy)
		}
	}
	switch {
	case f.view != nil && f.view.Fixed != nil:
		return f.cells(fixedFile{f}), nil
	case isParquet(head, f.extension()):
		return openParquet(f)
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return openWorkbook(f)
	}
	if f.isJSON(head) { // which is Unicode, whatever the table's CSV is
		f.settings.Charset, f.settings.View.Charset = nil, codec.DefaultDialect().Charset
	}
	text, done, err := f.openText()
	if err != nil {
		return nil, err
	}
	defer done()
	if head, err = text.Peek(sniffBytes); err != nil {
		return nil, err
	}
	if f.isJSON(head) {
		return jsonFile{f}, nil
	}
	return f.cells(newDelimited(f, head, text)), nil
}

// sniffBytes is how much text is looked at to tell JSON from CSV.
const sniffBytes = 4096

// extension returns the name's ending, in lower case, before any that says it is compressed.
func (f *file) extension() string {
	name := strings.ToLower(f.name)
	switch ending := path.Ext(name); ending {
	case ".gz", ".gzip", ".zst", ".zstd":
		return path.Ext(strings.TrimSuffix(name, ending))
	default:
		return ending
	}
}

// isParquet tells the magic number from a CSV header that starts with PAR1.
func isParquet(head []byte, extension string) bool {
	rest, found := bytes.CutPrefix(head, []byte("PAR1"))
	return found && (extension == ".parquet" ||
		bytes.ContainsFunc(rest, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }))
}

// isJSON is true for text that starts as only JSON does. Under a JSON name, a brace or a
// bracket at the start of any line is enough, so that damaged JSON is not taken for CSV.
func (f *file) isJSON(head []byte) bool {
	switch f.extension() {
	case ".json", ".jsonl", ".ndjson":
		for line := range bytes.Lines(head) {
			if start := jsonStart(line); start != "" && (start[0] == '{' || start[0] == '[') {
				return true
			}
		}
	}
	start := jsonStart(head)
	if strings.HasPrefix(start, `{"`) || start == `[{"` {
		return true
	}
	// Without a header, these can be the first cell of a view.
	return f.settings.Header && (strings.HasPrefix(start, "{}") || start == "[{}" || start == "[]")
}

// jsonStart returns the first three bytes of text that are not white space.
func jsonStart(text []byte) string {
	start := make([]byte, 0, 3)
	for i := 0; i < len(text) && len(start) < cap(start); i++ {
		if text[i] > ' ' {
			start = append(start, text[i])
		}
	}
	return string(start)
}

// openText returns the content as text, until done is called.
func (f *file) openText() (text *codec.Text, done func(), err error) {
	r, size, err := f.open()
	if err != nil {
		return nil, nil, err
	}
	if text, err = codec.NewText(r, size, f.settings); err != nil {
		r.Close()
		return nil, nil, err
	}
	text.Growing = f.growing()
	return text, func() {
		if r.Close(); text.Assumed1252() {
			f.assumed1252.Store(true)
		}
	}, nil
}

// ownSchema infers the file's columns to show beside the table's. It ignores
// faults, since the file is being refused already.
func (f *file) ownSchema(ctx context.Context, table schema.Schema) schema.Schema {
	in := newInference(table)
	_ = f.format.infer(ctx, in)
	own, _ := in.result()
	return own
}
