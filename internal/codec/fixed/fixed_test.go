package fixed

import (
	"bytes"
	"slices"
	"testing"

	"github.com/deltafs/deltafs/internal/codec"
)

func TestSigns(t *testing.T) {
	for sign, want := range map[Sign][3]string{
		MinusOnly: {"00120", "-0121", "001.5"},
		Leading:   {"+0120", "-0121", "+01.5"},
		Trailing:  {"0120+", "0121-", "01.5+"},
		Overpunch: {"0012{", "0012J", "001.E"},
	} {
		for i, plain := range []string{"120", "-121", "1.5"} {
			if got, err := (Field{Width: 5, Sign: sign}).appendNumber(nil, []byte(plain)); err != nil || string(got) != want[i] {
				t.Errorf("sign %d, %s: got %q, %v; want %q", sign, plain, got, err, want[i])
			}
		}
	}
}

func TestNumbersOfOtherWriters(t *testing.T) {
	for _, c := range []struct {
		sign       Sign
		text, want string
	}{
		{MinusOnly, "  -12", "-12"}, {Leading, "-  12", "-12"}, {Trailing, "  12 ", "12"}, {Overpunch, "012", "012"}, {Overpunch, "01r", "-012"},
		{MinusOnly, "12 ", ""}, {Trailing, "12  ", ""}, {Leading, "12-", ""}, {Leading, "01J", ""}, {Overpunch, "01Z", ""},
		{Overpunch, "-1J", ""}, {Unsigned, "-1", ""}, {Leading, "  +", ""}, {MinusOnly, "1e3", ""},
	} {
		if got, ok := (Field{Sign: c.sign}).ReadNumber(nil, []byte(c.text)); ok != (c.want != "") || ok && string(got) != c.want {
			t.Errorf("sign %d, %q: got %q, %t; want %q", c.sign, c.text, got, ok, c.want)
		}
	}
}

func FuzzDecoderGivesEveryRecordInOrder(f *testing.F) {
	f.Add([]byte("ab1\r\nc\n\ntoo long\n\xffx"), true)
	f.Add(bytes.Repeat([]byte("ab\n"), 50_000), true)
	f.Add(bytes.Repeat([]byte("abcd"), 50_000), false)
	f.Fuzz(func(t *testing.T, data []byte, lines bool) {
		layout, records := &Layout{Fields: []Field{{Width: 2}, {Width: 1, Sign: Overpunch}}}, slices.Chunk(data, 3)
		if lines {
			layout.Newline, records = "\n", bytes.Lines(data)
		}
		var want, got []int64
		for i, record := range slices.Collect(records) {
			if text := string(record); text != "\x1a" && (!lines || text != "\n" && text != "\r\n") {
				want = append(want, int64(i+1))
			}
		}
		d := NewDecoder(bytes.NewReader(data), layout)
		for b := new(codec.Block); !b.Last; {
			if d.Next(b, 1) != nil {
				return
			}
			_ = d.Split(b, func(g *codec.Grid) {
				for _, row := range g.Rows {
					got = append(got, row.Line)
					layout.Fields[1].ReadNumber(nil, g.Text(g.CellsOf(row)[1]))
				}
			})
		}
		if !slices.Equal(got, want) {
			t.Errorf("got the records of lines %v, want %v", got, want)
		}
	})
}
