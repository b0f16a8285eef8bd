package xlsx

import (
	"errors"
	"io"
	"testing"

	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/testkit"
)

func TestASheetThatNeedsZip64IsRefused(t *testing.T) {
	for written, want := range map[int64]error{4<<30 - 1000: nil, 4<<30 - 100: served.ErrTooLarge} {
		e, err := NewEncoder(io.Discard, nil)
		testkit.Must(t, err)
		e.size = written
		if err := e.Close(); !errors.Is(err, want) {
			t.Errorf("after %d bytes: got %v, want %v", written, err, want)
		}
	}
}
