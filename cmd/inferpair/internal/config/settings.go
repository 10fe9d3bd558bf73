// Package config holds inferpair's settings. One struct field defines a setting's TOML key, its flag and its help.
package config

import (
	"errors"
	"time"

	"github.com/inferpair/inferpair/compare/job"
)

// Settings is everything that a config file or a flag can set.
type Settings struct {
	Source    Source    `toml:"source"`
	Servers   Server    `toml:"servers"` // defaults for the next three
	Stock     Server    `toml:"stock"`
	Patched   Server    `toml:"patched"`
	Reference Server    `toml:"reference"`
	Workload  Workload  `toml:"workload"`
	Capture   Capture   `toml:"capture"`
	Telemetry Telemetry `toml:"telemetry"`
	Gate      Gate      `toml:"gate"`
	Output    Output    `toml:"output"`
}

// Source says what to build.
type Source struct {
	Git   string `toml:"git" help:"stock is this COMMIT, and patched your working tree; or give BASE..HEAD"`
	Build string `toml:"build" help:"shell COMMAND that builds each side, in a tree of its own"`
}

// Server says how to reach a server. A setting that is tagged "own" never passes to the reference from those for all,
// and has a flag for both sides only if that tag is "pair".
type Server struct {
	URL        string   `toml:"url" own:"true" help:"the server's URL, with or without /v1"`
	Label      string   `toml:"label" own:"true" help:"the server's NAME in reports"`
	Cmd        string   `toml:"cmd" own:"pair" help:"shell COMMAND that starts a server; put {port} where it takes its port"`
	Env        []string `toml:"env" help:"NAME=VALUE to set for that server's command; repeatable"`
	StopCmd    string   `toml:"stop_cmd" help:"shell COMMAND that stops the server, for containers"`
	Model      string   `toml:"model" help:"model NAME (default: the server's)"`
	Dialect    string   `toml:"dialect" help:"server dialect NAME (default: found by probing)"`
	APIKeyEnv  string   `toml:"api_key_env" help:"NAME of the environment variable that holds the API key"`
	Header     []string `toml:"header" help:"extra 'Name: value' HEADER, with ${VAR} taken from the environment; repeatable"`
	ExtraBody  string   `toml:"extra_body" help:"JSON object merged into each request body"`
	CAFile     string   `toml:"ca_file" path:"true" help:"FILE of further certificate authorities, in PEM"`
	Proxy      string   `toml:"proxy" help:"proxy URL; the environment's is never used"`
	GPU        []string `toml:"gpu" help:"PCI_ADDRESS of a GPU of the server; repeatable (default: those that it uses)"`
	MetricsURL string   `toml:"metrics_url" help:"URL of a GPU exporter on the server's machine"`
	Location   string   `toml:"location" help:"WHERE the server is, local or remote; only a local one has sensors (default: by URL)"`
}

// Workload says what to send.
type Workload struct {
	Suite          []string  `toml:"suite" help:"suite NAME: default, thorough, prose, code, chat-sampled or tasks"`
	Quick          bool      `toml:"quick" help:"take only a first look, of about 30 seconds a side at 60 tokens/s"`
	Requests       Paths     `toml:"requests" help:"FILE of prompts: JSON, CSV, Parquet or text; repeatable, for a phase each"`
	PromptField    string    `toml:"prompt_field" help:"PATH of the prompt in each entry of --requests, such as turns.0"`
	PromptTemplate string    `toml:"prompt_template" help:"TEXT that joins fields of --requests, such as '{context}\\n\\n{question}'"`
	Encoding       string    `toml:"encoding" help:"NAME of the files' encoding (default: UTF-8, or UTF-16 with a byte-order mark)"`
	PromptTokens   []int     `toml:"prompt_tokens" help:"synthetic prompts of these LENGTHS in tokens"`
	Count          int       `toml:"count" help:"at most N requests from each suite or file"`
	MaxTokens      *int      `toml:"max_tokens" help:"generate N tokens a request (default: the file's, else 128)"`
	MaxContext     int       `toml:"max_context" help:"generated prompts go up to N tokens of context (default: the server's)"`
	ExtraPhases    bool      `toml:"extra_phases" help:"add full batches of long prompts, images, adapters and more to the suite"`
	Concurrency    []int     `toml:"concurrency" help:"requests at a time, as LEVELS such as 1,3,8 (default: the suite's, else 1,4)"`
	Runs           *int      `toml:"runs" help:"time N runs at each concurrency (default: as many as the verdict needs)"`
	Warmup         int       `toml:"warmup" help:"N unrecorded requests first, and at least as many as run at once; 0 is none"`
	Wave           bool      `toml:"wave" help:"send each batch at once, and wait for all of it before the next"`
	Rate           []float64 `toml:"rate" help:"also send requests at these RATES a second, such as 2,8, however slow the server is"`
	Burstiness     *float64  `toml:"burstiness" help:"SHAPE of the gaps at a --rate: 1 is Poisson, less is burstier (default: 1)"`
	Trace          string    `toml:"trace" path:"true" help:"also replay the time stamps and lengths in this FILE"`
	TraceSpeed     *float64  `toml:"trace_speed" help:"replay --trace so many TIMES as fast (default: 1)"`
	Duration       Duration  `toml:"duration" help:"TIME for which a --rate or --trace runs (default: 30s or more; the whole trace)"`
	Patience       Duration  `toml:"patience" help:"give up a request of --rate or --trace after this TIME without a token (default: 30s)"`
	TopLogprobs    int       `toml:"top_logprobs" help:"record the K likeliest tokens at each position"`
	API            string    `toml:"api" help:"ROUTE for text prompts: completions or chat (default: one with logprobs on both servers)"`
	Seed           int       `toml:"seed" help:"seed N for the server and the order of requests"`
	TextOnly       bool      `toml:"text_only" help:"compare text and speed without logprobs"`
	TimingLogprobs bool      `toml:"timing_logprobs" help:"time the runs with logprobs; =false times further runs without"`
}

// Capture says how to drive the servers.
type Capture struct {
	MaxRuns       int      `toml:"max_runs" only:"run" help:"add runs, up to N, while speed is undecided"`
	Starts        int      `toml:"starts" help:"start each server N times by its command (default: as seldom as can be)"`
	Budget        Duration `toml:"budget" help:"fit the runs and starts to this TIME, and stop at a failure"`
	Follow        *bool    `toml:"follow" help:"make both servers go on from stock's tokens (default: on in run and with --baseline)"`
	FollowBudget  int      `toml:"follow_budget" help:"--follow spends at most N requests on a prompt"`
	PromptScoring *bool    `toml:"prompt_scoring" help:"also score stock's tokens as a prompt, which tests prefill (default: as --follow)"`
	RoundingProbe bool     `toml:"rounding_probe" help:"measure stock's rounding noise on its own answers"`
	Behaviour     bool     `toml:"behaviour" help:"also check stopping, sampling, tool calls and more"`
	ExtraPrompts  int      `toml:"extra_prompts" only:"run" help:"add up to N twin prompts a level if the results are in doubt; 0 adds none"`
	PatchedExpect string   `toml:"patched_expect" help:"REGEX that the patched server's log must match and stock's must not"`
	Timeout       Duration `toml:"timeout" help:"TIME allowed for one request"`
	StartTimeout  Duration `toml:"start_timeout" help:"TIME allowed for a server to start"`
}

// Telemetry says how to sample.
type Telemetry struct {
	SysfsRoot      string   `toml:"sysfs_root" path:"true" help:"read sensors from the DIR that holds sys/"`
	SampleInterval Duration `toml:"sample_interval" help:"TIME between sensor readings"`
	CoolDown       float64  `toml:"cool_down" help:"before each run, wait until the card has cooled to this many degrees CELSIUS"`
}

// Gate is the policy. Its limits are comma-separated lists, so that one may be given per level.
type Gate struct {
	Tolerance          Scalar `toml:"tolerance,omitempty" help:"how far results may differ: exact, noise, standard, precision, quant or a MARGIN of KL"`
	Speed              *bool  `toml:"speed,omitempty" help:"judge speed; =false judges results and behaviour alone"`
	MinThroughputGain  List   `toml:"min_throughput_gain,omitempty" help:"prove that throughput rises by PCT; PCT@8 is for concurrency 8 alone"`
	MaxThroughputDrop  List   `toml:"max_throughput_drop,omitempty" help:"prove that throughput falls by at most PCT"`
	MaxLatencyIncrease List   `toml:"max_latency_increase,omitempty" help:"prove that mean latency rises by at most PCT"`
	MaxTTFT            List   `toml:"max_ttft,omitempty" help:"prove a LIMIT on time to first token, such as p95=200ms or p99=+10%@8"`
	MaxTPOT            List   `toml:"max_tpot,omitempty" help:"prove a LIMIT on time per output token, such as p95=50ms"`
	MaxGap             List   `toml:"max_gap,omitempty" help:"prove a LIMIT on an answer's longest pause, such as p99=250ms"`
	SLO                List   `toml:"slo,omitempty" help:"count the requests that meet this service LEVEL, such as ttft=500ms,tpot=50ms"`
	MinSLOAttainment   List   `toml:"min_slo_attainment,omitempty" help:"prove that PCT of requests meet --slo; PCT@rate-2 is for that rate alone"`
	MaxVRAMIncrease    List   `toml:"max_vram_increase,omitempty" help:"allow a rise of at most PCT in peak VRAM"`
	MaxErrorRate       List   `toml:"max_error_rate,omitempty" help:"at most PCT of the patched server's requests may fail (default: none that stock answers)"`
	MaxAccuracyDrop    List   `toml:"max_accuracy_drop,omitempty" help:"prove that the task score falls by at most POINTS"`
}

// Output says how to report.
type Output struct {
	Format   string `toml:"format" help:"FORMAT: {formats}"`
	Output   string `toml:"output" path:"true" help:"write the report to FILE instead of standard output"`
	Title    string `toml:"title" help:"TEXT that names the change in every report"`
	Note     string `toml:"note" help:"TEXT that says more of it"`
	Redact   bool   `toml:"redact" help:"leave prompt and output text out of reports"`
	Verbose  bool   `toml:"verbose" help:"show every figure in the text report"`
	NthToken int    `toml:"nth_token" help:"report the time to token N"`
}

// Defaults are the settings when nothing is given.
func Defaults() Settings {
	plan := job.New("", "", "").Plan
	return Settings{
		Workload: Workload{
			Warmup: plan.Warmup, TopLogprobs: plan.TopLogprobs, Seed: int(plan.Source.Seed),
			TimingLogprobs: true, ExtraPhases: plan.Source.Supplements,
		},
		Capture: Capture{
			FollowBudget: plan.FollowBudget, RoundingProbe: plan.RoundingProbe, ExtraPrompts: plan.ExtraPrompts,
			Behaviour: plan.Behaviour, Timeout: Duration{plan.Timeout}, StartTimeout: Duration{plan.StartTimeout},
		},
		Gate:   Gate{Tolerance: "standard"},
		Output: Output{Format: "text", NthToken: 50},
	}
}

// Duration is a positive time such as "90s".
// It is a struct so that a bare number in a config file is refused, not taken as nanoseconds.
type Duration struct{ time.Duration }

// UnmarshalText reads a duration.
func (d *Duration) UnmarshalText(text []byte) error {
	duration, err := time.ParseDuration(string(text))
	if err != nil || duration <= 0 {
		return errors.New("give a positive time with its unit, such as 500ms, 30s or 10m")
	}
	d.Duration = duration
	return nil
}

// Paths are files, which a config file may give as one string or as a list. A comma is part of a path.
type Paths []string

// UnmarshalText takes a single path.
func (p *Paths) UnmarshalText(text []byte) error {
	*p = Paths{string(text)}
	return nil
}

// Scalar is a value that a config file may give as a number or a string.
type Scalar string

// UnmarshalText keeps the value as written.
func (s *Scalar) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New(`give a number or a string, such as 5 or "5,10@8"`)
	}
	*s = Scalar(text)
	return nil
}

// List is a Scalar whose flag may be repeated; the values are joined with commas.
type List Scalar

// UnmarshalText keeps the value as written.
func (l *List) UnmarshalText(text []byte) error { return (*Scalar)(l).UnmarshalText(text) }
