package telemetry

import (
	"os"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
)

// clockTicks is the unit of CPU times in /proc, per second. Linux fixes it on every architecture in use.
const clockTicks = 100

var (
	// relays pass requests to a server that is not their descendant. Names are cut to 15 bytes, as in /proc.
	relays = []string{
		"docker", "docker-compose", "docker-proxy", "podman", "nerdctl", "kubectl", "rootlesskit", "rootlessport",
		"slirp4netns", "pasta", "pasta.avx2", "ssh", "sshd", "sshd-session", "socat", "srun", "systemctl", "systemd",
		"nginx", "haproxy", "envoy", "caddy", "traefik",
	}
	// wrappers only start other programs.
	wrappers = []string{"sh", "bash", "dash", "zsh", "sudo", "env", "timeout", "tee", "sleep"}
)

// processTree is one survey of the server's processes. It does not change once published.
type processTree struct {
	members   map[int]bool // empty if the server has ended or is behind a relay
	outsiders map[int]bool // every other visible process
	relay     string
	gpus      map[string]map[string]float64 // by address, the values to add to that GPU's readings
}

func processStat(proc procfs.FS, pid int) (procfs.ProcStat, bool) {
	process, err := proc.Proc(pid)
	if err != nil {
		return procfs.ProcStat{}, false
	}
	stat, err := process.Stat()
	return stat, err == nil
}

// walkTree finds root, its process group and their descendants. A process never joins those
// after it was seen outside, so known outsiders are not read again.
func walkTree(proc procfs.FS, root int, knownOutsiders map[int]bool) *processTree {
	tree := &processTree{members: map[int]bool{}, outsiders: map[int]bool{}, gpus: map[string]map[string]float64{}}
	processes, _ := proc.AllProcs() // with none, the tree is empty
	children := map[int][]procfs.ProcStat{}
	var queue []procfs.ProcStat
	for _, process := range processes {
		tree.outsiders[process.PID] = true
		if knownOutsiders[process.PID] {
			continue
		}
		stat, err := process.Stat()
		if err != nil {
			delete(tree.outsiders, process.PID)
		} else if stat.PID == root || stat.PGRP == root {
			queue = append(queue, stat)
		} else {
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	var serves bool
	for ; len(queue) > 0; queue = queue[1:] {
		member := queue[0]
		queue = append(queue, children[member.PID]...)
		tree.members[member.PID] = true
		delete(tree.outsiders, member.PID)
		if slices.Contains(relays, member.Comm) {
			tree.relay = member.Comm
		} else if !slices.Contains(wrappers, member.Comm) {
			serves = true
		}
	}
	if serves {
		tree.relay = ""
	} else if tree.relay != "" {
		clear(tree.members)
	}
	return tree
}

// family is root and then its descendants, without the rest of its process group, such as a pipeline's other programs.
func family(proc procfs.FS, root int) []int {
	if root == 0 {
		return nil
	}
	pids, members := []int{root}, walkTree(proc, root, nil).members
	for parent := 0; parent < len(pids); parent++ {
		for member := range members {
			if stat, ok := processStat(proc, member); ok && stat.PPID == pids[parent] {
				pids = append(pids, member)
			}
		}
	}
	return pids
}

// findListener is the pid of the server on a TCP port, or 0. Of forked processes that share the
// socket it is the eldest; unrelated ones, on different addresses, cannot be told apart.
func findListener(proc procfs.FS, port int) int {
	sockets := listeningSockets(proc, port)
	if len(sockets) == 0 {
		return 0
	}
	processes, _ := proc.AllProcs()
	holders := map[int]procfs.ProcStat{}
	for _, process := range processes {
		targets, _ := process.FileDescriptorTargets() // another user's are forbidden
		if slices.ContainsFunc(targets, func(target string) bool { return sockets[target] }) {
			if stat, err := process.Stat(); err == nil {
				holders[process.PID] = stat
			}
		}
	}
	var eldest []procfs.ProcStat
	for _, stat := range holders {
		if _, inherited := holders[stat.PPID]; !inherited {
			eldest = append(eldest, stat)
		}
	}
	if len(eldest) != 1 || eldest[0].PID == os.Getpid() || slices.Contains(relays, eldest[0].Comm) {
		return 0
	}
	return eldest[0].PID
}

// listeningSockets spells the sockets as the links in a process's fd folder do.
func listeningSockets(proc procfs.FS, port int) map[string]bool {
	const listenState = 0x0a
	// Either family may be switched off. procfs prefers netlink, which cannot be given another root.
	v4, _ := proc.NetTCP()  //nolint:staticcheck
	v6, _ := proc.NetTCP6() //nolint:staticcheck
	sockets := map[string]bool{}
	for _, socket := range append(v4, v6...) {
		if socket.St == listenState && int(socket.LocalPort) == port {
			sockets["socket:["+strconv.FormatUint(socket.Inode, 10)+"]"] = true
		}
	}
	return sockets
}
