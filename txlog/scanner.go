package txlog

import (
	"bytes"
	"encoding/json"
	"sync"
	"unicode/utf8"

	"github.com/deltafs/deltafs/internal/slab"
)

// A scanner parses add and remove actions as writers usually spell them. Its
// methods return false for anything else, valid or not, and leave the verdict
// to encoding/json.
type scanner struct {
	data       []byte
	pos        int
	scratch    []byte
	adds       slab.Values[Add]
	texts      slab.Texts
	partitions *partitionSet
	seen       map[string]map[string]string // spares the lock on partitions
}

// A partitionSet lets all the files of a partition share one map of values.
type partitionSet struct{ byText sync.Map }

func (s *scanner) fileAction(actions *Actions) bool {
	if !s.eat('{') {
		return false
	}
	key, _ := s.key()
	switch string(key) {
	case "add":
		add := s.adds.New()
		if !s.object(func(key []byte) bool { return s.addField(add, key) }) || add.Path == "" || !s.eat('}') {
			return false
		}
		actions.Adds = append(actions.Adds, add)
	case "remove":
		remove := new(Remove)
		if !s.object(func(key []byte) bool { return s.removeField(remove, key) }) || remove.Path == "" || !s.eat('}') {
			return false
		}
		actions.Removes = append(actions.Removes, remove)
	default:
		return false
	}
	return true
}

func (s *scanner) addField(a *Add, key []byte) bool {
	switch string(key) {
	case "path":
		path, ok := s.quoted()
		a.Path = s.texts.New(path)
		return ok
	case "partitionValues":
		return s.partitionValues(&a.PartitionValues)
	case "size":
		return s.count(&a.Size)
	case "modificationTime":
		return s.count(&a.ModificationTime)
	case "dataChange":
		return s.boolean(&a.DataChange)
	case "stats":
		return s.text(&a.Stats)
	case "tags":
		return s.textMap(&a.Tags)
	case "deletionVector":
		return s.deletionVector(&a.DeletionVector)
	case "baseRowId":
		return s.optionalCount(&a.BaseRowID)
	case "defaultRowCommitVersion":
		return s.optionalCount(&a.DefaultRowCommitVersion)
	case "clusteringProvider":
		return s.text(&a.ClusteringProvider)
	}
	return false
}

func (s *scanner) removeField(r *Remove, key []byte) bool {
	switch string(key) {
	case "path":
		return s.text(&r.Path)
	case "deletionTimestamp":
		return s.count(&r.DeletionTimestamp)
	case "dataChange":
		return s.boolean(&r.DataChange)
	case "extendedFileMetadata":
		return s.boolean(&r.ExtendedFileMetadata)
	case "partitionValues":
		return s.partitionValues(&r.PartitionValues)
	case "size":
		return s.count(&r.Size)
	case "stats":
		return s.text(&r.Stats)
	case "tags":
		return s.textMap(&r.Tags)
	case "deletionVector":
		return s.deletionVector(&r.DeletionVector)
	case "baseRowId":
		return s.optionalCount(&r.BaseRowID)
	case "defaultRowCommitVersion":
		return s.optionalCount(&r.DefaultRowCommitVersion)
	}
	return false
}

func (s *scanner) skipSpace() {
	for s.pos < len(s.data) {
		if c := s.data[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return
		}
		s.pos++
	}
}

// eat consumes c and the space around it.
func (s *scanner) eat(c byte) bool {
	s.skipSpace()
	if s.pos == len(s.data) || s.data[s.pos] != c {
		return false
	}
	s.pos++
	s.skipSpace()
	return true
}

func (s *scanner) word(w string) bool {
	if len(s.data)-s.pos < len(w) || string(s.data[s.pos:s.pos+len(w)]) != w {
		return false
	}
	s.pos += len(w)
	return true
}

// object calls member at the value of each key.
func (s *scanner) object(member func(key []byte) bool) bool {
	if !s.eat('{') {
		return false
	}
	for more := !s.eat('}'); more; {
		if key, ok := s.key(); !ok || !member(key) {
			return false
		}
		if more = s.eat(','); !more && !s.eat('}') {
			return false
		}
	}
	return true
}

func (s *scanner) key() ([]byte, bool) {
	if key, ok := s.quoted(); ok && s.eat(':') {
		return key, true
	}
	return nil, false
}

// plainByte marks what stands for itself in a JSON string and needs no UTF-8 check.
var plainByte = func() (plain [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

// quoted returns the content of a string, valid until the next call.
func (s *scanner) quoted() ([]byte, bool) {
	if !s.word(`"`) {
		return nil, false
	}
	rest := s.data[s.pos:]
	for i, c := range rest {
		if plainByte[c] {
			continue
		}
		if c != '"' {
			return s.unescape(rest)
		}
		s.pos += i + 1
		return rest[:i], true
	}
	return nil, false
}

func (s *scanner) unescape(rest []byte) ([]byte, bool) {
	out := s.scratch[:0]
	for i := 0; i < len(rest); i++ {
		c := rest[i]
		switch {
		case plainByte[c] || c >= utf8.RuneSelf:
		case c == '"':
			s.pos, s.scratch = s.pos+i+1, out
			return out, utf8.Valid(out)
		case c == '\\' && i+1 < len(rest) && (rest[i+1] == '"' || rest[i+1] == '\\' || rest[i+1] == '/'):
			i++
			c = rest[i]
		default:
			return nil, false
		}
		out = append(out, c)
	}
	return nil, false
}

func (s *scanner) text(into *string) bool {
	if s.word("null") {
		return true
	}
	text, ok := s.quoted()
	*into = string(text)
	return ok
}

func (s *scanner) boolean(into *bool) bool {
	*into = s.word("true")
	return *into || s.word("false")
}

// count parses a whole number that is not negative and cannot overflow.
func (s *scanner) count(into *int64) bool {
	const maxDigits = 18
	start, n := s.pos, int64(0)
	for ; s.pos < len(s.data) && s.data[s.pos]-'0' <= 9; s.pos++ {
		n = n*10 + int64(s.data[s.pos]-'0')
	}
	*into = n
	digits := s.pos - start
	return digits == 1 || digits > 1 && digits <= maxDigits && s.data[start] != '0'
}

func (s *scanner) optionalCount(into **int64) bool {
	if *into = nil; s.word("null") {
		return true
	}
	*into = new(int64)
	return s.count(*into)
}

func (s *scanner) textMap(into *map[string]string) bool {
	if *into != nil {
		return false // a repeated key
	}
	if s.word("null") {
		return true
	}
	values := map[string]string{}
	*into = values
	return s.object(func(key []byte) bool {
		name, value := string(key), ""
		ok := s.text(&value)
		values[name] = value
		return ok
	})
}

// flatObject returns the text up to the next closing brace: all of the object
// at the cursor, unless that nests or has a brace in a string.
func (s *scanner) flatObject() []byte {
	rest := s.data[s.pos:]
	return rest[:bytes.IndexByte(rest, '}')+1]
}

func (s *scanner) partitionValues(into *map[string]string) bool {
	text := s.flatObject()
	if values, ok := s.seen[string(text)]; ok && *into == nil {
		*into, s.pos = values, s.pos+len(text)
		return true
	}
	start := s.pos
	if !s.textMap(into) {
		return false
	}
	if *into != nil && len(bytes.TrimSpace(s.data[start:s.pos])) == len(text) {
		key := string(text)
		shared, _ := s.partitions.byText.LoadOrStore(key, *into)
		*into = shared.(map[string]string)
		if s.seen == nil {
			s.seen = map[string]map[string]string{}
		}
		s.seen[key] = *into
	}
	return true
}

func (s *scanner) deletionVector(into **DeletionVector) bool {
	if *into == nil && s.word("null") {
		return true
	}
	text := s.flatObject()
	s.pos += len(text)
	return json.Unmarshal(text, into) == nil
}
