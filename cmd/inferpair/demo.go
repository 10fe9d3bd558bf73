package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/job/rundir"
	"github.com/inferpair/inferpair/fixtures/engine"
)

func patchFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "patch", Value: engine.DefaultPatch,
			Usage: "the patch's `NAME`, from the list in `inferpair demo --help`", Local: true},
		&cli.FloatFlag{Name: "size", Value: 1, Usage: "scale the patch by this `FACTOR`; at 0 it vanishes",
			Local: true},
		&cli.IntFlag{Name: "threshold", Usage: "the `N` in the patch's description",
			Config: cli.IntegerConfig{Base: 10}, HideDefault: true, Local: true},
	}
}

func (a *app) demoCommand() *cli.Command {
	defaults := config.Defaults()
	description := "Nothing is installed or downloaded: both servers are a tiny built-in transformer.\n\n" +
		"Examples:\n  inferpair demo\n  inferpair demo --patch " + engine.Patches()[len(engine.Patches())-1].Name +
		" --out result\n"
	for _, faulty := range []bool{false, true} {
		description += map[bool]string{false: "\nHarmless patches:\n", true: "\nFaulty patches:\n"}[faulty]
		for _, patch := range engine.Patches() {
			if patch.Faulty == faulty {
				description += fmt.Sprintf("  %-18s %s\n", patch.Name, patch.Summary)
			}
		}
	}
	own := append(patchFlags(), &cli.StringFlag{Name: "out", Usage: "keep the captures and reports in `DIR`",
		TakesFile: true, Local: true})
	return &cli.Command{
		Name:        "demo",
		Usage:       "run the whole job on the built-in reference engine",
		Description: description,
		Flags:       flagsOf("demo", own, &defaults.Workload, &defaults.Gate, &defaults.Output),
		Commands:    []*cli.Command{a.serveCommand()},
		Action:      a.demo,
	}
}

// engineConfig is the stock side of the experiment that the flags name.
func engineConfig(cmd *cli.Command) (engine.Config, error) {
	settings := engine.Config{Patch: cmd.String("patch"), Size: cmd.Float("size"), Parameter: cmd.Int("threshold")}
	if !slices.ContainsFunc(engine.Patches(), func(patch engine.Patch) bool { return patch.Name == settings.Patch }) {
		return settings, fmt.Errorf("there is no patch %q; `inferpair demo --help` lists them", settings.Patch)
	}
	if !(settings.Size >= 0) || math.IsInf(settings.Size, 0) || settings.Parameter < 0 {
		return settings, fmt.Errorf("--size is %g and --threshold %d; neither may be negative", settings.Size,
			settings.Parameter)
	}
	if settings.Patch == engine.DefaultPatch {
		// Wide enough for arithmetic, not HTTP, to take the time, and with no waiting to fill batches.
		settings.Width, settings.Gather = 64, -1
	}
	return settings, noArguments(cmd)
}

func (a *app) demo(ctx context.Context, cmd *cli.Command) error {
	experiment, err := engineConfig(cmd)
	if err != nil {
		return err
	}
	settings, ignoreSpeed := config.Defaults(), ""
	settings.Workload.MaxTokens = new(32)
	if experiment.Patch != engine.DefaultPatch {
		ignoreSpeed = "this patch imitates a kernel's arithmetic, not its speed"
		settings.Workload.MaxContext, settings.Workload.Runs = 256, new(2)
		if !cmd.IsSet("requests") && !cmd.IsSet("prompt-tokens") {
			settings.Workload.Suite = []string{"thorough"}
		}
	}
	if extra := func(p engine.Patch) bool { return p.Name == experiment.Patch && p.Extra }; slices.ContainsFunc(
		engine.Patches(), extra) {
		settings, ignoreSpeed = config.Defaults(), "" // it takes the whole of a default run to show
	}
	if err := cmp.Or(settings.ApplyFlags(cmd), checkOutput(settings.Output)); err != nil {
		return err
	}
	for _, side := range []*config.Server{&settings.Stock, &settings.Patched} {
		experiment.Patched = side == &settings.Patched
		server, err := engine.Start(experiment)
		if err != nil {
			return err
		}
		defer server.Close()
		side.URL = server.URL()
	}

	dir := cmd.String("out")
	if dir == "" {
		var remove func()
		if dir, remove, err = rundir.Scratch(); err != nil {
			return err
		}
		defer remove()
	}
	whole, progress := &config.Case{Settings: settings}, newProgress(a.stderr)
	work, err := a.newJob(cmd, whole, dir, progress)
	if err != nil {
		return err
	}
	work.Plan.InProcess, work.Plan.IgnoreSpeed = true, ignoreSpeed
	outcome, err := rundir.Run(ctx, work, dir, whole.StoredPolicy())
	progress.clear()
	if err != nil {
		return err
	}
	return a.conclude(whole, outcome, cmd.String("out"))
}

func (a *app) serveCommand() *cli.Command {
	return &cli.Command{
		Name:        "serve",
		Usage:       "serve the reference engine until interrupted, to try the other commands on",
		Description: "Example:\n  inferpair demo serve --listen 127.0.0.1:8001 --patched",
		Flags: append(patchFlags(),
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:8000", Usage: "loopback `ADDRESS` to listen on"},
			&cli.BoolFlag{Name: "patched", Usage: "serve the patch; without this, the stock that it applies to",
				HideDefault: true}),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			experiment, err := engineConfig(cmd)
			if err != nil {
				return err
			}
			experiment.Address, experiment.Patched = cmd.String("listen"), cmd.Bool("patched")
			server, err := engine.Start(experiment)
			if err != nil {
				return err
			}
			kernel := "stock"
			if experiment.Patched {
				kernel = "patch " + experiment.Patch
			}
			fmt.Fprintf(a.stdout, "reference engine with %s listening at %s\n", kernel, server.URL())
			<-ctx.Done()
			return server.Close()
		},
	}
}
