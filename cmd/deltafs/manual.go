package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"
)

var roffEscaper = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n.", "\n\\&.", "\n\n", "\n.PP\n")

// writeManual writes deltafs(1) from the definitions of the commands.
func writeManual(w io.Writer) {
	roff := roffEscaper.Replace
	fmt.Fprintf(w, ".TH DELTAFS 1 \"\" \"deltafs %s\" \"User Commands\"\n.SH NAME\ndeltafs \\- %s\n", release(), tagline)
	fmt.Fprintf(w, ".SH SYNOPSIS\n.B deltafs\nCOMMAND [flags] [arguments]\n.SH DESCRIPTION\n%s\n.SH COMMANDS\n", roff(overview))
	for _, c := range commands() {
		fmt.Fprintf(w, ".SS %s\n%s\n", roff(c.synopsis()), roff(strings.TrimSpace(c.summary+".\n"+c.details)))
		fmt.Fprintf(w, ".PP\n.RS\n.nf\n%s\n.fi\n.RE\n", roff(strings.Join(c.examples, "\n")))
		for _, f := range c.flagList() {
			value, usage := pflag.UnquoteUsage(f)
			fmt.Fprintf(w, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff("--"+f.Name), roff(value), roff(usage))
		}
	}
	fmt.Fprint(w, ".SH SEE ALSO\n.BR fusermount3 (1),\n.BR mount.fuse3 (8)\n")
}
