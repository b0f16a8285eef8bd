package procs

import (
	"os"
	"os/user"
	"strconv"
)

// UserName returns the name of a user, or the number if the system has no name for it.
func UserName(uid uint32) string {
	id := strconv.FormatUint(uint64(uid), 10)
	if found, err := user.LookupId(id); err == nil {
		return found.Username
	}
	return id
}

// OwnUserName is the UserName of the user as whom this process runs.
func OwnUserName() string { return UserName(uint32(os.Geteuid())) }
