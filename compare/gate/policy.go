package gate

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/inferpair/inferpair/compare"
)

// Policy is what a patch must meet. Its zero value is the standard tolerance with no limits.
type Policy struct {
	Tolerance Tolerance
	Limits    []Limit
}

// Tolerance says how far a patch's distributions may be from stock's. Its zero value is "standard".
type Tolerance struct {
	name  string
	floor float64 // nats
}

const (
	noiseFloor    = 1e-6
	standardFloor = 0.002
	quantFloor    = 0.05
	noiseFactor   = 3
	marginCap     = 0.01 // under the noise and standard tolerances
)

// ParseTolerance reads exact, noise, standard, quant, or a margin in nats.
func ParseTolerance(text string) (Tolerance, error) {
	if floor, named := map[string]float64{"exact": 0, "noise": noiseFloor, "standard": standardFloor, "quant": quantFloor}[text]; named {
		return Tolerance{text, floor}, nil
	}
	margin, err := strconv.ParseFloat(text, 64)
	if err != nil || !(margin >= 0) || math.IsInf(margin, 0) {
		return Tolerance{}, fmt.Errorf("--tolerance is %q; give exact, noise, standard, quant or a margin in nats such as 0.005", text)
	}
	return Tolerance{text, margin}, nil
}

// margins are the KL up to which a slice passes, and above which it fails.
// They differ only where stock is too noisy to tell.
func (t Tolerance) margins(noise *float64) (pass, fail float64) {
	fail = t.floor
	if noise != nil && (t.name == "noise" || t.name == "standard" || t.name == "quant") {
		fail = max(t.floor, noiseFactor**noise)
	}
	if t.name == "noise" || t.name == "standard" {
		return min(fail, marginCap), fail
	}
	return fail, fail
}

// Limit is a claim about speed, memory or errors that a patch must prove.
type Limit struct {
	gate   string // the flag's name
	text   string // its value as given
	metric string
	level  int // 0 is every level

	bound    float64 // percent, or seconds if absolute
	atLeast  bool
	absolute bool
}

// The gates that ParseLimit knows, named as their flags.
const (
	MinThroughputGain  = "min-throughput-gain"
	MaxThroughputDrop  = "max-throughput-drop"
	MaxLatencyIncrease = "max-latency-increase"
	MaxVRAMIncrease    = "max-vram-increase"
	MaxErrorRate       = "max-error-rate"
	MaxTTFT            = "max-ttft"
	MaxTPOT            = "max-tpot"
)

var percentileLimit = regexp.MustCompile(`^(p50|p90|p95|p99)=(.+)$`)

// ParseLimit reads a gate's value: a percentage such as "5", or for the TTFT and TPOT gates a percentile
// with a time or an increase, such as "p95=200ms" or "p99=+10%". A suffix such as "@8" confines it to one level.
func ParseLimit(gate, text string) (Limit, error) {
	limit := Limit{gate: gate, text: text}
	wanted := "a percentage such as 5, or 5@8 for concurrency 8 alone"
	invalid := func() (Limit, error) { return Limit{}, fmt.Errorf("--%s is %q; give %s", gate, text, wanted) }
	value, level, confined := strings.Cut(strings.TrimSpace(text), "@")
	var err error
	switch gate {
	case MinThroughputGain, MaxThroughputDrop:
		limit.metric, limit.atLeast = compare.MetricThroughput, true
	case MaxLatencyIncrease:
		limit.metric = compare.MetricE2E
	case MaxVRAMIncrease, MaxErrorRate:
	case MaxTTFT, MaxTPOT:
		wanted = "p50, p90, p95 or p99 with a time or an increase, such as p95=200ms or p99=+10%@8"
		match := percentileLimit.FindStringSubmatch(value)
		if match == nil {
			return invalid()
		}
		limit.metric, value = strings.TrimPrefix(gate, "max-")+"_"+match[1], match[2]
		limit.absolute = !strings.HasSuffix(value, "%")
	default:
		return Limit{}, fmt.Errorf("there is no gate %q", gate)
	}
	if confined {
		if limit.level, err = strconv.Atoi(level); err != nil || limit.level < 1 {
			return invalid()
		}
	}
	if limit.absolute {
		duration, err := time.ParseDuration(value)
		if limit.bound = duration.Seconds(); err != nil || duration <= 0 {
			return invalid()
		}
		return limit, nil
	}
	limit.bound, err = strconv.ParseFloat(strings.TrimSuffix(value, "%"), 64)
	if err != nil || math.IsNaN(limit.bound) || math.IsInf(limit.bound, 0) || limit.bound < 0 && (gate == MaxThroughputDrop || gate == MaxErrorRate) {
		return invalid()
	}
	if gate == MaxThroughputDrop {
		limit.bound = 0 - limit.bound
	}
	return limit, nil
}

// CheckLevels refuses a limit that is confined to a level which is not among levels: it would gate nothing.
func (p Policy) CheckLevels(levels []int) error {
	for _, limit := range p.Limits {
		found := limit.level == 0
		for _, level := range levels {
			found = found || level == limit.level
		}
		if !found {
			return fmt.Errorf("--%s %s names concurrency %d, and the levels are %v", limit.gate, limit.text, limit.level, levels)
		}
	}
	return nil
}

// limitsAt lists the limits that hold at a level. One given for that level replaces the same gate's overall one.
func (p Policy) limitsAt(level int) (limits []Limit) {
	for _, limit := range p.Limits {
		replaced := false
		for _, other := range p.Limits {
			replaced = replaced || limit.level == 0 && other.level == level &&
				other.gate == limit.gate && other.metric == limit.metric && other.absolute == limit.absolute
		}
		if !replaced && (limit.level == 0 || limit.level == level) {
			limits = append(limits, limit)
		}
	}
	return limits
}
