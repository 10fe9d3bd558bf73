package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
)

var workloadFlags = []string{
	"--suite", "thorough", "--max-context", "256", "--max-tokens", "24", "--concurrency", "1,3,8",
	"--warmup", "1", "--extra-phases=false", "--prompt-scoring=false",
}

const (
	// attempts bounds the captures spent on getting one fault's true KL into the band.
	attempts = 3
	// gather is long enough for batches to fill on a busy machine.
	gather = 25 * time.Millisecond
)

// folder is the work folder: SEED/stock-MODEL is a capture, SEED/NAME-ATTEMPT is a run that began with a copy of it,
// and SEED/NAME.json is the truth about those runs.
type folder struct {
	dir, binary string
	jobs        int
	economical  bool // each run captures stock anew, and stops at a failure
	trials      []trial
	// stocks maps a stock's folder to a func() (*engine.Server, error), which starts and captures it once.
	// It stays up, since a run may have more to ask it.
	stocks sync.Map
}

// truth is what is known about a patched capture without asking the verdict.
type truth struct {
	Capture    string            `json:"capture"`
	Config     engine.Config     `json:"config"`
	Divergence engine.Divergence `json:"divergence"`
	Rules      ruleFailures      `json:"rule_failures"`
}

// meanKL is NaN if the fault never fired.
func meanKL(d engine.Divergence) float64 { return d.Sum / float64(d.Positions) }

func (f *folder) path(t trial, name string) string {
	return filepath.Join(f.dir, strconv.FormatInt(t.config.Seed, 10), name)
}

func (f *folder) stockDir(t trial) string {
	if t.config.Quantised {
		return f.path(t, "stock-quantised-"+t.patch.Stock)
	}
	return f.path(t, "stock-"+t.patch.Stock)
}

// truths returns nothing for a trial that has not been captured.
func (f *folder) truths(t trial) (truths []truth, err error) {
	data, err := os.ReadFile(f.path(t, t.name+".json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &truths)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w; delete it to capture that patch again", f.path(t, t.name+".json"), err)
	}
	return truths, nil
}

func (f *folder) capture(ctx context.Context, limit time.Duration, progress io.Writer) error {
	began := time.Now()
	var left atomic.Int64
	err := inParallel(ctx, f.jobs, f.trials, func(i int, t trial) error {
		if truths, err := f.truths(t); err != nil || truths != nil {
			return err
		}
		if limit > 0 && time.Since(began) > limit {
			left.Add(1)
			return nil
		}
		if err := f.captureTrial(ctx, t); err != nil {
			return fmt.Errorf("%s: %w", f.path(t, t.name), err)
		}
		fmt.Fprintf(progress, "%d/%d %s\n", i+1, len(f.trials), f.path(t, t.name))
		return nil
	})
	for _, start := range f.stocks.Range {
		if server, _ := start.(func() (*engine.Server, error))(); server != nil {
			err = errors.Join(err, server.Close())
		}
	}
	if left.Load() > 0 {
		fmt.Fprintf(progress, "The time limit left %d of %d patches to capture; run this again to go on.\n",
			left.Load(), len(f.trials))
	}
	return err
}

func (f *folder) captureTrial(ctx context.Context, t trial) error {
	once, _ := f.stocks.LoadOrStore(f.stockDir(t),
		sync.OnceValues(func() (*engine.Server, error) { return f.startStock(ctx, t) }))
	stockServer, err := once.(func() (*engine.Server, error))()
	if err != nil {
		return err
	}
	stock, err := record.Open(f.stockDir(t))
	if err != nil {
		return err
	}
	config := t.config
	if t.target > 0 {
		if config.Size, err = aim(ctx, t, stock); err != nil {
			return err
		}
	}
	var truths []truth
	for attempt := 1; attempt <= attempts; attempt++ {
		result := truth{Capture: fmt.Sprintf("%s-%d", t.name, attempt), Config: config}
		dir := f.path(t, result.Capture)
		result.Divergence, err = f.run(ctx, t, config, dir, stock, stockServer.URL())
		if err != nil {
			return err
		}
		if result.Rules, err = applyRules(stock, filepath.Join(dir, "patched")); err != nil {
			return err
		}
		truths = append(truths, result)
		// A capture that missed the band is kept, and counts at the size that it has.
		kl := meanKL(result.Divergence)
		if !band.holds(t.target) || band.holds(kl/floorMargin) || !(kl > 0) {
			break
		}
		config.Size = resize(config.Size, kl, min(max(t.target, band.low*1.15), band.high/1.15))
	}
	return writeJSON(f.path(t, t.name+".json"), truths)
}

// startStock serves a trial's stock, at the address that its capture has if there is one already.
func (f *folder) startStock(ctx context.Context, t trial) (*engine.Server, error) {
	config := engine.Config{Seed: t.config.Seed, Patch: t.patch.Name, Quantised: t.config.Quantised}
	if stock, err := record.Open(f.stockDir(t)); err == nil && stock.Complete {
		config.Address = strings.TrimPrefix(stock.Server.URL, "http://")
		return startEngine(config)
	}
	server, err := startEngine(config)
	if err != nil {
		return nil, err
	}
	if err := os.RemoveAll(f.stockDir(t)); err != nil {
		return server, err
	}
	return server, f.inferpair(ctx, config, "capture", "--url", server.URL(), "--follow", "--runs", "2",
		"--out", f.stockDir(t))
}

func startEngine(config engine.Config) (*engine.Server, error) {
	config.Gather, config.FlushEvery = gather, gather
	return engine.Start(config)
}

// run replaces whatever an interrupted attempt left in dir.
func (f *folder) run(
	ctx context.Context, t trial, config engine.Config, dir string, stock *record.Capture, stockURL string,
) (engine.Divergence, error) {
	design, err := []string{"--budget", "24h", "--max-runs", "2"}, os.RemoveAll(dir)
	if !f.economical && err == nil {
		design, err = []string{"--runs", "2", "--resume"}, os.CopyFS(filepath.Join(dir, "stock"), os.DirFS(stock.Dir))
	}
	if err != nil {
		return engine.Divergence{}, err
	}
	server, err := startEngine(config)
	if err != nil {
		return engine.Divergence{}, err
	}
	defer server.Close()
	// A fault of the arithmetic is sized on the workload alone, and judged by its numerics.
	staged := "--behaviour=" + strconv.FormatBool(!t.patch.Faulty || t.patch.Behaviour)
	err = f.inferpair(ctx, config,
		append([]string{"run", "--stock", stockURL, "--patched", server.URL(), "--out", dir, staged}, design...)...)
	return server.Divergence(), err
}

// inferpair sends the calibration's workload. Any verdict will do, so only the exit code of an error is one.
func (f *folder) inferpair(ctx context.Context, config engine.Config, arguments ...string) error {
	arguments = slices.Concat(arguments, workloadFlags, []string{"--seed", strconv.FormatInt(config.Seed, 10)})
	output, err := f.command(ctx, arguments...).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); err == nil ||
		ok && (exit.ExitCode() == 1 || exit.ExitCode() == 3) {
		return nil
	}
	return fmt.Errorf("%s %s: %w: %s", f.binary, arguments[0], err, output[max(len(output)-600, 0):])
}

func (f *folder) command(ctx context.Context, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, f.binary, arguments...)
	// One process runs per core, and a second thread in each would only spin.
	command.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=400")
	return command
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		err = os.WriteFile(path+".part", data, 0o644)
	}
	if err == nil {
		err = os.Rename(path+".part", path)
	}
	return err
}
