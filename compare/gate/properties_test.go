package gate_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

// These are the properties that docs/method.md says every verdict obeys.

func TestAWorsePatchNeverGetsABetterVerdict(t *testing.T) {
	forSeeds(t, 48, func(t *testing.T, random *rand.Rand, s scenario) result.Status {
		first := s.verdict(t)
		for before, step := first, 0; step < 3; step++ {
			s = s.worse(random)
			after := s.verdict(t)
			// Each check is held to it, since a failure of one would hide a wrong answer in another.
			for _, was := range before.Checks {
				now := result.Check{Status: result.Pass} // as is a rule that has nothing to say
				for _, check := range after.Checks {
					if check.Gate == was.Gate && check.Level == was.Level && rank(check.Status) >= rank(now.Status) {
						now = check
					}
				}
				if rank(now.Status) < rank(was.Status) && (was.Status == result.Fail || !was.Advisory) {
					t.Errorf("with %+v, %s became %s:\n%s\n%s", s.harms, was.Status, now.Status, was.Reason, now.Reason)
				}
			}
			before = after
		}
		return first.Status
	}, everyStatus...)
}

// Limits that say to accept more loss or more errors than the default are left out: to do so is their purpose.
func TestAddingALimitNeverRemovesOne(t *testing.T) {
	forSeeds(t, 24, func(t *testing.T, random *rand.Rand, s scenario) result.Status {
		s.harms = append(s.harms, harm{slowdown: oneOf(random, 0, 0.04, 0.3)})
		limits := []string{
			"max-latency-increase=5", "max-ttft=p95=1s", "max-ttft=p50=+1000%@1", "max-tpot=p99=+20%",
			"max-vram-increase=5", "max-error-rate=0", "min-throughput-gain=-5", "max-throughput-drop=2",
		}
		if s.wave {
			limits = append(limits, "max-latency-increase=1000@1")[1:]
		}
		random.Shuffle(len(limits), reflect.Swapper(limits))
		measured := s.result(t)
		first := verdictOn(t, measured).Status
		for i, before := range limits {
			was, now := verdictOn(t, measured, limits[:i]...), verdictOn(t, measured, limits[:i+1]...)
			if rank(now.Status) < rank(was.Status) {
				t.Errorf("%s after %v turned %s into %s: %q", before, limits[:i], was.Status, now.Status, was.Reasons)
			}
		}
		return first
	}, everyStatus...)
}

func TestRepeatsOfDeterministicAnswersAreNoEvidence(t *testing.T) {
	forSeeds(t, 24, func(t *testing.T, _ *rand.Rand, s scenario) result.Status {
		s.stockNoise, s.runs = 0, 2
		for i := range s.harms {
			s.harms[i].run = 0
		}
		twice := s.verdict(t)
		for _, s.runs = range []int{3, 6} {
			if more := s.verdict(t); more.Numerics != twice.Numerics {
				t.Errorf("%s in 2 runs and %s in %d:\n%q\n%q", twice.Numerics, more.Numerics, s.runs, twice.Reasons, more.Reasons)
			}
		}
		return twice.Status
	}, everyStatus...)
}

func TestItDoesNotMatterWhereAFaultFalls(t *testing.T) {
	forSeeds(t, 16, func(t *testing.T, random *rand.Rand, s scenario) result.Status {
		s.harms, s.levels, s.runs, s.stockNoise, s.prompts = s.harms[:1], []int{1, 2}, 3, 0, 16
		s = s.worse(random)
		fault := &s.harms[1]
		fault.run, fault.level = 3, 1
		want := s.verdict(t)
		for _, place := range [][2]int{{1, 1}, {2, 2}, {3, 2}} {
			fault.run, fault.level = place[0], place[1]
			patched := s.patched()
			patched.Reversed = true
			if got := judged(t, s.stock(), patched); got.Status != want.Status || got.Numerics != want.Numerics {
				t.Errorf("%+v is %s, and in the last run of level 1 it is %s:\n%q\n%q",
					*fault, got.Numerics, want.Numerics, got.Reasons, want.Reasons)
			}
		}
		return want.Status
	}, everyStatus...)
}

func TestAFigureLiesInsideItsInterval(t *testing.T) {
	forSeeds(t, 12, func(t *testing.T, random *rand.Rand, s scenario) result.Status {
		patched, slowOnes := s.patched(), 1+random.IntN(2)
		patched.Edit = editing(slowOnes, func(r *record.Response) { r.E2ES *= 20 + 0.01*float64(r.Run) }).Edit
		intervals := 0
		check := func(name string, figure float64, interval *result.Interval) {
			if interval == nil {
				return
			}
			if intervals++; !(interval[0] <= figure && figure <= interval[1]) {
				t.Errorf("%s is %v, outside %v", name, figure, *interval)
			}
		}
		for _, cell := range compared(t, s.stock(), patched).Cells {
			for name, change := range cell.Comparison.Changes {
				check(name, change.Percent, change.CI95)
			}
			for name, estimate := range cell.Patched.Percentiles {
				check(name, estimate.Mean, estimate.CI95)
			}
			for _, slice := range cell.Evidence().Views[0].Slices {
				check(slice.Name, slice.All.ObservedKL.Mean, slice.All.ObservedKL.CI95)
			}
		}
		if intervals < 30 {
			t.Errorf("there were only %d intervals", intervals)
		}
		return ""
	})
}

func TestWhatWasNotComparedDoesNotPassSilently(t *testing.T) {
	forSeeds(t, 24, func(t *testing.T, random *rand.Rand, s scenario) result.Status {
		s.harms, s.prompts, s.tokens = s.harms[:1], 32, 24
		s.harms[0].kl = 1e-5
		// Each side loses its logprobs from some token on, or not at all.
		stockKeeps, patchedKeeps := oneOf(random, s.tokens, 1+random.IntN(20)), oneOf(random, s.tokens, 1+random.IntN(20))
		stock, patched := edited(s.stock(), logprobsUpTo(stockKeeps)), edited(s.patched(), logprobsUpTo(patchedKeeps))
		intact := judged(t, stock, patched)
		said := strings.Join(slices.Concat(intact.Reasons, intact.Warnings), "\n")
		if intact.Status == result.Fail ||
			min(stockKeeps, patchedKeeps) < s.tokens && !strings.Contains(said, "without logprobs") {
			t.Errorf("with %d and %d logprobs and equal text, got %s:\n%s", stockKeeps, patchedKeeps, intact.Status, said)
		}
		prompt, at := random.IntN(s.prompts), random.IntN(s.tokens)
		patched.Edit = func(p int, r *record.Response) {
			if logprobsUpTo(patchedKeeps)(r); p == prompt {
				r.Text = r.Text[:at] + "!" + r.Text[at+1:]
			}
		}
		if garbled := judged(t, stock, patched); garbled.Status == result.Pass {
			t.Errorf("with %d and %d logprobs, a wrong letter at token %d passes", stockKeeps, patchedKeeps, at)
		}
		return intact.Status
	}, result.Pass, result.Inconclusive)
}

var (
	promptsAdvised = regexp.MustCompile(`About (\d+) such prompts`)
	runsAdvised    = regexp.MustCompile(`--runs (\d+), which takes about [^,]+, would settle it`)
	// widerTolerance is advice that would pass a fault as readily as the patch in doubt.
	widerTolerance = regexp.MustCompile(`--tolerance [0-9q]`)
)

// advised is the largest number that a verdict asks for; 0 if it asks for none.
func advised(verdict *result.Verdict, advice *regexp.Regexp) (count int) {
	for _, match := range advice.FindAllStringSubmatch(strings.Join(verdict.Reasons, "\n"), -1) {
		number, _ := strconv.Atoi(match[1])
		count = max(count, number)
	}
	return count
}

func TestAdviceOnPromptsSettlesTheQuestionAndHidesNoFault(t *testing.T) {
	forSeeds(t, 24, func(t *testing.T, random *rand.Rand, s scenario) result.Status {
		// Prompts differ in their KL, and further ones repeat the pattern. All have one length, so no new slice appears.
		kl, sizes := logUniform(random, 0.0012, 0.003), make([]float64, s.prompts)
		for i := range sizes {
			sizes[i] = kl * logUniform(random, 0.6, 1.5)
		}
		s.tokens, s.levels, s.stockNoise = 24, []int{1}, oneOf(random, 0, 0, 0, 0.03)
		judge := func(prompts int) *result.Verdict {
			s.prompts, s.harms = prompts, nil
			for prompt := range prompts {
				s.harms = append(s.harms, harm{fromPrompt: prompt, toPrompt: prompt, toIndex: 99, kl: sizes[prompt%len(sizes)]})
			}
			short := func(r *record.Response) { r.PromptTokens = new(4) }
			return judged(t, edited(s.stock(), short), edited(s.patched(), short))
		}
		verdict := judge(s.prompts)
		if reasons := strings.Join(verdict.Reasons, "\n"); widerTolerance.MatchString(reasons) {
			t.Errorf("it advises a wider tolerance: %s", reasons)
		}
		prompts := advised(verdict, promptsAdvised)
		if prompts == 0 || prompts > 400 {
			return ""
		}
		after := judge(prompts)
		if advised(after, promptsAdvised) > 0 {
			t.Errorf("%d prompts did not settle it:\n%q\n%q", prompts, verdict.Reasons, after.Reasons)
		}
		return verdict.Status
	}, result.Inconclusive)
}

func TestAdviceOnRunsSettlesTheQuestion(t *testing.T) {
	forSeeds(t, 12, func(t *testing.T, random *rand.Rand, _ scenario) result.Status {
		gain, swing := 5+oneOf(random, -1.0, 1)*logUniform(random, 1.5, 4), logUniform(random, 2, 5)
		judge := func(runs int) *result.Verdict {
			return judged(t, spec{Prompts: 2, Tokens: 2, Runs: runs},
				faster(slices.Repeat([]float64{gain - swing, gain + swing}, runs)...), "min-throughput-gain=5")
		}
		verdict := judge(4)
		runs := advised(verdict, runsAdvised)
		if runs == 0 {
			return ""
		}
		if after := judge(runs + runs%2); after.Status == result.Inconclusive || after.Status == result.Pass != (gain > 5) {
			t.Errorf("a gain of %.1f%% is %s after the %d runs advised: %q", gain, after.Status, runs, after.Reasons)
		}
		return verdict.Status
	}, result.Inconclusive)
}

func TestAResultThatHasBeenThroughJSONGetsTheSameVerdict(t *testing.T) {
	forSeeds(t, 16, func(t *testing.T, _ *rand.Rand, s scenario) result.Status {
		measured, decoded := s.result(t), &result.Result{}
		encoded, err := json.Marshal(measured)
		if err == nil {
			err = json.Unmarshal(encoded, decoded)
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, flags := range [][]string{nil, {"tolerance=noise", "max-ttft=p95=25ms", "max-tpot=p50=+3%"}} {
			if want, got := verdictOn(t, measured, flags...), verdictOn(t, decoded, flags...); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %s\nwant %s", fmt.Sprint(*got), fmt.Sprint(*want))
			}
		}
		return verdictOn(t, measured).Status
	}, everyStatus...)
}
