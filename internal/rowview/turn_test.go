package rowview

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/deltafs/deltafs/internal/parallel"
	"github.com/deltafs/deltafs/internal/testkit"
)

// Each stream needs more than the whole budget, so the second runs only if the first gives way.
func TestStalledStreamGivesWayAndResumes(t *testing.T) {
	for _, layout := range []Layout{plainCSV, {Format: "parquet"}} {
		t.Run(layout.Format, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
			defer cancel()
			c := &content{columns: fakeColumns, pieces: newFakeTable(t, 0).add(2, 3, 4000).pieces}
			var want, got bytes.Buffer
			must(0, stream(ctx, &want, c, layout))
			c.memory = parallel.NewBudget(1)
			reader, writer := io.Pipe()
			defer reader.Close()
			go func() { writer.CloseWithError(stream(ctx, writer, c, layout)) }()

			must(io.CopyN(&got, reader, int64(want.Len()*2/5)))
			var other bytes.Buffer
			must(0, stream(ctx, &other, c, layout))
			must(io.Copy(&got, reader))
			if !bytes.Equal(got.Bytes(), want.Bytes()) || !bytes.Equal(other.Bytes(), want.Bytes()) {
				t.Errorf("the streams of %d and %d bytes differ from the one of %d", got.Len(), other.Len(), want.Len())
			}
		})
	}
}
