package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/workload"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/report"
)

func (a *app) requestsCommand() *cli.Command {
	defaults := config.Defaults()
	own := []cli.Flag{
		&cli.StringFlag{Name: "output", Usage: "write to `FILE` instead of standard output", TakesFile: true},
		configFlag(), caseFlag(oneCase),
	}
	flags := onlyFlags(flagsOf("requests", nil, &defaults.Workload), "suite", "requests", "prompt-field",
		"prompt-template", "encoding", "prompt-tokens", "count", "max-tokens", "max-context", "seed")
	description := "Lengths in tokens are approximate here, since no server's tokenizer is at hand.\n\nSuites:\n"
	for _, suite := range workload.Suites() {
		description += fmt.Sprintf("  %-13s %s\n", suite.Name, suite.Summary)
	}
	return &cli.Command{
		Name:  "requests",
		Usage: "write a suite, or a file in any format that --requests reads, as JSON Lines",
		Description: description + "\nExamples:\n  inferpair requests --suite code --output code.jsonl\n" +
			"  inferpair requests --requests test.parquet --count 2",
		Flags:  append(own, flags...),
		Action: a.requests,
	}
}

func (a *app) requests(_ context.Context, cmd *cli.Command) error {
	const defaultContext = 4096
	if err := noArguments(cmd); err != nil {
		return err
	}
	settings, err := a.settings(cmd, "")
	if err != nil {
		return err
	}
	source, err := settings.Workload.Source()
	if err != nil {
		return err
	}
	source.Supplements = false // a file cannot say that a phase has a level of its own
	source.MaxContext = cmp.Or(source.MaxContext, defaultContext)
	set, err := workload.Build(source, nil)
	if err != nil {
		return err
	}
	for _, note := range set.Notes {
		fmt.Fprintln(a.stderr, "note:", report.Plain(note))
	}
	output := settings.Output
	output.Output = cmd.String("output") // the config file's is the report's, which must not be overwritten
	return a.emit(output, func(w io.Writer, _ report.Format) error { return workload.Write(w, set.Requests) })
}
