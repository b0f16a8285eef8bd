package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// fileTime dates every file, so that equal sources give equal archives.
var fileTime = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// tarball packs files, and their directories, under root.
func tarball(root string, files []file) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	w := tar.NewWriter(compressor)
	made := map[string]bool{}
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b file) int { return strings.Compare(a.name, b.name) }) {
		name := root + "/" + f.name
		for i, c := range name {
			if dir := name[:i+1]; c == '/' && !made[dir] {
				made[dir] = true
				if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755, ModTime: fileTime}); err != nil {
					return nil, err
				}
			}
		}
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(f.data)), ModTime: fileTime}
		if f.executable {
			header.Mode = 0o755
		} else if f.link != "" {
			header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, f.link, 0o777
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressor.Close())
	return packed.Bytes(), err
}

const debianControl = `Package: deltafs
Version: %s
Architecture: %s
Maintainer: The deltafs project
Installed-Size: %d
Depends: fuse3
Section: utils
Priority: optional
Description: mount Delta Lake tables as directories
 Any program that opens files can read any version of a table, as Parquet, CSV
 or Excel, and a file written into incoming/ becomes a checked, atomic append.
`

// debianPackage returns a .deb, which is an ar archive of a version and two tarballs.
func debianPackage(version, arch string, files []file) ([]byte, error) {
	size := 0
	for _, f := range files {
		size += len(f.data)
	}
	control, controlErr := tarball(".", []file{{name: "control", data: fmt.Appendf(nil, debianControl, version, arch, size>>10)}})
	data, dataErr := tarball("./usr", files)
	deb := []byte("!<arch>\n")
	for _, member := range []file{
		{name: "debian-binary", data: []byte("2.0\n")}, {name: "control.tar.gz", data: control}, {name: "data.tar.gz", data: data},
	} {
		deb = fmt.Appendf(deb, "%-16s%-12d%-6d%-6d%-8s%-10d`\n%s", member.name, fileTime.Unix(), 0, 0, "100644", len(member.data), member.data)
		if len(deb)%2 == 1 {
			deb = append(deb, '\n')
		}
	}
	return deb, errors.Join(controlErr, dataErr)
}
