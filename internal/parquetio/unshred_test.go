package parquetio

import (
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/internal/variant"
)

// shreddedSample has six variants, whose fields a and b are shredded as an int and an array of strings.
func shreddedSample() forged {
	metadata := string(variant.AppendMetadata(nil, []string{"z", "b", "a"}))
	yes, null := string(variant.AppendBool(nil, true)), string(variant.AppendNull(nil))
	rest := string(variant.AppendObject(nil, []variant.Field{{ID: 0, Name: []byte("z"), Value: []byte(yes)}}))
	value := forgeLeaf("value", format.Optional, format.ByteArray, nil)
	chunk := func(rep, def string, values ...any) []forgedPage {
		var repetitions []byte
		if rep != "" {
			repetitions = forgeLevels(rep)
		}
		return []forgedPage{forgePage(len(def), format.Plain, repetitions, forgeLevels(def), forgePlain(values...))}
	}
	return forged{
		rows: 6,
		schema: []format.SchemaElement{
			forgeGroup("v", format.Optional, 3, &format.VariantType{}),
			forgeLeaf("metadata", format.Required, format.ByteArray, nil), value,
			forgeGroup("typed_value", format.Optional, 2, nil),
			forgeGroup("b", format.Required, 1, nil),
			forgeGroup("typed_value", format.Optional, 1, &format.ListType{}),
			forgeGroup("list", format.Repeated, 1, nil),
			forgeGroup("element", format.Required, 2, nil),
			value, forgeLeaf("typed_value", format.Optional, format.ByteArray, &format.StringType{}),
			forgeGroup("a", format.Required, 2, nil),
			value, forgeLeaf("typed_value", format.Optional, format.Int32, nil),
		},
		chunks: [][]forgedPage{
			chunk("", "111110", metadata, metadata, metadata, metadata, metadata),
			chunk("", "211210", rest, yes),
			chunk("01100000", "45432110", yes),
			chunk("01100000", "54432110", "x"),
			chunk("", "232110", null),
			chunk("", "322110", int32(7)),
		},
	}
}

// variantOutcome returns the first column's variants as JSON, or the error.
func variantOutcome(t *testing.T, file forged) string {
	b, err := decodeAll(file.bytes(t), ReadOptions{Exact: true})
	if err != nil {
		return "error: " + err.Error()
	}
	var rows []string
	for c := b.Columns[0]; len(rows) < c.Len; {
		text, i := []byte("missing"), len(rows)
		if !c.IsNull(i) {
			if text, err = variant.AppendJSON(nil, c.Children[0].BytesAt(i), c.Children[1].BytesAt(i)); err != nil {
				t.Fatal(err)
			}
		}
		rows = append(rows, string(text))
	}
	return strings.Join(rows, " ")
}

func TestShreddedVariantsAreRebuilt(t *testing.T) {
	expectOutcome(t, variantOutcome(t, shreddedSample()), `{"a":7,"b":["x",true,null],"z":true} {"a":null,"b":[]} {} true null missing`)
}

func TestTypedValuesOfVariants(t *testing.T) {
	metadata := string(variant.AppendMetadata(nil, nil))
	nanos, micros := format.TimeUnit{Value: &format.NanoSeconds{}}, format.TimeUnit{Value: &format.MicroSeconds{}}
	file := func(value any, annotation format.LogicalTypeValue) forged {
		f := forgeColumn(format.ByteArray, nil, metadata)
		f.schema = []format.SchemaElement{
			forgeGroup("v", format.Required, 3, &format.VariantType{}), forgeLeaf("metadata", format.Required, format.ByteArray, nil),
			forgeLeaf("value", format.Optional, format.ByteArray, nil), forgeLeaf("typed_value", format.Required, format.Int64, annotation),
		}
		untyped := forgePage(1, format.Plain, forgeLevels("0"))
		if value != nil {
			untyped = forgePage(1, format.Plain, forgeLevels("1"), forgePlain(value))
		}
		f.chunks = append(f.chunks, []forgedPage{untyped}, []forgedPage{forgePage(1, format.Plain, forgePlain(int64(1_000_001)))})
		return f
	}
	for want, f := range map[string]forged{
		`1000001`:                          file(nil, nil),
		`10000.01`:                         file(nil, &format.DecimalType{Precision: 12, Scale: 2}),
		`"1970-01-01T00:00:00.001000001Z"`: file(nil, &format.TimestampType{IsAdjustedToUTC: true, Unit: nanos}),
		`"00:00:01.000001"`:                file(nil, &format.TimeType{Unit: micros}),
		"error: both a value and a typed":  file("\x00", nil),
	} {
		expectOutcome(t, variantOutcome(t, f), want)
	}
}
