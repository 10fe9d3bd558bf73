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
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
)

var workloadFlags = []string{
	"--suite", "thorough", "--max-context", "256", "--max-tokens", "24", "--concurrency", "1,3,8", "--runs", "2", "--warmup", "1",
}

const (
	// attempts bounds the captures spent on getting one fault's true KL into the band.
	attempts = 3
	// gather is long enough for batches to fill on a busy machine.
	gather = 25 * time.Millisecond
)

// folder is the work folder: SEED/stock-MODEL and SEED/NAME-ATTEMPT are captures, and SEED/NAME.json is their truth.
type folder struct {
	dir, binary string
	jobs        int
	trials      []trial
	stocks      sync.Map // folder to func() error, which captures it once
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

func (f *folder) stockDir(t trial) string { return f.path(t, "stock-"+t.patch.Stock) }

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
	if left.Load() > 0 {
		fmt.Fprintf(progress, "The time limit left %d of %d patches to capture; run this again to go on.\n", left.Load(), len(f.trials))
	}
	return err
}

func (f *folder) captureTrial(ctx context.Context, t trial) error {
	once, _ := f.stocks.LoadOrStore(f.stockDir(t), sync.OnceValue(func() error { return f.captureStock(ctx, t) }))
	if err := once.(func() error)(); err != nil {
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
		result.Divergence, err = f.captureServer(ctx, config, dir, "--label", "patched", "--baseline", stock.Dir)
		if err != nil {
			return err
		}
		if result.Rules, err = applyRules(stock, dir); err != nil {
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

func (f *folder) captureStock(ctx context.Context, t trial) error {
	if stock, err := record.Open(f.stockDir(t)); err == nil && stock.Complete {
		return nil
	}
	flags := append([]string{"--label", "stock", "--follow", "--seed", strconv.FormatInt(t.config.Seed, 10)}, workloadFlags...)
	_, err := f.captureServer(ctx, engine.Config{Seed: t.config.Seed, Patch: t.patch.Name}, f.stockDir(t), flags...)
	return err
}

// captureServer replaces whatever an interrupted attempt left in dir.
func (f *folder) captureServer(ctx context.Context, config engine.Config, dir string, flags ...string) (engine.Divergence, error) {
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Dir(dir), 0o755)); err != nil {
		return engine.Divergence{}, err
	}
	config.Gather, config.FlushEvery = gather, gather
	server, err := engine.Start(config)
	if err != nil {
		return engine.Divergence{}, err
	}
	defer server.Close()
	arguments := append([]string{"capture", "--url", server.URL(), "--out", dir, "--prompt-scoring=false"}, flags...)
	if output, err := f.command(ctx, arguments...).CombinedOutput(); err != nil {
		return engine.Divergence{}, fmt.Errorf("%s capture: %w: %s", f.binary, err, output[max(len(output)-600, 0):])
	}
	return server.Divergence(), nil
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
