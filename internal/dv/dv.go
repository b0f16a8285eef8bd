// Package dv reads and writes deletion vectors: the sets of row positions that
// a Delta table has deleted from a data file without rewriting it.
package dv

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/url"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"
)

// Storage types of a [Descriptor].
const (
	Relative = "u" // in a file of the table, named by a UUID
	Absolute = "p" // in a file named by an absolute URI
	Inline   = "i" // in the descriptor itself
)

// maxSize limits one serialized vector. It holds any set of two billion rows.
const maxSize = 256 << 20

const (
	fileVersion    = 1
	encodedUUIDLen = 20
)

// ErrInvalid marks a vector whose descriptor or bytes are damaged.
var ErrInvalid = errors.New("invalid deletion vector")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Descriptor says where a vector is stored and what it must hold. It has the fields
// of txlog.DeletionVector, so each converts to the other.
type Descriptor struct {
	StorageType    string
	PathOrInlineDv string
	Offset         *int32 // position of the vector in its file, if the log gives one
	SizeInBytes    int32  // of the serialized bitmap
	Cardinality    int64  // rows deleted
}

// Path returns the vector's file, URI-encoded like the path of an add action.
// An inline vector has no file: onDisk is false.
func (d Descriptor) Path() (logPath string, onDisk bool, err error) {
	switch d.StorageType {
	case Inline:
		return "", false, nil
	case Absolute:
		if d.PathOrInlineDv == "" {
			return "", false, invalid("its path is empty")
		}
		return d.PathOrInlineDv, true, nil
	case Relative:
		logPath, err = relativePath(d.PathOrInlineDv)
		return logPath, err == nil, err
	}
	return "", false, invalid("unknown storage type %q", d.StorageType)
}

// relativePath expands an optional directory followed by an encoded UUID.
func relativePath(text string) (string, error) {
	cut := len(text) - encodedUUIDLen
	if cut < 0 {
		return "", invalid("%q is too short to hold a UUID", text)
	}
	id, err := decodeZ85(text[cut:])
	if err != nil {
		return "", err
	}
	if len(id) != len(uuid.UUID{}) {
		return "", invalid("%q is too short to hold a UUID", text)
	}
	var path strings.Builder
	for dir := range strings.SplitSeq(text[:cut], "/") {
		if dir != "" {
			// An unescaped colon would read as the end of a URI scheme.
			path.WriteString(strings.ReplaceAll(url.PathEscape(dir), ":", "%3A") + "/")
		}
	}
	return path.String() + fileName(uuid.UUID(id)), nil
}

func fileName(id uuid.UUID) string {
	return "deletion_vector_" + id.String() + ".bin"
}

// Read loads a vector and checks its size, checksum, structure and cardinality.
// The file is the one that d.Path names, or nil for an inline vector.
func Read(d Descriptor, file io.ReaderAt) (*roaring64.Bitmap, error) {
	if d.SizeInBytes < 0 || d.SizeInBytes > maxSize {
		return nil, invalid("its size of %d bytes is outside the limit of %d", d.SizeInBytes, maxSize)
	}
	_, onDisk, err := d.Path()
	if err != nil {
		return nil, err
	}
	var data []byte
	if onDisk {
		data, err = readStored(d, file)
	} else {
		data, err = readInline(d)
	}
	if err != nil {
		return nil, err
	}
	rows, err := decodeBitmap(data)
	if err != nil {
		return nil, err
	}
	if n := rows.GetCardinality(); n != uint64(d.Cardinality) {
		return nil, invalid("it holds %d rows, but the log says %d", n, d.Cardinality)
	}
	return rows, nil
}

func readInline(d Descriptor) ([]byte, error) {
	data, err := decodeZ85(d.PathOrInlineDv)
	if err != nil {
		return nil, err
	}
	if padding := len(data) - int(d.SizeInBytes); padding < 0 || padding > 3 {
		return nil, invalid("it holds %d bytes inline, but the log says %d", len(data), d.SizeInBytes)
	}
	return data[:d.SizeInBytes], nil
}

// smallRecord is the size up to which a record is fetched without first
// checking that the file is long enough to hold it.
const smallRecord = 1 << 20

// readStored returns the bitmap of a record: length, bitmap, checksum.
func readStored(d Descriptor, file io.ReaderAt) ([]byte, error) {
	if file == nil {
		return nil, invalid("its file is not open")
	}
	var start, skip int64
	switch offset := *cmp.Or(d.Offset, new(int32)); {
	case offset < 0:
		return nil, invalid("its offset is %d", offset)
	case offset <= 1: // the first record follows the version byte, which comes with the same read
		skip = 1
	default:
		start = int64(offset)
	}
	length := skip + 4 + int64(d.SizeInBytes) + 4
	if length > smallRecord {
		if err := readFull(file, make([]byte, 1), start+length-1); err != nil {
			return nil, err
		}
	}
	record := make([]byte, length)
	if err := readFull(file, record, start); err != nil {
		return nil, err
	}
	if skip == 1 && record[0] != fileVersion {
		return nil, invalid("its file has the unknown format version %d", record[0])
	}
	record = record[skip:]
	if size := binary.BigEndian.Uint32(record); size != uint32(d.SizeInBytes) {
		return nil, invalid("its file gives a size of %d bytes, but the log says %d", size, d.SizeInBytes)
	}
	data := record[4 : 4+d.SizeInBytes]
	if crc32.ChecksumIEEE(data) != binary.BigEndian.Uint32(record[4+d.SizeInBytes:]) {
		return nil, invalid("its checksum does not match")
	}
	return data, nil
}

func readFull(file io.ReaderAt, p []byte, offset int64) error {
	n, err := file.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case err == nil, errors.Is(err, io.EOF):
		return invalid("its file is truncated")
	}
	return fmt.Errorf("read deletion vector: %w", err)
}
