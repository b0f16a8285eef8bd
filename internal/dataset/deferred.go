package dataset

import (
	"slices"
	"sync"

	"github.com/deltafs/deltafs/internal/parquetio"
	"github.com/deltafs/deltafs/internal/storage"
)

// maxPartlyRead is how many converted pages one open file keeps for the reads of their other parts.
const maxPartlyRead = 4

// deferredPages converts the pages of an open file that its correction left until they are read.
type deferredPages struct {
	original storage.Reader

	mu     sync.Mutex
	stored *parquetio.File   // nil until a page is read
	partly []*partlyReadPage // oldest first
}

type partlyReadPage struct {
	offset  int64 // in the original
	unread  int64
	convert func() ([]byte, error)
}

// read fills p from byte skip of the page that is stored at offset, and converts to size bytes.
func (d *deferredPages) read(p []byte, offset, size, skip int64) error {
	stored, err := d.footer()
	if err != nil {
		return err
	}
	if int64(len(p)) == size {
		return stored.ConvertPage(p, offset)
	}
	page := d.share(offset, size, int64(len(p)), func() ([]byte, error) {
		data := make([]byte, size)
		return data, stored.ConvertPage(data, offset)
	})
	data, err := page.convert()
	if err != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.forget(page) // so that the next read tries again
		return err
	}
	copy(p, data[skip:])
	return nil
}

func (d *deferredPages) footer() (stored *parquetio.File, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stored == nil {
		d.stored, err = parquetio.Open(d.original, d.original.Size())
	}
	return d.stored, err
}

// share returns the page at offset, and keeps it unless these n bytes are the last unread ones.
func (d *deferredPages) share(offset, size, n int64, convert func() ([]byte, error)) *partlyReadPage {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.partly, func(page *partlyReadPage) bool { return page.offset == offset })
	if i < 0 {
		if len(d.partly) == maxPartlyRead {
			d.forget(d.partly[0])
		}
		i, d.partly = len(d.partly), append(d.partly, &partlyReadPage{offset, size, sync.OnceValues(convert)})
	}
	page := d.partly[i]
	if page.unread -= n; page.unread <= 0 {
		d.forget(page)
	}
	return page
}

func (d *deferredPages) forget(page *partlyReadPage) {
	d.partly = slices.DeleteFunc(d.partly, func(other *partlyReadPage) bool { return other == page })
}
