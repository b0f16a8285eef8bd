package main

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// genericOptions are for mount(8) itself, or ask for what a mount does anyway.
var genericOptions = []string{
	"", "defaults", "rw", "auto", "noauto", "user", "users", "nouser", "owner", "nofail", "_netdev", "comment",
	"dev", "nodev", "suid", "nosuid", "exec", "noexec", "atime", "noatime", "relatime", "nodiratime", "async",
}

// mountHelperArgs returns a process's arguments, translating mount(8)'s call of
// a helper, "SOURCE MOUNTPOINT [-nsv] -o OPTIONS [-t TYPE]", to a mount command.
func mountHelperArgs(argv []string) []string {
	args := argv[1:]
	asHelper := strings.HasPrefix(filepath.Base(argv[0]), "mount.")
	viaFuse := len(args) == 4 && args[2] == "-o" && !slices.Contains(commandNames(), args[0])
	if len(args) < 2 || !asHelper && !viaFuse {
		return args
	}
	if slices.Contains(args[2:], "-f") { // mount --fake
		return []string{"version"}
	}
	translated := []string{"mount", "--daemon"}
	if i := slices.Index(args, "-o"); i >= 2 && i+1 < len(args) {
		translated = append(translated, args[i:i+2]...)
	}
	return append(translated, "--", args[0], args[1])
}

// applyMountOptions sets the flags that fstab options name.
func applyMountOptions(flags *pflag.FlagSet, options []string) error {
	for _, option := range options {
		name, value, hasValue := strings.Cut(option, "=")
		if slices.Contains(genericOptions, name) || strings.HasPrefix(strings.ToLower(name), "x-") {
			continue
		}
		if name = strings.ReplaceAll(name, "_", "-"); name == "ro" {
			name = "read-only"
		}
		flag := flags.Lookup(name)
		switch {
		case flag == nil:
			return usagef("unknown mount option %q%s", option, suggest(name, "", mountCommand().flagNames()))
		case !hasValue && takesValue(flag):
			return usagef("mount option %q needs a value", option)
		case !hasValue:
			value = flag.NoOptDefVal
		}
		if err := flags.Set(name, value); err != nil {
			return usagef("mount option %q: %v", option, err)
		}
	}
	return nil
}
