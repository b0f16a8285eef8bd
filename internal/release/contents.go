package main

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed deltafs@.service
var systemdUnit []byte

// file is one file of a release, named from the installation prefix.
type file struct {
	name       string
	data       []byte
	executable bool
	// link, if set, makes it a symbolic link.
	link string
}

func output(env []string, name string, args ...string) ([]byte, error) {
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	return out, nil
}

func build(dir, version, goos, arch string) (string, error) {
	path := filepath.Join(dir, goos+"-"+arch)
	_, err := output([]string{"CGO_ENABLED=0", "GOOS=" + goos, "GOARCH=" + arch},
		"go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+version, "-o", path, "./cmd/deltafs")
	return path, err
}

// supportFiles returns all but the binary. The given one prints the manual page and the completions.
func supportFiles(deltafs string) ([]file, error) {
	licences, err := libraryLicences()
	if err != nil {
		return nil, err
	}
	files := []file{
		{name: "sbin/mount.fuse.deltafs", link: "../bin/deltafs"},
		{name: "lib/systemd/system/deltafs@.service", data: systemdUnit},
		{name: "share/doc/deltafs/library-licences.txt", data: licences},
	}
	for name, args := range map[string]string{
		"share/man/man1/deltafs.1":                     "help --man",
		"share/bash-completion/completions/deltafs":    "completion bash",
		"share/zsh/vendor-completions/_deltafs":        "completion zsh",
		"share/fish/vendor_completions.d/deltafs.fish": "completion fish",
	} {
		data, err := output(nil, deltafs, strings.Fields(args)...)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name: name, data: data})
	}
	pages, _ := filepath.Glob("docs/*.md") // the pattern is valid
	for _, page := range append(pages, "README.md") {
		data, err := os.ReadFile(page)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name: "share/doc/deltafs/" + page, data: data})
	}
	return files, nil
}

// libraryLicences gathers the licences and notices of the modules in the binary.
func libraryLicences() ([]byte, error) {
	modules, err := output([]string{"GOOS=linux"}, "go", "list", "-deps", "-f",
		"{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./cmd/deltafs")
	if err != nil {
		return nil, err
	}
	var all []byte
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(modules)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if name := strings.ToUpper(e.Name()); e.IsDir() || !strings.HasPrefix(name, "LICEN") && !strings.HasPrefix(name, "NOTICE") {
				continue
			}
			text, err := os.ReadFile(filepath.Join(dir, e.Name()))
			if err != nil {
				return nil, err
			}
			all = fmt.Appendf(all, "==== %s: %s\n\n%s\n", module, e.Name(), text)
		}
	}
	return all, nil
}
