package write

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/input"
)

// onceID returns the application id of the txn action that records a load of
// this name with this content.
func onceID(ctx context.Context, src input.Source) (string, error) {
	const stride = 16 << 20
	hash := sha256.New()
	hash.Write(append([]byte(src.Name), 0))
	content := io.NewSectionReader(src.Data, 0, src.Size)
	for left := src.Size; left > 0; left -= stride {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if _, err := io.CopyN(hash, content, min(left, stride)); err != nil {
			return "", fmt.Errorf("reading %q: %w", src.Name, err)
		}
	}
	return fmt.Sprintf("%s%x", deltakey.OncePrefix, hash.Sum(nil)), nil
}
