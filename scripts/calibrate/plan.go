package main

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/inferpair/inferpair/fixtures/engine"
)

// floorMargin is the verdict's default margin in nats, against a stock without noise.
const floorMargin = 0.002

// span is a range of true KL, in margins.
type span struct{ low, high float64 }

func (s span) holds(multiple float64) bool { return s.low <= multiple && multiple <= s.high }

var (
	// band is where a fault must be caught.
	band = span{3, 30}
	// quantisedBand is the same where rounding noise alone is near a margin.
	quantisedBand = span{6, 30}
	// outside completes the curve of detection against size.
	outside = []span{{0.1, 0.3}, {0.3, 1}, {1, 3}, {30, 100}}
)

// seedSet gives the number of seeds on which each group of patches runs.
// All groups start from the same seed, so that they share stock captures.
type seedSet struct {
	firstSeed                       int64
	harmless, inBand, outside, noKL int
	// ownStock is for the harmless patches that cost a stock capture of their own.
	ownStock int
	// quantised is for the trials with quantised activations, harmless and faulty.
	quantised  int
	behaviours int // the faults that only the behaviour stage shows
	tuning     bool
}

var seedSets = map[string]seedSet{
	"tune": {
		firstSeed: 1, harmless: 4, ownStock: 12, inBand: 4, outside: 2, noKL: 4, quantised: 2, behaviours: 2,
		tuning: true,
	},
	"report": {
		firstSeed: 3001, harmless: 44, ownStock: 20, inBand: 22, outside: 6, noKL: 20, quantised: 6, behaviours: 20,
	},
}

// thresholds are the ranges that faults' parameters are drawn from, all within the workload's reach.
// Tuning takes the multiples of 3 and the report takes the rest. The other faults have no threshold to speak of.
var thresholds = map[string][2]int{
	"batch-leak": {2, 8}, "ragged-batch": {8, 64}, "long-context": {40, 200}, "fp8-drift": {40, 200},
	"chunked-prefill": {33, 160}, "stale-slots": {60, 200}, "rare-race": {24, 40}, "deep-decode": {9, 18},
	"mixed-batch-nan": {2, 8}, "batch-abort": {2, 8},
}

// beneath are the harmless patches that a fault may come with, so that the rest is seldom bit-identical.
var beneath = []string{"", "batch-tiling", "half-precision", "bf16-cache", "bf16-logits", "online-softmax"}

// trial is one patched server to capture. It depends on nothing but the set.
type trial struct {
	name   string // unique within its seed
	patch  engine.Patch
	config engine.Config
	// target is the true KL to aim at, in margins; 0 where the size is given.
	target float64
}

func plan(setName string, only []string) ([]trial, error) {
	set, ok := seedSets[setName]
	if !ok {
		return nil, fmt.Errorf("there is no set %q; choose tune or report", setName)
	}
	var trials []trial
	for index := range max(set.harmless, set.ownStock, set.inBand, set.outside, set.noKL) {
		for kind, patch := range engine.Patches() {
			if !patch.Extra && (len(only) == 0 || slices.Contains(only, patch.Name)) { // its workload has no extra phases
				trials = append(trials, set.trials(index, kind, patch)...)
			}
		}
	}
	for _, name := range only {
		if !slices.ContainsFunc(trials, func(t trial) bool { return t.patch.Name == name }) {
			return nil, fmt.Errorf("there is no patch %q; inferpair demo --help lists them", name)
		}
	}
	return trials, nil
}

func (s seedSet) trials(index, kind int, patch engine.Patch) (trials []trial) {
	add := func(name string, sizes span) *trial {
		seed, hash := s.firstSeed+int64(index), fnv.New64a()
		_, _ = hash.Write([]byte(name)) // cannot fail
		random := rand.New(rand.NewPCG(uint64(seed), hash.Sum64()))
		t := trial{name: name, patch: patch, config: engine.Config{Seed: seed, Patch: patch.Name, Patched: true,
			Measure: patch.Faulty}}
		drawn := sizes.low * math.Pow(sizes.high/sizes.low, random.Float64())
		if patch.Faulty && !patch.NoKL {
			t.target = drawn
		} else {
			t.config.Size = drawn
		}
		if patch.Faulty && patch.Stock == "dense" {
			t.config.Beneath, t.config.Parameter = beneath[random.IntN(len(beneath))], s.threshold(patch, random)
		}
		trials = append(trials, t)
		return &trials[len(trials)-1]
	}
	if index < s.quantised && patch.Stock != "plain" && !patch.NoKL {
		sizes := map[bool]span{false: {1, 1}, true: quantisedBand}[patch.Faulty]
		add(patch.Name+"-quantised", sizes).config.Quantised = true
	}
	switch {
	case patch.Behaviour && patch.Faulty:
		if index < s.behaviours {
			add(patch.Name, span{1, 1})
		}
	case !patch.Faulty:
		if patch.Stock == "dense" && index < s.harmless || patch.Stock != "dense" && index < s.ownStock {
			add(patch.Name, span{1, 1})
		}
	case patch.NoKL:
		if index < s.noKL {
			add(patch.Name, span{0.2, 1})
		}
	default:
		if index < s.inBand {
			add(patch.Name, band)
		}
		if index < s.outside {
			add(patch.Name+"-outside", outside[(index+kind)%len(outside)])
		}
	}
	return trials
}

func (s seedSet) threshold(patch engine.Patch, random *rand.Rand) int {
	limits, ok := thresholds[patch.Name]
	for ok {
		if value := limits[0] + random.IntN(limits[1]-limits[0]+1); value%3 == 0 == s.tuning {
			return value
		}
	}
	return patch.Parameter
}
