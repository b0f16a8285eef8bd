// Release builds deltafs for Linux as static binaries, and packs each as an
// archive and a Debian package. Run it in the repository's root:
//
//	go run ./internal/release --version 1.0.0
package main

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/pflag"
)

func main() {
	version := pflag.String("version", "0.0.0", "the version to give the release")
	out := pflag.String("out", "dist", "the directory to write to")
	arches := pflag.StringSlice("arch", []string{"amd64", "arm64"}, "the architectures to build for")
	pflag.Parse()
	if err := release(*version, *out, *arches); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func release(version, out string, arches []string) error {
	scratch, err := os.MkdirTemp("", "deltafs-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	native, err := build(scratch, version, runtime.GOOS, runtime.GOARCH)
	if err != nil {
		return err
	}
	support, err := supportFiles(native)
	if err != nil {
		return err
	}

	artifacts := map[string][]byte{}
	for _, arch := range arches {
		path, err := build(scratch, version, "linux", arch)
		if err != nil {
			return err
		}
		binary, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		files := append([]file{{name: "bin/deltafs", data: binary, executable: true}}, support...)
		name := fmt.Sprintf("deltafs_%s_linux_%s", version, arch)
		if artifacts[name+".tar.gz"], err = tarball(name, files); err != nil {
			return err
		}
		if artifacts[fmt.Sprintf("deltafs_%s_%s.deb", version, arch)], err = debianPackage(version, arch, files); err != nil {
			return err
		}
	}
	return writeArtifacts(out, artifacts)
}

func writeArtifacts(out string, artifacts map[string][]byte) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(artifacts)) {
		if err := os.WriteFile(filepath.Join(out, name), artifacts[name], 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(artifacts[name]), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}
