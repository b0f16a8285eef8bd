package variant

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxDecimalDigits = 38
	maxDoubleDigits  = 17
)

// FromJSON encodes one JSON value. Integers and plain decimals keep their digits; other numbers
// become doubles, and are refused if a double cannot hold that many digits.
func FromJSON(text []byte) (metadata, value []byte, err error) {
	p := jsonParser{decoder: jsontext.NewDecoder(bytes.NewBuffer(text))}
	if value, err = p.value(0); err != nil {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return nil, nil, fmt.Errorf("not JSON that a variant can hold: %w", err)
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, nil, errors.New("not JSON: text follows the value")
	}
	return AppendMetadata(nil, p.names), value, nil
}

type jsonParser struct {
	decoder *jsontext.Decoder
	names   []string
	ids     map[string]int
}

func (p *jsonParser) value(depth int) ([]byte, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch kind := token.Kind(); {
	case kind == 'n':
		return AppendNull(nil), nil
	case kind == 't' || kind == 'f':
		return AppendBool(nil, token.Bool()), nil
	case kind == '"':
		return AppendString(nil, []byte(token.String())), nil
	case kind == '0':
		return encodeNumber(token.String())
	case depth >= maxDepth:
		return nil, errTooDeep
	case kind == '{':
		return p.object(depth + 1)
	default:
		return p.array(depth + 1)
	}
}

func (p *jsonParser) object(depth int) ([]byte, error) {
	var fields []Field
	for {
		token, err := p.decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		if token.Kind() == '}' {
			return AppendObject(nil, fields), nil
		}
		name := token.String()
		field := Field{ID: p.intern(name), Name: []byte(name)}
		if field.Value, err = p.value(depth); err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
}

func (p *jsonParser) array(depth int) ([]byte, error) {
	var elements [][]byte
	for p.decoder.PeekKind() != ']' {
		element, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
	_, err := p.decoder.ReadToken()
	return AppendArray(nil, elements), err
}

func (p *jsonParser) intern(name string) int {
	id, ok := p.ids[name]
	if !ok {
		if p.ids == nil {
			p.ids = map[string]int{}
		}
		id = len(p.names)
		p.ids[name], p.names = id, append(p.names, name)
	}
	return id
}

func encodeNumber(text string) ([]byte, error) {
	mantissa, _, hasExponent := strings.Cut(strings.ToLower(text), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "-0")
	negativeZero := digits == "" && text[0] == '-'
	if !hasExponent && !negativeZero {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return AppendInt(nil, narrowestInt(n), n), nil
		}
		if precision := max(len(digits), len(fraction)); precision <= maxDecimalDigits {
			unscaled, _ := new(big.Int).SetString(whole+fraction, 10)
			lo := new(big.Int).And(unscaled, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
			return AppendDecimal(nil, unscaled.Rsh(unscaled, 64).Int64(), lo, precision, len(fraction)), nil
		}
	}
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || len(strings.TrimRight(digits, "0")) > maxDoubleDigits || v == 0 && digits != "" {
		return nil, fmt.Errorf("neither a decimal nor a double holds the number %.60s", text)
	}
	return AppendDouble(nil, v), nil
}

func narrowestInt(n int64) Primitive {
	switch n {
	case int64(int8(n)):
		return Int8
	case int64(int16(n)):
		return Int16
	case int64(int32(n)):
		return Int32
	}
	return Int64
}
