package launch

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/inferpair/inferpair/fixtures/loopback"
)

const patience = time.Minute

// TestMain lets the test binary play a server, or an inferpair that gets killed.
func TestMain(m *testing.M) {
	switch args := os.Args[1:]; {
	case len(args) > 1 && args[0] == "serve":
		serve(args[1], strings.Join(args[2:], " "))
	case len(args) == 4 && args[0] == "own":
		if _, err := Start(context.Background(), Spec{HostPort: args[1], Command: args[2], StopCommand: args[3], Ready: ready(args[1])}); err != nil {
			panic(err)
		}
		fmt.Println("ready")
		time.Sleep(2 * patience)
	default:
		os.Exit(m.Run())
	}
}

func serve(hostPort, habit string) {
	time.AfterFunc(2*patience, func() { os.Exit(9) })
	if habit == "stubborn" {
		signal.Ignore(syscall.SIGTERM)
	}
	if habit == "daemon" {
		if _, err := syscall.Setsid(); err != nil {
			panic(err)
		}
	}
	fmt.Println("loading with key hunter2")
	listener, err := net.Listen("tcp", hostPort)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err != nil {
			break
		}
		switch order, _ := bufio.NewReader(conn).ReadString('\n'); order {
		case "exit\n":
			fmt.Fprint(os.Stderr, "\x1b[31mout of memory\a")
			os.Exit(7)
		case "kill\n":
			err = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		case "ping\n":
			fmt.Fprint(conn, "pong")
		}
		conn.Close()
	}
	panic(err)
}

func tell(hostPort, order string) (string, error) {
	conn, err := net.Dial("tcp", hostPort)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	fmt.Fprintln(conn, order)
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

func ready(hostPort string) func(context.Context) error {
	return func(context.Context) error {
		_, err := tell(hostPort, "ping")
		return err
	}
}

// newSpec replaces SERVE in a command with a server on a free port.
func newSpec(t *testing.T, command string) Spec {
	t.Helper()
	hostPort := loopback.FreeAddress(t)
	return Spec{
		Command:  strings.ReplaceAll(command, "SERVE", fmt.Sprintf("'%s' serve %s", os.Args[0], hostPort)),
		HostPort: hostPort, Ready: ready(hostPort), StartTimeout: patience, StopTimeout: patience,
	}
}

func mustStart(t *testing.T, spec Spec) *Server {
	t.Helper()
	server, err := Start(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Stop() })
	return server
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("got %q, want %q in it", fmt.Sprint(got), part)
		}
	}
}

// lifeline makes every process of a command hold a named pipe open. The channel closes when the last has ended.
func lifeline(t *testing.T, spec *Spec) <-chan struct{} {
	t.Helper()
	path := filepath.Join(t.TempDir(), "lifeline")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	spec.Command = fmt.Sprintf("exec 7>'%s'; %s", path, spec.Command)
	ended := make(chan struct{})
	go func() {
		if _, err := os.ReadFile(path); err == nil {
			close(ended)
		}
	}()
	return ended
}

func await(t *testing.T, signal <-chan struct{}, what string) {
	t.Helper()
	if !waitFor(signal, patience) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

var commands = map[string]string{
	"plain":         "exec SERVE",
	"grandchildren": "(sleep 100 & sleep 100) & SERVE | cat",
	"backgrounded":  "SERVE >/dev/null 2>&1 &",
	"daemon":        "SERVE daemon >/dev/null 2>&1 &",
}

func eachCommand(t *testing.T, test func(*testing.T, Spec)) {
	for name, command := range commands {
		t.Run(name, func(t *testing.T) {
			if name == "daemon" && runtime.GOOS != "linux" {
				t.Skip("only /proc shows a process that left the session")
			}
			test(t, newSpec(t, command))
		})
	}
}

func TestStopEndsEveryProcess(t *testing.T) {
	eachCommand(t, func(t *testing.T, spec Spec) {
		ended := lifeline(t, &spec)
		server := mustStart(t, spec)
		if err := errors.Join(server.Stop(), server.Stop()); err != nil || dial(spec.HostPort) == nil {
			t.Fatalf("Stop: %v; dial: %v", err, dial(spec.HostPort))
		}
		await(t, ended, "the processes to end")
		if closed(server.Died()) || server.Obituary() != "" || server.LoadTime() <= 0 {
			t.Errorf("obituary %q, load time %v", server.Obituary(), server.LoadTime())
		}
	})
}

func TestNothingOutlivesAKilledOwner(t *testing.T) {
	eachCommand(t, func(t *testing.T, spec Spec) {
		ended := lifeline(t, &spec)
		stopped := filepath.Join(t.TempDir(), "stopped")
		owner := exec.Command(os.Args[0], "own", spec.HostPort, spec.Command, fmt.Sprintf("echo stopping && touch '%s'", stopped))
		owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		output, err := owner.StdoutPipe()
		if err := errors.Join(err, owner.Start()); err != nil {
			t.Fatal(err)
		}
		_, readErr := bufio.NewReader(output).ReadString('\n')
		if err := errors.Join(readErr, syscall.Kill(-owner.Process.Pid, syscall.SIGKILL)); err != nil {
			t.Fatal(err)
		}
		wantText(t, owner.Wait(), "killed")
		await(t, ended, "the processes to end")
		if _, err := os.Stat(stopped); err != nil {
			t.Errorf("the stop command did not run: %v", err)
		}
	})
}

func TestStubbornServerAndStopCommandAreKilled(t *testing.T) {
	var log bytes.Buffer
	spec := newSpec(t, "SERVE stubborn")
	spec.StopCommand, spec.StopTimeout, spec.Log = "sleep 100", 100*time.Millisecond, &log
	ended := lifeline(t, &spec)
	_ = mustStart(t, spec).Stop() // so short a wait for the port may run out
	await(t, ended, "the processes to end")
	wantText(t, &log, "the stop command did not end in time", "did not end on SIGTERM")
}

func TestStopWorksWithoutTheWatchdog(t *testing.T) {
	server := mustStart(t, newSpec(t, "exec SERVE"))
	if err := errors.Join(server.watchdog.cmd.Process.Kill(), server.Stop()); err != nil {
		t.Fatal(err)
	}
}

func TestBusyPortIsRefused(t *testing.T) {
	first := newSpec(t, "SERVE")
	mustStart(t, first)
	second, ran := first, filepath.Join(t.TempDir(), "ran")
	second.Command, second.StopCommand = "touch "+ran, "touch "+ran
	_, err := Start(t.Context(), second)
	wantText(t, err, "something already answers on "+first.HostPort)
	if _, err := os.Stat(ran); err == nil {
		t.Error("a command ran")
	}
}

func TestFailedStarts(t *testing.T) {
	for command, want := range map[string][]string{
		"printf 'no such model'; exit 3": {"ended (exit status 3) before it was ready", "its log ends:\n  no such model"},
		"sleep 100 & no-such-program":    {"exit status 127", "no-such-program"},
		"true":                           {"left no process", "stop command", "it printed nothing"},
		"(sleep 0.2; echo bad flag) &":   {"left no process", "bad flag"},
	} {
		spec := newSpec(t, command)
		spec.Ready = func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		ended := lifeline(t, &spec)
		_, err := Start(t.Context(), spec)
		wantText(t, err, want...)
		await(t, ended, "the processes to end")
	}
}

func TestStartGivesUp(t *testing.T) {
	spec := newSpec(t, "sleep 100")
	spec.StartTimeout = 100 * time.Millisecond
	spec.Ready = func(context.Context) error { return errors.New("503 loading") }
	_, err := Start(t.Context(), spec)
	wantText(t, err, "not ready on "+spec.HostPort+" within 100ms (503 loading)")

	spec = newSpec(t, "SERVE")
	ended := lifeline(t, &spec)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	spec.Ready = func(context.Context) error {
		if dial(spec.HostPort) == nil {
			interrupt()
		}
		return errors.New("503 loading")
	}
	if _, err := Start(ctx, spec); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	await(t, ended, "the processes to end")
}

func TestDeathIsNoticed(t *testing.T) {
	for _, c := range []struct{ command, order, want string }{
		{"SERVE", "exit", "the server ended (exit status 7); its log ends:\n  loading with key [key]\n  out of memory "},
		{"exec SERVE", "kill", "the server ended (signal: killed)"},
		{"SERVE; exit $?", "kill", "exit status 137, as after signal: killed"},
		{"SERVE &", "exit", "stopped listening"},
	} {
		var log bytes.Buffer
		spec := newSpec(t, c.command)
		spec.Log, spec.Scrub = &log, strings.NewReplacer("hunter2", "[key]").Replace
		server := mustStart(t, spec)
		_, _ = tell(spec.HostPort, c.order) // the server dies without an answer
		await(t, server.Died(), "the death")
		wantText(t, server.Obituary(), c.want)
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
		wantText(t, &log, "loading with key [key]\n")
	}
}

// The test process holds the port, as a container runtime would.
func TestServerOutOfReach(t *testing.T) {
	for stopCommand, want := range map[string]string{
		"":                               "give a stop command",
		"echo no such container; exit 1": "no such container\n  the stop command ended with status 1",
	} {
		spec := newSpec(t, "true")
		spec.StopCommand, spec.StopTimeout = stopCommand, time.Second
		spec.Ready = func(context.Context) error {
			listener, err := net.Listen("tcp", spec.HostPort)
			if err == nil {
				t.Cleanup(func() { listener.Close() })
			}
			return err
		}
		server := mustStart(t, spec)
		await(t, server.exited, "the command to exit")
		wantText(t, server.Stop(), "still answers", want)
		if closed(server.Died()) {
			t.Error(server.Obituary())
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestFullDiskDoesNotBlockTheServer(t *testing.T) {
	spec := newSpec(t, "yes | head -n 100000; SERVE")
	spec.Log = fullDisk{}
	if err := mustStart(t, spec).Stop(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}

func TestLogScrubsSecretsThatAreSplit(t *testing.T) {
	var out bytes.Buffer
	log := &lineLog{out: &out, scrub: strings.NewReplacer("hunter2", "[key]").Replace}
	long := strings.Repeat("x", maxLineBytes-5)
	for _, part := range []string{"a hun", "ter2\r\n10%\r20%\n", long + " hunter2 b\n", strings.Repeat("line\n", 30), "end"} {
		fmt.Fprint(log, part)
	}
	if err := log.close(); err != nil {
		t.Fatal(err)
	}
	if want := "a [key]\n10%\n20%\n" + long + " [line cut]\n" + strings.Repeat("line\n", 30) + "end\n"; out.String() != want {
		t.Errorf("got %q", strings.ReplaceAll(out.String(), long, "LONG"))
	}
	if want := "its log ends:\n" + strings.Repeat("  line\n", tailLines-1) + "  end"; log.ending() != want {
		t.Errorf("got %q", log.ending())
	}
}
