package telemetry

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/sysfs"
)

// addProcess writes a process that has pages resident and has used 3 s of CPU, 1 s of it in ended children.
func addProcess(tree *sysfs.Tree, pid, parent, group int, name string, pages int) {
	tree.Write(fmt.Sprintf("proc/%d/stat", pid),
		fmt.Sprintf("%d (%s) S %d %d 0 0 0 0 0 0 0 0 150 50 75 25 20 0 1 0 0 0 %d%s\n",
			pid, name, parent, group, pages, strings.Repeat(" 0", 28)))
}

func addKFDNode(tree *sysfs.Tree, node, gpuID, location int) {
	dir := fmt.Sprint("sys/class/kfd/kfd/topology/nodes/", node)
	tree.Write(dir+"/gpu_id", fmt.Sprintln(gpuID))
	tree.Write(dir+"/properties", fmt.Sprintf("simd_count 4\nlocation_id %d\ndomain 0\n", location))
}

func holdVRAM(tree *sysfs.Tree, pid, gpuID int, bytes int64) {
	tree.Write(fmt.Sprintf("sys/class/kfd/kfd/proc/%d/vram_%d", pid, gpuID), fmt.Sprintln(bytes))
}

func addDRMClient(tree *sysfs.Tree, pid, fd, client int, address, memory string) {
	tree.Write(fmt.Sprintf("proc/%d/fdinfo/%d", pid, fd),
		fmt.Sprintf("pos:\t0\ndrm-driver:\tamdgpu\ndrm-client-id:\t%d\ndrm-pdev:\t%s\n%s\n", client, address, memory))
}

func processValues(reading Reading) values {
	found := values{}
	for name, value := range reading.Values {
		if strings.Contains(name, "process") {
			found[name] = value
		}
	}
	return found
}

func TestProcessTree(t *testing.T) {
	tree := sysfs.New(t)
	addProcess(tree, 100, 1, 100, "sh", 1)
	addProcess(tree, 101, 100, 100, "a (strange) name", 10)
	addProcess(tree, 50, 101, 50, "own group", 100)
	addProcess(tree, 103, 1, 100, "orphan", 1000)
	addProcess(tree, 200, 1, 200, "stranger", 10000)
	monitor := open(t, Options{SysfsRoot: tree.Root, Interval: time.Millisecond})
	equal(t, "the descendants", family(monitor.watcher.proc, 100), []int{100, 101, 50})
	monitor.WatchProcess(100)
	page := float64(os.Getpagesize())
	equal(t, "values", awaitReading(t, monitor, record.HostDevice, nil).Values, values{hostMemory: 1111 * page, hostCPU: 12})
	monitor.WatchProcess(200)
	equal(t, "the next server's", awaitReading(t, monitor, record.HostDevice, nil).Values,
		values{hostMemory: 10000 * page, hostCPU: 3})
	monitor.WatchProcess(300)
	monitor.Sample(func(reading Reading) { t.Errorf("a server that has ended gave %v", reading) })()
}

func TestROCmProcesses(t *testing.T) {
	tree := sysfs.New(t, "mi300", "mi300", "mi300")
	addKFDNode(tree, 0, 0, 0)
	addKFDNode(tree, 1, 111, 0x300)
	addKFDNode(tree, 2, 222, 0x400)
	addKFDNode(tree, 3, 223, 0x401) // a partition
	addProcess(tree, 100, 1, 100, "vllm", 1)
	addProcess(tree, 101, 100, 100, "worker", 1)
	addProcess(tree, 200, 1, 200, "stranger", 1)
	holdVRAM(tree, 100, 111, mebi)
	holdVRAM(tree, 101, 222, 3*gibi)
	holdVRAM(tree, 101, 223, gibi)
	holdVRAM(tree, 200, 111, 5*gibi)
	holdVRAM(tree, 200, 222, 2*gibi)
	holdVRAM(tree, 201, 222, 0)
	addDRMClient(tree, 101, 5, 1, second, "drm-memory-vram:\t4194304 KiB\ndrm-memory-gtt:\t2048 KiB")

	monitor := open(t, Options{SysfsRoot: tree.Root, Interval: time.Millisecond})
	equal(t, "GPUs at first", addresses(monitor.Inventory()), tree.Addresses)
	monitor.WatchProcess(100)
	equal(t, "GPUs of the server", addresses(monitor.Inventory()), []string{second})
	equal(t, "values", processValues(awaitReading(t, monitor, second, has(processVRAM))),
		values{processVRAM: 4 * gibi, processGTT: 2 * mebi, otherVRAM: 2 * gibi, otherProcesses: 1})
	used, _ := totalVRAM(t, monitor)
	equal(t, "VRAM", used, 170*gibi)
	monitor.Sample(func(reading Reading) {
		if reading.Device != second && reading.Device != record.HostDevice {
			t.Errorf("%s was sampled", reading.Device)
		}
	})()

	pinned := open(t, Options{SysfsRoot: tree.Root, GPUs: []string{first, second}})
	pinned.WatchProcess(100)
	equal(t, "GPUs that the user chose", addresses(pinned.Inventory()), []string{first, second})
}

func TestServerInContainerIsNoStranger(t *testing.T) {
	tree := sysfs.New(t, "apu")
	addKFDNode(tree, 1, 111, 0x300)
	addProcess(tree, 7, 1, 7, "llama-server", 1)
	addProcess(tree, 8, 7, 7, "fork", 1)
	holdVRAM(tree, 54321, 111, gibi) // its pid outside
	addDRMClient(tree, 7, 3, 9, first, "drm-memory-vram:\t1024 KiB\ndrm-memory-gtt:\t1048576 KiB")
	addDRMClient(tree, 8, 4, 9, first, "drm-memory-vram:\t1024 KiB\ndrm-memory-gtt:\t1048576 KiB")
	addDRMClient(tree, 7, 5, 10, first, "drm-resident-vram:\t2 MiB\ndrm-resident-gtt:\t0")
	monitor := open(t, Options{SysfsRoot: tree.Root, Interval: time.Millisecond})
	monitor.WatchProcess(7)
	equal(t, "values", processValues(awaitReading(t, monitor, first, has(processVRAM))),
		values{processVRAM: 3 * mebi, processGTT: gibi})
}

func TestDockerClientIsNotTheServer(t *testing.T) {
	tree := sysfs.New(t, "rdna")
	addKFDNode(tree, 1, 111, 0x300)
	addProcess(tree, 100, 1, 100, "sh", 1)
	addProcess(tree, 101, 100, 100, "docker", 1)
	addProcess(tree, 200, 1, 200, "vllm", 1)
	holdVRAM(tree, 200, 111, gibi)
	monitor := open(t, Options{SysfsRoot: tree.Root})
	monitor.WatchProcess(100)
	equal(t, "notes", monitor.Inventory().Notes,
		[]string{"no figures for the server's processes: it runs behind docker"})
	monitor.Sample(func(reading Reading) {
		if reading.Device == record.HostDevice || len(processValues(reading)) > 0 {
			t.Errorf("got %v", reading)
		}
	})()
}

func TestFindListener(t *testing.T) {
	tree := sysfs.New(t)
	table := "  sl  local_address rem_address   st\n"
	socket := func(pid, parent int, name string, port, state, inode int) {
		addProcess(tree, pid, parent, pid, name, 1)
		tree.Write(fmt.Sprintf("proc/%d/fd/0", pid), "")
		must(t, os.Symlink(fmt.Sprintf("socket:[%d]", inode), fmt.Sprintf("%s/proc/%d/fd/3", tree.Root, pid)))
		table += fmt.Sprintf("0: 0100007F:%04X 00000000:0000 %02X 00000000:00000000 00:00000000 00000000 0 0 %d 1 0\n",
			port, state, inode)
	}
	socket(300, 1, "server", 8000, 0x0a, 1)
	socket(30, 300, "worker", 8000, 0x0a, 1)
	socket(310, 1, "connected", 8000, 0x01, 2)
	socket(320, 1, "docker-proxy", 8001, 0x0a, 3)
	socket(330, 1, "one", 8002, 0x0a, 4)
	socket(340, 1, "another", 8002, 0x0a, 5)
	tree.Write("proc/net/tcp", table)
	for port, want := range map[int]int{8000: 300, 8001: 0, 8002: 0, 8003: 0} {
		equal(t, fmt.Sprint("port ", port), findListener(newWatcher(tree.Root+"/proc").proc, port), want)
	}
}

const childBytes = 128 * mebi

// TestMain lets the test binary stand in for other programs.
func TestMain(m *testing.M) {
	switch os.Getenv("TELEMETRY_TEST_ROLE") {
	case "server":
		serveUntilStdinEnds()
	case "monitor":
		monitorUntilStdinEnds()
	default:
		os.Exit(m.Run())
	}
}

func serveUntilStdinEnds() {
	memory, err := syscall.Mmap(-1, 0, childBytes, syscall.PROT_WRITE|syscall.PROT_READ,
		syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		panic(err)
	}
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	_, _ = io.Copy(io.Discard, os.Stdin)
	runtime.KeepAlive(listener)
}

// startRole runs the test binary in a role, and returns the first line that it prints.
func startRole(t *testing.T, role string, args ...string) (*exec.Cmd, string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), "TELEMETRY_TEST_ROLE="+role)
	_, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed
	line, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
	return cmd, strings.TrimSpace(line)
}

func TestRealListener(t *testing.T) {
	needLinux(t)
	server, line := startRole(t, "server")
	port, err := strconv.Atoi(line)
	must(t, err)
	monitor := open(t, Options{SysfsRoot: sysfs.New(t).Root, Interval: 10 * time.Millisecond})
	if !monitor.WatchListener(port) {
		t.Fatal("the server was not found")
	}
	got := awaitReading(t, monitor, record.HostDevice, nil).Values[hostMemory]
	process, err := monitor.watcher.proc.Proc(server.Process.Pid)
	must(t, err)
	status, err := process.NewStatus()
	must(t, err)
	// The count in stat lags by a batch of pages for each CPU.
	if got < childBytes*0.9 || math.Abs(got/float64(status.VmRSS)-1) > 0.1 {
		t.Errorf("resident memory is %.0f; the server touched %d and its VmRSS is %d", got, childBytes, status.VmRSS)
	}

	own, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, own.Close()) }()
	if monitor.WatchListener(own.Addr().(*net.TCPAddr).Port) {
		t.Error("the client's own memory would be given as the server's")
	}
	monitor.Sample(func(reading Reading) { t.Errorf("the earlier server is still watched: %v", reading) })()
}
