package input

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/deltafs/deltafs/internal/refusal"
)

// jsonScanner reads one JSON text after another without allocating.
type jsonScanner struct {
	jsontext.Decoder
	text     []byte
	buffer   bytes.Buffer
	unquoted []byte
	masked   bool // see maskNonFinite
}

// Repeated names are found when they are matched, which also catches other letter cases.
var allowDuplicates = jsontext.AllowDuplicateNames(true)

func (s *jsonScanner) start(text []byte) {
	s.text, s.buffer = text, *bytes.NewBuffer(text[:len(text):len(text)])
	s.masked = false
	s.Reset(&s.buffer, allowDuplicates)
}

// finish checks that nothing follows the value.
func (s *jsonScanner) finish() *refusal.Fault {
	if len(bytes.TrimLeft(s.UnreadBuffer(), " \t\r\n")) > 0 {
		return invalidJSON("more text follows the value")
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
func (s *jsonScanner) next() (more bool, fault *refusal.Fault) {
	if kind := s.PeekKind(); kind != '}' && kind != ']' && kind != 0 {
		return true, nil
	}
	return false, s.token()
}

// nextName is next for an object. It returns the name, until the next call.
func (s *jsonScanner) nextName() (name []byte, more bool, fault *refusal.Fault) {
	if more, fault = s.next(); !more {
		return nil, false, fault
	}
	raw, err := s.ReadValue()
	if err != nil {
		return nil, false, s.syntaxFault(err)
	}
	return s.unquote(raw), true, nil
}

func (s *jsonScanner) token() *refusal.Fault {
	_, err := s.ReadToken()
	return s.syntaxFault(err)
}

func invalidJSON(why string) *refusal.Fault {
	return &refusal.Fault{Kind: refusal.InvalidJSON, Rule: "invalid JSON: " + why}
}

// syntaxFault describes an error of the decoder, or returns nil for none.
func (s *jsonScanner) syntaxFault(err error) *refusal.Fault {
	if err == nil {
		return nil
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return invalidJSON("it ends too soon")
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || syntax.Err == nil {
		return invalidJSON(err.Error())
	}
	return invalidJSON(syntax.Err.Error())
}
