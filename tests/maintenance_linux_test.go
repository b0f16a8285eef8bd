package tests

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// terminal is a pseudo-terminal, and all that it has shown.
type terminal struct {
	keyboard, device *os.File
	closed           chan struct{}
	mu               sync.Mutex
	screen           strings.Builder
}

func openTerminal(t *testing.T) *terminal {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() { master.Close() })
	must(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	must(t, err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	term := &terminal{keyboard: master, device: device, closed: make(chan struct{})}
	go func() { // ends when the last process closes the device
		defer close(term.closed)
		for buf := make([]byte, 4096); ; {
			n, err := master.Read(buf)
			if err != nil {
				return
			}
			term.mu.Lock()
			term.screen.Write(buf[:n])
			term.mu.Unlock()
		}
	}()
	return term
}

func (term *terminal) text() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.String()
}

var progressBar = regexp.MustCompile(`ing +\d+% \|`)

// interruptAtTheBar runs a command on a terminal, and types Ctrl-C once it draws
// a progress bar. The command runs in short turns, which makes it long on any machine.
func (e *env) interruptAtTheBar(command string) (screen string, status int) {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	term := openTerminal(e.t)
	cmd := e.command(ctx, "bash", "-c", "exec "+command)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = term.device, term.device, term.device
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	err := cmd.Start()
	term.device.Close()
	must(e.t, err)
	for running := true; running; {
		time.Sleep(2 * time.Millisecond)
		_ = cmd.Process.Signal(syscall.SIGSTOP)
		select {
		case <-term.closed:
			running = false
		case <-time.After(30 * time.Millisecond):
			if progressBar.MatchString(term.text()) {
				_, _ = term.keyboard.WriteString("\x03")
				eventually(e.t, "the terminal echoes Ctrl-C", func() bool { return strings.Contains(term.text(), "^C") })
				running = false
			}
		}
		_ = cmd.Process.Signal(syscall.SIGCONT)
	}
	_ = cmd.Wait()
	<-term.closed
	return term.text(), cmd.ProcessState.ExitCode()
}

func TestLongCommandsShowProgressAndCtrlCLeavesTheTableAsItWas(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.makeOrders(8, 20000, "--property delta.enableChangeDataFeed=true")
	e.write("more.csv", ordersCSV(0, 160000, "shipped"))
	e.mount()
	for i, arguments := range []string{
		"append $t more.csv", "append $t --overwrite more.csv", "append $t --upsert id more.csv",
		"delete $t --where paid", "update $t --set quantity=0 --where paid", "optimize $t", "optimize $t --zorder-by customer,price",
	} {
		// On a busy machine a turn can be long enough to finish. Then another copy is tried.
		for attempt := 0; ; attempt++ {
			name := fmt.Sprintf("t%d-%d", i, attempt)
			e.sh(`cp -r src/orders src/` + name)
			screen, status := e.interruptAtTheBar("deltafs " + strings.Replace(arguments, "$t", "mnt/"+name, 1))
			if status == 0 && attempt < 8 {
				continue
			}
			if status != 1 || !progressBar.MatchString(screen) || !strings.Contains(screen, "interrupted") {
				t.Fatalf("%s: exit status %d, after %q", arguments, status, screen)
			}
			e.want(`diff <(cd src/orders; find . -type f | sort) <(cd src/` + name + `; find . -type f | sort) || true`)
			break
		}
	}
	e.want(`deltafs optimize mnt/orders --zorder-by customer 2>&1 | cut -d';' -f1`, "committed version 9") // no bar in a pipe
}
