//go:build linux

// Benchmark measures inferpair, other load tools and a bare client on a replay server, and prints
// the tables of docs/performance.md. scripts/benchmark.sh sets it up and runs it.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/jaypipes/ghw"
)

// bench is what every row needs.
type bench struct {
	ctx       context.Context
	inferpair string
	peers     []peer
	tokenizer string
	llamaURL  string
	llamaLog  string
	clientCPU string // the core that clients run on; this process has another
	serverCPU string
	dir       string

	figures []figure
	tables  []string
}

// figure is a line of the table of targets.
type figure struct {
	name, target, measured string
	met                    bool
}

var rows = []struct {
	name    string
	measure func(*bench) error
}{
	{"clients", (*bench).clients},
	{"logprobs", (*bench).logprobs},
	{"streams", (*bench).streams},
	{"scale", (*bench).scale},
	{"limit", (*bench).limit},
	{"lateness", (*bench).lateness},
	{"agreement", (*bench).agreement},
	{"goodput", (*bench).goodput},
}

func main() {
	var err error
	if len(os.Args) > 1 && os.Args[1] == "floor" {
		err = floorMain(os.Args[2:])
	} else {
		err = run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchmark:", err)
		os.Exit(2)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b := &bench{ctx: ctx}
	flag.StringVar(&b.inferpair, "inferpair", "", "the program to measure")
	flag.StringVar(&b.tokenizer, "tokenizer", "", "a tokenizer folder, for the peers")
	flag.StringVar(&b.llamaURL, "llama-url", "", "a llama-server, for the agreement and goodput rows")
	flag.StringVar(&b.llamaLog, "llama-log", "", "its log file")
	flag.StringVar(&b.clientCPU, "client-cpu", "0", "the core of the clients")
	flag.StringVar(&b.serverCPU, "server-cpu", "1", "the core that this program was started on")
	flag.Func("peer", "NAME=PROGRAM", b.addPeer)
	keep := flag.Bool("keep", false, "keep the captures and the tools' logs")
	flag.Parse()
	if b.dir, err = os.MkdirTemp("", "inferpair-benchmark-"); err != nil {
		return err
	}
	var failures []error
	for _, row := range rows {
		if slices.Contains(flag.Args(), row.name) && ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, "Measuring", row.name)
			if err := row.measure(b); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", row.name, err))
			}
		}
	}
	b.print()
	if err := cmp.Or(errors.Join(failures...), ctx.Err()); err != nil || *keep {
		fmt.Fprintln(os.Stderr, "The captures and logs are in", b.dir)
		return err
	}
	return os.RemoveAll(b.dir)
}

func (b *bench) report(met bool, name, target, format string, arguments ...any) {
	b.figures = append(b.figures, figure{name, target, fmt.Sprintf(format, arguments...), met})
}

func (b *bench) print() {
	lines := [][]string{{"Figure", "Target", "Measured", "Met"}}
	for _, f := range b.figures {
		lines = append(lines, []string{f.name, f.target, f.measured,
			map[bool]string{true: "yes", false: "**no**"}[f.met]})
	}
	fmt.Println(strings.Join(append([]string{table(lines)}, b.tables...), "\n"))
	if cpu, err := ghw.CPU(); err == nil && len(cpu.Processors) > 0 {
		kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease") // only a caption
		release, _, _ := strings.Cut(strings.TrimSpace(string(kernel)), "-")
		fmt.Printf("Hardware: %s, %d hardware threads, Linux %s.\n", cpu.Processors[0].Model, cpu.TotalHardwareThreads,
			release)
	}
}

// table writes Markdown. The first line is the heading.
func table(lines [][]string) string {
	var text strings.Builder
	for i, cells := range lines {
		text.WriteString("| " + strings.Join(cells, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(cells)) + "|\n")
		}
	}
	return text.String()
}
