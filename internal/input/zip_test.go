package input

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/internal/testkit"
)

// rawZip makes a zip of entries with these headers, and two bytes each.
func rawZip(headers ...*zip.FileHeader) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, h := range headers {
		h.CompressedSize64 = 2
		f, _ := w.CreateRaw(h)
		_, _ = f.Write([]byte("n\n"))
	}
	_ = w.Close()
	return out.Bytes()
}

func TestZipLimits(t *testing.T) {
	var many, long []*zip.FileHeader
	for i := range maxZipFiles + 1 {
		many = append(many, &zip.FileHeader{Name: strconv.Itoa(i)})
	}
	for range maxZipIndexBytes/60_000 + 1 {
		long = append(long, &zip.FileHeader{Name: "f", Comment: strings.Repeat("x", 60_000)})
	}
	for want, headers := range map[string][]*zip.FileHeader{
		"more than the limit": {{Name: "a", UncompressedSize64: 200 << 20}, {Name: "b", UncompressedSize64: 200 << 20}},
		"damaged":             {{Name: "longer than it says", UncompressedSize64: 1}},
		"checksum":            {{Name: "a", UncompressedSize64: 2, CRC32: 1}},
		"encrypted":           {{Name: "a", UncompressedSize64: 2, Flags: 1}},
		"another method":      {{Name: "a", UncompressedSize64: 2, Method: 12}},
		"100000 files":        many,
		"MiB of names":        long,
	} {
		var files Files
		data := rawZip(headers...)
		testkit.WantMessage(t, files.Add(t.Context(), Source{Name: "x", Data: bytes.NewReader(data), Size: int64(len(data))}), want)
		files.Close()
	}
}

func FuzzZip(f *testing.F) {
	f.Add(rawZip(&zip.FileHeader{Name: "../a=1/f", UncompressedSize64: 2}, &zip.FileHeader{Name: "_g"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var files Files
		defer files.Close()
		err := files.Add(t.Context(), Source{Name: "x.zip", Data: bytes.NewReader(data), Size: int64(len(data))})
		if _, refused := errors.AsType[*refusal.Error](err); err != nil && !refused {
			t.Fatal(err)
		}
		for _, src := range files.Sources {
			if n, err := io.Copy(io.Discard, io.NewSectionReader(src.Data, 0, src.Size)); n != src.Size {
				t.Errorf("%s has %d of %d bytes: %v", src.Name, n, src.Size, err)
			}
		}
	})
}
