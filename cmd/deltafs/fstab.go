package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/fusefs"
	"github.com/deltafs/deltafs/internal/eintr"
	"github.com/deltafs/deltafs/internal/storage/local"
	"github.com/deltafs/deltafs/internal/storage/stores"
)

// The exit statuses that mount(8) expects of a helper.
const (
	exitMountUsage   = 1
	exitMountFailure = 32
)

var (
	// genericOptions are for mount(8) itself, or change nothing in a mount.
	genericOptions = strings.Fields(`defaults rw auto noauto user users nouser nousers owner noowner group nogroup nofail _netdev comment
		dev nodev suid nosuid exec atime noatime relatime norelatime strictatime nostrictatime lazytime nolazytime diratime nodiratime
		async dirsync iversion noiversion mand nomand silent loud nonempty sloppy`)
	kernelOptions  = []string{"default_permissions", "noexec"}
	selinuxOptions = []string{"context", "fscontext", "defcontext", "rootcontext"}
)

// helperCall is mount(8)'s call of a helper: "SOURCE MOUNTPOINT [-sfnv] [-N NAMESPACE] [-o OPTIONS] [-t TYPE]".
type helperCall struct {
	source, mountpoint string
	options            []string
	fake               bool
	namespace          string
}

// parseHelperCall reports whether a process's arguments come from mount(8), directly or through mount.fuse.
func parseHelperCall(argv []string) (call helperCall, ok bool) {
	args := argv[1:]
	asHelper := strings.HasPrefix(filepath.Base(argv[0]), "mount.")
	viaFuse := len(args) == 4 && args[2] == "-o" && !slices.Contains(commandNames(), args[0])
	if len(args) < 2 || !asHelper && !viaFuse {
		return call, false
	}
	call = helperCall{source: args[0], mountpoint: args[1]}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.StringArrayVarP(&call.options, "options", "o", nil, "")
	flags.BoolVarP(&call.fake, "fake", "f", false, "")
	flags.StringVarP(&call.namespace, "namespace", "N", "", "")
	sloppy := flags.BoolP("sloppy", "s", false, "")
	ok = flags.Parse(args[2:]) == nil
	if *sloppy {
		call.options = append(call.options, "sloppy")
	}
	return call, ok
}

// args returns the mount command that does what the call asks.
func (c helperCall) args() []string {
	return []string{"mount", "--daemon", "-o", strings.Join(c.options, ","), "--", c.source, c.mountpoint}
}

// run mounts, and returns the exit status for mount(8).
func (c helperCall) run(ctx context.Context, s *streams) int {
	switch {
	case c.fake:
		return 0
	case c.namespace != "":
		s.say("deltafs: mount --namespace is not supported: run mount under nsenter")
		return exitMountUsage
	case slices.Contains(splitOptions(c.options), "remount"):
		s.say("deltafs: a mount's options cannot change: unmount %s, and mount it again", c.mountpoint)
		return exitMountUsage
	case c.isMounted():
		// "mount -a" cannot see this by itself when the list of mounts spells the source another way.
		s.say("deltafs: %s is already mounted on %s, and keeps its options", c.source, c.mountpoint)
		return 0
	}
	switch run(ctx, s, c.args()) {
	case 0:
		return 0
	case exitUsage:
		return exitMountUsage
	}
	return exitMountFailure
}

// isMounted reports whether a live mount shows the source at the mount point.
func (c helperCall) isMounted() bool {
	at, ok := fusefs.Locate(c.mountpoint)
	if !ok || at.Dir != "" || eintr.Retry(func() error { return syscall.Statfs(c.mountpoint, new(syscall.Statfs_t)) }) != nil {
		return false
	}
	if stores.IsCatalog(at.Source) {
		dir, inside := stores.Below(at.Source, c.source)
		return inside && dir == ""
	}
	if scheme, rest := stores.Split(c.source); scheme != "file" && !filepath.IsAbs(at.Source) {
		if url, err := stores.ObjectURL(scheme, rest); err == nil {
			return url == strings.TrimRight(at.Source, "/")
		}
		return strings.HasSuffix(strings.TrimRight(at.Source, "/"), "://"+strings.TrimRight(rest, "/"))
	}
	source, _ := local.Canonical(strings.TrimPrefix(c.source, "file://"))
	return source == at.Source
}

// splitOptions splits lists at the commas outside double quotes, and drops the quotes.
func splitOptions(lists []string) (options []string) {
	for _, list := range lists {
		quoted := false
		for option := range strings.FieldsFuncSeq(list, func(r rune) bool {
			quoted = quoted != (r == '"')
			return r == ',' && !quoted
		}) {
			options = append(options, strings.ReplaceAll(option, `"`, ""))
		}
	}
	return options
}

// applyMountOptions sets the flags that fstab options name, and returns the options that are for the kernel.
func applyMountOptions(flags *pflag.FlagSet, lists []string) (forKernel []string, err error) {
	options := splitOptions(lists)
	for _, option := range options {
		name, value, hasValue := strings.Cut(option, "=")
		flag := flags.Lookup(strings.ReplaceAll(name, "_", "-"))
		if name == "ro" {
			flag = flags.Lookup("read-only")
		}
		switch {
		case slices.Contains(genericOptions, name) || strings.HasPrefix(strings.ToLower(name), "x-"):
		case slices.Contains(kernelOptions, option):
			forKernel = append(forKernel, option)
		case slices.Contains(selinuxOptions, name):
			if hasSELinux() { // otherwise the kernel refuses it, and mount(8) leaves it out too
				forKernel = append(forKernel, name+`="`+value+`"`)
			}
		case flag == nil && slices.Contains(options, "sloppy"):
		case flag == nil:
			return nil, usagef("unknown mount option %q%s", option, suggest(strings.ReplaceAll(name, "_", "-"), "", mountCommand().flagNames()))
		case !hasValue && takesValue(flag):
			return nil, usagef("mount option %q needs a value", option)
		default:
			if !hasValue {
				value = flag.NoOptDefVal
			}
			if err := flags.Set(flag.Name, value); err != nil {
				return nil, usagef("mount option %q: %v", option, err)
			}
		}
	}
	return forKernel, nil
}

func hasSELinux() bool {
	_, err := os.Stat("/sys/fs/selinux/enforce")
	return err == nil
}
