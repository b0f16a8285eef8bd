package fusefs

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/deltafs/deltafs/internal/printable"
	"github.com/deltafs/deltafs/internal/ways"
)

//go:embed readme.txt
var readmeTemplate string

var writableReadme = sync.OnceValue(func() string {
	var listed, unlisted string
	for _, w := range ways.Offered() {
		listed += fmt.Sprintf("    %-16s %s\n", w.Dir(), w.Readme)
		if w.Arg != "" {
			unlisted += "  incoming/" + w.Dir() + "\n"
		}
	}
	return strings.NewReplacer("{ways}\n", listed, "{unlisted ways}\n", unlisted).Replace(readmeTemplate)
})

// readOnlyReadme leaves out the lines about writing.
var readOnlyReadme = sync.OnceValue(func() string {
	return regexp.MustCompile(`(?m)^(\{|  (incoming|rejected|edit)/).*\n`).ReplaceAllString(readmeTemplate, "")
})

// readme is the text of a table's README. If the table has no incoming/, it ends with the reason.
func (d sourceDir) readme() string {
	why := "the mount is read-only"
	if d.fs.spool != nil {
		err := d.CheckWriteAccess()
		if err == nil {
			return writableReadme()
		}
		why = printable.Error(err)
	}
	return readOnlyReadme() + "\nThere is no incoming/ or edit/: " + why + "\n"
}
