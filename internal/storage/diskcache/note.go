package diskcache

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
)

const noteSuffix = ".note"

// Note returns the note under key. Notes are small facts, such as sizes, that
// outlive the entries that they describe. Their keys are apart from entries'.
func (c *Cache) Note(key string) ([]byte, bool) {
	f, err := use(c.path(key) + noteSuffix)
	if err != nil {
		return nil, false
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	if err != nil || len(data) < crc32.Size || binary.BigEndian.Uint32(data) != noteSum(key, data[crc32.Size:]) {
		return nil, false
	}
	return data[crc32.Size:], true
}

// SetNote stores a note if it can. A checksum stands in for syncing it.
func (c *Cache) SetNote(key string, note []byte) {
	f, err := c.createTemp()
	if err != nil {
		return
	}
	defer f.Close()
	data := append(binary.BigEndian.AppendUint32(nil, noteSum(key, note)), note...)
	c.reserve(footprint(int64(len(data))))
	if _, err = f.Write(data); err == nil {
		err = os.Rename(f.Name(), c.path(key)+noteSuffix)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
}

// noteSum covers the key, so that a file of zeros is not a valid note.
func noteSum(key string, note []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(key)), crc32.IEEETable, note)
}
