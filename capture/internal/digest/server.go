package digest

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"

	"github.com/inferpair/inferpair/capture/record"
)

// patience bounds the wait for a slow or hung file system.
const patience = time.Minute

// Server is what a local server's processes and files show. What is not known is nil.
type Server struct {
	Arguments      []string // of the process that listens
	Program, Model *record.Digest
}

// process is what the kernel tells of one of a server's processes.
type process struct {
	arguments       []string
	executable, dir string
	mapped          []string // files, each with " (deleted)" after it if it has been replaced or removed
	libraries       []string // those of them that hold code
	began           time.Time
}

// OfServer reads the server whose processes these are, the listening one first. ModelPath is what it says of its model.
func OfServer(ctx context.Context, pids []int, modelPath string) Server {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	done := make(chan Server, 1)
	go func() { done <- readServer(ctx, pids, modelPath) }()
	select {
	case server := <-done:
		return server
	case <-ctx.Done():
		return Server{}
	}
}

func readServer(ctx context.Context, pids []int, modelPath string) (server Server) {
	var processes []process
	for i, pid := range pids {
		found, err := readProcess(pid)
		if i == 0 {
			server.Arguments = found.arguments
		}
		if err == nil {
			processes = append(processes, found)
		} else if i == 0 || len(found.arguments) > 0 { // a child without arguments has ended
			return server
		}
	}
	if len(processes) > 0 {
		server.Program, server.Model = of(ctx, programFiles(processes)), of(ctx, modelFiles(processes, modelPath))
	}
	return server
}

func readProcess(pid int) (found process, err error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return found, err
	}
	if found.arguments, err = proc.CmdLine(); err != nil {
		return found, err
	}
	theirs, _ := os.Stat(fmt.Sprintf("/proc/%d/root", pid))
	if ours, _ := os.Stat("/"); !os.SameFile(theirs, ours) {
		return found, fmt.Errorf("process %d has another root, so its paths name other files here", pid)
	}
	if found.executable, err = proc.Executable(); err != nil {
		return found, err
	}
	if found.dir, err = proc.Cwd(); err != nil {
		return found, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return found, err
	}
	began, err := stat.StartTime()
	if err != nil {
		return found, err
	}
	found.began = time.UnixMilli(int64(1000 * began))
	mappings, err := proc.ProcMaps()
	for _, mapping := range mappings {
		found.mapped = append(found.mapped, mapping.Pathname)
		if mapping.Perms.Execute && sharedLibrary.MatchString(mapping.Pathname) {
			found.libraries = append(found.libraries, mapping.Pathname)
		}
	}
	return found, err
}
