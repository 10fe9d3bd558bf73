package telemetry

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// runLines passes each line that a program prints to take, until it ends or ctx does.
// The program does not outlive this process, even if that is killed.
func runLines(ctx context.Context, program string, args []string, take func(line string)) error {
	output, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }() // nothing was written
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = input, input, childAttributes()
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // it may be a wrapper script
	ended := make(chan error, 1)
	go func() {
		// The kernel kills the child when the thread that started it ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		_ = input.Close() // the child has its own copy
		if err == nil {
			err = cmd.Wait()
		}
		ended <- err
	}()
	defer context.AfterFunc(ctx, func() { _ = output.Close() })()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		take(lines.Text())
	}
	_ = output.Close() // a program that is still printing gets SIGPIPE
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	select {
	case <-ended:
	case <-time.After(lastWait): // a program that is stuck in a driver cannot be killed
	}
	return ctx.Err()
}
