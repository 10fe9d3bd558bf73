//go:build !linux

package telemetry

import "syscall"

// Without a parent-death signal, an orphaned query ends by SIGPIPE at its next row.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
