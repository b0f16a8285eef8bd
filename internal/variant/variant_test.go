package variant

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

var noNames = AppendMetadata(nil, nil)

func TestJSONComesBackFromAVariant(t *testing.T) {
	var wide []string
	for i := range 300 {
		wide = append(wide, fmt.Sprintf(`"k%03d":%d`, i, i*i*i*i))
	}
	for _, text := range []string{
		`null`, `true`, `false`, `-128`, `9007199254740993`, `-1.50`, `0.000000000001`, `-0.0`, `1e+300`,
		`-99999999999999999999999999999999999999`, `""`, `"é\n\"` + strings.Repeat("x", 70) + `"`, `[]`, `{}`,
		`{"a":[1,{"a":null,"b":[[]]}],"b":"x"}`, "{" + strings.Join(wide, ",") + "}", "[" + strings.Repeat("1,", 300) + "2]",
	} {
		metadata, value, err := FromJSON([]byte(text))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got, err := AppendJSON(nil, metadata, value); err != nil || string(got) != text {
			t.Errorf("%s came back as %s, %v", text, got, err)
		}
	}
}

func TestFromJSONRefusesWhatItWouldChange(t *testing.T) {
	for _, text := range []string{
		``, `[1`, `[1}`, `1 2`, `{"a":1,"a":2}`, `1e999`, `1e-999`, strings.Repeat("7", 39),
		strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1),
	} {
		if _, _, err := FromJSON([]byte(text)); err == nil {
			t.Errorf("%.50q was accepted", text)
		}
	}
}

func TestTypesThatJSONLacksAreStrings(t *testing.T) {
	for want, value := range map[string][]byte{
		`"1969-12-31"`:                           AppendInt(nil, Date, -1),
		`"1970-01-01T00:00:00.000001Z"`:          AppendInt(nil, Timestamp, 1),
		`"1970-01-01T00:00:00.000001"`:           AppendInt(nil, TimestampNTZ, 1),
		`"1969-12-31T23:59:59.999999999Z"`:       AppendInt(nil, TimestampNanos, -1),
		`"1970-01-01T00:00:00.000001002"`:        AppendInt(nil, TimestampNanosNTZ, 1002),
		`"01:00:00.000005"`:                      AppendInt(nil, Time, 3_600_000_005),
		`"AP8="`:                                 AppendBinary(nil, []byte{0, 255}),
		`"NaN"`:                                  AppendDouble(nil, math.NaN()),
		`0.1`:                                    AppendFloat(nil, 0.1),
		`"01020000-0000-0000-0000-000000000000"`: AppendUUID(nil, [16]byte{1, 2}),
	} {
		if got, err := AppendJSON(nil, noNames, value); err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestFieldsMayBeStoredInAnyOrder(t *testing.T) {
	metadata, _ := hex.DecodeString("11" + "02" + "000102" + "6162")
	value, _ := hex.DecodeString("02" + "02" + "0001" + "020004" + "0578" + "0c07")
	if got, err := AppendJSON(nil, metadata, value); err != nil || string(got) != `{"a":7,"b":"x"}` {
		t.Fatalf("got %s, %v", got, err)
	}
	m, _ := ParseMetadata(metadata)
	fields, err := Fields(nil, m, value)
	if err != nil || len(fields) != 2 || string(fields[1].Value) != "\x05x" {
		t.Errorf("fields are %v, %v", fields, err)
	}
	if id, found := m.Find("b"); id != 1 || !found {
		t.Errorf("b is %d, %t", id, found)
	}
	if _, found := m.Find("ab"); found {
		t.Error("found a name that is absent")
	}
}

// The format fixes this order. Spark 4.0 expects that of UTF-16, where the two swap.
func TestKeysAreStoredInTheOrderOfTheirBytes(t *testing.T) {
	metadata, value, err := FromJSON([]byte(`{"😀":1,"\uffee":2}`))
	testkit.Must(t, err)
	m, _ := ParseMetadata(metadata)
	if fields, err := Fields(nil, m, value); err != nil || string(fields[0].Name) != "\uffee" {
		t.Errorf("fields are %v, %v", fields, err)
	}
}

func TestOverlappingChildrenAreRefused(t *testing.T) {
	value := AppendNull(nil)
	for range 45 {
		value = append([]byte{basicArray, 2, 0, 0, byte(len(value))}, value...)
	}
	testkit.WantError(t, Validate(noNames, value), errMalformed)
}

func FuzzAppendJSON(f *testing.F) {
	metadata, value, _ := FromJSON([]byte(`{"a":[1,2.5,"x",null],"b":{"a":1e30}}`))
	f.Add(metadata, value)
	f.Fuzz(func(t *testing.T, metadata, value []byte) {
		if text, err := AppendJSON(nil, metadata, value); err == nil && !json.Valid(text) {
			t.Fatalf("not JSON: %s", text)
		}
	})
}

func FuzzFromJSON(f *testing.F) {
	f.Add([]byte(`{"a":[1,2.5,"x",null],"b":{"a":-1e30}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if metadata, value, err := FromJSON(text); err == nil {
			if err := Validate(metadata, value); err != nil || !json.Valid(text) {
				t.Fatalf("%q was accepted: %v", text, err)
			}
		}
	})
}
