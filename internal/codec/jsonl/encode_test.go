package jsonl_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"testing"
	"time"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec/jsonl"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/variant"
)

func TestEncoding(t *testing.T) {
	metadata, value, _ := variant.FromJSON([]byte(`{"k":[1.50]}`))
	day := time.Date(2019, 5, 1, 0, 0, 0, 0, time.UTC)
	entry := func(key any) []batch.MapEntry { return []batch.MapEntry{{Key: key, Value: 1}} }
	for _, c := range []struct {
		kind  string
		value any
		want  string
	}{
		{"long", 1<<53 + 1, `9007199254740993`},
		{"int", nil, `null`},
		{"void", nil, `null`},
		{"double", math.Inf(-1), `"-Infinity"`},
		{"float", float32(0.1), `0.1`},
		{"decimal(18,0)", batch.Decimal{Unscaled: batch.Int128Of(1e18 - 1)}, `999999999999999999`},
		{"string", "<é>\"\\\n\x01", `"<é>\"\\\n\u0001"`},
		{"binary", []byte{255}, `"/w=="`},
		{"timestamp", day, `"2019-05-01T00:00:00.000000Z"`},
		{"variant", batch.Variant{Metadata: metadata, Value: value}, `{"k":[1.50]}`},
		{"struct<z boolean, a array<date>>", []any{false, []any{day, nil}}, `{"z":false,"a":["2019-05-01",null]}`},
		{"map<string,int>", entry(`"`), `{"\"":1}`},
		{"map<double,int>", entry(1.5), `{"1.5":1}`},
		{"map<date,int>", entry(day), `{"2019-05-01":1}`},
		{"map<array<string>,int>", entry([]any{"a"}), `{"[\"a\"]":1}`},
	} {
		var out bytes.Buffer
		err := encodeRows(&out, testkit.Batch(t, testkit.Schema(t, "n int, v "+c.kind), []any{1, c.value}))
		if want := `{"n":1,"v":` + c.want + "}\n"; err != nil || out.String() != want {
			t.Errorf("%s: got %s, %v; want %s", c.kind, &out, err, want)
		}
	}
}

func TestTextThatIsNotUTF8IsAnErrorAndNotReplaced(t *testing.T) {
	rows := testkit.Batch(t, testkit.Schema(t, "s string"), []any{"ab"})
	rows.Columns[0].Bytes[1] = 0xff
	testkit.WantError(t, encodeRows(io.Discard, rows), scalar.ErrNotUTF8)
}

func encodeRows(w io.Writer, rows *batch.Batch) error {
	e, err := jsonl.NewEncoder(w, rows.Schema.Names())
	if err != nil {
		return err
	}
	return errors.Join(e.Write(rows), e.Close())
}
