package live

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/txlog/schema"
)

// The limits of a view that is cheap enough to list, since ls -l renders what is listed.
const (
	cheapDataBytes = 16 << 20
	cheapCSVBytes  = 64 << 20
	cheapVersions  = 1000
	// On a remote store each file, deletion vector and commit costs a request.
	cheapRemoteFiles    = 24
	cheapRemoteVersions = 32
	// Rows that take longer to sample are not cheap, so a stalled file or a full budget stalls no listing.
	cheapWait = 3 * time.Second

	// sampleRows are rendered to learn how long the values are whose type sets no limit.
	sampleRows = 256
	// usualCompression is the most that Snappy shrinks a page by, with room to spare.
	usualCompression = 32
)

// widest is the longest CSV text of each type that has one, with its delimiter.
var widest = map[schema.Kind]int64{
	schema.Void: 1, schema.Boolean: 6, schema.Byte: 5, schema.Short: 7, schema.Integer: 12, schema.Long: 21,
	schema.Float: 25, schema.Double: 26, schema.Date: 15, schema.Timestamp: 31, schema.TimestampNTZ: 30,
}

// HasCheapHistory reports whether the size of the version's history is cheap to find.
func (t *Table) HasCheapHistory(v *Version) bool {
	return v.Number < cheapRemoteVersions || v.Number < cheapVersions && !t.source.Remote()
}

// HasCheapRows reports whether the size of the version's CSV is cheap to find. That of
// rows which cannot be read is, since it fails.
func (t *Table) HasCheapRows(v *Version) bool {
	if v.Snapshot.Size() >= cheapDataBytes || t.source.Remote() && v.Snapshot.NumFiles() > cheapRemoteFiles {
		return false
	}
	check := t.startSizeCheck(v)
	select {
	case <-check.done:
	case <-time.After(time.Until(check.deadline)):
	}
	return check.cheap.Load()
}

// sizeCheck is a run of hasShortCSV, which all listings of a version share.
type sizeCheck struct {
	deadline time.Time // until which listings wait for it
	done     chan struct{}
	cheap    atomic.Bool
}

// startSizeCheck returns the version's check. One that fails is started again by the next listing.
func (t *Table) startSizeCheck(v *Version) *sizeCheck {
	v.sizeCheckMu.Lock()
	defer v.sizeCheckMu.Unlock()
	if v.sizeCheck != nil {
		return v.sizeCheck
	}
	check := &sizeCheck{deadline: time.Now().Add(cheapWait), done: make(chan struct{})}
	v.sizeCheck = check
	t.source.Repeat(0, func() bool {
		defer close(check.done)
		short, err := t.hasShortCSV(v)
		check.cheap.Store(short || err != nil)
		if err != nil {
			v.sizeCheckMu.Lock()
			defer v.sizeCheckMu.Unlock()
			v.sizeCheck = nil
		}
		return false
	})
	return check
}

// hasShortCSV goes by the number of rows, because compression can hide any number in a small file.
func (t *Table) hasShortCSV(v *Version) (bool, error) {
	rows, err := v.Count(t.source.ctx)
	if err != nil || rows == 0 {
		return true, err
	}
	room := cheapCSVBytes / rows // for each row
	var unbounded []string
	for _, f := range v.Snapshot.Schema() {
		if width, ok := widest[f.Type.Kind]; ok {
			room -= width
		} else if f.Type.Kind == schema.Decimal {
			room -= int64(f.Type.Precision) + int64(len("-0.,"))
		} else {
			room, unbounded = room-1, append(unbounded, f.Name)
		}
	}
	if room < 0 || len(unbounded) == 0 || usualCompression*v.Snapshot.Size() <= room {
		return room >= 0, nil
	}
	// Half of the room is kept for rows that are longer than the first.
	sample := &shortWriter{room / 2 * min(rows, sampleRows)}
	for _, name := range unbounded {
		sample.room += int64(len(name)) + 1 // the header
	}
	err = v.Snapshot.Render(t.source.ctx, sample, engine.CSV, engine.ScanOptions{Columns: unbounded, Limit: sampleRows})
	if sample.room < 0 {
		return false, nil
	}
	return true, err
}

// shortWriter discards what it is given, and fails once that exceeds its room.
type shortWriter struct{ room int64 }

func (w *shortWriter) Write(p []byte) (int, error) {
	if w.room -= int64(len(p)); w.room < 0 {
		return 0, errors.New("the sample is too long")
	}
	return len(p), nil
}
