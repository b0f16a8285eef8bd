package fusefs

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/deltafs/deltafs/internal/printable"
)

// access is a directory's permissions and owner.
type access struct {
	perm  uint32
	owner owner
}

func (a access) String() string { return fmt.Sprintf("%04o:%d:%d", a.perm, a.owner.uid, a.owner.gid) }

func (a access) dirAttributes(modTime time.Time, ttl time.Duration) attributes {
	return attributes{mode: syscall.S_IFDIR | a.perm, modTime: modTime, owner: &a.owner, ttl: ttl}
}

// access returns who may enter the directory. Where others may use the mount,
// that is who may enter it on disk.
func (d sourceDir) access() access {
	if d.fs.opts.AllowOther && !d.fs.source.Remote() {
		info, err := os.Stat(filepath.FromSlash(d.Location()))
		if err != nil {
			return access{0o700, d.fs.user}
		}
		st := info.Sys().(*syscall.Stat_t)
		a := access{uint32(info.Mode().Perm()), owner{st.Uid, st.Gid}}
		if info.Mode()&fs.ModeSticky != 0 {
			a.perm |= syscall.S_ISVTX
		}
		return a
	}
	return access{0o755, d.fs.user}
}

// dropAccess returns the permissions of incoming/.
func (d sourceDir) dropAccess() access {
	if chosen, ok := d.fs.chosenAccess.Load(d.Dir); ok {
		return chosen.(access)
	}
	return d.fs.pinned.over(d.access())
}

// setDropAccess carries out a chmod or chown of incoming/. It logs each, since
// "rsync -a" makes them unasked, and can lock other senders out.
func (d sourceDir) setDropAccess(old, chosen access) {
	table := printable.Line(d.Location())
	if d.fs.opts.IncomingAccess != "" {
		d.fs.logger.Info("incoming/ keeps its pinned access", "table", table, "access", old, "ignored", chosen)
		return
	}
	d.fs.logger.Warn("the access to incoming/ has changed; if rsync -a did this, use rsync -rt, or mount with --incoming-access",
		"table", table, "from", old, "to", chosen)
	d.fs.chosenAccess.Store(d.Dir, chosen)
}

// pinnedAccess is a parsed Options.IncomingAccess. A nil part follows the table's directory.
type pinnedAccess struct{ perm, uid, gid *uint32 }

func (p pinnedAccess) over(a access) access {
	for part, pinned := range map[*uint32]*uint32{&a.perm: p.perm, &a.owner.uid: p.uid, &a.owner.gid: p.gid} {
		if pinned != nil {
			*part = *pinned
		}
	}
	return a
}

func parsePinnedAccess(text string) (p pinnedAccess, err error) {
	if text == "" || text == "source" {
		return p, nil
	}
	mode, rest, _ := strings.Cut(text, ":")
	userName, groupName, _ := strings.Cut(rest, ":")
	perm, err := strconv.ParseUint(mode, 8, 12)
	if err != nil {
		return p, fmt.Errorf(`the access to incoming/ is %q: give "source", or MODE[:USER[:GROUP]] such as 0770:root:senders`, text)
	}
	p.perm = new(uint32(perm))
	if found, err := user.Lookup(userName); err == nil {
		userName = found.Uid
	}
	if found, err := user.LookupGroup(groupName); err == nil {
		groupName = found.Gid
	}
	if p.uid, err = parseID("user", userName); err == nil {
		p.gid, err = parseID("group", groupName)
	}
	return p, err
}

func parseID(kind, text string) (*uint32, error) {
	if text == "" {
		return nil, nil
	}
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return nil, fmt.Errorf("the access to incoming/ names an unknown %s, %q: give its number", kind, text)
	}
	return new(uint32(id)), nil
}
