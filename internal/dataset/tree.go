package dataset

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"slices"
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

// tree places data files in directories. It spends 16 bytes on a file, and
// spells names only when asked.
type tree struct {
	shape *shape
	dirs  []treeDir // those that hold files, by path
}

type treeDir struct {
	path  string     // ends with a slash, unless it is the root
	files []treeFile // by tag
}

type treeFile struct {
	tag uint64 // a hash of the file's identity under the shape
	add *txlog.Add
}

// newTree places files by their partition values. If lenient, it leaves out
// those whose directory cannot be named.
func newTree(s *shape, adds iter.Seq[*txlog.Add], lenient bool) (*tree, error) {
	t := &tree{shape: s}
	positions := map[string]int{}
	namer := directoryNamer{shape: s, names: map[partitionSpelling]string{}}
	var path, identity []byte
	for add := range adds {
		var err error
		if path, err = namer.appendPath(path[:0], add); err != nil && lenient {
			continue
		} else if err != nil {
			return nil, err
		}
		at, ok := positions[string(path)]
		if !ok {
			at = len(t.dirs)
			t.dirs = append(t.dirs, treeDir{path: string(path)})
			positions[t.dirs[at].path] = at
		}
		identity = s.appendIdentity(identity[:0], add)
		sum := sha256.Sum256(identity)
		t.dirs[at].files = append(t.dirs[at].files, treeFile{binary.BigEndian.Uint64(sum[:]), add})
	}
	slices.SortFunc(t.dirs, func(a, b treeDir) int { return strings.Compare(a.path, b.path) })
	for _, dir := range t.dirs {
		slices.SortFunc(dir.files, func(a, b treeFile) int { return cmp.Compare(a.tag, b.tag) })
	}
	return t, nil
}

// directoryNamer gives all spellings of a partition value one directory.
type directoryNamer struct {
	shape *shape
	names map[partitionSpelling]string
}

type partitionSpelling struct {
	column int
	text   string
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

// under returns the directories from dir on, and the prefix of those below it.
func (t *tree) under(dir string) (dirs []treeDir, prefix string) {
	if dir != "" {
		prefix = dir + "/"
	}
	i, _ := slices.BinarySearchFunc(t.dirs, prefix, func(d treeDir, prefix string) int { return strings.Compare(d.path, prefix) })
	return t.dirs[i:], prefix
}

func (t *tree) hasDirectory(dir string) bool {
	dirs, prefix := t.under(dir)
	return len(dirs) > 0 && strings.HasPrefix(dirs[0].path, prefix)
}

func (t *tree) subdirectories(dir string) (names []string) {
	dirs, prefix := t.under(dir)
	for _, d := range dirs {
		rest, ok := strings.CutPrefix(d.path, prefix)
		if !ok || rest == "" {
			break
		}
		if name, _, _ := strings.Cut(rest, "/"); len(names) == 0 || names[len(names)-1] != name {
			names = append(names, name)
		}
	}
	return names
}

func (t *tree) filesIn(dir string) []treeFile {
	if dirs, prefix := t.under(dir); len(dirs) > 0 && dirs[0].path == prefix {
		return dirs[0].files
	}
	return nil
}

func (t *tree) find(dir, name string) (treeFile, bool) {
	tag, ok := tagOf(name)
	files := t.filesIn(dir)
	i, _ := slices.BinarySearchFunc(files, tag, func(f treeFile, tag uint64) int { return cmp.Compare(f.tag, tag) })
	for ; ok && i < len(files) && files[i].tag == tag; i++ {
		if files[i].name() == name {
			return files[i], true
		}
	}
	return treeFile{}, false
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
