package gate_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// scenario is a generated pair of servers. The patched one is stock plus its harms.
type scenario struct {
	prompts, tokens, runs int
	levels                []int
	wave                  bool
	stockNoise            float64 // the KL of stock's second run from its others
	harms                 []harm
	seed                  uint64
}

// harm is one way in which the patched side is worse, on some positions. A run or level of 0 is every one.
type harm struct {
	fromPrompt, toPrompt, fromIndex, toIndex, run, level int

	kl       float64 // added at each position, give or take a factor
	flip     bool    // the last token flips grossly
	garbles  bool    // the text is wrong
	fails    bool    // the request fails
	slowdown float64 // the share by which the whole run takes longer
}

func (h harm) hits(at position) bool {
	return h.fromPrompt <= at.Prompt && at.Prompt <= h.toPrompt && h.fromIndex <= at.Index && at.Index <= h.toIndex &&
		h.hitsPass(at.Level, at.Run)
}

func (h harm) hitsPass(level, run int) bool {
	return (h.run == 0 || h.run == run) && (h.level == 0 || h.level == level)
}

// forSeeds runs a property on scenarios drawn from so many seeds. It fails unless they reach each status in wanted,
// since a property that is only ever tried on clear failures proves little.
func forSeeds(
	t *testing.T, seeds uint64, property func(*testing.T, *rand.Rand, scenario) result.Status, wanted ...result.Status,
) {
	t.Parallel()
	if testing.Short() {
		seeds, wanted = 3, nil
	}
	reached := make([]result.Status, seeds)
	t.Run("seed", func(t *testing.T) {
		for seed := range seeds {
			t.Run(strconv.Itoa(int(seed)), func(t *testing.T) {
				t.Parallel()
				random := rand.New(rand.NewPCG(12, seed))
				reached[seed] = property(t, random, drawScenario(random))
			})
		}
	})
	for _, status := range wanted {
		if !slices.Contains(reached, status) {
			t.Errorf("no scenario came to %s", status)
		}
	}
}

var everyStatus = []result.Status{result.Pass, result.Inconclusive, result.Fail}

func rank(status result.Status) int { return slices.Index(everyStatus, status) }

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func logUniform(random *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, random.Float64())
}

func drawScenario(random *rand.Rand) scenario {
	s := scenario{
		prompts: 16 + random.IntN(8), tokens: oneOf(random, 8, 16, 16, 24), runs: 2 + random.IntN(3), seed: random.Uint64(),
		levels: oneOf(random, []int{1}, []int{1}, []int{1, 2}), wave: random.IntN(3) == 0,
		stockNoise: oneOf(random, 0, 0, 1e-5, 1e-3),
	}
	s.harms = []harm{{toPrompt: s.prompts, toIndex: s.tokens, kl: logUniform(random, 1e-6, 2e-3)}}
	if random.IntN(3) > 0 {
		s = s.worse(random)
	}
	return s
}

// worse adds one harm, mostly of a size near what the rules decide by.
func (s scenario) worse(random *rand.Rand) scenario {
	h := harm{
		fromPrompt: random.IntN(s.prompts), fromIndex: oneOf(random, 0, 0, random.IntN(s.tokens)), toIndex: s.tokens,
		run: oneOf(random, 0, 1+random.IntN(s.runs)), level: oneOf(random, 0, oneOf(random, s.levels...)),
	}
	h.toPrompt = h.fromPrompt + oneOf(random, 0, 0, 2, 8)
	switch random.IntN(12) {
	case 0:
		h.flip = true
	case 1:
		h.garbles, h.fails = oneOf(random, true, false), true
	case 2, 3, 4:
		h.slowdown = logUniform(random, 0.02, 10)
	case 5, 6:
		h.fromPrompt, h.toPrompt, h.kl = 0, s.prompts, logUniform(random, 2e-4, 4e-3)
	case 7:
		h.toIndex, h.kl = h.fromIndex+oneOf(random, 0, 3), logUniform(random, 2e-3, 0.15)
	default:
		h.kl = logUniform(random, 1e-3, 0.05)
	}
	s.harms = append(slices.Clone(s.harms), h)
	return s
}

// scatter is a factor around 1 that depends on the position alone, so that runs repeat each other.
func (s scenario) scatter(at position) float64 {
	return 0.25 + 1.5*rand.New(rand.NewPCG(s.seed, uint64(at.Prompt*1000+at.Index))).Float64()
}

func shiftedBy(kl float64, at position) []float64 {
	// The small slope keeps logprobs from being constant. The cap keeps the second token's probability above 0.
	return synthetic.Shifted(1e-6*float64(at.Index) + min(math.Sqrt(kl/3), 0.2))
}

func (s scenario) side(probabilities func(position) []float64) spec {
	return spec{
		Prompts: s.prompts, Tokens: s.tokens, Runs: s.runs, Levels: s.levels, Probabilities: probabilities,
		Finish: func(m *record.Manifest) { m.Schedule.Wave = s.wave },
	}
}

func (s scenario) stockAt(at position) float64 {
	if at.Run == 2 {
		return s.stockNoise * s.scatter(at)
	}
	return 0
}

func (s scenario) stock() spec {
	return s.side(func(at position) []float64 { return shiftedBy(s.stockAt(at), at) })
}

func (s scenario) patched() spec {
	patched := s.side(func(at position) []float64 {
		kl := 0.0
		for _, h := range s.harms {
			if h.hits(at) && h.flip && at.Index == s.tokens-1 {
				return grossFlip
			} else if h.hits(at) {
				kl += h.kl * s.scatter(at)
			}
		}
		// The shifts add up, so that the distance from stock's own run is that of the harms.
		return shiftedBy(math.Pow(math.Sqrt(kl)+math.Sqrt(s.stockAt(at)), 2), at)
	})
	patched.SecondsPerToken = func(level, run int) float64 {
		pace := 0.01
		for _, h := range s.harms {
			if h.hitsPass(level, run) {
				pace *= 1 + h.slowdown
			}
		}
		return pace
	}
	patched.Edit = func(prompt int, r *record.Response) {
		for _, h := range s.harms {
			switch hit := h.hits(position{Prompt: prompt, Index: h.fromIndex, Level: r.Level, Run: r.Run}); {
			case hit && h.garbles:
				r.Text = strings.ToUpper(r.Text)
			case hit && h.fails:
				failRequest(r)
			}
		}
	}
	return patched
}

func (s scenario) result(t *testing.T) *result.Result { return compared(t, s.stock(), s.patched()) }

func (s scenario) verdict(t *testing.T, flags ...string) *result.Verdict {
	return verdictOn(t, s.result(t), flags...)
}
