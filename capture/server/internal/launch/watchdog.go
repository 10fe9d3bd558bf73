package launch

import (
	"bufio"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

//go:embed watchdog.sh
var watchdogScript string

const (
	shell        = "/bin/sh"
	watchdogTick = 50 * time.Millisecond // as in watchdog.sh
)

// A watchdog is a shell that ends a server's processes when told to, or when this process dies.
type watchdog struct {
	group  int
	mark   string
	cmd    *exec.Cmd
	orders io.WriteCloser
}

// newMark makes an environment entry that a server's processes inherit even if they leave its group.
// The name is unique, so that the marks of nested runs add up.
func newMark() string { return "INFERPAIR_SERVER_" + rand.Text() + "=1" }

func startWatchdog(group int, mark string, spec Spec, log io.Writer) (*watchdog, error) {
	w := &watchdog{group: group, mark: mark}
	w.cmd = w.command("watch", spec.StopTimeout)
	w.cmd.Dir, w.cmd.Env = spec.Dir, append(w.cmd.Env, "STOP_COMMAND="+spec.StopCommand)
	w.cmd.Stderr, w.cmd.WaitDelay = log, drainTime
	var err error
	if w.orders, err = w.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	greeting, err := w.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := w.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := bufio.NewReader(greeting).ReadString('\n'); err != nil {
		return nil, errors.Join(fmt.Errorf("the watchdog shell did not start: %w", err), w.cmd.Wait())
	}
	return w, nil
}

// command keeps the script out of the arguments, where a stop command's pattern could match it.
func (w *watchdog) command(mode string, patience time.Duration) *exec.Cmd {
	ticks := (patience + watchdogTick - 1) / watchdogTick
	cmd := exec.Command(shell, "-c", `eval "$WATCHDOG"`, "sh", mode, strconv.Itoa(w.group), w.mark,
		strconv.Itoa(int(ticks)))
	cmd.Env = append(os.Environ(), "WATCHDOG="+watchdogScript)
	// A session of its own spares it from whatever is sent to this process's group or terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// seesProcesses reports whether any process of the server is left.
func (w *watchdog) seesProcesses() bool { return w.command("alive", 0).Run() == nil }

// forgetGroup says that the process group is empty.
func (w *watchdog) forgetGroup() {
	_, _ = io.WriteString(w.orders, "forget\n") // stop reports a watchdog that has died
}

func (w *watchdog) stop() error {
	_, _ = io.WriteString(w.orders, "stop\n") // Wait reports a watchdog that has died
	if err := w.cmd.Wait(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}
