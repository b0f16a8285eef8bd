package change

import (
	"maps"

	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/scalar"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// localTime is a partition timestamp without a zone. We take it as UTC, but
// Spark in the zone of its session, so rows that are copied must keep its text.
type localTime struct {
	column string // as partitionValues names it
	text   string
	zoned  string // how a new file would spell it
}

// localTimes returns those of a file's partition values, in the order of their columns.
func (w *work) localTimes(add *txlog.Add) (times []localTime) {
	s := w.snap.Schema()
	for _, name := range w.snap.PartitionColumns() {
		f := s[s.Index(name)]
		if f.Type.Kind != schema.Timestamp {
			continue
		}
		column := f.StoredName(w.snap.Mapping())
		text := partition.Lookup(add.PartitionValues, column)
		if _, zoned, err := scalar.ParseTimestamp([]byte(text)); zoned || err != nil {
			continue
		}
		if value, err := partition.Parse(text, f.Type); err == nil {
			times = append(times, localTime{column, text, partition.Format(value, 0)})
		}
	}
	return times
}

// keepLocalTimes spells the partition values of a group's new files as its old files did.
func (w *work) keepLocalTimes(p *fileGroup, files []*txlog.Add) {
	if len(p.matched) == 0 {
		return
	}
	for _, local := range w.localTimes(p.matched[0].add) {
		for _, add := range files {
			if add.PartitionValues[local.column] == local.zoned {
				add.PartitionValues = maps.Clone(add.PartitionValues)
				add.PartitionValues[local.column] = local.text
			}
		}
	}
}
