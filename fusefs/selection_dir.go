package fusefs

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/live"
	"github.com/deltafs/deltafs/internal/printable"
)

const (
	whereName  = "where"
	selectName = "select"
	// causeSuffix, after the name of a selection or a named view that fails, names the cause.
	causeSuffix = ".error"
)

// selectionStep says what the names in a selectionDir are.
type selectionStep int

const (
	wantColumns   selectionStep = iota // in select/
	wantWhere                          // in select/COLUMNS/
	wantCondition                      // in where/
)

var _ directory = selectionDir{}

// selectionDir is select/, select/COLUMNS/ or where/, of one version or the latest. It lists nothing.
type selectionDir struct {
	tableSubdir
	identity string // unless it follows the table
	number   int64
	step     selectionStep
	columns  string // as spelt in the path; empty for all
}

// below returns the directory whereName or selectName.
func (d selectionDir) below(name string) selectionDir {
	if d.step = wantColumns; name == whereName {
		d.step = wantCondition
	}
	return d
}

func (d selectionDir) list() (listing, error) { return listing{}, nil }

// lookup lets the kernel keep no file's name, since a commit or the clock may change what it means.
func (d selectionDir) lookup(r request, name string) (entry, error) {
	if d.step == wantWhere {
		if name != whereName {
			return entry{}, errNotFound
		}
		return entry{node: d.below(name), ttl: forever}, nil
	}
	file, wantsCause := strings.CutSuffix(name, causeSuffix)
	stem, extension := cutExtension(file, viewExtensions)
	switch {
	case extension != "" && wantsCause:
		return d.cause(r, stem, extension)
	case extension != "":
		return d.rows(r, stem, extension)
	case d.step == wantColumns && !strings.HasPrefix(name, "."):
		d.step, d.columns = wantWhere, name
		return entry{node: d, ttl: forever}, nil
	}
	return entry{}, errNotFound
}

func (d selectionDir) version() (*live.Version, error) {
	if d.number == latestVersion {
		return d.table.Table().Head().Newest()
	}
	return d.table.Table().Load(d.identity, d.number)
}

func (d selectionDir) rows(r request, stem, extension string) (entry, error) {
	if strings.TrimSpace(stem) == "" {
		return entry{}, fmt.Errorf("%w: the name has nothing before .%s", engine.ErrBadSelection, extension)
	}
	selection := engine.ScanOptions{Columns: splitColumns(d.columns), Where: stem}
	if d.step == wantColumns {
		selection = engine.ScanOptions{Columns: splitColumns(stem)}
	}
	v, err := d.version()
	if err != nil {
		return entry{}, err
	}
	// Compiling computes the condition's constants, which may be slow.
	return await(r, func() (entry, error) { return d.table.viewEntry(v, view{extension: extension, selection: &selection}) })
}

// cause returns why a selection fails. It renders the rows, since a condition may fail on any.
func (d selectionDir) cause(r request, stem, extension string) (entry, error) {
	e, err := d.rows(r, stem, extension)
	if err == nil {
		err = e.node.(*contentFile).measure(r)
	}
	hint := ""
	if d.step == wantCondition && errors.Is(err, engine.ErrBadSelection) && lostQuotes.MatchString(stem) {
		hint = `Text and dates need quotes, and a shell removes them unless the path has its own: "where/day='2024-03-01'.csv"` + "\n"
	}
	return d.table.fs.causeEntry(err, hint)
}

// lostQuotes matches a condition without quotes that compares with a bare word or date.
var lostQuotes = regexp.MustCompile(`^[^'"]*[=<>]\s*(?:[A-Za-z]|\d{4}-\d)[^'"]*$`)

// causeEntry is the file NAME.error for the outcome of reading NAME. It exists only if that failed.
func (fs *filesystem) causeEntry(err error, hint string) (entry, error) {
	if err == nil {
		return entry{}, errNotFound
	}
	if _, explain := toErrno(err); !explain {
		return entry{}, err
	}
	return textEntry(printable.Error(err)+"\n"+hint, fs.born), nil
}

// splitColumns reads names between commas. Backticks quote a name, as in SQL.
func splitColumns(text string) (names []string) {
	if text == "" {
		return nil
	}
	start, quoted := 0, false
	for i := range len(text) + 1 {
		if i < len(text) && text[i] == '`' {
			quoted = !quoted
		}
		if i < len(text) && (quoted || text[i] != ',') {
			continue
		}
		name := strings.TrimSpace(text[start:i])
		if len(name) >= 2 && name[0] == '`' && name[len(name)-1] == '`' {
			name = strings.ReplaceAll(name[1:len(name)-1], "``", "`")
		}
		names, start = append(names, name), i+1
	}
	return names
}
