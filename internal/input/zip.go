package input

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/refusal"
)

const (
	// maxZipDepth allows zips in a zip, and no more.
	maxZipDepth = 2
	// maxZipFiles bounds the entries of a zip and of those in it, together.
	maxZipFiles = 100_000
	// maxZipIndexBytes bounds a zip's list of its files, which is held in memory.
	maxZipIndexBytes = 32 << 20
)

// documentParts mark a zip as one document, such as an .xlsx or an .ods.
var documentParts = []string{"[content_types].xml", "_rels/.rels", "xl/workbook.xml", "mimetype", "meta-inf/manifest.xml"}

// unpacking is what a zip has used of its limits, with the zips in it.
type unpacking struct {
	limit, bytes int64
	files, depth int
}

// spend counts unpacked bytes.
func (u *unpacking) spend(src Source, bytes uint64) error {
	if bytes > uint64(u.limit-u.bytes) {
		err := codec.ExpandsTooFar(u.limit)
		err.Faults[0].File = src.Name
		return err
	}
	u.bytes += int64(bytes)
	return nil
}

// addZip adds the files in src, if it is a zip of files.
func (g *gathering) addZip(src Source, outer *unpacking) (isZip bool, err error) {
	var head [4]byte
	if n, _ := src.Data.ReadAt(head[:min(int64(len(head)), max(src.Size, 0))], 0); n < len(head) {
		return false, nil // reading the file reports any failure
	}
	if magic := string(head[:]); magic != "PK\x03\x04" && magic != "PK\x05\x06" {
		return false, outer.spendCompressed(src, compressionOf(head[:]))
	}
	hasZipName := strings.EqualFold(path.Ext(src.Name), ".zip")
	archive, err := openZip(src)
	if err != nil && (hasZipName || errors.Is(err, errLongIndex)) {
		return false, badZip(src, err)
	} else if err != nil {
		return false, nil // to be refused as a workbook
	}
	isDocument := slices.ContainsFunc(archive.File, func(f *zip.File) bool {
		return slices.Contains(documentParts, strings.ToLower(entryName(f)))
	})
	if isDocument && outer == nil {
		return false, nil
	}
	u := cmp.Or(outer, &unpacking{limit: codec.ExpansionLimit(src.Size)})
	for _, f := range archive.File {
		// The zip reader fails on a file that is longer than it says.
		if err := u.spend(src, f.UncompressedSize64); err != nil {
			return false, err
		}
	}
	if isDocument {
		return false, nil
	}
	// Only a name such as day=1.zip counts, so that the directories around any other zip enclose its files.
	if name := path.Base(src.Name); hasZipName && strings.Index(name, "=") > 0 {
		src.Dir = path.Join(src.Dir, name[:len(name)-len(".zip")])
	}
	return true, g.unpack(src, archive, u)
}

// spendCompressed counts what a gzip or zstd file in a zip holds, since the two ratios multiply.
func (u *unpacking) spendCompressed(src Source, compression string) error {
	if u == nil || compression == "" {
		return nil
	}
	packed := content{counter: &counter{data: src.Data}, size: src.Size, compression: compression}
	var size int64
	if r, _, err := packed.open(); err == nil { // reading the file reports any damage
		defer r.Close()
		size, _ = io.CopyN(io.Discard, r, u.limit-u.bytes+1)
	}
	return u.spend(src, uint64(size))
}

func (g *gathering) unpack(top Source, archive *zip.Reader, u *unpacking) error {
	u.depth, u.files = u.depth+1, u.files+len(archive.File)
	defer func() { u.depth-- }()
	if u.depth > maxZipDepth {
		return refusal.New(refusal.Fault{File: top.Name, Rule: fmt.Sprintf("zips nest deeper than the limit of %d", maxZipDepth), Remedy: "unpack it"})
	} else if u.files > maxZipFiles {
		return badZip(top, errLongIndex)
	}
	slices.SortStableFunc(archive.File, func(a, b *zip.File) int { return cmp.Compare(entryName(a), entryName(b)) })
	var previous string
	for _, f := range archive.File {
		name := entryName(f)
		if f.Mode().IsDir() || strings.HasSuffix(f.Name, `\`) {
			continue
		}
		src := top.inside(name)
		skip, err := g.skips(top, name, false)
		switch encrypted := f.Flags&1 != 0; {
		case skip || err != nil:
		case name == previous:
			err = refusal.New(refusal.Fault{File: src.Name, Rule: "the zip has two files of this name", Remedy: "unpack it, and keep the right one"})
		case encrypted:
			err = refusal.New(refusal.Fault{File: src.Name, Rule: "the file is encrypted", Remedy: "unpack the zip with its password"})
		case !f.Mode().IsRegular():
			err = refusal.New(refusal.Fault{File: src.Name, Rule: "it is not a regular file"})
		case f.UncompressedSize64 > 0:
			if err = g.extract(&src, f); err == nil {
				err = g.addFile(src, u)
			}
		}
		if err = cmp.Or(err, g.ctx.Err()); err != nil {
			return err
		}
		previous = name
	}
	return nil
}

// extract gives src the content of f, by way of the temporary file.
func (g *gathering) extract(src *Source, f *zip.File) (err error) {
	if g.unpacked == nil {
		if g.unpacked, err = os.CreateTemp("", "deltafs-"); err != nil {
			return err
		}
		if err := os.Remove(g.unpacked.Name()); err != nil {
			return err
		}
	}
	r, err := f.Open()
	if err != nil {
		return badZip(*src, err)
	}
	defer r.Close()
	for err == nil {
		const stride = 16 << 20
		var n int64
		n, err = io.Copy(g.unpacked, io.LimitReader(r, stride))
		if src.Size += n; err == nil && n < stride {
			src.Data = io.NewSectionReader(g.unpacked, g.end, src.Size)
			g.end += src.Size
			return nil
		}
		if _, isDisk := errors.AsType[*os.PathError](err); err != nil && !isDisk {
			return badZip(*src, err)
		}
		err = cmp.Or(err, g.ctx.Err())
	}
	return err
}

// entryName returns a file's path inside its zip, which never leads outside.
func entryName(f *zip.File) string {
	return path.Clean("/" + strings.ReplaceAll(f.Name, `\`, "/"))[1:]
}

var errLongIndex = fmt.Errorf("it lists more than %d files, or %d MiB of names", maxZipFiles, maxZipIndexBytes>>20)

func badZip(src Source, cause error) error {
	rule, remedy := "the zip is damaged or cut short: "+cause.Error(), ""
	switch {
	case errors.Is(cause, zip.ErrAlgorithm):
		rule, remedy = "the zip is compressed with another method than deflate", "unpack it"
	case errors.Is(cause, errLongIndex):
		rule, remedy = "the zip is too large: "+cause.Error(), "unpack it"
	}
	return refusal.New(refusal.Fault{File: src.Name, Rule: rule, Remedy: remedy})
}

func openZip(src Source) (*zip.Reader, error) {
	data := &indexReader{ReaderAt: src.Data, left: maxZipIndexBytes}
	archive, err := zip.NewReader(data, src.Size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, err
	}
	data.done = true
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	return archive, nil
}

// indexReader limits what is read of a zip until its list of files is done.
type indexReader struct {
	io.ReaderAt
	left int
	done bool
}

func (r *indexReader) ReadAt(p []byte, offset int64) (int, error) {
	if r.left -= len(p); r.left < 0 && !r.done {
		return 0, errLongIndex
	}
	return r.ReaderAt.ReadAt(p, offset)
}
