package parquetio

// The slot of a field's name, and the member of Arrow's Type union for a length of time.
const slotFieldName, arrowDuration = 0, 18

var arrowUnits = [...]string{"seconds", "milliseconds", "microseconds", "nanoseconds"}

// Duration is a field that Parquet stores as a plain integer, and that only an embedded
// Arrow schema declares to be a length of time.
type Duration struct {
	Column string // the top-level column that is the field, or holds it
	Unit   string // such as "nanoseconds"
}

// Durations returns the file's durations.
func (f *File) Durations() []Duration {
	text, _ := f.footerValue(arrowSchemaKey)
	return findDurations(text, len(f.meta.Schema))
}

func findDurations(arrowSchema string, maxFields int) (found []Duration) {
	m, fields := parseArrowSchema(arrowSchema, maxFields)
	var walk func(vector int, column string)
	walk = func(vector int, column string) {
		for i := 0; vector != 0 && i < m.number(vector, 4) && m.fieldsLeft > 0 && !m.broken; i++ {
			m.fieldsLeft--
			entry := vector + 4 + 4*i
			field, top := entry+m.number(entry, 4), column
			if top == "" {
				top = m.text(m.reference(field, slotFieldName))
			}
			if m.scalar(field, slotFieldTypeTag, 1, 0) == arrowDuration {
				const milliseconds = 1
				if unit := m.scalar(m.reference(field, slotFieldType), slotUnit, 2, milliseconds); unit < len(arrowUnits) {
					found = append(found, Duration{top, arrowUnits[unit]})
				}
			}
			walk(m.reference(field, slotFieldChildren), top)
		}
	}
	walk(fields, "")
	return found
}
