package csv_test

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/codec/csv"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/txlog/schema"
)

const everyFlatType = "b boolean, n long, f float, d double, m decimal(6,3), w decimal(30,1), s string, x binary, day date, at timestamp, local timestamp_ntz"

func everyFlatValue() []any {
	at := time.Date(2019, 5, 1, 12, 0, 0, 758000, time.UTC)
	return []any{
		true, math.MinInt64, float32(0.1), 1e21, batch.Decimal{Unscaled: batch.Int128Of(-50), Scale: 3},
		batch.Decimal{Unscaled: batch.Int128{Hi: 1}, Scale: 1}, "a,b", []byte{255}, at.Truncate(24 * time.Hour), at, at,
	}
}

func TestEncoding(t *testing.T) {
	for _, c := range []struct {
		name, dialect, columns string
		rows                   [][]any
		want                   string
	}{
		{"every type", "header=false", everyFlatType, [][]any{everyFlatValue(), make([]any, 11)},
			`true,-9223372036854775808,0.1,1e+21,-0.050,1844674407370955161.6,"a,b",/w==,2019-05-01,` +
				"2019-05-01T12:00:00.000758Z,2019-05-01T12:00:00.000758\n,,,,,,,,,,\n"},
		{"quotes only where needed", "", "`a,b` string",
			[][]any{{""}, {nil}, {`say "x"`}, {"a\nb"}, {"\r"}, {" a"}, {"a\t"}, {"a b;é"}, {"\ufeffa"}, {"=1+1"}},
			"\"a,b\"\n\"\"\n\n\"say \"\"x\"\"\"\n\"a\nb\"\n\"\r\"\n\" a\"\n\"a\t\"\na b;é\n\"\ufeffa\"\n=1+1\n"},
		{"empty binary is not null", "", "x binary", [][]any{{[]byte{}}}, "x\n\"\"\n"},
		{"nested values are JSON", "", "a array<int>, m map<int,string>",
			[][]any{{[]any{1}, []batch.MapEntry{{Key: 1, Value: "x"}}}, {[]any{1, nil}, nil}}, "a,m\n[1],\"{\"\"1\"\":\"\"x\"\"}\"\n\"[1,null]\",\n"},
		{"old program", `delimiter=; newline=crlf null=\N encoding=cp1252`, "s string, n int",
			[][]any{{"é,;", nil}, {`\N`, 1}}, "s;n\r\n\"\xe9,;\";\\N\r\n\"\\N\";1\r\n"},
		{"a number that spells null", "null=-1", "n int", [][]any{{-1}, {nil}, {-10}}, "n\n\"-1\"\n-1\n-10\n"},
		{"a delimiter inside numbers", "delimiter=.", "d double, n int", [][]any{{1.5, 2}}, "d.n\n\"1.5\".2\n"},
		{"a delimiter of two bytes", "delimiter=§", "a string, b string", [][]any{{"§", "£"}}, "a§b\n\"§\"§£\n"},
		{"a mark", "encoding=utf-16", "a int", [][]any{{1}}, "\xff\xfea\x00\n\x001\x00\n\x00"},
		{"formulas", "escapeFormulas=true", "`@a` string, n int",
			[][]any{{"=1", -1}, {"'-x", 2}, {"'a", 3}, {"+,", 4}}, "'@a,n\n'=1,-1\n''-x,2\n'a,3\n\"'+,\",4\n"},
	} {
		if got, err := encodeIn(t, c.dialect, testkit.Batch(t, testkit.Schema(t, c.columns), c.rows...)); err != nil || got != c.want {
			t.Errorf("%s:\n got %q, %v\nwant %q", c.name, got, err, c.want)
		}
	}
}

func TestAnIntervalThatHoldsTheDelimiterIsQuoted(t *testing.T) {
	fields, err := schema.Parse(`{"type":"struct","fields":[{"name":"a","type":"interval year to month"},{"name":"b","type":"interval day"}]}`)
	testkit.Must(t, err)
	rows := batch.New(fields)
	rows.Len = 1
	rows.Columns[0].AppendInt(14)
	rows.Columns[1].AppendInt(0)
	for delimiter, want := range map[string]string{
		",":     `INTERVAL '1-2' YEAR TO MONTH,INTERVAL '0' DAY`,
		"space": `"INTERVAL '1-2' YEAR TO MONTH" "INTERVAL '0' DAY"`,
		"'":     `"INTERVAL '1-2' YEAR TO MONTH"'"INTERVAL '0' DAY"`,
	} {
		if got, err := encodeIn(t, "header=false delimiter="+delimiter, rows); err != nil || got != want+"\n" {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestACharacterThatTheEncodingLacksIsAnError(t *testing.T) {
	rows := testkit.Batch(t, testkit.Schema(t, "n int, s string"), []any{1, "é"}, []any{2, "5 €"})
	_, err := encodeIn(t, "encoding=latin1", rows)
	testkit.WantMessage(t, err, `U+20AC), which is in the line "2,5 €"`)
}

func TestEncodingAllocatesNothingPerRow(t *testing.T) {
	rows := testkit.Batch(t, testkit.Schema(t, everyFlatType+", nested struct<a array<string>>"))
	for range 100 {
		testkit.Must(t, rows.AppendRow(append(everyFlatValue(), []any{[]any{"x"}})...))
	}
	e := csv.NewEncoder(io.Discard, rows.Schema.Names(), codec.DefaultDialect())
	if n := testing.AllocsPerRun(20, func() { _ = e.Write(rows) }); n > 0 {
		t.Errorf("%v allocations for each batch", n)
	}
}

func encodeIn(t *testing.T, settings string, rows *batch.Batch) (string, error) {
	properties := map[string]string{}
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		properties[codec.ViewPrefix+name] = value
	}
	dialect, err := codec.ParseDialect(properties)
	testkit.Must(t, err)
	var out bytes.Buffer
	e := csv.NewEncoder(&out, rows.Schema.Names(), dialect)
	if err = e.WriteStart(); err == nil {
		err = e.Write(rows)
	}
	if err == nil {
		err = e.Close()
	}
	return out.String(), err
}

func TestWriteAgreesWithAppendRow(t *testing.T) {
	fields := testkit.Schema(t, "s string, b boolean, n long, d double, m decimal(18,4), day date, at timestamp, local timestamp_ntz, z string")
	rapid.Check(t, func(t *rapid.T) {
		dialect := codec.DefaultDialect()
		dialect.Delimiter = rapid.SampledFrom([]rune{',', '§', '😀', '.'}).Draw(t, "delimiter")
		dialect.Newline = rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline")
		dialect.Null = strings.Repeat("?", rapid.SampledFrom([]int{0, 1, 43, 44}).Draw(t, "null"))
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		rows := batch.New(fields)
		rows.Len = rapid.IntRange(0, 200).Draw(t, "rows")
		for _, c := range rows.Columns {
			for range rows.Len {
				appendRandom(c, random)
			}
		}
		var got bytes.Buffer
		e := csv.NewEncoder(&got, fields.Names(), dialect)
		err := e.Write(rows)
		var want []byte
		for row := 0; row < rows.Len && err == nil; row++ {
			want, err = e.AppendRow(want, row)
		}
		if err := cmp.Or(err, e.Close()); err != nil || !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("got %.2000q, %v\nwant %.2000q", got.Bytes(), err, want)
		}
	})
}

func appendRandom(c *batch.Column, random *rand.Rand) {
	n := int64(random.Uint64()) >> (5 + random.IntN(59))
	switch kind := c.Type.Kind; {
	case random.IntN(10) == 0:
		c.AppendNull()
	case kind == schema.String && random.IntN(100) == 0:
		c.AppendBytes(bytes.Repeat([]byte("long"), codec.BlockSize/8))
	case kind == schema.String:
		c.AppendBytes([]byte(strings.Repeat("x", random.IntN(50)) + `a,"`[:random.IntN(16)/5]))
	case kind == schema.Boolean:
		c.AppendBool(n%2 == 0)
	case kind == schema.Double:
		c.AppendFloat(float64(n) / 1000)
	case kind == schema.Date:
		c.AppendInt(int64(int32(n)))
	default:
		c.AppendInt(n)
	}
}
