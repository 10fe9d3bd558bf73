package rundir

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// Scratch makes a folder that lasts until remove is called or inferpair ends, even by SIGKILL.
func Scratch() (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp("", "inferpair-"); err != nil {
		return "", nil, err
	}
	// The read ends when the pipe closes, which the kernel does for a process that is killed.
	sweeper := exec.Command("/bin/sh", "-c", `read -r _; rm -rf -- "$1"`, "sh", dir)
	sweeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := sweeper.StdinPipe()
	if err == nil {
		err = sweeper.Start()
	}
	if err != nil {
		return "", nil, errors.Join(err, os.Remove(dir))
	}
	return dir, func() {
		_ = os.RemoveAll(dir)
		_ = pipe.Close()
		_ = sweeper.Wait()
	}, nil
}
