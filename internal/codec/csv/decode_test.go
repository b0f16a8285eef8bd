package csv

import (
	"bytes"
	stdcsv "encoding/csv"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/testkit"
)

// decodeAll returns each record, after its line number.
func decodeAll(data string, delimiter rune, blockSize int) (records [][]string, err error) {
	// The leading blank lines outlast what is read ahead, so that the block size decides the cuts.
	const lead = 4096
	text, err := codec.NewText(strings.NewReader(strings.Repeat("\n", lead)+data), 0, &codec.Settings{})
	if err != nil {
		return nil, err
	}
	text.Discard(lead)
	decoder := NewDecoder(text, delimiter)
	for block := new(codec.Block); !block.Last && err == nil; {
		if err = decoder.Next(block, blockSize); err != nil {
			break
		}
		err = decoder.Split(block, func(g *codec.Grid) {
			for _, row := range g.Rows {
				record := []string{fmt.Sprint(row.Line - lead)}
				for _, cell := range g.CellsOf(row) {
					record = append(record, string(g.Text(cell)))
				}
				records = append(records, record)
			}
		})
	}
	return records, err
}

var awkwardText = rapid.StringOf(rapid.RuneFrom([]rune("ab \t,§¢\"\"\r\n")))

func TestDecodingDoesNotDependOnWhereBlocksEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := strings.Join(rapid.SliceOf(awkwardText).Draw(t, "text"), ",")
		delimiter := rapid.SampledFrom([]rune(",\t §")).Draw(t, "delimiter")
		want, wantErr := decodeAll(data, delimiter, 1<<20)
		for size := 1; size < 70; size += 1 + size/4 {
			if got, err := decodeAll(data, delimiter, size); !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("in blocks of %d: %q, %v; at once: %q, %v", size, got, err, want, wantErr)
			}
		}
	})
}

func TestDecodingReadsWhatTheStandardLibraryWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.SliceOfN(awkwardText, 1, 40)).Draw(t, "records")
		var out bytes.Buffer
		w := stdcsv.NewWriter(&out)
		w.Comma = rapid.SampledFrom([]rune(",\t§")).Draw(t, "delimiter")
		testkit.Must(t, w.WriteAll(want))
		got, err := decodeAll(out.String(), w.Comma, 100)
		if err != nil || !slices.EqualFunc(got, want, func(a, b []string) bool { return slices.Equal(a[1:], b) }) {
			t.Fatalf("%q: %v", got, err)
		}
	})
}

func TestEveryWayOfMarkingAgrees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), 2*markSpan, 2*markSpan).Draw(t, "data")
		delimiter := rapid.SampledFrom(data).Draw(t, "delimiter")
		var want, native, portable [2]uint64
		for i, c := range data {
			if c == delimiter || c == '"' || c == '\r' || c == '\n' {
				want[i/markSpan] |= 1 << (i % markSpan)
			}
		}
		markSpans(native[:], data, delimiter)
		if markSpansPortable(portable[:], data, delimiter); native != want || portable != want {
			t.Fatalf("native %x, portable %x, want %x", native, portable, want)
		}
	})
}
