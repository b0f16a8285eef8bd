package fusefs

import "os"

// Opening a small data file again costs more than reading it from the page cache,
// yet each open needs a hold on the bytes, in case a vacuum deletes the file. So
// small files in recent use stay in memory.
const (
	smallFileSize   = 64 << 10
	smallFileBudget = 64 << 20
	// smallFileSweeps is how many sweeps such a file may stay unused.
	smallFileSweeps = 2
)

// keepSmall reads a file into memory, if it is small and there is room.
func (fs *filesystem) keepSmall(f *contentFile, disk *os.File) (kept *textFile) {
	size := f.size.Load()
	if disk == nil || size == unknownSize || size > smallFileSize || fs.smallBytes.Load()+size > smallFileBudget {
		return nil
	}
	content := make([]byte, size)
	if _, err := disk.ReadAt(content, 0); err != nil {
		return nil // the ordinary read reports it
	}
	kept = &textFile{text: string(content)}
	if f.small.CompareAndSwap(nil, kept) {
		fs.smallBytes.Add(size)
	}
	return kept
}

// dropSmall gives back the memory that keepSmall took for a node, if any.
func (fs *filesystem) dropSmall(n node) {
	if f, ok := n.(*contentFile); ok {
		if kept := f.small.Swap(nil); kept != nil {
			fs.smallBytes.Add(-int64(len(kept.text)))
		}
	}
}
