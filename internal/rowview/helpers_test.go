package rowview

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"strings"

	"github.com/deltafs/deltafs/internal/served"
	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/tabletest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// readAll reads a file from start to end without asking for its size.
func readAll(file served.File) ([]byte, error) { return tabletest.ReadAll(file, 128<<10) }

// sizeAndRead is what cat does.
func sizeAndRead(t testkit.T, file served.File) []byte {
	t.Helper()
	size, err := file.Size(context.Background())
	testkit.Must(t, err)
	data, err := readAll(file)
	if err != nil || int64(len(data)) != size {
		t.Fatalf("read %d of %d bytes: %v", len(data), size, err)
	}
	return data
}

// rowBag counts the rows of JSON lines. It leaves out nulls, so a new column changes no old row.
type rowBag map[string]int

// apply adds plain rows, and applies changes.
func (b rowBag) apply(lines []byte) {
	for line := range bytes.Lines(lines) {
		var row map[string]any
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.UseNumber()
		must(0, decoder.Decode(&row))
		sign := 1
		if kind := row["_change_type"]; kind == "delete" || kind == "update_preimage" {
			sign = -1
		}
		maps.DeleteFunc(row, func(name string, _ any) bool { return name == "_change_type" || strings.HasPrefix(name, "_commit_") })
		dropNulls(row)
		key := string(must(json.Marshal(row)))
		if b[key] += sign; b[key] == 0 {
			delete(b, key)
		}
	}
}

func dropNulls(value any) {
	object, _ := value.(map[string]any)
	for name, member := range object {
		if dropNulls(member); member == nil {
			delete(object, name)
		}
	}
}
