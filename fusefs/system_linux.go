package fusefs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// readAheadKiB replaces the kernel's 128, where we are allowed to.
const readAheadKiB = 1024

func mounts() []mountInfo {
	list, _ := os.ReadFile("/proc/self/mountinfo")
	return parseMounts(string(list))
}

func parseMounts(list string) []mountInfo {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\043`, "#", `\134`, `\`).Replace
	var all []mountInfo
	for line := range strings.Lines(list) {
		fields := strings.Split(line, " ")
		dash := slices.Index(fields, "-") // ends a varying number of fields
		if dash < 6 || len(fields) < dash+4 {
			continue
		}
		var major, minor uint32
		if _, err := fmt.Sscanf(fields[2], "%d:%d", &major, &minor); err != nil {
			continue
		}
		all = append(all, mountInfo{
			point: unescape(fields[4]), root: unescape(fields[3]), source: unescape(fields[dash+2]),
			device: unix.Mkdev(major, minor), ours: fields[dash+1] == "fuse."+fsType,
			trusted: slices.ContainsFunc(strings.Split(strings.TrimSpace(fields[dash+3]), ","), func(option string) bool {
				return option == "user_id=0" || option == "user_id="+strconv.Itoa(os.Getuid())
			}),
		})
	}
	return all
}

// detach takes a mount out of the tree, even if it is busy.
func detach(point string) error {
	err := unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	if errors.Is(err, unix.EPERM) {
		var helper string
		var output []byte
		if helper, err = fusermount(); err == nil {
			cmd := exec.Command(helper, "-u", "-z", "--", point)
			cmd.SysProcAttr = &unix.SysProcAttr{Setpgid: true} // out of reach of a further Ctrl-C
			if output, err = cmd.CombinedOutput(); err != nil {
				err = fmt.Errorf("%s: %w", bytes.TrimSpace(output), err)
			}
		}
	}
	if err != nil {
		return fmt.Errorf("unmount %s: %w", point, err)
	}
	return nil
}

// end unmounts. Root cuts a busy mount off after a pause; others can only detach it.
func (m mountInfo) end(pause time.Duration) error {
	err := unix.Unmount(m.point, unix.UMOUNT_NOFOLLOW)
	if errors.Is(err, unix.EBUSY) {
		time.Sleep(pause)
		err = unix.Unmount(m.point, unix.MNT_FORCE|unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	}
	if err != nil {
		return detach(m.point)
	}
	return nil
}

// abort cuts a detached mount off from those who still use it. Where the control
// file is missing, the end of the process does that.
func (m mountInfo) abort() {
	if m.ours {
		writeControl(fmt.Sprintf("/sys/fs/fuse/connections/%d/abort", unix.Minor(m.device)), 1)
	}
}

func (m mountInfo) raiseReadAhead() {
	if m.ours {
		writeControl(fmt.Sprintf("/sys/class/bdi/%d:%d/read_ahead_kb", unix.Major(m.device), unix.Minor(m.device)), readAheadKiB)
	}
}

// writeControl sets one of the kernel's controls of our mount, if we may.
func writeControl(name string, value int) {
	if f, err := os.OpenFile(name, os.O_WRONLY, 0); err == nil {
		_, _ = f.WriteString(strconv.Itoa(value))
		f.Close()
	}
}

func fusermount() (path string, err error) {
	for _, name := range []string{"fusermount3", "/bin/fusermount3", "fusermount", "/bin/fusermount"} {
		if path, err = exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("fusermount3 is not installed")
}

// explainMountFailure says how to get FUSE, if that is what is missing.
func explainMountFailure(point string, cause error) error {
	var advice string
	_, helperErr := fusermount()
	switch deviceErr := unix.Access("/dev/fuse", unix.R_OK|unix.W_OK); {
	case errors.Is(deviceErr, fs.ErrNotExist):
		advice = "FUSE is missing: there is no /dev/fuse. Install fuse3 and run \"modprobe fuse\"; " +
			"a container needs --device /dev/fuse --cap-add SYS_ADMIN"
	case helperErr != nil:
		advice = "FUSE is missing: there is no fusermount3. Install it with \"apt install fuse3\" or \"dnf install fuse3\""
	case deviceErr != nil:
		advice = "this user may not open /dev/fuse, which is normally mode 0666"
	default:
		advice = "the mount point must be writable, --allow-other needs user_allow_other in /etc/fuse.conf, " +
			"and a container needs --cap-add SYS_ADMIN"
	}
	return fmt.Errorf("mount %s: %s (%s)", point, advice, strings.TrimSpace(cause.Error()))
}

// registerBacking lets the kernel read a file itself, and returns its id for it, or 0.
func (fs *filesystem) registerBacking(file *os.File) int32 {
	if fs.noPassthrough.Load() {
		return 0
	}
	id, code := fs.server.RegisterBackingFd(&fuse.BackingMap{Fd: int32(file.Fd())})
	switch code {
	case 0:
		return id
	case unix.EPERM, unix.ENOTTY, unix.EOPNOTSUPP: // not root, or an older kernel
		fs.noPassthrough.Store(true)
		fs.logger.Debug("reading without passthrough", "cause", code)
	}
	return 0
}

func (fs *filesystem) unregisterBacking(id int32) {
	_ = fs.server.UnregisterBackingFd(id) // fails only once the connection has taken all ids with it
}
