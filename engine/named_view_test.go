package engine_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

// layoutCase is a table, and a file with one view, v.
type layoutCase struct {
	t     testkit.T
	dir   string
	table *engine.Table
	close func() error
	views engine.Views
}

func newLayoutCase(t testkit.T, parent string, columns schema.Schema, keys string) layoutCase {
	dir, err := os.MkdirTemp(parent, "")
	testkit.Must(t, err)
	source, err := engine.OpenSource(context.Background(), dir, engine.Options{CacheDir: filepath.Join(parent, "cache")})
	testkit.Must(t, err)
	c := layoutCase{t: t, dir: dir, table: source.Table(""), close: source.Close}
	c.views, err = engine.ParseViews([]byte("[v]\n" + keys))
	testkit.Must(t, err)
	if columns != nil {
		_, err = c.table.Create(context.Background(), engine.Definition{Schema: columns})
		testkit.Must(t, err)
	}
	return c
}

func (c layoutCase) latest() *engine.Snapshot {
	snap, err := c.table.Latest(context.Background())
	testkit.Must(c.t, err)
	return snap
}

func (c layoutCase) load(text, as string) error {
	_, err := c.table.Append(context.Background(), textInput("f", text), engine.AppendOptions{As: as, Views: c.views})
	return err
}

// render also checks that the view as a file has the same bytes and size.
func (c layoutCase) render() (string, error) {
	var out bytes.Buffer
	ctx := context.Background()
	if err := c.latest().RenderNamedView(ctx, &out, c.views["v"], engine.ScanOptions{}); err != nil {
		return "", err
	}
	file, err := c.latest().NamedView(c.views["v"])
	testkit.Must(c.t, err)
	size, err := file.Size(ctx)
	testkit.Must(c.t, err)
	reader, err := file.Open(ctx)
	testkit.Must(c.t, err)
	defer reader.Close()
	data := make([]byte, size+1)
	if n, err := reader.ReadAt(ctx, data, 0); err != io.EOF || int64(n) != size || !bytes.Equal(data[:n], out.Bytes()) { //nolint:errorlint // exactly
		c.t.Fatalf("the file of %d bytes has %q, %v; want %q", size, data[:n], err, &out)
	}
	return out.String(), nil
}

func (c layoutCase) csv() string {
	var out strings.Builder
	testkit.Must(c.t, c.latest().Render(context.Background(), &out, engine.CSV, engine.ScanOptions{}))
	return out.String()
}

func wantOutcome(t *testing.T, keys, got string, err error, want string) {
	t.Helper()
	if phrase, fails := strings.CutPrefix(want, "error: "); fails != (err != nil) || fails && !strings.Contains(err.Error(), phrase) || !fails && got != want {
		t.Errorf("%s\ngot %q, %v\nwant %q", keys, got, err, want)
	}
}

const (
	staffColumns = "id int, name string, hired date, pay decimal(7,2), ok boolean, seen timestamp, rate double"
	staffRows    = "id,name,hired,pay,ok,seen,rate\n1,Zoé,1985-03-01,-12.30,true,2024-07-01T10:00:00Z,0.25\n2,,,,,,\n"
	fixedKeys    = "format = 'fixed'\n"
)

func TestNamedViewsWriteTheirLayout(t *testing.T) {
	parent := t.TempDir()
	c := newLayoutCase(t, parent, testkit.Schema(t, staffColumns), "")
	defer func() { testkit.Must(t, c.close()) }()
	testkit.Must(t, c.load(staffRows, ""))
	for keys, want := range map[string]string{
		"columns = ['pay', 'upper(name) as `A b`', 'id + 1']\nwhere = 'ok'":                        "pay,A b,id + 1\n-12.30,ZOÉ,2\n",
		"columns = ['pay', 'ok']\ndecimal = 'comma'\nescapeFormulas = true\nbooleans = ['-', '+']": "pay,ok\n\"-12,30\",-\n,\n",
		"columns = ['seen', 'hired']\ntimezone = 'Europe/Paris'\nheader = false\nnull = 'NULL'":    "2024-07-01T12:00:00.000000+02:00,1985-03-01\nNULL,NULL\n",
		"columns = ['seen']\ntimezone = '+05:30'\ntimestampFormat = 'dd MMM yy HH:mm'":             "seen\n01 Jul 24 15:30\n\n",
		"columns = [\"'x' as k\"]\nformat = 'jsonl'":                                               "{\"k\":\"x\"}\n{\"k\":\"x\"}\n",
		"columns = ['age']\ntables = ['*']":                                                        `error: view v, column "age"`,

		fixedKeys + "columns = ['id', 'name', 'hired', 'pay']\nwidths = [3, 5, 8, 6]\ndateFormat = 'yyyyMMdd'\ndecimal = 'implied'":                               "001Zoé 19850301-01230\n002" + strings.Repeat(" ", 19) + "\n",
		fixedKeys + "columns = ['id', 'pay']\nwidths = [2, 4]\ndecimal = 'implied'\nsign = 'overpunch'\nunsigned = ['id']\nencoding = 'ibm037'\nnewline = 'none'": "\xf0\xf1\xf1\xf2\xf3\xd0\xf0\xf2\x40\x40\x40\x40",
		fixedKeys + "columns = ['id']\nwidths = [3]\nsign = 'trailing'\nheader = true\nnewline = 'crlf'":                                                          "id \r\n01+\r\n02+\r\n",
		fixedKeys + "columns = ['rate']\nwidths = [4]\ndecimal = 'implied'\ntypes = ['decimal(4,3)']":                                                             "0250\n    \n",
		fixedKeys + "columns = ['rate']\nwidths = [4]\ndecimal = 'implied'":                                                                                       "error: no fixed number of decimals",
		fixedKeys + "columns = ['name']\nwidths = [3]":                                                                                                            `error: column "name", value "Zoé": it needs 4 bytes, and the width is 3`,
		fixedKeys + "columns = ['pay']\nwidths = [5]":                                                                                                             `error: value "-12.30": it needs 6 bytes`,
		fixedKeys + "columns = ['pay']\nwidths = [9]\nunsigned = ['pay']":                                                                                         "error: it is negative",
		fixedKeys + "columns = ['name']\nwidths = [9]\nencoding = 'ascii'":                                                                                        "error: has no character 'é'",
		fixedKeys + "columns = [\"name || chr(10) as n\"]\nwidths = [9]":                                                                                          "error: line break",
		fixedKeys + "columns = [\"double('nan') as n\"]\nwidths = [9]":                                                                                            "error: cannot be written in digits",
	} {
		var err error
		c.views, err = engine.ParseViews([]byte("[v]\n" + keys))
		testkit.Must(t, err)
		got, err := c.render()
		wantOutcome(t, keys, got, err, want)
	}
}

func TestFilesLoadInAViewsLayout(t *testing.T) {
	const (
		pay      = "id int, name string, pay decimal(7,2)"
		payKeys  = fixedKeys + "columns = ['id', 'pay', 'name']\nwidths = [2, 5, 4]\ndecimal = 'implied'\n"
		bankKeys = "delimiter = ';'\ndateFormat = 'dd.MM.yy'\ndecimal = 'comma'\nbooleans = ['J', 'N']\n"
	)
	parent := t.TempDir()
	for _, c := range []struct{ columns, keys, file, want string }{
		{pay, payKeys, "01-0105 a\r\n02\n", "id,name,pay\n1,\" a\",-1.05\n2,,\n"},
		{pay, payKeys, "01001\n", `error: line 1, column "pay": "001  " is not a number`},
		{pay, payKeys, "0101.05abcd\n", "error: not a number with implied decimals"},
		{pay, payKeys, "0100105abcd\n0100105abcde\n", "error: line 2, column \"id\": the record has 12 bytes"},
		{pay, payKeys, "0100105ab", "error: the record has 9 bytes"},
		{pay, payKeys, "0100105ab\xff\n", "error: not valid utf-8"},
		{pay, payKeys + "footer = 1", "0100105a\nTRAILER: 1 RECORD\n", "id,name,pay\n1,a,1.05\n"},
		{pay, payKeys + "header = true", "idpay  name\n0100105a\n", "id,name,pay\n1,a,1.05\n"},
		{pay, payKeys + "header = true", "0100105a\n0100105a\n", "error: not its names"},
		{pay, "columns = ['id as NO', \"'D' as kind\", 'upper(name) as name']", "name,NO,kind,pay\nx,1,D,2\n", "id,name,pay\n1,x,2.00\n"},
		{pay, "columns = ['name', 'id']\nheader = false\nformat = 'tsv'", "x\t1\n", "id,name,pay\n1,x,\n"},
		{pay, "columns = ['id', 'pay * 12 as annual']", "id,annual\n1,2\n", "error: no such column"},
		{"seen timestamp", "timestampFormat = 'yyyyMMddHHmm'\ntimezone = 'Europe/Paris'", "seen\n202410270230\n", "error: showed it twice"},
		{"day date", bankKeys, "day\n30.02.24\n", `error: "30.02.24" is not a date in the view's dateFormat`},

		{"", bankKeys, "day;sum;ok;note\n01.02.85;1.234,50;J;x\n", "day date, sum double, ok boolean, note string|day,sum,ok,note\n1985-02-01,1234.5,true,x\n"},
		{"", fixedKeys + "columns = ['grade', 'n', 'day', 'ok', 'at']\nwidths = [1, 2, 10, 5, 20]\nsign = 'overpunch'", "A1J2024-03-01true 2024-03-01T10:00:00Z\n",
			"grade string, n long, day date, ok boolean, at timestamp|grade,n,day,ok,at\nA,-11,2024-03-01,true,2024-03-01T10:00:00.000000Z\n"},
		{"", payKeys, "0100105a\n", "error: how many decimals are implied"},
		{"", payKeys + "types = ['string', 'decimal(5,2)', 'string']", "0100105a\n", "id string, pay decimal(5,2), name string|id,pay,name\n01,1.05,a\n"},
		{"", fixedKeys + "columns = ['n', 'day', 'x', 's']\nwidths = [2, 8, 5, 2]\ndateFormat = 'yyyyMMdd'", "0120240301-01.5a\n",
			"n long, day date, x decimal(18,1), s string|n,day,x,s\n1,2024-03-01,-1.5,a\n"},
	} {
		var columns schema.Schema
		if c.columns != "" {
			columns = testkit.Schema(t, c.columns)
		}
		l, got := newLayoutCase(t, parent, columns, c.keys), ""
		err := l.load(c.file, "v")
		if err == nil {
			got = l.csv()
		}
		if ddl, rows, isNew := strings.Cut(c.want, "|"); isNew && err == nil {
			if c.want = rows; !l.latest().Schema().Equal(testkit.Schema(t, ddl)) || len(l.latest().Properties()) > 0 {
				t.Errorf("%s\nmade %s with %v, want %s", c.keys, l.latest().Schema(), l.latest().Properties(), ddl)
			}
		}
		wantOutcome(t, c.keys+"\n"+c.file, got, err, c.want)
		testkit.Must(t, l.close())
	}
}

func TestAWorkbookWithOtherNamesLoadsBack(t *testing.T) {
	c := newLayoutCase(t, t.TempDir(), testkit.Schema(t, staffColumns), "format = 'xlsx'\ncolumns = ['id as No', 'hired as Since']\nwhere = 'ok'")
	defer func() { testkit.Must(t, c.close()) }()
	testkit.Must(t, c.load(staffRows, ""))
	text, err := c.render()
	testkit.Must(t, err)
	err = c.load(text, "v")
	wantOutcome(t, "xlsx", strings.SplitAfterN(c.csv(), "\n", 4)[3], err, "1,,1985-03-01,,,,\n")
}

func TestBadRowsKeepTheirViewsLayout(t *testing.T) {
	for keys, file := range map[string][2]string{
		fixedKeys + "columns = ['id']\nwidths = [2]\nencoding = 'ibm037'\nnewline = 'none'": {"\xf0\xf1\xc1\xc2\xf0\xf3", "\xc1\xc2"},
		"encoding = 'latin1'": {"id\n1\n\xe9\n3\n", "\ufeffid\né\n"},
	} {
		c, kept := newLayoutCase(t, t.TempDir(), testkit.Schema(t, "id int"), keys+"\nmaxErrors = 1"), keptRows{}
		_, err := c.table.Append(t.Context(), textInput("f", file[0]), engine.AppendOptions{As: "v", Views: c.views, KeepBadRows: kept.keep})
		wantOutcome(t, keys, c.csv()+kept["f"], err, "id\n1\n3\n"+file[1])
		testkit.Must(t, c.close())
	}
}

func TestTheLogAloneGivesAFixedViewsSize(t *testing.T) {
	c := newLayoutCase(t, t.TempDir(), testkit.Schema(t, staffColumns), fixedKeys+"columns = ['id']\nwidths = [4]")
	defer func() { testkit.Must(t, c.close()) }()
	testkit.Must(t, c.load(staffRows, ""))
	commit := filepath.Join(c.dir, "_delta_log", fmt.Sprintf("%020d.json", 1))
	text, err := os.ReadFile(commit)
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(commit, bytes.Replace(text, []byte(`numRecords\":2`), []byte(`numRecords\":1`), 1), 0o644))
	c.table, err = engine.Open(t.Context(), c.dir, engine.Options{CacheDir: t.TempDir()})
	testkit.Must(t, err)
	defer c.table.Close()
	file, err := c.latest().NamedView(c.views["v"])
	testkit.Must(t, err)
	if size, known := file.KnownSize(); size != 5 || !known {
		t.Errorf("the size is %d, %t", size, known)
	}
	got, err := c.render()
	wantOutcome(t, "a wrong count", got, err, "error: has 2 rows, but the log says 1")
}

func TestAConditionOnlyNarrowsANamedView(t *testing.T) {
	c := newLayoutCase(t, t.TempDir(), testkit.Schema(t, "id int"), "where = 'id > 1 -- not the first'")
	defer func() { testkit.Must(t, c.close()) }()
	testkit.Must(t, c.load("id\n1\n2\n3\n", ""))
	for where, want := range map[string]string{
		"id = 1 or id = 3":                       "id\n3\n",
		"id = 2 and year(current_date()) = 2001": "id\n2\n",
		"true) or (true":                         "error: true) or (true",
	} {
		var out strings.Builder
		opts := engine.ScanOptions{Where: where, Now: time.Date(2001, 2, 3, 0, 0, 0, 0, time.UTC)}
		err := c.latest().RenderNamedView(t.Context(), &out, c.views["v"], opts)
		wantOutcome(t, where, out.String(), err, want)
	}
}
