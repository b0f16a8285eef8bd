package parquetio

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"

	"github.com/klauspost/compress/s2"
)

// guarded returns room between two pages that fault when they are touched.
func guarded(t testing.TB, size int) []byte {
	page := os.Getpagesize()
	all, err := syscall.Mmap(-1, 0, size+2*page, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(all) })
	room := all[page : page+size]
	if err := syscall.Mprotect(room, syscall.PROT_READ|syscall.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return room
}

const roomBytes = 1 << 20

// newSnappyChecker returns a function that decodes a block at either end of guarded memory. Whatever
// decodes must agree with the library, which also accepts some blocks that are not Snappy.
func newSnappyChecker(t testing.TB) func(t *testing.T, block []byte) ([]byte, error) {
	in, out := guarded(t, roomBytes), guarded(t, roomBytes)
	return func(t *testing.T, block []byte) (got []byte, err error) {
		stated, _ := binary.Uvarint(block)
		if stated > roomBytes || len(block) > roomBytes {
			return nil, errPageSize
		}
		for _, atEnd := range []int{0, 1} {
			src := in[atEnd*(roomBytes-len(block)):][:len(block)]
			copy(src, block)
			got = out[atEnd*(roomBytes-int(stated)):][:stated]
			clear(got)
			if err = decompressSnappy(got, src); err != nil {
				continue
			}
			if want, err := s2.Decode(nil, block); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("block %x decodes to %x, but the library gives %x, %v", block, got, want, err)
			}
		}
		return got, err
	}
}

// randomSnappy returns a block with elements of every kind and spelling, and its content.
func randomSnappy(r *rand.Rand, elements int) (block, content []byte) {
	for range elements {
		length, offset := 1+r.IntN(64), 1+r.IntN(max(min(len(content), 1<<r.IntN(18)), 1))
		switch kind := r.IntN(4); {
		case kind == tagLiteral || len(content) == 0:
			extra := r.IntN(5)
			if extra == 0 && length < longLiteral {
				block = append(block, byte(length-1)<<2)
			} else {
				extra, length = max(extra, 1), 1+r.IntN(256)
				block = append(append(block, byte(longLiteral-2+extra)<<2, byte(length-1)), make([]byte, extra-1)...)
			}
			for range length {
				b := byte(r.Uint32())
				block, content = append(block, b), append(content, b)
			}
			continue
		case kind == tagCopy1 && offset < 1<<11:
			length = 4 + length%8
			block = append(block, byte(offset>>8<<5|(length-4)<<2|tagCopy1), byte(offset))
		case kind == tagCopy2 && offset < 1<<16:
			block = binary.LittleEndian.AppendUint16(append(block, byte(length-1)<<2|tagCopy2), uint16(offset))
		default:
			block = binary.LittleEndian.AppendUint32(append(block, byte(length-1)<<2|tagCopy4), uint32(offset))
		}
		for range length {
			content = append(content, content[len(content)-offset])
		}
	}
	return append(binary.AppendUvarint(nil, uint64(len(content))), block...), content
}

func TestSnappyDecodesRandomBlocks(t *testing.T) {
	check := newSnappyChecker(t)
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		elements := r.IntN(100)
		if seed%200 == 0 {
			elements = 12_000 // more than snappyRunBytes
		}
		block, content := randomSnappy(r, elements)
		for _, block := range [][]byte{block, s2.EncodeSnappy(nil, content)} {
			if got, err := check(t, block); err != nil || !bytes.Equal(got, content) {
				t.Fatalf("seed %d: wrong content, or %v", seed, err)
			}
			if _, err := check(t, block[:r.IntN(len(block))]); err == nil {
				t.Fatalf("seed %d: a block that is cut short decodes", seed)
			}
			for range 4 {
				block[r.IntN(len(block))] = byte(r.Uint32())
				_, _ = check(t, block) // the damage may be in a literal
			}
		}
	}
}

func TestSnappyRefusesWrongOffsets(t *testing.T) {
	check := newSnappyChecker(t)
	text := append([]byte{59 << 2}, make([]byte, 60)...)
	for _, c := range []struct {
		copy  []byte // of four bytes
		valid bool
	}{
		{[]byte{tagCopy1, 120}, true}, {[]byte{tagCopy1, 121}, false}, {[]byte{tagCopy1, 0}, false},
		{[]byte{3<<2 | tagCopy2, 120, 0}, true}, {[]byte{3<<2 | tagCopy2, 121, 0}, false}, {[]byte{3<<2 | tagCopy2, 0, 0}, false},
		{[]byte{3<<2 | tagCopy4, 120, 0, 0, 0}, true}, {[]byte{3<<2 | tagCopy4, 1, 0, 0, 0x80}, false}, {[]byte{3<<2 | tagCopy4, 0, 0, 0, 0}, false},
	} {
		for _, after := range []int{0, 3} { // near the end, and far from it
			size := binary.AppendUvarint(nil, uint64(124+60*after))
			if _, err := check(t, bytes.Join([][]byte{size, text, text, c.copy, bytes.Repeat(text, after)}, nil)); (err == nil) != c.valid {
				t.Errorf("copy %x before %d literals: %v", c.copy, after, err)
			}
		}
	}
}

func TestSnappyStaysInsideTheBlock(t *testing.T) {
	check := newSnappyChecker(t)
	for copies := range 200 {
		elements := append([]byte{tagLiteral, 'x'}, bytes.Repeat([]byte{tagCopy2, 1, 0}, copies)...)
		if _, err := check(t, append(binary.AppendUvarint(nil, 5000), elements...)); err == nil {
			t.Fatalf("%d copies fill 5000 bytes", copies)
		}
	}
}

func FuzzSnappy(f *testing.F) {
	for seed := range uint64(8) {
		block, _ := randomSnappy(rand.New(rand.NewPCG(seed, 0)), 5*int(seed))
		f.Add(block)
	}
	check := newSnappyChecker(f)
	f.Fuzz(func(t *testing.T, block []byte) {
		_, _ = check(t, block)
		if len(block) > roomBytes/2 {
			return
		}
		if got, err := check(t, s2.EncodeSnappy(nil, block)); err != nil || !bytes.Equal(got, block) {
			t.Fatalf("wrong content, or %v", err)
		}
	})
}
