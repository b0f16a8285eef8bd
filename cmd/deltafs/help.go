package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/pflag"
)

const (
	tagline   = "mount Delta Lake tables as directories"
	helpWidth = 100
	overview  = `A TABLE is a path, an s3://, abfss://, az://, gs:// or uc:// URL, or a table's directory inside a mount.
Data goes to standard output, and messages to standard error. The exit status is 0 for success, 1 for failure and 2 for
bad usage.`
)

// version is set by the linker in a release.
var version string

func helpCommand() command {
	return command{
		name: "help", operands: "[COMMAND]", summary: "Describe a command",
		examples: []string{"deltafs help mount", "deltafs help --man | man -l -"},
		define: func(flags *pflag.FlagSet) action {
			man := flags.Bool("man", false, "print the manual page, in roff")
			return func(_ context.Context, s *streams, operands []string) error {
				switch {
				case *man:
					writeManual(s.out)
				case len(operands) == 0:
					writeOverview(s.out)
				default:
					c, err := findCommand(operands[0])
					if err != nil {
						return err
					}
					c.writeHelp(s.out)
				}
				return nil
			}
		},
	}
}

func versionCommand() command {
	return command{
		name: "version", summary: "Print the version of deltafs", examples: []string{"deltafs version"},
		define: func(flags *pflag.FlagSet) action {
			asJSON := jsonFlag(flags)
			return func(_ context.Context, s *streams, _ []string) error {
				platform := runtime.GOOS + "/" + runtime.GOARCH
				if *asJSON {
					return s.writeJSON(map[string]string{"version": release(), "go": runtime.Version(), "platform": platform})
				}
				_, err := fmt.Fprintf(s.out, "deltafs %s (%s, %s)\n", release(), runtime.Version(), platform)
				return err
			}
		},
	}
}

func release() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return strings.Trim(info.Main.Version, "()")
	}
	return version
}

func writeOverview(w io.Writer) {
	fmt.Fprintf(w, "deltafs: %s\n\nUsage: deltafs COMMAND [flags] [arguments]\n\nCommands:\n", tagline)
	for _, c := range commands() {
		fmt.Fprintf(w, "  %-12s%s\n", c.name, c.summary)
	}
	fmt.Fprintf(w, "\n%s\n\nStart with 'deltafs demo'. 'deltafs COMMAND --help' gives flags and examples.\n", overview)
}

func (c command) synopsis() string {
	return strings.TrimSpace("deltafs " + c.name + " [flags] " + c.operands)
}

func (c command) writeHelp(w io.Writer) {
	fmt.Fprintf(w, "%s.\n\nUsage: %s\n", c.summary, c.synopsis())
	if c.details != "" {
		fmt.Fprintf(w, "\n%s\n", c.details)
	}
	fmt.Fprintf(w, "\nExamples:\n  %s\n", strings.Join(c.examples, "\n  "))
	if flags, _ := c.flags(); flags.HasAvailableFlags() {
		fmt.Fprintf(w, "\nFlags:\n%s", flags.FlagUsagesWrapped(helpWidth))
	}
}
