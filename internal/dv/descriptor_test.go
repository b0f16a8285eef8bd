package dv

import (
	"bytes"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// FuzzDescriptor covers what lies around a bitmap: Z85, paths, offsets and checksums.
func FuzzDescriptor(f *testing.F) {
	w := NewWriter()
	d, err := w.Add(roaring64.BitmapOf(1, 9, 1<<33))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(d.StorageType, d.PathOrInline, d.Offset, d.Size, d.Cardinality, w.Bytes())
	f.Add("p", "file:///t/vector.bin", d.Offset, d.Size, d.Cardinality, w.Bytes())
	inline := serialized(w, d)
	inline = append(bytes.Clone(inline), make([]byte, -len(inline)&3)...)
	f.Add("i", encodeZ85(inline), int64(0), d.Size, d.Cardinality, []byte{})
	f.Fuzz(func(t *testing.T, storageType, text string, offset, size, cardinality int64, file []byte) {
		d := Descriptor{StorageType: storageType, PathOrInline: text, Offset: offset, Size: size, Cardinality: cardinality}
		if _, _, err := d.Path(); err != nil {
			return
		}
		if rows, err := Read(d, bytes.NewReader(file)); err == nil && rows.GetCardinality() != uint64(cardinality) {
			t.Errorf("accepted %d rows for %+v", rows.GetCardinality(), d)
		}
	})
}
