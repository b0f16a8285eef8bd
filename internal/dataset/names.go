package dataset

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/txlog"
)

const (
	fileSuffix = ".parquet"
	tagDigits  = 16
	// maxStem is how much of a data file's own name its served name repeats.
	maxStem = 100
	// maxDirectoryName is what filesystems allow, and maxDirectoryPath leaves
	// room for the mountpoint and the file's name within PATH_MAX.
	maxDirectoryName = 255
	maxDirectoryPath = 3072
)

var errNameTooLong = errors.New("too long for the name of a directory")

// directoryNamer gives all spellings of a partition value one directory.
type directoryNamer struct {
	shape *shape
	names map[partitionSpelling]string
}

type partitionSpelling struct {
	column int
	text   string
}

func newDirectoryNamer(s *shape) directoryNamer {
	return directoryNamer{shape: s, names: map[partitionSpelling]string{}}
}

func (n directoryNamer) appendPath(dst []byte, add *txlog.Add) ([]byte, error) {
	if n.shape.flat {
		return dst, nil
	}
	for i, f := range n.shape.partitions {
		spelling := partitionSpelling{i, n.shape.partitionText(add, f)}
		name, ok := n.names[spelling]
		if !ok {
			value, err := n.shape.partitionValue(add, f)
			if err != nil {
				return dst, err
			}
			name = partition.Directory(f.Name, partition.Format(value, 0))
			n.names[spelling] = name
		}
		if dst = append(append(dst, name...), '/'); len(name) > maxDirectoryName || len(dst) > maxDirectoryPath {
			return dst, fmt.Errorf("a value of %q is %w", f.Name, errNameTooLong)
		}
	}
	return dst, nil
}

type treeFile struct {
	tag uint64 // a hash of the file's identity under the shape
	add *txlog.Add
}

func (s *shape) tagged(add *txlog.Add) treeFile {
	var buf [512]byte
	sum := sha256.Sum256(s.appendIdentity(buf[:0], add))
	return treeFile{binary.BigEndian.Uint64(sum[:]), add}
}

// name returns the stem of the data file's name, made harmless, then the tag.
// It has no "=", which readers take for a partition, and cannot look hidden.
func (f treeFile) name() string {
	stem := f.add.Path[strings.LastIndexByte(f.add.Path, '/')+1:]
	stem, _, _ = strings.Cut(strings.TrimLeft(stem, "._-"), ".")
	var buf [maxStem + 1 + tagDigits + len(fileSuffix)]byte
	name := append(buf[:0], cmp.Or(stem[:min(len(stem), maxStem)], "part")...)
	for i, b := range name {
		if alphanumeric := b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'; !alphanumeric && b != '-' && b != '_' {
			name[i] = 'x'
		}
	}
	var tag [8]byte
	binary.BigEndian.PutUint64(tag[:], f.tag)
	return string(append(hex.AppendEncode(append(name, '.'), tag[:]), fileSuffix...))
}

// tagOf reads the tag out of a served name.
func tagOf(name string) (uint64, bool) {
	name, ok := strings.CutSuffix(name, fileSuffix)
	if !ok || len(name) < tagDigits {
		return 0, false
	}
	tag, err := strconv.ParseUint(name[len(name)-tagDigits:], 16, 64)
	return tag, err == nil
}
