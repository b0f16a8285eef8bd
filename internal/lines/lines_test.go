package lines

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/refusal"
)

var idAndNote = NewTable([]string{"id", "note"}, nil)

// follow writes a log in pieces of the sizes that next gives, and flushes where
// it says so. It returns the files that commit, and the bad lines. The table refuses "lots".
func follow(name, log string, table Table, next func() (size int, flush bool)) (files []string, bad string) {
	s := NewSplitter(name, "", table, false)
	var batch Piece
	flush := func() {
		rejects, _ := Load(Batch{Piece: batch}, table, nil, func(file []byte, _ Omit) (faults []refusal.Fault, _ error) {
			for i, line := range strings.Split(string(file), "\n") {
				if strings.Contains(line, "lots") && len(faults) < 20 {
					faults = append(faults, refusal.Fault{Line: int64(i + 1), Rule: "not a number"})
				}
			}
			if faults == nil {
				files = append(files, string(file))
			}
			return faults, nil
		})
		bad, batch.Data = bad+string(rejects.Lines), nil
	}
	add := func(pieces []Piece, next Splitter) {
		s = next
		for _, piece := range pieces {
			if piece.Layout != batch.Layout {
				flush()
			}
			batch = Piece{piece.Layout, append(batch.Data, piece.Data...)}
		}
	}
	for log != "" {
		size, due := next()
		size = min(size, len(log))
		add(s.Split([]byte(log[:size])))
		if log = log[size:]; due {
			flush()
		}
	}
	add(s.End())
	flush()
	return files, bad
}

func atOnce() (int, bool) { return 1 << 30, false }

func TestLogsGiveTheirRows(t *testing.T) {
	headerless := NewTable([]string{"id", "note"}, map[string]string{"deltafs.csv.header": "false"})
	for _, c := range []struct {
		what, name, log string
		table           Table
		files           []string
		bad             string
	}{
		{"header", "f", "\ufeffnote,ID\r\na,1\r\n", idAndNote, []string{"note,ID\r\na,1\r\n"}, ""},
		{"no header", "f", "1;a\n\n2;b,c\n", idAndNote, []string{"id;note\n1;a\n2;b,c\n"}, ""},
		{"header again", "f", "id,note\n1,a\nid,note\n2,b\n", idAndNote, []string{"id,note\n1,a\n2,b\n"}, ""},
		{"another header", "f", "1,a\nnote,id\nb,2\n", idAndNote, []string{"id,note\n1,a\n", "note,id\nb,2\n"}, ""},
		{"a column's name as a value", "f", "note,id\nnote,1\nnote,x\n", idAndNote, []string{"note,id\nnote,1\nnote,x\n"}, ""},
		{"table without headers", "f", "1,a\n", headerless, []string{"1,a\n"}, ""},
		{"new table", "f", "a,b\nx,y\n", Table{}, []string{"a,b\nx,y\n"}, ""},
		{"new table and no header", "f", "1,a\n", Table{}, nil, "1,a\n"},
		{"quoted line ends", "f", "1,\"a\n2,\"\"b\"\"\n\"\n3,5\" nail\n", idAndNote, []string{"id,note\n1,\"a\n2,\"\"b\"\"\n\"\n3,5\" nail\n"}, ""},
		{"stray quote", "f", "1,\"a\n2,b\n3,\"c\"\n4,\"d\n5,e\n", idAndNote, []string{"id,note\n2,b\n3,\"c\"\n5,e\n"}, "1,\"a\n4,\"d\n"},
		{"refused line", "f", "1,\"a\nb\"\nlots,c\n3,d\n", idAndNote, []string{"id,note\n1,\"a\nb\"\n3,d\n"}, "lots,c\n"},
		{"many refused lines", "f", strings.Repeat("lots,a\n", 50) + "1,a\n", idAndNote, []string{"id,note\n1,a\n"}, strings.Repeat("lots,a\n", 50)},
		{"no last line end", "f", "1,a\n2,b", idAndNote, []string{"id,note\n1,a\n"}, "2,b\n"},
		{"JSON", "f", "Starting\n{\"id\":1}\n{\"id\":\n[]\n{\"id\":2}", Table{}, []string{"{\"id\":1}\n{\"id\":2}\n"}, "Starting\n{\"id\":\n[]\n"},
		{"JSON in a CSV", "f.csv", "note\n{}\n", idAndNote, []string{"note\n{}\n"}, ""},
	} {
		t.Run(c.what, func(t *testing.T) {
			for _, next := range []func() (int, bool){atOnce, func() (int, bool) { return 1, false }} {
				if files, bad := follow(c.name, c.log, c.table, next); !slices.Equal(files, c.files) || bad != c.bad {
					t.Errorf("got %q and bad lines %q, want %q and %q", files, bad, c.files, c.bad)
				}
			}
		})
	}
}

func TestNoPartOfAnOverlongLineIsARow(t *testing.T) {
	long := strings.Repeat("x", 2*maxLine) + ",b\n"
	files, bad := follow("f", "1,a\n"+long+"3,c\n", idAndNote, func() (int, bool) { return 4 << 20, false })
	if !slices.Equal(files, []string{"id,note\n1,a\n", "id,note\n3,c\n"}) || bad != long {
		t.Errorf("got %.50q, and %d bad bytes", files, len(bad))
	}
}

func TestWritesAndFlushesMayFallAnywhere(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var log, good, bad string
		for id := range 20 {
			switch kind := random.IntN(6); kind {
			case 0:
				log += "id,note\n"
			case 1:
				line := fmt.Sprintf("%d,lots\n", id)
				log, bad = log+line, bad+line
			default:
				line := fmt.Sprintf("%d,%s\n", id, []string{"a", `"b,"""`, "\"c\nid,note\n\"", ""}[kind-2])
				log, good = log+line, good+line
			}
		}
		files, gotBad := follow("f", log, idAndNote, func() (int, bool) { return 1 + random.IntN(20), random.IntN(3) == 0 })
		var got string
		for _, file := range files {
			got += strings.TrimPrefix(file, "id,note\n")
		}
		if got != good || gotBad != bad {
			t.Fatalf("seed %d: %q gave %q and bad lines %q", seed, log, got, gotBad)
		}
	}
}

// Whatever the text, each byte that cannot be part of a header commits or is rejected, once.
func FuzzFollow(f *testing.F) {
	f.Add("id,note\n1,\"a\n7\"\n7,\"b\n{\"id\":7}\n7", uint8(3))
	f.Fuzz(func(t *testing.T, log string, size uint8) {
		table := NewTable([]string{"id", "note"}, map[string]string{"deltafs.csv.header": "false"})
		files, bad := follow("f", log, table, func() (int, bool) { return 1 + int(size), size%2 == 0 })
		if got, want := bytes.Count([]byte(strings.Join(files, "")+bad), []byte("7")), strings.Count(log, "7"); got != want {
			t.Errorf("%q gave %q and bad lines %q", log, files, bad)
		}
	})
}
