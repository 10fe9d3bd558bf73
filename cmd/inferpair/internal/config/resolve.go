package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/capture/workload"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/telemetry"
)

var defaultPlan = job.New("", "", "").Plan

// Source is the workload's request set.
func (w Workload) Source() (workload.Source, error) {
	source := workload.Source{
		Suites: w.Suite, PromptTokens: w.PromptTokens, Count: w.Count,
		MaxTokens: defaultPlan.Source.MaxTokens, MaxContext: w.MaxContext, Seed: int64(w.Seed),
		Supplements: w.ExtraPhases, PromptField: w.PromptField, PromptTemplate: w.PromptTemplate, Encoding: w.Encoding,
	}
	files := slices.DeleteFunc(slices.Clone(w.Requests), func(path string) bool { return path == "" })
	if len(files) > 0 {
		source.File, source.MoreFiles = files[0], files[1:]
	}
	if w.Quick {
		// These are the fewest prompts that can pass, and answers with about twice the uncertain tokens that takes.
		const prompts, tokens = 16, 40
		source.Count, source.Supplements = cmp.Or(w.Count, prompts), false
		source.MaxTokens, source.ForceMaxTokens = tokens, true
	}
	if w.MaxTokens != nil {
		source.MaxTokens, source.ForceMaxTokens = *w.MaxTokens, true
	}
	if source.MaxTokens < 1 {
		return source, errors.New("--max-tokens must be at least 1")
	}
	if w.Count < 0 || w.MaxContext < 0 {
		return source, errors.New("--count and --max-context cannot be negative")
	}
	return source, nil
}

// Plan is what the settings ask of a capture. Forced says whether the teacher-forced views are on by default.
func (s *Settings) Plan(forced bool) (capture.Plan, error) {
	w, c := s.Workload, s.Capture
	usualRuns := max(min(defaultPlan.Runs, cmp.Or(c.MaxRuns, defaultPlan.Runs)), c.Starts, 1)
	follow, runs := *cmp.Or(c.Follow, &forced), *cmp.Or(w.Runs, &usualRuns)
	plan := capture.Plan{
		API: record.API(w.API), TopLogprobs: w.TopLogprobs, Runs: runs, MaxRuns: c.MaxRuns, Starts: c.Starts,
		Warmup: w.Warmup, Wave: w.Wave, TimeWithoutLogprobs: !w.TimingLogprobs,
		Follow: follow, FollowBudget: c.FollowBudget, PromptScoring: *cmp.Or(c.PromptScoring, &follow),
		Economy:       &capture.Economy{Budget: c.Budget.Duration, KeepRuns: w.Runs != nil},
		RoundingProbe: c.RoundingProbe, ExtraPrompts: c.ExtraPrompts, Behaviour: c.Behaviour && !w.Quick, Quick: w.Quick,
		Timeout: c.Timeout.Duration, StartTimeout: c.StartTimeout.Duration, CoolDownCelsius: s.Telemetry.CoolDown,
	}
	plan.Traffic = workload.Traffic{
		Rates: w.Rate, Burstiness: *cmp.Or(w.Burstiness, new(0.0)), Duration: w.Duration.Duration,
		Trace: w.Trace, TraceSpeed: *cmp.Or(w.TraceSpeed, new(0.0)), Patience: w.Patience.Duration,
	}
	if w.Burstiness != nil && *w.Burstiness == 0 || w.TraceSpeed != nil && *w.TraceSpeed == 0 {
		return plan, errors.New("--burstiness and --trace-speed must be over 0")
	}
	if len(w.Concurrency) > 0 {
		plan.Levels = w.Concurrency
	}
	if w.TextOnly {
		plan.TopLogprobs = 0
	} else if w.TopLogprobs < 1 {
		return plan, errors.New("--top-logprobs must be at least 1; --text-only does without logprobs")
	}
	var err error
	plan.Source, err = w.Source()
	return plan, err
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

// Target is a server as a capture needs it. Side is "stock", "patched" or "reference", and is its label by default.
func (s *Settings) Target(given Server, side, dir string) (server.Target, error) {
	target := server.Target{
		Label: cmp.Or(given.Label, side), Dir: dir, URL: given.URL, Dialect: given.Dialect, Model: given.Model,
		Headers: http.Header{}, CAFile: given.CAFile, Proxy: given.Proxy,
		Command: given.Cmd, StopCommand: given.StopCmd, Location: server.Location(given.Location),
		Telemetry: telemetry.Options{
			SysfsRoot: s.Telemetry.SysfsRoot, GPUs: given.GPU, Interval: s.Telemetry.SampleInterval.Duration,
			MetricsURL: given.MetricsURL,
		},
	}
	var variables []string
	if side != "reference" || target.Managed() {
		variables = slices.Compact(slices.Concat(s.Servers.Env, given.Env))
	}
	if err := cmp.Or(target.ChoosePort(), target.Export(variables)); err != nil {
		return target, fmt.Errorf("the %s server: %w", side, err)
	}
	if given.ExtraBody != "" {
		target.ExtraBody = []byte(given.ExtraBody)
	}
	if location := target.Location; location != "" && location != server.Local && location != server.Remote {
		return target, fmt.Errorf("--location is %q; give local or remote", location)
	}
	if given.APIKeyEnv != "" {
		// The name is not echoed: a common slip is to give the key itself.
		if target.APIKey = strings.TrimSpace(os.Getenv(given.APIKeyEnv)); target.APIKey == "" {
			return target, errors.New("the variable that --api-key-env names is not set; " +
				"give the variable's name, not the key")
		}
	}
	for i, header := range given.Header {
		name, value, found := strings.Cut(header, ":")
		if !found || strings.TrimSpace(name) == "" {
			return target, fmt.Errorf("--header number %d is not of the form 'Name: value'", i+1)
		}
		for _, reference := range variable.FindAllString(value, -1) {
			if os.ExpandEnv(reference) == "" {
				return target, fmt.Errorf("--header number %d uses %s, which is not set", i+1, reference)
			}
		}
		value = variable.ReplaceAllStringFunc(value, os.ExpandEnv)
		target.Headers.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	if s.Capture.PatchedExpect == "" || side == "reference" {
		return target, nil
	}
	pattern, err := regexp.Compile(s.Capture.PatchedExpect)
	if err != nil {
		return target, fmt.Errorf("--patched-expect: %w", err)
	}
	if side == "patched" {
		target.LogMustMatch = pattern
	} else {
		target.LogMustNotMatch = pattern
	}
	return target, nil
}

// Options say what is to be measured.
func (s *Settings) Options() (compare.Options, error) {
	slo, err := result.ParseSLO(string(s.Gate.SLO))
	return compare.Options{NthToken: s.Output.NthToken, SLO: slo}, err
}

// Policy is the gate's policy.
func (g Gate) Policy() (policy gate.Policy, err error) {
	if policy.Tolerance, err = gate.ParseTolerance(string(g.Tolerance)); err != nil {
		return policy, err
	}
	policy.IgnoreSpeed = g.Speed != nil && !*g.Speed
	if g.MinSLOAttainment != "" && g.SLO == "" {
		return policy, errors.New("--min-slo-attainment needs the service level, such as --slo ttft=500ms,tpot=50ms")
	}
	for setting := range settingsOf(&g) {
		list, isLimit := setting.value.Interface().(List)
		if !isLimit || list == "" || setting.key() == "slo" {
			continue
		}
		for text := range strings.SplitSeq(string(list), ",") {
			limit, err := gate.ParseLimit(setting.flagName(""), text)
			if err != nil {
				return policy, err
			}
			policy.Limits = append(policy.Limits, limit)
		}
	}
	return policy, nil
}
