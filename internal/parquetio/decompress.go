package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errPageSize = errors.New("its size differs from the stated one")

// maxExpansion returns a ratio that no valid page of the codec exceeds.
func maxExpansion(codec format.CompressionCodec) int {
	switch codec {
	case format.Snappy:
		return 32
	case format.Lz4, format.Lz4Raw:
		return 256
	case format.Gzip:
		return 1040
	}
	return math.MaxInt32
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// decompressPage fills dst exactly. It calls the codecs' libraries directly,
// because parquet-go's wrappers grow their output to whatever the input asks for.
func decompressPage(codec format.CompressionCodec, dst, src []byte) error {
	switch codec {
	case format.Snappy:
		return decompressSnappy(dst, src)
	case format.Zstd:
		return decompressZstd(dst, src)
	case format.Gzip:
		r := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(r)
		if err := r.Reset(bytes.NewReader(src)); err != nil {
			return err
		}
		return fillFromStream(dst, r)
	case format.Brotli:
		return fillFromStream(dst, brotli.NewReader(bytes.NewReader(src)))
	case format.Lz4Raw:
		return decompressLZ4Block(dst, src)
	case format.Lz4: // writers have given this name to three different framings
		if decompressHadoopLZ4(dst, src) || decompressLZ4Block(dst, src) == nil {
			return nil
		}
		return fillFromStream(dst, lz4.NewReader(bytes.NewReader(src)))
	case format.LZO:
		return notSupported("LZO compression is not supported")
	}
	return notSupported("compression codec %d is unknown", codec)
}

func decompressZstd(dst, src []byte) error {
	decoder, err := zstdDecoder()
	if err != nil {
		return err
	}
	out, err := decoder.DecodeAll(src, dst[:0])
	switch {
	case err != nil:
		return err
	case len(out) != len(dst):
		return errPageSize
	case &out[0] != &dst[0]:
		copy(dst, out)
	}
	return nil
}

// fillFromStream fills dst, then reads the stream's end so that its checksum is verified.
func fillFromStream(dst []byte, r io.Reader) error {
	if _, err := io.ReadFull(r, dst); err != nil {
		return err
	}
	var extra [1]byte
	switch _, err := io.ReadFull(r, extra[:]); {
	case err == nil:
		return errPageSize
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}

func decompressLZ4Block(dst, src []byte) error {
	n, err := lz4.UncompressBlock(src, dst)
	if err == nil && n != len(dst) {
		return errPageSize
	}
	return err
}

// decompressHadoopLZ4 reads frames that each state their decompressed size and
// hold one or more blocks, and reports whether src had that form.
func decompressHadoopLZ4(dst, src []byte) bool {
	for len(src) >= 4 {
		size := int(binary.BigEndian.Uint32(src))
		if size > len(dst) {
			return false
		}
		frame := dst[:size]
		dst, src = dst[size:], src[4:]
		for len(frame) > 0 {
			if len(src) < 4 || int(binary.BigEndian.Uint32(src)) > len(src)-4 {
				return false
			}
			end := 4 + int(binary.BigEndian.Uint32(src))
			n, err := lz4.UncompressBlock(src[4:end], frame)
			if err != nil {
				return false
			}
			frame, src = frame[n:], src[end:]
		}
	}
	return len(src) == 0 && len(dst) == 0
}
