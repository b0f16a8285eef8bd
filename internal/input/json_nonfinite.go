package input

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// Python writes NaN and Infinity without quotes, which JSON does not allow. When the decoder
// fails, the scanner goes on in a copy of the text that has digits in their place. So
// other JSON pays nothing, and ReadValue still returns what was written.

// PeekKind gives '0' for a bare NaN or Infinity.
func (s *jsonScanner) PeekKind() jsontext.Kind {
	kind := s.Decoder.PeekKind()
	if (kind == 0 || kind == 'N' || kind == 'I') && s.maskNonFinite(s.InputOffset()) {
		return s.Decoder.PeekKind()
	}
	return kind
}

func (s *jsonScanner) ReadValue() (jsontext.Value, error) {
	raw, err := s.Decoder.ReadValue()
	if err != nil && s.maskNonFinite(s.InputOffset()) {
		raw, err = s.Decoder.ReadValue()
	}
	if s.masked && err == nil {
		raw = s.text[int(s.InputOffset())-len(raw):][:len(raw)]
	}
	return raw, err
}

func (s *jsonScanner) SkipValue() error {
	_, err := s.ReadValue()
	return err
}

func (s *jsonScanner) ReadToken() (jsontext.Token, error) {
	token, err := s.Decoder.ReadToken()
	if err != nil && s.maskNonFinite(s.InputOffset()) {
		return s.Decoder.ReadToken()
	}
	return token, err
}

// maskNonFinite moves the decoder to the same offset in the copy, and reports whether it did.
func (s *jsonScanner) maskNonFinite(offset int64) bool {
	if s.masked {
		return false
	}
	text, quoted := bytes.Clone(s.text), false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted || i > 0 && bytes.IndexByte([]byte(":,[ \t\r\n-"), text[i-1]) < 0:
		default:
			for _, word := range [...]string{"NaN", "Infinity"} {
				if rest, ok := bytes.CutPrefix(text[i:], []byte(word)); ok && (len(rest) == 0 || bytes.IndexByte([]byte(",]} \t\r\n"), rest[0]) >= 0) {
					copy(text[i:i+len(word)], "11111111")
					s.masked = true
				}
			}
		}
	}
	if !s.masked {
		return false
	}
	s.buffer = *bytes.NewBuffer(text)
	for s.Reset(&s.buffer, allowDuplicates); s.InputOffset() < offset; {
		if _, err := s.Decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// isBareNonFinite tells NaN and the infinities from other numbers that ReadValue returns.
func isBareNonFinite(number []byte) bool { return number[len(number)-1] > '9' }
