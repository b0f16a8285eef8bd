package dv

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"pgregory.net/rapid"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestPath(t *testing.T) {
	const name = "deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin"
	const id = "^-aqEH.-t@S}K{vb[*k^"
	for _, c := range []struct{ storage, text, want, err string }{
		{storage: Relative, text: id, want: name},
		{storage: Relative, text: "ab" + id, want: "ab/" + name},
		{storage: Relative, text: "a b/c:%" + id, want: "a%20b/c%3A%25/" + name},
		{storage: Absolute, text: "s3://t/a%20b/" + name, want: "s3://t/a%20b/" + name},
		{storage: Inline, text: "00000"},
		{storage: Relative, text: "short", err: "too short"},
		{storage: Relative, text: "~" + id[1:], err: "not a Z85 character"},
		{storage: Relative, text: "#####" + id[5:], err: "not a Z85 group"},
		{storage: Relative, text: id[:15] + "##093", err: "too short"},
		{storage: Absolute, err: "empty"},
		{storage: "x", err: "unknown storage type"},
	} {
		got, onDisk, err := Descriptor{StorageType: c.storage, PathOrInlineDv: c.text}.Path()
		if got != c.want || onDisk != (c.want != "") || (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("%+v: got %q, %v, %v", c, got, onDisk, err)
		}
	}
}

func TestInlineVectorInTheIndexedLayout(t *testing.T) {
	rows, err := Read(Descriptor{
		StorageType: Inline, SizeInBytes: 40, Cardinality: 6,
		PathOrInlineDv: "wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L",
	}, nil)
	testkit.Must(t, err)
	if want := []uint64{3, 4, 7, 11, 18, 29}; !slices.Equal(rows.ToArray(), want) {
		t.Errorf("got %v, want %v", rows.ToArray(), want)
	}
}

func TestZ85TakesAShortLastGroup(t *testing.T) {
	if got, err := decodeZ85("00001##093"); err != nil || !bytes.Equal(got, []byte{0, 0, 0, 1, 3, 0}) {
		t.Errorf("got %v, %v", got, err)
	}
}

// serialized returns the bitmap bytes that d describes in the file of w.
func serialized(w *Writer, d Descriptor) []byte {
	return w.Bytes()[*d.Offset+4:][:d.SizeInBytes]
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := NewWriter()
		for range rapid.IntRange(1, 3).Draw(t, "vectors") {
			want := roaring64.New()
			for range rapid.IntRange(0, 6).Draw(t, "ranges") {
				start, step := rapid.Uint64Max(1<<34).Draw(t, "start"), rapid.Uint64Range(1, 3).Draw(t, "step")
				for i := range rapid.SampledFrom([]uint64{1, 50, 6000}).Draw(t, "count") {
					want.Add(start + i*step)
				}
			}
			stored, err := w.Add(want)
			testkit.Must(t, err)
			if path, _, _ := stored.Path(); path != w.Name() {
				t.Fatalf("descriptor names %q, the file is %q", path, w.Name())
			}
			inline := stored
			inline.StorageType, inline.PathOrInlineDv = Inline, encodeZ85(serialized(w, stored))
			for _, d := range []Descriptor{stored, inline} {
				if got, err := Read(d, bytes.NewReader(w.Bytes())); err != nil || !got.Equals(want) {
					t.Fatalf("storage type %s: different rows, or %v", d.StorageType, err)
				}
			}
		}
	})
}

func TestDamageIsRefused(t *testing.T) {
	w := NewWriter()
	good, err := w.Add(roaring64.BitmapOf(1, 5, 70000))
	testkit.Must(t, err)
	refused := func(what string, d Descriptor, file []byte) {
		t.Helper()
		if _, err := Read(d, bytes.NewReader(file)); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	for i := range w.Bytes() {
		flipped := bytes.Clone(w.Bytes())
		flipped[i] ^= 4
		refused("flipped bit", good, flipped)
		refused("truncated file", good, w.Bytes()[:i])
	}
	for what, change := range map[string]func(*Descriptor){
		"cardinality":     func(d *Descriptor) { d.Cardinality++ },
		"size":            func(d *Descriptor) { d.SizeInBytes-- },
		"negative size":   func(d *Descriptor) { d.SizeInBytes = -1 },
		"large size":      func(d *Descriptor) { d.SizeInBytes = maxSize },
		"excessive size":  func(d *Descriptor) { d.SizeInBytes = math.MaxInt32 },
		"negative offset": func(d *Descriptor) { d.Offset = new(int32(-1)) },
		"distant offset":  func(d *Descriptor) { d.Offset = new(int32(1 << 20)) },
		"bucket count": func(d *Descriptor) {
			data := le.AppendUint64(le.AppendUint32(nil, portableMagic), 1<<60)
			*d = Descriptor{StorageType: Inline, PathOrInlineDv: encodeZ85(data), SizeInBytes: 12}
		},
	} {
		d := good
		change(&d)
		refused(what, d, w.Bytes())
	}
}

func FuzzBitmap(f *testing.F) {
	run := roaring64.New()
	run.AddRange(10, 300000)
	for _, rows := range []*roaring64.Bitmap{roaring64.New(), roaring64.BitmapOf(1, 9, 1<<33), run} {
		w := NewWriter()
		d, err := w.Add(rows)
		testkit.Must(f, err)
		f.Add(serialized(w, d))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rows, err := decodeBitmap(data)
		if err != nil || rows.GetCardinality() > 1<<20 {
			return
		}
		all := rows.ToArray()
		if !slices.IsSorted(all) || uint64(len(slices.Compact(all))) != rows.GetCardinality() {
			t.Errorf("accepted a bitmap whose rows repeat or are out of order")
		}
	})
}

// FuzzDescriptor covers what lies around a bitmap: Z85, paths, offsets and checksums.
func FuzzDescriptor(f *testing.F) {
	w := NewWriter()
	d, err := w.Add(roaring64.BitmapOf(1, 9, 1<<33))
	testkit.Must(f, err)
	f.Add(d.StorageType, d.PathOrInlineDv, *d.Offset, d.SizeInBytes, d.Cardinality, w.Bytes())
	f.Add("p", "file:///t/vector.bin", *d.Offset, d.SizeInBytes, d.Cardinality, w.Bytes())
	inline := serialized(w, d)
	inline = append(bytes.Clone(inline), make([]byte, -len(inline)&3)...)
	f.Add("i", encodeZ85(inline), int32(0), d.SizeInBytes, d.Cardinality, []byte{})
	f.Fuzz(func(t *testing.T, storageType, text string, offset, size int32, cardinality int64, file []byte) {
		d := Descriptor{StorageType: storageType, PathOrInlineDv: text, Offset: &offset, SizeInBytes: size, Cardinality: cardinality}
		if _, _, err := d.Path(); err != nil {
			return
		}
		if rows, err := Read(d, bytes.NewReader(file)); err == nil && rows.GetCardinality() != uint64(cardinality) {
			t.Errorf("accepted %d rows for %+v", rows.GetCardinality(), d)
		}
	})
}
