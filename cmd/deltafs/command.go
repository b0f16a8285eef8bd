package main

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/pflag"
)

// A command's definition is the source of its parsing, its help, the shell
// completions and the manual page.
type command struct {
	name string
	// operands is as help shows it: [X] is optional, and X... repeats.
	operands string
	summary  string
	details  string
	examples []string
	// define declares the flags, and returns what runs once they are parsed.
	define func(*pflag.FlagSet) action
}

type action func(ctx context.Context, s *streams, operands []string) error

func commands() []command {
	return []command{
		mountCommand(), unmountCommand(), demoCommand(),
		createCommand(), appendCommand(), catCommand(), historyCommand(), describeCommand(),
		deleteCommand(), updateCommand(), restoreCommand(), tagCommand(), alterCommand(),
		optimizeCommand(), vacuumCommand(), checkpointCommand(), verifyCommand(), convertCommand(), cloneCommand(),
		versionCommand(), completionCommand(), helpCommand(),
	}
}

func commandNames() []string {
	var names []string
	for _, c := range commands() {
		names = append(names, c.name)
	}
	return names
}

func findCommand(name string) (command, error) {
	for _, c := range commands() {
		if c.name == name {
			return c, nil
		}
	}
	return command{}, usagef("unknown command %q%s", name, suggest(name, "", commandNames()))
}

func (c command) flags() (*pflag.FlagSet, action) {
	flags := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(io.Discard)
	flags.Usage = func() {}
	return flags, c.define(flags)
}

func (c command) flagList() []*pflag.Flag {
	var list []*pflag.Flag
	flags, _ := c.flags()
	flags.VisitAll(func(f *pflag.Flag) { list = append(list, f) })
	return list
}

func (c command) flagNames() []string {
	var names []string
	for _, f := range c.flagList() {
		names = append(names, f.Name)
	}
	return names
}

func (c command) run(ctx context.Context, s *streams, args []string) error {
	flags, act := c.flags()
	if err := flags.Parse(args); errors.Is(err, pflag.ErrHelp) {
		return err
	} else if err != nil {
		return usagef("%v%s", err, c.suggestFlag(err))
	}
	if err := c.checkOperands(flags.Args()); err != nil {
		return err
	}
	return act(ctx, s, flags.Args())
}

func (c command) suggestFlag(err error) string {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return ""
	}
	typed := unknown.GetSpecifiedName()
	if group := unknown.GetSpecifiedShortnames(); group != "" { // as in -where
		typed = group
	}
	return suggest(typed, "--", c.flagNames())
}

func (c command) checkOperands(given []string) error {
	wanted := strings.Fields(c.operands)
	switch {
	case len(given) < len(wanted) && wanted[len(given)][0] != '[':
		return usagef("%s is missing", wanted[len(given)])
	case len(given) > len(wanted) && !strings.Contains(c.operands, "..."):
		return usagef("unexpected argument %q", given[len(wanted)])
	}
	return nil
}

// exclusive refuses more than one of the named flags.
func exclusive(flags *pflag.FlagSet, names ...string) error {
	first := ""
	for _, name := range names {
		if flags.Changed(name) && first != "" {
			return usagef("--%s and --%s exclude each other", first, name)
		} else if flags.Changed(name) {
			first = name
		}
	}
	return nil
}
