package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"sync"
	"time"

	json "github.com/goccy/go-json"
	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/telemetry"
)

const (
	// sensorsWait is how long the first picture waits for a GPU that has not answered.
	sensorsWait = 3 * time.Second
	// sensorsRedraw is the shortest time between the pictures of --watch.
	sensorsRedraw = 500 * time.Millisecond
)

// sensorsView is the machine with one reading of each GPU. It is also the JSON output.
type sensorsView struct {
	record.Hardware
	Readings []sensorsReading `json:"readings"`
}

type sensorsReading struct {
	Time   time.Time          `json:"time"`
	Device string             `json:"device"`
	Values map[string]float64 `json:"values"`
	States map[string]string  `json:"states,omitempty"`
}

func (a *app) sensorsCommand() *cli.Command {
	return &cli.Command{
		Name:  "sensors",
		Usage: "show the GPUs found and a reading of each sensor",
		Description: "Shows what a capture would sample. Text is in ordinary units, JSON in amdgpu's raw ones.\n\n" +
			"Examples:\n" +
			"  inferpair sensors --watch --gpu 0000:03:00.0\n" +
			"  inferpair sensors --metrics-url http://gpu-host:9400/metrics --format json",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "watch", Usage: "keep updating until interrupted; JSON is then one line a reading"},
			&cli.StringFlag{Name: "format", Value: "text", Usage: "output `FORMAT`: text or json"},
			&cli.StringSliceFlag{Name: "gpu", Usage: "show only the GPU at this `PCI_ADDRESS`; may be repeated"},
			&cli.StringFlag{Name: "sysfs-root", Usage: "read sensors from the `DIR` that holds sys/", DefaultText: "/"},
			&cli.DurationFlag{Name: "sample-interval", Value: telemetry.DefaultInterval,
				Usage: "`TIME` between readings"},
			&cli.StringFlag{Name: "metrics-url",
				Usage: "read the Prometheus exporter at this `URL` in place of this machine"},
		},
		Action: a.showSensors,
	}
}

func (a *app) showSensors(ctx context.Context, cmd *cli.Command) error {
	format, interval, watch := cmd.String("format"), cmd.Duration("sample-interval"), cmd.Bool("watch")
	switch {
	case cmd.Args().Present():
		return fmt.Errorf("sensors takes no arguments, but got %d; choose a GPU with --gpu", cmd.Args().Len())
	case format != "text" && format != "json":
		return fmt.Errorf("sensors has no format %q; give --format text or json", format)
	case interval <= 0:
		return fmt.Errorf("--sample-interval is %v; give a time above zero, such as %v", interval,
			telemetry.DefaultInterval)
	}
	var gpus []string
	for _, list := range cmd.StringSlice("gpu") {
		gpus = append(gpus, strings.Split(list, ",")...)
	}
	monitor, err := telemetry.Open(ctx, telemetry.Options{
		SysfsRoot: cmd.String("sysfs-root"), GPUs: gpus, Interval: interval,
		MetricsURL: cmd.String("metrics-url"), Remote: cmd.String("metrics-url") != "",
	})
	if err != nil {
		return err
	}
	defer func() { _ = monitor.Close() }() // everything has been shown by then

	board := newSensorsBoard(monitor.Inventory(), interval)
	defer monitor.Sample(board.post)()
	select {
	case <-board.full:
	case <-time.After(sensorsWait):
	case <-ctx.Done():
		return ctx.Err()
	}
	for picture := 0; ; picture++ {
		if err := writeSensors(a.stdout, board.view(), format, watch, picture); err != nil {
			return fmt.Errorf("cannot write the readings: %w", err)
		}
		if !watch || len(board.inventory.GPUs) == 0 {
			return nil
		}
		select {
		case <-time.After(max(interval, sensorsRedraw)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func writeSensors(out io.Writer, view sensorsView, format string, watch bool, picture int) error {
	if format == "json" {
		encoder := json.NewEncoder(out)
		if !watch {
			encoder.SetIndent("", "  ")
		}
		return encoder.Encode(view)
	}
	text := view.text()
	if file, ok := out.(*os.File); ok && watch && len(view.GPUs) > 0 && term.IsTerminal(int(file.Fd())) {
		// From the top left, clearing the rest of each line and of the screen, which does not flicker.
		text = "\x1b[H" + strings.ReplaceAll(text, "\n", "\x1b[K\n") + "\x1b[J"
	} else if picture > 0 {
		text = "\n" + text
	}
	_, err := io.WriteString(out, text)
	return err
}

// sensorsBoard holds the newest reading of each GPU.
type sensorsBoard struct {
	inventory record.Hardware
	staleAt   time.Duration
	full      chan struct{} // closed once every GPU has answered

	mu     sync.Mutex
	newest map[string]telemetry.Reading
}

func newSensorsBoard(inventory record.Hardware, interval time.Duration) *sensorsBoard {
	board := &sensorsBoard{
		inventory: inventory, staleAt: interval + 2*sensorsWait,
		full: make(chan struct{}), newest: map[string]telemetry.Reading{},
	}
	if len(inventory.GPUs) == 0 {
		close(board.full)
	}
	return board
}

func (b *sensorsBoard) post(reading telemetry.Reading) {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, seen := b.newest[reading.Device]
	b.newest[reading.Device] = reading
	if !seen && len(b.newest) == len(b.inventory.GPUs) {
		close(b.full)
	}
}

func (b *sensorsBoard) view() sensorsView {
	b.mu.Lock()
	newest := maps.Clone(b.newest)
	b.mu.Unlock()
	view := sensorsView{Hardware: b.inventory, Readings: []sensorsReading{}}
	for _, gpu := range b.inventory.GPUs {
		if reading, ok := newest[gpu.Address]; ok && time.Since(reading.Time) < b.staleAt {
			view.Readings = append(view.Readings, sensorsReading(reading))
		}
	}
	return view
}
