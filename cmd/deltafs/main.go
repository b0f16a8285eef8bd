// Deltafs mounts Delta Lake tables as directories, and reads, writes and
// maintains them from the command line. Run "deltafs help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/internal/printable"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	paceCollector()
	ctx, s := watchSignals(), &streams{os.Stdin, os.Stdout, os.Stderr}
	if call, ok := parseHelperCall(os.Args); ok {
		os.Exit(call.run(ctx, s))
	}
	os.Exit(run(ctx, s, os.Args[1:]))
}

// streams are a command's standard files. Data goes to out, and messages to err.
type streams struct {
	in       io.Reader
	out, err io.Writer
}

// say writes a message for the user.
func (s *streams) say(format string, args ...any) {
	fmt.Fprintln(s.err, printable.Text(fmt.Sprintf(format, args...)))
}

// usageError is a mistake on the command line.
type usageError string

func (e usageError) Error() string { return string(e) }

func usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

// run runs a command line and returns its exit status.
func run(ctx context.Context, s *streams, args []string) int {
	if len(args) == 0 {
		writeOverview(s.err)
		return exitUsage
	}
	name := args[0]
	switch name {
	case "-h", "--help":
		name = "help"
	case "--version":
		name = "version"
	}
	c, err := findCommand(name)
	if err != nil {
		s.say("deltafs: %v\nRun 'deltafs help' for the commands.", errorText(err))
		return exitUsage
	}
	err = c.run(ctx, s, args[1:])
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, pflag.ErrHelp):
		c.writeHelp(s.out)
		return 0
	case misused:
		s.say("deltafs %s: %v\nUsage: %s\nRun 'deltafs %[1]s --help' for more.", c.name, errorText(err), c.synopsis())
		return exitUsage
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		s.say("deltafs %s: interrupted", c.name)
	default:
		s.say("deltafs %s: %v", c.name, errorText(err))
	}
	return exitFailure
}
