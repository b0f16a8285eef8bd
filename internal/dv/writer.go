package dv

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"
)

// maxFileSize follows from the log, where an offset is a 32-bit integer.
const maxFileSize = math.MaxInt32

// Writer builds one file of vectors in memory. The caller stores Bytes under
// Name, in the table's root, before it commits the descriptors.
type Writer struct {
	id   uuid.UUID
	file []byte
}

// NewWriter starts a file with a random name.
func NewWriter() *Writer {
	return &Writer{id: uuid.New(), file: []byte{fileVersion}}
}

// Name returns the file's name.
func (w *Writer) Name() string { return fileName(w.id) }

// Bytes returns the file as it stands.
func (w *Writer) Bytes() []byte { return w.file }

// Add appends a vector to the file. It may change how rows is compressed.
func (w *Writer) Add(rows *roaring64.Bitmap) (Descriptor, error) {
	rows.RunOptimize()
	bitmap := bytes.NewBuffer(le.AppendUint32(nil, portableMagic))
	if _, err := rows.WriteTo(bitmap); err != nil {
		return Descriptor{}, fmt.Errorf("encode deletion vector: %w", err)
	}
	data := bitmap.Bytes()
	if len(data) > maxSize || len(w.file)+len(data)+8 > maxFileSize {
		return Descriptor{}, fmt.Errorf("a deletion vector of %d bytes is too large to store", len(data))
	}
	d := Descriptor{
		StorageType:    Relative,
		PathOrInlineDv: encodeZ85(w.id[:]),
		Offset:         new(int32(len(w.file))),
		SizeInBytes:    int32(len(data)),
		Cardinality:    int64(rows.GetCardinality()),
	}
	w.file = binary.BigEndian.AppendUint32(w.file, uint32(len(data)))
	w.file = append(w.file, data...)
	w.file = binary.BigEndian.AppendUint32(w.file, crc32.ChecksumIEEE(data))
	return d, nil
}
