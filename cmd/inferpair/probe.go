package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	json "github.com/goccy/go-json"
	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/compare/report"
)

// mostAlternatives is the largest k that servers commonly allow.
const mostAlternatives = 20

func (a *app) probeCommand() *cli.Command {
	own := []cli.Flag{
		&cli.StringFlag{Name: "format", Usage: "`FORMAT`: text or json"},
		&cli.StringFlag{Name: "timeout", Usage: "`TIME` allowed for one request"},
		sideFlag(), configFlag(), caseFlag(oneCase),
	}
	flags := append(own, onlyFlags(config.Flags("probe", &config.Server{}),
		"url", "model", "dialect", "api-key-env", "header", "extra-body", "ca-file", "proxy")...)
	return &cli.Command{
		Name:        "probe",
		Usage:       "show what a server is and supports, and what that means for the verdict",
		Description: "Example:\n  inferpair probe --url localhost:8000",
		Flags:       flags,
		Action:      a.probe,
	}
}

func (a *app) probe(ctx context.Context, cmd *cli.Command) error {
	if err := noArguments(cmd); err != nil {
		return err
	}
	settings, err := a.settings(cmd, "")
	if err != nil {
		return err
	}
	format := cmd.String("format")
	if format != "" && format != "text" && format != "json" {
		return fmt.Errorf("--format is %q; probe has text and json", format)
	}
	target, err := soleTarget(cmd, settings, "")
	if err != nil {
		return err
	}
	plan, err := settings.Plan(false)
	if err != nil {
		return err
	}
	plan.TopLogprobs = mostAlternatives
	info, err := server.Probe(ctx, target, plan.ServerOptions())
	if err != nil {
		return err
	}
	if format != "json" {
		return writeProbe(a.stdout, info)
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		record.Server
		Consequences []string `json:"consequences"`
	}{info, consequences(info)})
}

func writeProbe(w io.Writer, server record.Server) error {
	table, can := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), server.Supports
	row := func(name string, value any) {
		switch value {
		case true:
			value = "yes"
		case false:
			value = "no"
		case "", 0:
			value = "not stated"
		}
		fmt.Fprintf(table, "%s\t%s\n", report.Plain(name), report.Plain(fmt.Sprint(value)))
	}
	route := func(present bool, alternatives int) any {
		switch {
		case !present:
			return false
		case alternatives == 0:
			return "yes, without logprobs"
		}
		return fmt.Sprintf("yes, with %d alternatives a token", alternatives)
	}
	row("Server", server.Dialect+" at "+server.URL)
	row("Version", server.Version)
	row("Model", server.Model)
	row("Context limit", server.ContextLimit)
	if server.PromptLimit > 0 {
		row("Prompt limit", server.PromptLimit)
	}
	row("Slots", server.Slots)
	row("Completions", route(can.Completions, can.CompletionsLogprobs))
	row("Chat", route(can.Chat, can.ChatLogprobs))
	row("Token ids in logprobs", can.TokenIDs)
	row("Token-id prompts", can.TokenIDPrompts)
	row("Tokenizer", can.Tokenize)
	row("Prompt scoring", can.PromptScoring)
	row("Forced decoding", can.ForcedDecoding)
	row("Fixed length", can.HoldsLength())
	row("Cache bypass", can.BypassesCache(record.Chat))
	row("Prometheus counters", can.Metrics)
	for _, name := range slices.Sorted(maps.Keys(server.Settings)) {
		row("  "+name, server.Settings[name])
	}
	fmt.Fprintln(table, "\nFor the verdict:")
	for _, sentence := range consequences(server) {
		fmt.Fprintln(table, "- "+sentence)
	}
	return table.Flush()
}

// consequences say what a server's abilities mean for a comparison.
func consequences(server record.Server) (sentences []string) {
	can := server.Supports
	say := func(sentence string) { sentences = append(sentences, sentence) }
	switch k := max(can.CompletionsLogprobs, can.ChatLogprobs); {
	case k == 0:
		say("It has no logprobs: only --text-only works, and differing text is inconclusive.")
	case k < 5:
		say("It gives under 5 alternatives a token: only identical results can pass.")
	case can.ForcedDecoding:
		say("Forced decoding works: every generated position can be scored in one request, at its true depth.")
	case (can.TokenIDs || can.NativeTokenIDs) && can.TokenIDPrompts && can.Tokenize:
		say("Following works: every generated position can be scored, with a restart at each token that differs.")
	default:
		say("Following does not work: answers are compared up to their first differing token.")
	}
	sentences = append(sentences, server.LogprobQuirks("It")...)
	if can.PromptScoring {
		say("Prompt scoring works: the prefill path is also checked on its own.")
	}
	if !can.IgnoreEOS {
		say("Answers cannot be held to a fixed length, so speed may be compared on unequal outputs.")
	}
	if can.ChatCacheControl {
		say("Its prefix cache can be bypassed only on the chat API, so text prompts are sent there.")
	} else if !can.CacheControl {
		say("Its prefix cache cannot be bypassed, so repeated runs may show too short a first token.")
	}
	if server.Slots > 0 {
		say(fmt.Sprintf("A concurrency over %d cannot be reached, and is inconclusive.", server.Slots))
	}
	return sentences
}
