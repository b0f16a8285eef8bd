package xlsx

import (
	"errors"
	"io"
	"testing"

	"github.com/deltafs/deltafs/internal/served"
)

func TestASheetThatNeedsZip64IsRefused(t *testing.T) {
	for written, want := range map[int64]error{4<<30 - 1000: nil, 4<<30 - 100: served.ErrTooLarge} {
		e, err := NewEncoder(io.Discard, nil)
		if err != nil {
			t.Fatal(err)
		}
		e.size = written
		if err := e.Close(); !errors.Is(err, want) {
			t.Errorf("after %d bytes: got %v, want %v", written, err, want)
		}
	}
}
