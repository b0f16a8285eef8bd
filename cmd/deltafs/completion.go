package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"
)

func completionCommand() command {
	return command{
		name: "completion", operands: "SHELL", summary: "Print the completion script for bash, zsh or fish",
		examples: []string{
			"source <(deltafs completion bash)",
			"deltafs completion fish > ~/.config/fish/completions/deltafs.fish",
		},
		define: func(*pflag.FlagSet) action {
			return func(_ context.Context, s *streams, operands []string) error {
				write := map[string]func(io.Writer){"bash": completeBash, "zsh": completeZsh, "fish": completeFish}[operands[0]]
				if write == nil {
					return usagef("SHELL is bash, zsh or fish, not %q", operands[0])
				}
				write(s.out)
				return nil
			}
		},
	}
}

// choicesOf returns the values that a flag allows, if they are few.
func choicesOf(f *pflag.Flag) string {
	if c, ok := f.Value.(*choice); ok {
		return strings.Join(c.allowed, " ")
	}
	return ""
}

func takesValue(f *pflag.Flag) bool { return f.NoOptDefVal == "" }

func completeBash(w io.Writer) {
	fmt.Fprintf(w, `_deltafs() {
	local word=${COMP_WORDS[COMP_CWORD]} words=
	if [ "$COMP_CWORD" = 1 ]; then words=%q; fi
	case "${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD-1]} $word" in
`, strings.Join(commandNames(), " "))
	for _, c := range commands() {
		names := "--help"
		for _, f := range c.flagList() {
			names += " --" + f.Name
			if choices := choicesOf(f); choices != "" {
				fmt.Fprintf(w, "\t\"%s --%s \"*) words=%q ;;\n", c.name, f.Name, choices)
			}
		}
		fmt.Fprintf(w, "\t\"%s \"*\" -\"*) [[ $word = -* ]] && words=%q ;;\n", c.name, names)
	}
	fmt.Fprint(w, `	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _deltafs deltafs
`)
}

func completeZsh(w io.Writer) {
	quote := strings.NewReplacer("'", `'\''`, "[", `\[`, "]", `\]`, ":", `\:`).Replace
	fmt.Fprint(w, "#compdef deltafs\n_deltafs() {\n\tlocal -a names=(\n")
	for _, c := range commands() {
		fmt.Fprintf(w, "\t\t'%s:%s'\n", c.name, quote(c.summary))
	}
	fmt.Fprint(w, "\t)\n\tif (( CURRENT == 2 )); then _describe command names; return; fi\n")
	fmt.Fprint(w, "\tshift words; (( CURRENT-- ))\n\tcase $words[1] in\n")
	for _, c := range commands() {
		fmt.Fprintf(w, "\t%s) _arguments", c.name)
		for _, f := range c.flagList() {
			value, usage := pflag.UnquoteUsage(f)
			switch choices := choicesOf(f); {
			case choices != "":
				fmt.Fprintf(w, " '--%s=[%s]:value:(%s)'", f.Name, quote(usage), choices)
			case takesValue(f):
				fmt.Fprintf(w, " '*--%s=[%s]:%s:_files'", f.Name, quote(usage), quote(value))
			default:
				fmt.Fprintf(w, " '--%s[%s]'", f.Name, quote(usage))
			}
		}
		fmt.Fprint(w, " '*:file:_files' ;;\n")
	}
	fmt.Fprint(w, "\tesac\n}\nif [[ $funcstack[1] = _deltafs ]]; then _deltafs \"$@\"; else compdef _deltafs deltafs; fi\n")
}

func completeFish(w io.Writer) {
	quote := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace
	for _, c := range commands() {
		fmt.Fprintf(w, "complete -c deltafs -n __fish_use_subcommand -f -a %s -d '%s'\n", c.name, quote(c.summary))
		for _, f := range c.flagList() {
			_, usage := pflag.UnquoteUsage(f)
			value := ""
			if choices := choicesOf(f); choices != "" {
				value = " -x -a '" + choices + "'"
			} else if takesValue(f) {
				value = " -r"
			}
			fmt.Fprintf(w, "complete -c deltafs -n '__fish_seen_subcommand_from %s' -l %s%s -d '%s'\n",
				c.name, f.Name, value, quote(usage))
		}
	}
}
