// Package result holds what a comparison measured and the verdict on it, as the JSON report has them. The other
// packages under compare fill these types or read them. A nil value is one that was not measured.
package result

import "github.com/inferpair/inferpair/capture/record"

// Result holds every measurement of one server, or of two side by side. Encoded as JSON it keeps all that
// gate.Judge reads, but not what only charts show. Fields tagged report:"-" are left out of the JSON report.
type Result struct {
	Stock   *Side
	Patched *Side   // nil when one server is shown
	Cells   []*Cell // by phase, then by rising concurrency
	// Behaviour is nil unless both sides have the same behaviour stage.
	Behaviour *Behaviour
	Reference *Side // the more precise server, if one was used

	TextOnly    bool         // there are no logprobs
	Design      Design       // how speed was sampled
	SLO         SLO          // that goodput and attainment are measured by
	Differences []Difference // between the two servers and their machines
	Warnings    []string
	// Sameness says why the sides are known to be the same server, as in "are one running process". It is empty if
	// they may differ, and in a self-check.
	Sameness string
	// UnsharedPhases are supplements that were not compared, because the captures do not both have the same.
	UnsharedPhases []string
}

// Side describes one server's capture or result file. Its label differs from the other side's.
type Side struct {
	Label      string           `json:"label"`
	Source     string           `json:"source"` // OwnSource, or the tool that wrote the file
	Server     *record.Server   `json:"server,omitempty"`
	Hardware   *record.Hardware `json:"hardware,omitempty"`
	Workload   *record.Workload `json:"workload,omitempty"`
	Schedule   *record.Schedule `json:"schedule,omitempty"`
	Invocation []string         `json:"invocation,omitempty"`
	Complete   bool             `json:"complete"`
	Stopped    bool             `json:"stopped,omitempty"` // it is incomplete because the patch had already failed
	Crashes    []string         `json:"crashes,omitempty"` // each ends with lines of the server's log
	LoadS      *Distribution    `json:"load_s"`
	Memory     Memory           `json:"memory"`
	// ScalingFlattensAt is, per phase, the last concurrency that still raised throughput by a tenth.
	ScalingFlattensAt map[string]int `json:"scaling_flattens_at,omitempty"`
	Notes             []string       `json:"notes,omitempty"`
	Origin
}

// OwnSource is the Source of a side that inferpair captured itself.
const OwnSource = "inferpair"

// Origin says when, by what and into which folder a capture was taken.
type Origin struct {
	Captured    string `json:"captured,omitempty"` // when it was begun, in RFC 3339 and UTC
	ToolVersion string `json:"tool_version,omitempty"`
	Dir         string `json:"dir,omitempty" report:"-"` // where Side.Invocation puts it, or else where it is now
}

// Difference is one fact on which the two sides disagree. An empty value is unknown.
type Difference struct {
	Name    string `json:"name"`
	Stock   string `json:"stock"`
	Patched string `json:"patched"`
}

// Design says what the speed intervals rest on.
type Design struct {
	Paired    bool   `json:"paired"`               // the sides were taken in one sitting
	Unit      string `json:"unit,omitempty"`       // UnitRound, UnitRun or UnitStart
	Looks     int    `json:"looks,omitempty"`      // intervals are widened for this many looks
	NotJudged string `json:"not_judged,omitempty"` // why speed cannot be judged at all
	// Unproven says why a change in speed may be the machine's and not the patch's, so that none is called proven.
	// Unlike says that the machine was measured to have differed, and is not merely unknown.
	Unproven string `json:"unproven,omitempty"`
	Unlike   bool   `json:"unlike,omitempty" report:"-"`
	// Allowance says that a side has too few units to show how they vary, so the intervals allow a set amount for it.
	Allowance bool `json:"allowance,omitempty"`
	// UnitS is the seconds that one run took on both sides, with its server starts, and UntimedS those that the
	// passes for the numerics took. Advice on a larger design is priced by them. They are 0 for another tool's files.
	UnitS    float64 `json:"unit_s,omitempty" report:"-"`
	UntimedS float64 `json:"untimed_s,omitempty" report:"-"`
	// Managed says that inferpair started a server. OnePair says that all the rounds were of its one start.
	Managed bool `json:"managed,omitempty" report:"-"`
	OnePair bool `json:"one_pair,omitempty" report:"-"`
}

// The sampling units of speed.
const (
	UnitRound = "round" // a part of a run, which the sides took one just after the other
	UnitRun   = "run"
	UnitStart = "start" // of the server
)
