package input

import (
	"io"
	"maps"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/viewdef"
)

const (
	// cacheBytes is how much a Cache keeps of the files before the latest.
	cacheBytes = 16 << 20
	// fileBytes is what an open file counts for, apart from its samples.
	fileBytes = 4 << 10
)

// Cache keeps files open between HasRows, Infer, Parquet and Read, so that each is sniffed
// once. It always keeps the latest, and earlier text files while their samples fit. The zero
// value is ready, and serves one load on one goroutine.
type Cache struct {
	// Settings, if set, take the place of these properties of the table whenever one of its files is read.
	Settings map[string]string
	// View, if set, gives the layout of the files, in place of the table's properties.
	View *viewdef.View

	bytes  int
	latest *cachedData
}

// cachedData is a Source's Data, with the file that was opened from it.
type cachedData struct {
	io.ReaderAt
	cache *Cache
	file  *file    // nil unless it is kept
	bad   *BadRows // nil unless they are tracked
}

// Wrap returns what to use as a Source's Data. Data that has a cache already keeps it.
func (c *Cache) Wrap(data io.ReaderAt) io.ReaderAt {
	if _, ok := data.(*cachedData); ok {
		return data
	}
	return &cachedData{ReaderAt: data, cache: c}
}

// Close releases the one file that can hold more than memory.
func (c *Cache) Close() { c.latest.take().close() }

// LogLines marks a Source's Data as a part of a log, whose last rows are never a footer.
type LogLines struct{ io.ReaderAt }

func (d *cachedData) isLog() bool {
	_, isLog := d.ReaderAt.(LogLines)
	return isLog
}

// withSettings returns the properties to read the data by. d may be nil.
func (d *cachedData) withSettings(properties map[string]string) map[string]string {
	if d == nil || !d.isLog() && len(d.cache.Settings) == 0 && d.cache.View == nil {
		return properties
	}
	merged := map[string]string{}
	maps.Copy(merged, properties)
	if view := d.cache.View; view != nil {
		maps.DeleteFunc(merged, func(name, _ string) bool { return name != codec.SettingsPrefix+"maxErrors" })
		maps.Copy(merged, view.Properties)
	}
	maps.Copy(merged, d.cache.Settings)
	if d.isLog() {
		merged[codec.SettingsPrefix+"footer"] = "0"
	}
	return merged
}

// take removes the file from the cache, or returns nil.
func (d *cachedData) take() (f *file) {
	if d != nil && d.file != nil {
		f, d.file = d.file, nil
		d.cache.bytes -= f.memory
	}
	return f
}

// reopen is take, but also drops the latest file if the cache is too full.
func (d *cachedData) reopen() *file {
	f := d.take()
	if d.cache.bytes > cacheBytes {
		d.cache.Close()
	}
	return f
}

func (d *cachedData) keep(f *file) {
	d.file, d.cache.latest = f, d
	d.cache.bytes += f.memory
}
