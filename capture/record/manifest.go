// Package record defines a stored capture and reads and writes it.
// docs/formats.md describes the files.
package record

import (
	"fmt"
	"slices"
	"time"

	json "github.com/goccy/go-json"
)

// FormatVersion is the version that this release writes, and the newest it reads.
const FormatVersion = 1

// MaxRuns is the most runs that a capture may hold at one level.
const MaxRuns = 10_000

// Manifest describes a capture and lists its finished passes.
type Manifest struct {
	FormatVersion int       `json:"format_version"`
	ID            string    `json:"id"` // random, so that a copy of a capture is recognised
	Label         string    `json:"label"`
	Role          Role      `json:"role,omitempty"` // empty if it was not stated; the first release never did
	ToolVersion   string    `json:"tool_version"`
	Created       time.Time `json:"created"`
	Invocation    []string  `json:"invocation,omitempty"` // command line, credentials removed
	Out           string    `json:"out,omitempty"`        // the folder into which that command wrote it
	Server        Server    `json:"server"`
	Identity      Identity  `json:"identity,omitzero"`
	Hardware      Hardware  `json:"hardware"`
	Workload      Workload  `json:"workload"`
	Schedule      Schedule  `json:"schedule"`
	Requests      File      `json:"requests"`
	Bodies        File      `json:"bodies"`
	Starts        []Start   `json:"starts"`
	Passes        []Pass    `json:"passes"`
	Behaviour     string    `json:"behaviour,omitempty"` // fingerprint of the behaviour stage, if it has one
	HasParts      bool      `json:"has_parts,omitempty"` // its responses tell reasoning and tool calls from content
	Notes         []string  `json:"notes,omitempty"`     // what a reader must know about how it was taken
	Stopped       bool      `json:"stopped,omitempty"`   // it was left incomplete because the patch had failed
	Complete      bool      `json:"complete"`
	Birthmark     string    `json:"birthmark,omitempty"` // see Capture.TakenHere

	// NamedFiles are the paths that Identity.NamedFiles covers.
	NamedFiles []string `json:"named_files,omitempty"`
	// Retest is the command line of a `run --again` whose own server has not come up yet.
	Retest []string `json:"retest,omitempty"`

	// Inquiries describe the passes that some captures have in place of twins. They are kept, and not compared.
	Inquiries json.RawMessage `json:"inquiries,omitempty"`
	Checksum  string          `json:"checksum"` // SHA-256 of the manifest without white space and with this value empty
}

// Role is the part that a capture was taken to play in a comparison.
type Role string

// The roles.
const (
	Stock   Role = "stock"
	Patched Role = "patched"
	// Reference is a more precise server. It only follows stock's tokens, and is never timed.
	Reference Role = "reference"
)

// API is the OpenAI route that requests go to.
type API string

// The routes.
const (
	Completions API = "completions"
	Chat        API = "chat"
)

// Workload is what both sides must share for their captures to be comparable.
type Workload struct {
	Fingerprint string   `json:"fingerprint"` // of the requests and every field that shapes their answers
	API         API      `json:"api"`
	TopLogprobs int      `json:"top_logprobs"` // 0 in a text-only capture
	Seed        int64    `json:"seed"`
	FixedLength bool     `json:"fixed_length"` // the server was told to ignore end-of-sequence
	Phases      []string `json:"phases"`
	// Supplements are the last of those phases, if any. The fingerprint above leaves them out.
	Supplements []Supplement `json:"supplements,omitempty"`
	// NoiseFrom maps each phase that has no rounding probe of its own to the one whose probe it takes.
	NoiseFrom map[string]string `json:"noise_from,omitempty"`
}

// Schedule is how the workload was driven.
type Schedule struct {
	Levels          []int   `json:"levels"`
	Runs            int     `json:"runs"`  // that every level has; one whose speed was in doubt has more
	Looks           int     `json:"looks"` // times the speed gate may be consulted; widens the intervals
	Warmup          int     `json:"warmup"`
	Wave            bool    `json:"wave,omitempty"`
	TimingLogprobs  bool    `json:"timing_logprobs"`
	Managed         bool    `json:"managed,omitempty"`      // inferpair started it
	Pairing         string  `json:"pairing,omitempty"`      // shared by two captures whose runs were interleaved
	Forced          []View  `json:"forced_views,omitempty"` // the teacher-forced views that were planned
	Baseline        string  `json:"baseline,omitempty"`     // ID of the capture whose tokens were followed
	IgnoreSpeed     string  `json:"ignore_speed,omitempty"` // why its timings say nothing of the patch
	SampleIntervalS float64 `json:"sample_interval_s"`

	// OneScript says that the teacher-forced passes of every level take the tokens of the lowest level's first run.
	// Otherwise each level takes its own.
	OneScript bool `json:"one_script,omitempty"`
	// Economical says that as few starts as possible were planned.
	Economical bool `json:"economical,omitempty"`
	// Quick says that it is only a first look.
	Quick bool `json:"quick,omitempty"`
	// SelfCheck says that the capture and the one that it took turns with were meant to be of the same server.
	SelfCheck bool `json:"self_check,omitempty"`
}

// Start is one life of a managed server, or one sitting with a server that was already up.
type Start struct {
	Began           time.Time `json:"began"`
	LoadS           *float64  `json:"load_s,omitempty"`
	Log             string    `json:"log,omitempty"`
	IdleVRAMBytes   *float64  `json:"idle_vram_bytes,omitempty"`   // before the server started
	LoadedVRAMBytes *float64  `json:"loaded_vram_bytes,omitempty"` // ready, before any request
	Crash           string    `json:"crash,omitempty"`             // how it died under load, with the end of its log
	Spins           bool      `json:"spins,omitempty"`             // it kept the machine busy with nothing to do
}

// PassKey names a pass. Runs count from 1.
type PassKey struct {
	View  View   `json:"view"`
	Phase string `json:"phase"`
	Level int    `json:"level"`
	Run   int    `json:"run"`
}

func (k PassKey) String() string {
	if k.View == Behaviour {
		return fmt.Sprintf("behaviour run %d", k.Run)
	}
	return fmt.Sprintf("%s %s run %d at concurrency %d", k.Phase, k.View, k.Run, k.Level)
}

// Pass is one finished trip over a phase's requests at one concurrency.
type Pass struct {
	PassKey
	Start      int                `json:"start"` // index into Manifest.Starts
	Began      time.Time          `json:"began"`
	WallS      float64            `json:"wall_s"`
	Cut        bool               `json:"cut,omitempty"`                 // the server died, so it is no whole run
	ClientLoad *float64           `json:"client_load,omitempty"`         // inferpair's use of its cores, 0 to 1
	Counters   map[string]float64 `json:"counters,omitempty"`            // growth of the server's Prometheus counters
	Unrecorded []Response         `json:"unrecorded_failures,omitempty"` // a few from warm-up and filling
	MostOpen   int                `json:"most_open,omitempty"`           // requests in flight at once, in an open loop
	Responses  File               `json:"responses"`
	Samples    File               `json:"samples"`
	Vocabulary File               `json:"vocabulary"` // tokens first seen in this pass

	// RoundsS has the seconds of each round of a timed pass that was cut into rounds. WallS is their sum, and the times
	// of responses and samples leave out the pauses between them.
	RoundsS []float64 `json:"rounds_s,omitempty"`
	// Pair is a random mark that it shares with the other side's pass, if the two took turns round by round.
	Pair string `json:"pair,omitempty"`
}

// File is a finished, compressed JSON Lines file inside the capture.
type File struct {
	Name   string `json:"name"`
	Lines  int    `json:"lines"`
	SHA256 string `json:"sha256"`
}

// FreeView is the view whose passes generate freely with logprobs.
func (s Schedule) FreeView() View {
	if s.TimingLogprobs {
		return Timed
	}
	return Untimed
}

// ScriptView is the view whose first run has the tokens that teacher-forced passes are given.
func (m *Manifest) ScriptView() View {
	if slices.ContainsFunc(m.Passes, func(pass Pass) bool { return pass.View == Scripted }) {
		return Scripted
	}
	return m.Schedule.FreeView()
}

// RunsOf is how many runs a view has at a key's phase and level, and at least 1.
func (m *Manifest) RunsOf(view View, at PassKey) int {
	runs := 1
	for _, pass := range m.Passes {
		if pass.View == view && pass.Phase == at.Phase && pass.Level == at.Level {
			runs = max(runs, pass.Run)
		}
	}
	return runs
}

// FreeRuns is RunsOf for the free view.
func (m *Manifest) FreeRuns(at PassKey) int { return m.RunsOf(m.Schedule.FreeView(), at) }

// Pass returns the pass with that key, or nil.
func (m *Manifest) Pass(key PassKey) *Pass {
	for i := range m.Passes {
		if m.Passes[i].PassKey == key {
			return &m.Passes[i]
		}
	}
	return nil
}

// Has reports whether the capture holds a pass whole.
func (m *Manifest) Has(key PassKey) bool {
	pass := m.Pass(key)
	return pass != nil && !pass.Cut
}

// Warm reports whether the latest start has had a timed pass at a level, and so its warm-up.
func (m *Manifest) Warm(level int) bool {
	return slices.ContainsFunc(m.Passes, func(pass Pass) bool {
		return pass.View == Timed && pass.Level == level && pass.Start == len(m.Starts)-1 &&
			!m.Workload.OnlyForNumerics(pass.Phase)
	})
}

// ScriptPass is the pass of an author's capture whose answers are the scripts for a pass of this one.
func (m *Manifest) ScriptPass(author *Manifest, key PassKey) PassKey {
	if m.Schedule.OneScript {
		key.Level = m.Workload.LevelsOf(key.Phase, m.Schedule.Levels)[0]
	}
	key.View, key.Run = author.ScriptView(), 1
	return key
}

// AddNotes adds those that the capture does not have yet.
func (m *Manifest) AddNotes(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(m.Notes, note) {
			m.Notes = append(m.Notes, note)
		}
	}
}
