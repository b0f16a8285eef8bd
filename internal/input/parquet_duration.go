package input

import (
	"github.com/deltafs/deltafs/internal/refusal"
	"github.com/deltafs/deltafs/txlog/schema"
)

// checkDurations refuses an Arrow duration that would make a new column, which could not
// say its unit, or that would go into an interval in the wrong unit.
func (p *parquetFile) checkDurations(table schema.Schema) error {
	index := indexFields(table)
	for _, d := range p.Durations() {
		fault := refusal.Fault{Column: d.Column, Rule: "the file holds a duration in " + d.Unit}
		switch i := index.find(d.Column); {
		case i < 0:
			fault.Rule += ", and a new column would lose that unit"
			fault.Remedy = "convert it to a number, or create the column as long to hold the count of " + d.Unit
		case table[i].Type.Contains(schema.DayTimeInterval) && d.Unit != "microseconds":
			fault.Rule += ", and an interval counts microseconds"
			fault.Remedy = "convert it to that unit"
		default:
			continue
		}
		return refusal.New(fault)
	}
	return nil
}
