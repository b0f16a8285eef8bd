package input

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/deltafs/deltafs/internal/codec"
)

// jsonScanner reads one JSON text after another without allocating.
type jsonScanner struct {
	jsontext.Decoder
	buffer   bytes.Buffer
	unquoted []byte
}

// Repeated names are found when they are matched, which also catches other letter cases.
var allowDuplicates = jsontext.AllowDuplicateNames(true)

func (s *jsonScanner) start(text []byte) {
	s.buffer = *bytes.NewBuffer(text[:len(text):len(text)])
	s.Reset(&s.buffer, allowDuplicates)
}

// finish checks that nothing follows the value.
func (s *jsonScanner) finish() *codec.Fault {
	if len(bytes.TrimLeft(s.UnreadBuffer(), " \t\r\n")) > 0 {
		return &codec.Fault{Rule: invalidJSON + "more text follows the value"}
	}
	return nil
}

// unquote returns the text of a valid JSON string, until the next call.
func (s *jsonScanner) unquote(raw []byte) []byte {
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	s.unquoted, _ = jsontext.AppendUnquote(s.unquoted[:0], raw)
	return s.unquoted
}

// next reports whether an object or an array has another member, and otherwise takes its end.
func (s *jsonScanner) next() (more bool, fault *codec.Fault) {
	if kind := s.PeekKind(); kind != '}' && kind != ']' && kind != 0 {
		return true, nil
	}
	return false, s.token()
}

// nextName is next for an object. It returns the name, until the next call.
func (s *jsonScanner) nextName() (name []byte, more bool, fault *codec.Fault) {
	if more, fault = s.next(); !more {
		return nil, false, fault
	}
	raw, err := s.ReadValue()
	if err != nil {
		return nil, false, syntaxFault(err)
	}
	return s.unquote(raw), true, nil
}

func (s *jsonScanner) token() *codec.Fault {
	_, err := s.ReadToken()
	return syntaxFault(err)
}

const invalidJSON = "invalid JSON: "

func syntaxFault(err error) *codec.Fault {
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && syntax.Err != nil {
		err = syntax.Err
	}
	fault := &codec.Fault{Rule: invalidJSON + err.Error()}
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		fault.Rule = invalidJSON + "it ends too soon"
	case strings.Contains(fault.Rule, "'N'") || strings.Contains(fault.Rule, "'I'"):
		fault.Remedy = `write NaN and Infinity as the strings "NaN" and "Infinity", or as null`
	}
	return fault
}

func isSyntaxFault(fault *codec.Fault) bool { return strings.HasPrefix(fault.Rule, invalidJSON) }
