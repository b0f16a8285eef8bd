package tests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
)

// unopened returns the table at a location, which need not exist.
func (m *modelTable) unopened(location string) *engine.Table {
	source, err := engine.OpenSource(m.t.Context(), location, m.opts)
	must(m.t, err)
	m.t.Cleanup(func() { _ = source.Close() })
	return source.Table("")
}

func TestModelOfACopyThatIsUpdatedNowAndThen(t *testing.T) {
	t.Parallel()
	forModelSeeds(t, testkit.Scale(4, 64), func(t *testing.T, seed int) {
		m, location := newLocalModelTable(t, seed, modelFeatureSet(seed)...), t.TempDir()
		kinds := m.deck(24)
		for i, kind := range kinds {
			if m.do(m.draw(kind)); m.dice.IntN(5) > 0 && i < len(kinds)-1 {
				continue
			}
			_, err := m.open().Clone(t.Context(), m.unopened(location), engine.CloneOptions{})
			if err != nil && slices.Contains(m.features, "short-log") && strings.Contains(err.Error(), "cleaned past") {
				location = t.TempDir()
				_, err = m.open().Clone(t.Context(), m.unopened(location), engine.CloneOptions{})
			}
			must(t, err)
			copied := *m
			copied.location = location
			copied.writers = [2]*engine.Table{copied.open(), copied.open()}
			copied.checkAll()
			copied.verify()
		}
	})
}

func TestModelOfAConvertedDirectory(t *testing.T) {
	t.Parallel()
	forModelSeeds(t, testkit.Scale(2, 32), func(t *testing.T, seed int) {
		m := newLocalModelTable(t, seed)
		for range 4 {
			m.do(m.draw("append"))
		}
		must(t, os.RemoveAll(filepath.Join(m.location, "_delta_log")))
		_, err := m.unopened(m.location).Convert(t.Context(), engine.ConvertOptions{})
		must(t, err)
		m.history, m.began, m.writers = m.history[m.latest():], m.began[:1], [2]*engine.Table{m.open(), m.open()}
		for _, kind := range m.deck(18) {
			m.do(m.draw(kind))
		}
		m.checkAll()
		m.verify()
	})
}
