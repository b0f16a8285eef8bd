package parquetio

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
)

// arrowSchemaKey is the footer's key for a schema that pyarrow and Polars
// prefer to Parquet's own: an Arrow message in FlatBuffers, in base64.
const arrowSchemaKey = "ARROW:schema"

// The members of Arrow's Type union that need a closer look, or that are plain.
const (
	arrowNull, arrowBool             = 1, 6
	arrowDecimal, arrowDate          = 7, 8
	arrowTimestamp                   = 10
	arrowList, arrowStruct           = 12, 13
	arrowMap                         = 17
	arrowLargeBinary, arrowLargeList = 19, 21
	arrowBinaryView, arrowTextView   = 23, 24
)

// The slots of the FlatBuffers tables that are read.
const (
	slotMessageHeader   = 2
	slotSchemaFields    = 1
	slotFieldTypeTag    = 2
	slotFieldType       = 3
	slotFieldDictionary = 4
	slotFieldChildren   = 5
	slotUnit            = 0
	slotTimestampZone   = 1
	slotDecimalBits     = 2
)

// arrowTypesDiffer reports whether an embedded Arrow schema gives a column a
// type that files without one do not have, such as a categorical or a time in
// a named zone. Polars refuses a dataset with such a mix. One that cannot be
// parsed counts as different.
func (f *File) arrowTypesDiffer() bool {
	text, ok := f.footerValue(arrowSchemaKey)
	return ok && !isPlainArrowSchema(text, len(f.meta.Schema))
}

func isPlainArrowSchema(text string, maxFields int) bool {
	m, fields := parseArrowSchema(text, maxFields)
	return m.plainFields(fields) && !m.broken
}

// parseArrowSchema returns the message, and the position of its vector of fields.
func parseArrowSchema(text string, maxFields int) (m *arrowMessage, fields int) {
	data, err := base64.StdEncoding.DecodeString(text)
	data = bytes.TrimPrefix(data, []byte{0xff, 0xff, 0xff, 0xff})
	if err != nil || len(data) < 4 {
		return &arrowMessage{broken: true}, 0
	}
	m = &arrowMessage{data: data[4:], fieldsLeft: maxFields}
	header := m.reference(m.number(0, 4), slotMessageHeader)
	return m, m.reference(header, slotSchemaFields)
}

// arrowMessage reads FlatBuffers. Position 0 stands for what is absent.
type arrowMessage struct {
	data       []byte
	fieldsLeft int // references may form cycles
	broken     bool
}

func (m *arrowMessage) number(at, size int) int {
	if at < 0 || at > len(m.data)-size {
		m.broken = true
		return 0
	}
	var word [4]byte
	copy(word[:], m.data[at:at+size])
	return int(int32(binary.LittleEndian.Uint32(word[:])))
}

// slot returns the position of a table's field.
func (m *arrowMessage) slot(table, slot int) int {
	m.broken = m.broken || table == 0
	index, entry := table-m.number(table, 4), 4+2*slot
	if entry >= m.number(index, 2) || m.number(index+entry, 2) == 0 {
		return 0
	}
	return table + m.number(index+entry, 2)
}

func (m *arrowMessage) scalar(table, slot, size, absent int) int {
	if at := m.slot(table, slot); at != 0 {
		return m.number(at, size)
	}
	return absent
}

func (m *arrowMessage) reference(table, slot int) int {
	if at := m.slot(table, slot); at != 0 {
		return at + m.number(at, 4)
	}
	return 0
}

func (m *arrowMessage) text(at int) string {
	if at == 0 {
		return ""
	}
	n := m.number(at, 4)
	if m.broken = m.broken || n < 0 || n > len(m.data)-at-4; m.broken {
		return ""
	}
	return string(m.data[at+4 : at+4+n])
}

func (m *arrowMessage) plainFields(vector int) bool {
	if vector == 0 {
		return true
	}
	for i := range m.number(vector, 4) {
		entry := vector + 4 + 4*i
		field := entry + m.number(entry, 4)
		if m.fieldsLeft--; m.fieldsLeft < 0 || m.slot(field, slotFieldDictionary) != 0 ||
			!m.plainType(field) || !m.plainFields(m.reference(field, slotFieldChildren)) {
			return false
		}
	}
	return true
}

func (m *arrowMessage) plainType(field int) bool {
	const days, milliseconds, microseconds = 0, 1, 2
	details := m.reference(field, slotFieldType)
	switch tag := m.scalar(field, slotFieldTypeTag, 1, 0); tag {
	case arrowDecimal:
		return m.scalar(details, slotDecimalBits, 4, 128) == 128
	case arrowDate:
		return m.scalar(details, slotUnit, 2, milliseconds) == days
	case arrowTimestamp:
		zone := m.text(m.reference(details, slotTimestampZone))
		return m.scalar(details, slotUnit, 2, 0) == microseconds && (zone == "" || zone == "UTC" || zone == "+00:00")
	case arrowList, arrowStruct, arrowMap, arrowBinaryView, arrowTextView:
		return true
	default:
		return tag >= arrowNull && tag <= arrowBool || tag >= arrowLargeBinary && tag <= arrowLargeList
	}
}
