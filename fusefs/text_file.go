package fusefs

import "time"

var (
	_ opener = textFile{}
	_ handle = textFile{}
)

// textFile is a file in memory, such as README or a schema, and its own handle.
type textFile struct {
	text    string
	modTime time.Time
}

func textEntry(text string, modTime time.Time) entry {
	return entry{node: textFile{text, modTime}, stamp: modTime.Format(time.RFC3339Nano) + text}
}

func (f textFile) attr() (attributes, error) {
	return attributes{mode: modeFile, size: int64(len(f.text)), modTime: f.modTime, ttl: forever}, nil
}

func (f textFile) open(request, int) (handle, openMode, error) { return f, cachedMode, nil }

func (f textFile) read(_ request, buf []byte, off int64) (readResult, error) {
	return copied(buf[:copy(buf, f.text[min(off, int64(len(f.text))):])]), nil
}

func (textFile) release() {}
