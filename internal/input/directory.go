package input

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/deltafs/deltafs/internal/refusal"
)

// Files gathers the files of one load, out of its directories and zips. The zero
// value is ready. Its Sources can be read until Close.
type Files struct {
	Sources []Source
	Cache   Cache // of the Sources

	unpacked *os.File // the files of every zip, end to end
	end      int64    // of those
}

// Close releases the temporary files.
func (files *Files) Close() {
	if files.Cache.Close(); files.unpacked != nil {
		files.unpacked.Close()
	}
}

// Add adds a file, or the files in it if it is a zip.
func (files *Files) Add(ctx context.Context, src Source) error {
	return files.gather(ctx, src.Name, func(g *gathering) error {
		src.base = src.Name
		if dir := src.ColumnDirs(); dir != "" { // the files of a dataset often share one name
			src.Name = dir + "/" + src.Name
		}
		return g.addFile(src, nil)
	})
}

// AddDir adds the files of a directory, at any depth. The directory has a name, and is in parent.
func (files *Files) AddDir(ctx context.Context, parent, name string, dir fs.FS) error {
	return files.gather(ctx, name, func(g *gathering) error {
		return g.walk(Source{Name: name, Dir: path.Join(parent, name)}, dir, ".")
	})
}

// gathering is the search of one input for its files.
type gathering struct {
	*Files
	ctx     context.Context
	origin  *origin
	skipped map[string]bool
	reached map[reach]string // the name of each file and directory so far
}

// origin is the file or directory that a user gave.
type origin struct {
	name    string
	skipped string // describes what was passed over in it
}

// Names returns the names of what the user gave: each source, or its directory or zip.
func Names(sources []Source) (names []string) {
	for i, src := range sources {
		if src.origin == nil {
			names = append(names, src.Name)
		} else if i == 0 || sources[i-1].origin != src.origin {
			names = append(names, src.origin.name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// BaseName returns the name of src without its directories.
func (src Source) BaseName() string {
	if src.origin == nil {
		return src.Name
	}
	return src.base
}

// hasContext reports whether reading src takes more than its bytes.
func (src Source) hasContext() bool {
	direct, remote := hiveDirs(src.Dir)
	return len(direct)+len(remote) > 0 || src.origin != nil && src.origin.skipped != ""
}

func (files *Files) gather(ctx context.Context, name string, search func(*gathering) error) error {
	g := &gathering{Files: files, ctx: ctx, origin: &origin{name: name}, skipped: map[string]bool{}, reached: map[reach]string{}}
	before := len(files.Sources)
	if err := search(g); err != nil || len(g.skipped) == 0 {
		return err
	}
	if len(g.skipped) > 1 {
		g.origin.skipped += fmt.Sprintf(" and %d more", len(g.skipped)-1)
	}
	if len(files.Sources) == before {
		return refusal.New(refusal.Fault{File: name, Rule: "it holds only names that are skipped: " + g.origin.skipped, Remedy: "rename them, or give the files themselves"})
	}
	return nil
}

// addFile adds src, which came out of the zips that are being unpacked, if any.
func (g *gathering) addFile(src Source, outer *unpacking) error {
	if isZip, err := g.addZip(src, outer); isZip || err != nil {
		return err
	}
	src.Data, src.origin = g.Cache.Wrap(src.Data), g.origin
	g.Sources = append(g.Sources, src)
	return nil
}

// inside returns the source, as yet without content, for a path inside the directory src.
func (src Source) inside(name string) Source {
	return Source{Name: path.Join(src.Name, name), Dir: path.Join(src.Dir, path.Dir(name)), base: path.Base(name)}
}

// skips reports whether to pass over a path inside top. It refuses a
// table, whose files also hold the rows that it has deleted.
func (g *gathering) skips(top Source, name string, isDir bool) (bool, error) {
	part := skippedPart(name, isDir)
	switch shown, base := path.Join(top.Name, part), path.Base(part); {
	case base == "_delta_log" || base == ".hoodie":
		return false, isTable(path.Dir(shown))
	case part != "" && !Byproduct(base):
		if g.skipped[shown] = true; len(g.skipped) == 1 {
			g.origin.skipped = shown
		}
	}
	return part != "", nil
}

func isTable(name string) error {
	return refusal.New(refusal.Fault{
		File: name, Rule: "it is a table, whose files hold more than its present rows",
		Remedy: "load its latest/ in a mount, or the output of deltafs cat",
	})
}

// walk adds the files below a directory inside top. It follows symbolic links.
func (g *gathering) walk(top Source, tree fs.FS, dir string) error {
	failed := func(err error) error { return fmt.Errorf("in %s: %w", top.Name, err) }
	entries, err := fs.ReadDir(tree, dir)
	if err != nil {
		return failed(err)
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if has("latest") && has("versions") { // as a mount shows a table
		return isTable(path.Join(top.Name, dir))
	}
	for _, entry := range entries {
		if err := g.ctx.Err(); err != nil {
			return err
		}
		name := path.Join(dir, entry.Name())
		info, statErr := fs.Stat(tree, name)
		src := top.inside(name)
		skip, err := g.skips(top, name, statErr == nil && info.IsDir())
		if !skip && err == nil && statErr == nil {
			err = g.checkReachedOnce(src.Name, info, entry.Type() == fs.ModeSymlink)
		}
		switch {
		case skip || err != nil:
		case statErr != nil:
			err = failed(statErr)
		case info.IsDir():
			err = g.walk(top, tree, name)
		case !info.Mode().IsRegular():
			err = refusal.New(refusal.Fault{File: src.Name, Rule: "it is not a regular file"})
		case info.Size() > 0:
			src.Data, src.Size = unopened{tree, name}, info.Size()
			err = g.addFile(src, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reach is a file, and whether a symbolic link led to it.
type reach struct {
	device any // whose type depends on the system
	inode  uint64
	byLink bool
}

// checkReachedOnce refuses a link, such as latest.csv, to something that is loaded by its own name too.
func (g *gathering) checkReachedOnce(name string, info fs.FileInfo, byLink bool) error {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return nil
	}
	g.reached[reach{stat.Dev, stat.Ino, byLink}] = name
	if other, ok := g.reached[reach{stat.Dev, stat.Ino, !byLink}]; ok {
		return refusal.New(refusal.Fault{
			File: name, Rule: "a symbolic link makes it the same as " + other + ", so its rows would be loaded twice",
			Remedy: "remove the link, or give the files themselves",
		})
	}
	return nil
}

// unopened is a file that takes a descriptor only while it is read.
type unopened struct {
	tree fs.FS
	name string
}

func (u unopened) ReadAt(p []byte, offset int64) (int, error) {
	f, err := u.tree.Open(u.name)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	if data, ok := f.(io.ReaderAt); ok {
		return data.ReadAt(p, offset)
	}
	return 0, fmt.Errorf("%s does not implement io.ReaderAt", u.name)
}
