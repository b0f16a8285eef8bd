//go:build !amd64

package parquetio

import "github.com/klauspost/compress/s2"

func decompressSnappy(dst, src []byte) error {
	if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
		return errPageSize
	}
	_, err := s2.Decode(dst, src)
	return err
}
