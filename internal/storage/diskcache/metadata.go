package diskcache

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
)

const metadataSuffix = ".note"

// Metadata returns the small value under key, such as a file's size. It is
// evicted later than entries are, and an entry with the same key is unrelated.
func (c *Cache) Metadata(key string) ([]byte, bool) {
	f, err := use(c.path(key) + metadataSuffix)
	if err != nil {
		return nil, false
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	if err != nil || len(data) < crc32.Size || binary.BigEndian.Uint32(data) != metadataChecksum(key, data[crc32.Size:]) {
		return nil, false
	}
	return data[crc32.Size:], true
}

// SetMetadata stores a small value if it can. A checksum stands in for syncing it.
func (c *Cache) SetMetadata(key string, value []byte) {
	f, err := c.createTemp()
	if err != nil {
		return
	}
	defer f.Close()
	data := append(binary.BigEndian.AppendUint32(nil, metadataChecksum(key, value)), value...)
	c.reserve(diskUsage(int64(len(data))))
	if _, err = f.Write(data); err == nil {
		err = os.Rename(f.Name(), c.path(key)+metadataSuffix)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
}

// metadataChecksum covers the key, so that a file of zeros is not valid.
func metadataChecksum(key string, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(key)), crc32.IEEETable, value)
}
