package gate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

// Policy is what a patch must meet. Its zero value is the standard tolerance with no limits.
type Policy struct {
	Tolerance Tolerance
	Limits    []Limit
	// IgnoreSpeed judges numerics and behaviour alone. It cannot go with a limit on speed.
	IgnoreSpeed bool
	// Cases is the number of comparisons that make one verdict with this one; 0 is 1. They share the chance of a
	// false alarm, so a failure that is not proven among so many is inconclusive. No pass comes easier for it.
	Cases int
	// Joined says that a limit which names a level, or needs tasks, may be meant for other cases than this one. Judge
	// then leaves it to the caller to see, by CheckAgainst, that some case has them.
	Joined bool
}

// LimitsSpeed reports whether the policy has a claim about speed to prove.
func (p Policy) LimitsSpeed() bool {
	return slices.ContainsFunc(p.Limits, func(limit Limit) bool { return limit.metric != "" })
}

// Limit is a claim about speed, memory, errors or accuracy that a patch must prove.
type Limit struct {
	gate   string // the flag's name
	text   string // its value as given
	metric string
	level  string // a concurrency, or the key of some traffic; empty is every level

	bound    float64 // percent, or seconds if absolute
	atLeast  bool
	absolute bool
}

// The gates that ParseLimit knows, named as their flags.
const (
	minThroughputGain  = "min-throughput-gain"
	maxThroughputDrop  = "max-throughput-drop"
	maxLatencyIncrease = "max-latency-increase"
	MaxVRAMIncrease    = "max-vram-increase"
	maxErrorRate       = "max-error-rate"
	MaxTTFT            = "max-ttft"
	maxTPOT            = "max-tpot"
	maxGap             = "max-gap"
	minSLOAttainment   = "min-slo-attainment"
	maxAccuracyDrop    = "max-accuracy-drop"
)

var percentileLimit = regexp.MustCompile(`^(p50|p90|p95|p99)=(.+)$`)

// ParseLimit reads a gate's value: a percentage such as "5", or for the TTFT, TPOT and gap gates a percentile
// with a time or an increase, such as "p95=200ms" or "p99=+10%". A suffix such as "@8", "@rate-2" or "@trace" confines
// it to one level.
func ParseLimit(gate, text string) (Limit, error) {
	limit := Limit{gate: gate, text: text}
	wanted := "a percentage such as 5, or 5@8 for concurrency 8 alone"
	invalid := func() (Limit, error) { return Limit{}, fmt.Errorf("--%s is %q; give %s", gate, text, wanted) }
	value, level, confined := strings.Cut(strings.TrimSpace(text), "@")
	var err error
	switch gate {
	case minThroughputGain, maxThroughputDrop:
		limit.metric, limit.atLeast = result.MetricThroughput, true
	case maxLatencyIncrease:
		limit.metric = result.MetricE2E
	case MaxVRAMIncrease, maxErrorRate:
	case maxAccuracyDrop:
		wanted, limit.atLeast = "points of the task score such as 2, or 2@8 for concurrency 8 alone", true
	case minSLOAttainment:
		wanted = "a percentage up to 100 such as 99, or 99@rate-2 for that rate alone"
		limit.metric, limit.atLeast = result.MetricGoodput, true
	case MaxTTFT, maxTPOT, maxGap:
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
	if limit.level = levelNamed(level); confined && limit.level == "" {
		wanted += "; after @ comes a concurrency, rate-N or trace"
		return invalid()
	}
	if limit.absolute {
		duration, err := time.ParseDuration(value)
		if limit.bound = duration.Seconds(); err != nil || duration <= 0 {
			return invalid()
		}
		return limit, nil
	}
	limit.bound, err = strconv.ParseFloat(strings.TrimSuffix(value, "%"), 64)
	isDrop := gate == maxThroughputDrop || gate == maxAccuracyDrop
	mayBeNegative := !isDrop && gate != maxErrorRate && gate != minSLOAttainment
	if err != nil || math.IsNaN(limit.bound) || math.IsInf(limit.bound, 0) || limit.bound < 0 && !mayBeNegative ||
		gate == minSLOAttainment && limit.bound > 100 {
		return invalid()
	}
	if isDrop {
		limit.bound = 0 - limit.bound
	}
	return limit, nil
}

// levelNamed spells a level as levelOf does. It is empty for a text that names none.
func levelNamed(text string) string {
	if concurrency, err := strconv.Atoi(text); err == nil && concurrency > 0 {
		return strconv.Itoa(concurrency)
	}
	number, isRate := strings.CutPrefix(text, "rate-")
	if rate, err := strconv.ParseFloat(number, 64); isRate && err == nil && rate > 0 {
		return record.TrafficPhase(rate)
	} else if text == record.TrafficPhase(0) {
		return text
	}
	return ""
}

// levelOf is what a limit must name to be confined to a cell.
func levelOf(cell *result.Cell) string {
	if cell.OpenLoop {
		return cell.Key()
	}
	return strconv.Itoa(cell.Level)
}

// flag is the limit as it was given.
func (l Limit) flag() string { return "--" + l.gate + " " + l.text }

func (l Limit) isMetBy(value float64) bool {
	return value == l.bound || value > l.bound == l.atLeast
}

// CheckAgainst refuses a limit that would gate nothing in any of some comparisons.
func (p Policy) CheckAgainst(results ...*result.Result) error {
	var levels []int
	var traffic []string
	hasTasks := false
	for _, measured := range results {
		for _, cell := range measured.Cells {
			if cell.OpenLoop {
				traffic = append(traffic, cell.Key())
			} else if !cell.Supplement {
				levels = append(levels, cell.Level)
			}
			hasTasks = hasTasks || cell.Tasks() != nil || !measured.Patched.Complete
		}
	}
	slices.Sort(levels)
	return cmp.Or(p.CheckLevels(slices.Compact(levels)), p.CheckTraffic(traffic), p.CheckTasks(hasTasks))
}

// CheckLevels refuses a limit that would gate nothing: one that is confined to a level which is not among levels, or
// one on speed where that is ignored. It leaves the limits on traffic to CheckTraffic.
func (p Policy) CheckLevels(levels []int) error {
	for _, limit := range p.Limits {
		if p.IgnoreSpeed && limit.metric != "" {
			return fmt.Errorf("%s is a limit on speed, which --speed=false leaves out; give one or the other",
				limit.flag())
		}
		if level, err := strconv.Atoi(limit.level); err == nil && !slices.Contains(levels, level) {
			return fmt.Errorf("%s names concurrency %d, and the levels are %v", limit.flag(), level, levels)
		}
	}
	return nil
}

// CheckTraffic refuses a limit that is confined to a rate or a trace which is not among those with the given keys.
func (p Policy) CheckTraffic(keys []string) error {
	for _, limit := range p.Limits {
		if _, err := strconv.Atoi(limit.level); err != nil && limit.level != "" && !slices.Contains(keys, limit.level) {
			return fmt.Errorf("%s names the traffic %s, and the workload has %s; --rate and --trace add it",
				limit.flag(), limit.level, cmp.Or(prose.List(keys), "none"))
		}
	}
	return nil
}

// CheckTasks refuses a limit on the task score if there are no tasks: it would gate nothing.
func (p Policy) CheckTasks(hasTasks bool) error {
	if !hasTasks && slices.ContainsFunc(p.Limits, func(limit Limit) bool { return limit.gate == maxAccuracyDrop }) {
		return errors.New("--max-accuracy-drop needs requests whose answers are known; " +
			`add --suite tasks, or give each request an "expected" field`)
	}
	return nil
}

// limitsAt lists the limits that hold in a cell. One given for its level replaces the same gate's overall one.
func (p Policy) limitsAt(cell *result.Cell) (limits []Limit) {
	level := levelOf(cell)
	for _, limit := range p.Limits {
		// A server that keeps up with its arrivals cannot gain throughput, so an overall gain is not asked there.
		replaced := limit.level == "" && cell.OpenLoop && limit.gate == minThroughputGain && limit.bound >= 0
		for _, other := range p.Limits {
			replaced = replaced || limit.level == "" && other.level == level &&
				other.gate == limit.gate && other.metric == limit.metric && other.absolute == limit.absolute
		}
		if !replaced && (limit.level == "" || limit.level == level) {
			limits = append(limits, limit)
		}
	}
	return limits
}
