package xlsx_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec/xlsx"
	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

func TestCellsAreTypedOnlyWhereExcelIsExact(t *testing.T) {
	decimal := func(unscaled int64, scale int) any {
		return batch.Decimal{Unscaled: batch.Int128Of(unscaled), Scale: scale}
	}
	at := func(year, month, micros int) any {
		return time.Date(year, time.Month(month), 1, 0, 0, 0, micros*1000, time.UTC)
	}
	cases := []struct {
		kind  string
		value any
		want  string // the cell's type and value in openpyxl
	}{
		{"boolean", false, "b False"},
		{"long", -999_999_999_999_999, "n -999999999999999"},
		{"long", 1<<53 + 1, "s 9007199254740993"},
		{"double", 0.30000000000000004, "n 0.30000000000000004"},
		{"double", math.NaN(), "s NaN"},
		{"double", math.Copysign(0, -1), "s -0.0"},
		{"double", 5e-324, "s 5e-324"},
		{"decimal(38,18)", decimal(1_500_000_000_000_000_000, 18), "n 1.5"},
		{"decimal(18,2)", decimal(1234567890123456, 2), "s 12345678901234.56"},
		{"string", "007", "s 007"},
		{"string", "=1+1", "s =1+1"},
		{"string", " <a&b>\r\n", "s  <a&b>\r\n"},
		{"string", nil, "n None"},
		{"date", at(1900, 3, 0), "d 1900-03-01 00:00:00"},
		{"date", at(1900, 2, 0), "s 1900-02-01"},
		{"timestamp", at(9999, 12, 999_000), "d 9999-12-01 00:00:00.999000"},
		{"timestamp", at(2020, 1, 758), "s 2020-01-01T00:00:00.000758Z"},
		{"array<int>", []any{1}, "s [1]"},
	}
	var columns []string
	var row []any
	var want strings.Builder
	for i, c := range cases {
		columns, row = append(columns, fmt.Sprintf("c%d %s", i, c.kind)), append(row, c.value)
		want.WriteString(c.want + "|")
	}
	var book bytes.Buffer
	testkit.Must(t, encodeBook(&book, testkit.Batch(t, testkit.Schema(t, strings.Join(columns, ",")), row, make([]any, len(row)))))
	path := filepath.Join(t.TempDir(), "book.xlsx")
	testkit.Must(t, os.WriteFile(path, book.Bytes(), 0o644))
	got := testkit.Python(t, `
import sys, openpyxl
header, cells, nulls = openpyxl.load_workbook(sys.argv[1]).active.iter_rows()
for cell in cells:
    print(cell.data_type, cell.value, end="|")`, path)
	if got != want.String() {
		t.Errorf("\n got %q\nwant %q", got, &want)
	}
}

func TestCharactersThatXMLForbidsSurvive(t *testing.T) {
	texts := []any{"a\x01b", "_x0041_", "_x0041\x02", "\uffff\ufffe", "snake_x_case"}
	var book bytes.Buffer
	testkit.Must(t, encodeBook(&book, testkit.Batch(t, testkit.Schema(t, "a string, b string, c string, d string, e string"), texts)))
	file, err := excelize.OpenReader(&book)
	testkit.Must(t, err)
	defer file.Close()
	if rows, err := file.GetRows("Sheet1"); err != nil || fmt.Sprintf("%q", rows[1]) != fmt.Sprintf("%q", texts) {
		t.Errorf("got %q, %v", rows, err)
	}
}

func TestPastExcelsLimitsIsTooLarge(t *testing.T) {
	text := func(s string) *batch.Batch { return testkit.Batch(t, testkit.Schema(t, "s string"), []any{s}) }
	nulls := func(rows, columns int) *batch.Batch {
		b := batch.New(make(schema.Schema, columns))
		for _, c := range b.Columns {
			c.AppendNulls(rows)
		}
		b.Len = rows
		return b
	}
	for name, pair := range map[string][2]*batch.Batch{
		"rows":    {nulls(1<<20-1, 0), nulls(1<<20, 0)},
		"columns": {nulls(1, 1<<14), nulls(1, 1<<14+1)},
		"text":    {text(strings.Repeat("é", 32767)), text(strings.Repeat("😀", 16384))},
	} {
		if err := encodeBook(io.Discard, pair[0]); err != nil {
			t.Errorf("%s at the limit: %v", name, err)
		}
		if err := encodeBook(io.Discard, pair[1]); !errors.Is(err, served.ErrTooLarge) {
			t.Errorf("%s past the limit: %v", name, err)
		}
	}
}

func encodeBook(w io.Writer, rows *batch.Batch) error {
	e, err := xlsx.NewEncoder(w, rows.Schema)
	if err != nil {
		return err
	}
	return errors.Join(e.Write(rows), e.Close())
}
