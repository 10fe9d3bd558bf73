package digest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/inferpair/inferpair/capture/record"
)

// patience bounds the wait for a slow or hung file system.
const patience = time.Minute

// Server is what a local server's processes and files show. What is not known is nil.
type Server struct {
	Arguments      []string // of the process that listens
	NamedFiles     []string // that those name
	Program, Model *record.Digest
	Identity       record.Identity
}

// Door is how a server is reached. One process can be another server behind each.
type Door struct {
	Port  int
	Route string // all else in a request that could choose what answers it
}

// process is what the kernel tells of one of a server's processes.
type process struct {
	arguments       []string
	environment     []string
	executable, dir string
	mapped          []string // files, each with " (deleted)" after it if it has been replaced or removed
	libraries       []string // those of them that hold code
	written         []string // files that it has open for writing
	placement       string   // what a launcher such as taskset, numactl or nice has set
	began           time.Time
}

// loadedBy is the time by which the process had begun. The kernel gives the time of booting, and so that of a start,
// in whole seconds.
func (p process) loadedBy() time.Time { return p.began.Add(2 * time.Second) }

// afterName is the arguments without the name that the program was called by.
func (p process) afterName() []string { return p.arguments[min(1, len(p.arguments)):] }

// writes reports whether a path names an output of the process, such as its log.
func (p process) writes(path string) bool { return slices.Contains(p.written, p.resolved(path)) }

func (p process) variable(name string) string {
	for _, variable := range p.environment {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// OfServer reads the server whose processes these are, the listening one first. ModelPath is what it says of its model.
func OfServer(ctx context.Context, pids []int, modelPath string, door Door) Server {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	done := make(chan Server, 1)
	go func() { done <- readServer(ctx, pids, modelPath, door) }()
	select {
	case server := <-done:
		return server
	case <-ctx.Done():
		return Server{}
	}
}

func readServer(ctx context.Context, pids []int, modelPath string, door Door) (server Server) {
	server.Identity.Process = lifeOf(pids, door)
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
		server.NamedFiles = namedFilesOf(processes[0])
		server.Identity.NamedFiles = OfNamedFiles(server.NamedFiles)
	}
	if server.Program != nil {
		server.Program.SourceRoots = rootsOf(processes, process.importRoots)
		server.Program.Sources = sourcesOf(ctx, processes, server.Program.SourceRoots, 0)
		server.Identity.Setup = setupOf(ctx, processes, server, door)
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
	if found.environment, err = proc.Environ(); err != nil {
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
	found.written, found.placement = filesWrittenBy(pid), fmt.Sprintln(stat.Nice, stat.Policy, placementOf(pid))
	mappings, err := proc.ProcMaps()
	for _, mapping := range mappings {
		found.mapped = append(found.mapped, mapping.Pathname)
		if mapping.Perms.Execute && sharedLibrary.MatchString(mapping.Pathname) {
			found.libraries = append(found.libraries, mapping.Pathname)
		}
	}
	return found, err
}

func filesWrittenBy(pid int) (paths []string) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is valid
	for _, link := range links {
		if info, err := os.Lstat(link); err == nil && info.Mode()&0o200 != 0 {
			target, _ := os.Readlink(link)
			paths = append(paths, target)
		}
	}
	return paths
}

// placementOf gives a process's cores, memory nodes and limits. What cannot be read is alike for all.
func placementOf(pid int) (placement []string) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	limits, _ := os.ReadFile(fmt.Sprintf("/proc/%d/limits", pid))
	var address, memoryPolicy string
	if maps, err := os.Open(fmt.Sprintf("/proc/%d/numa_maps", pid)); err == nil {
		_, _ = fmt.Fscan(maps, &address, &memoryPolicy) // each further line costs a walk through its pages
		maps.Close()
	}
	return append(allowed.FindAllString(string(status), -1), string(limits), memoryPolicy)
}

var allowed = regexp.MustCompile(`(?m)^(Cpus|Mems)_allowed_list:.*`)
