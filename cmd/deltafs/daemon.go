package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/deltafs/deltafs/internal/spool"
	"github.com/deltafs/deltafs/internal/storage/local"
)

const (
	// daemonEnv marks the background copy of the process, whose descriptor
	// reportFD is a pipe to the copy that waits in the foreground.
	daemonEnv   = "DELTAFS_DAEMON_CHILD"
	reportFD    = 3
	readyReport = "ready"
	// maxLogSize is the size at which a new daemon sets the default log aside.
	maxLogSize = 16 << 20
)

// parentPipe is nil unless this process is the background copy.
var parentPipe = sync.OnceValue(func() *os.File {
	if os.Getenv(daemonEnv) == "" {
		return nil
	}
	syscall.CloseOnExec(reportFD)
	return os.NewFile(reportFD, "parent")
})

func isDaemon() bool { return parentPipe() != nil }

// tellParent reports that the mount is ready, or why not. Only the first report is delivered.
func tellParent(failure error) {
	if !isDaemon() {
		return
	}
	report := readyReport
	if failure != nil {
		report = failure.Error()
	}
	_, _ = io.WriteString(parentPipe(), report)
	_ = parentPipe().Close()
}

// daemonLog returns the file to which a daemon logs.
func (m *mountFlags) daemonLog() string {
	if m.logFile != "" {
		return m.logFile
	}
	stateDir, err := spool.StateDir(m.opts.StateDir)
	if err != nil {
		return os.DevNull // a read-only mount needs none, and any other reports this
	}
	path := filepath.Join(stateDir, "mount.log")
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogSize {
		_ = os.Rename(path, path+".old")
	}
	return path
}

// openLog refuses a file that the mount would hide.
func openLog(path, mountpoint string) (*os.File, error) {
	resolved, _ := local.Canonical(path)
	if point, err := local.Canonical(mountpoint); err == nil && local.Within(point, resolved) {
		return nil, fmt.Errorf("the log %s may not lie inside the mount point %s: see --log-file and --state-dir", path, mountpoint)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("log file: %w", err)
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// credentialFiles are the variables that name files which the clouds' libraries read again to renew credentials.
var credentialFiles = strings.Fields(`AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE AWS_CA_BUNDLE
	AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE AZURE_CLIENT_CERTIFICATE_PATH AZURE_FEDERATED_TOKEN_FILE AZURE_CONFIG_DIR
	GOOGLE_APPLICATION_CREDENTIALS`)

// daemonEnviron makes the paths of credentialFiles absolute, since the daemon leaves its working directory.
func daemonEnviron() []string {
	env := append(os.Environ(), daemonEnv+"=1")
	for _, name := range credentialFiles {
		if path := os.Getenv(name); path != "" && !filepath.IsAbs(path) {
			if dir, err := os.Getwd(); err == nil {
				env = append(env, name+"="+dir+"/"+path) // the last value counts
			}
		}
	}
	return env
}

// startDaemon runs this command line again in its own session, and waits for its report.
func startDaemon(ctx context.Context, logPath, mountpoint string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := openLog(logPath, mountpoint)
	if err != nil {
		return err
	}
	defer log.Close()
	reports, childEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reports.Close()

	args := os.Args[1:]
	if call, ok := parseHelperCall(os.Args); ok {
		args = call.args()
	}
	child := exec.Command(self, args...)
	child.Env = daemonEnviron()
	child.Stderr = log
	child.ExtraFiles = []*os.File{childEnd}
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(child.Start(), childEnd.Close()); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = child.Process.Signal(syscall.SIGTERM) })()

	switch report, _ := io.ReadAll(reports); string(report) {
	case readyReport:
		return nil
	case "":
		return fmt.Errorf("the daemon ended before the mount was ready (%w): see %s", child.Wait(), logPath)
	default:
		_ = child.Wait()
		return errors.New(string(report))
	}
}
