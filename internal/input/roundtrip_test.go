package input

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/csv"
	"github.com/deltafs/deltafs/internal/codec/jsonl"
	"github.com/deltafs/deltafs/internal/codec/xlsx"
	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

// readAll returns the rows of a source, with nulls for the columns that it lacks.
func readAll(src Source, fields schema.Schema, properties map[string]string) (*batch.Batch, error) {
	all := batch.New(fields)
	_, err := Read(context.Background(), src, Options{Schema: fields, Properties: properties}, func(c *Chunk) error {
		for i, column := range c.Batch.Columns {
			if column == nil {
				all.Columns[i].AppendNulls(c.Batch.Len)
			} else {
				all.Columns[i].AppendRange(column, 0, c.Batch.Len)
			}
		}
		all.Len += c.Batch.Len
		return nil
	})
	return all, err
}

// render writes rows as the view of the given name does.
func render(t testkit.T, name string, rows *batch.Batch, properties map[string]string) Source {
	var out bytes.Buffer
	var encoder interface {
		Write(*batch.Batch) error
		io.Closer
	}
	dialect, err := codec.ParseDialect(properties)
	switch name {
	case "latest.tsv":
		dialect.Delimiter = '\t'
		fallthrough
	case "latest.csv":
		e := csv.NewEncoder(&out, rows.Schema.Names(), dialect)
		encoder, err = e, errors.Join(err, e.WriteStart())
	case "latest.jsonl":
		encoder, err = jsonl.NewEncoder(&out, rows.Schema.Names())
	case "latest.xlsx":
		encoder, err = xlsx.NewEncoder(&out, rows.Schema)
	default:
		encoder, err = parquetio.NewWriter(&out, rows.Schema, parquetio.WriteOptions{})
	}
	if err == nil {
		err = errors.Join(encoder.Write(rows), encoder.Close())
	}
	testkit.Must(t, err)
	return sourceOf(name, out.Bytes())
}

var viewNames = []string{"latest.csv", "latest.tsv", "latest.jsonl", "latest.xlsx", "latest.parquet"}

func drawDialect(t *rapid.T) map[string]string {
	properties := map[string]string{}
	for _, choices := range []string{
		"delimiter ; | tab space § .", "header false", "newline crlf", "encoding utf-8-bom utf-16 utf-16be",
		`null NA \N 0 null`, "escapeFormulas true",
	} {
		if words := strings.Fields(choices); rapid.IntRange(0, 2).Draw(t, "sets "+words[0]) == 2 {
			properties[codec.ViewPrefix+words[0]] = rapid.SampledFrom(words[1:]).Draw(t, words[0])
		}
	}
	return properties
}

func TestEveryViewReadsBackAsTheSameRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := testkit.DrawSchema(t, 2)
		for i := range fields { // a row that spells the header is a case of its own
			fields[i].Name += " column"
		}
		rows, properties := testkit.DrawBatch(t, fields, 1, 6), drawDialect(t)
		for _, name := range viewNames {
			src := render(t, name, rows, properties)
			back, err := readAll(src, fields, properties)
			if want, got := testkit.Rows(rows), testkit.Rows(back); err != nil || !slices.Equal(got, want) || !HasRows(src, fields, properties) {
				t.Fatalf("%s of %s: %v\ngot  %q\nwant %q", name, fields, err, got, want)
			}
		}
	})
}

func TestCommasInAOneColumnTSVAreText(t *testing.T) {
	rows := testkit.Batch(t, testkit.Schema(t, "z string"), []any{"x"}, []any{"a,b"}, []any{"c,d"})
	fields, err := Infer(t.Context(), []Source{render(t, "latest.tsv", rows, nil)}, nil, nil)
	if err != nil || !fields.Equal(rows.Schema) {
		t.Errorf("inferred %s, %v", fields, err)
	}
}

func TestWhatIsInferredAlwaysLoads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := testkit.DrawBatch(t, testkit.DrawSchema(t, 0), 1, 6)
		for _, name := range viewNames {
			src := render(t, name, rows, nil)
			fields, err := Infer(context.Background(), []Source{src}, nil, nil)
			var back *batch.Batch
			if err == nil {
				back, err = readAll(src, fields, nil)
			}
			if err != nil && strings.Contains(err.Error(), "ambiguous") {
				continue
			}
			if err != nil || back.Len != rows.Len || !slices.Equal(fields.Names(), rows.Schema.Names()) {
				t.Fatalf("%s of %s as %s: %v", name, rows.Schema, fields, err)
			}
		}
	})
}
