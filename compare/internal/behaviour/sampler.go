package behaviour

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferpair/inferpair/compare/result"
)

// A right sampler may spend its random numbers in any way, so its tokens cannot be compared with stock's. Each side's
// draws are instead set against its own logprobs. For each way in which a sampler can be wrong, the likelihood ratio
// of that against a right sampler is averaged over a range of sizes. Under a right sampler, such an average exceeds
// any x with a chance of at most 1/x, however the draws depend on the text before them.

type leanTest struct {
	kind  string
	sizes []float64
	// logRatio is of one draw, under a sampler that is wrong by that size.
	logRatio func(d *draw, size float64) float64
}

var (
	temperatureSizes = bothWays(.03, .06, .09, .12, .16, .2, .25, .3, .36, .43, .51, .6, .7, .92, 1.2, 1.6, 2.5, 5)
	oddsSizes        = bothWays(.1, .2, .35, .5, .75, 1, 1.5, 2, 3, 5)

	leanTests = []leanTest{
		{result.LeanOther, oddsSizes, otherTokens},
		{result.LeanTemperature, temperatureSizes, func(d *draw, size float64) float64 {
			factor := (math.Exp(-size) - 1) * d.power
			return d.tilted(func(i int) float64 { return factor * d.logprobs[i] })
		}},
		{result.LeanBest, oddsSizes, favouring(func(_ *draw, i int) float64 { return indicator(i == 0) })},
		{result.LeanLast, oddsSizes, favouring(func(d *draw, i int) float64 { return indicator(i == len(d.ids)-1) })},
		{result.LeanID, oddsSizes, favouring(func(d *draw, i int) float64 {
			return float64(cmp.Compare(d.ids[i], d.ids[0]))
		})},
		{result.LeanStreak, oddsSizes, favouring(func(d *draw, i int) float64 { return d.afterBest * indicator(i == 0) })},
		{result.LeanOtherSeed, oddsSizes, favouring(func(d *draw, i int) float64 { return indicator(i == d.otherSeed) })},
	}
)

func bothWays(sizes ...float64) []float64 {
	for _, size := range slices.Clone(sizes) {
		sizes = append(sizes, -size)
	}
	return sizes
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// favouring makes a test in which each token's odds are raised by the size times its share.
func favouring(share func(d *draw, i int) float64) func(*draw, float64) float64 {
	return func(d *draw, size float64) float64 {
		return d.tilted(func(i int) float64 { return size * share(d, i) })
	}
}

// tilted is the log ratio of a draw's chance among the kept tokens, when each logit is shifted, to its right chance.
func (d *draw) tilted(shift func(i int) float64) float64 {
	if d.chosen < 0 || len(d.ids) < 2 {
		return 0
	}
	right, wrong, base := 0.0, 0.0, shift(0)
	last, factor := base, 1.0 // most tests shift many tokens alike, and the exponentials take most of the time
	for i, weight := range d.weights {
		if own := shift(i); own != last {
			last, factor = own, math.Exp(own-base)
		}
		right += weight
		wrong += weight * factor
	}
	return shift(d.chosen) - base - math.Log(wrong/right)
}

// otherTokens takes whichever bound on their chance makes the test a cautious one.
func otherTokens(d *draw, size float64) float64 {
	chance := d.mostOther
	if size < 0 {
		chance = d.leastOther
	}
	// Where the right sampler is free to draw them always or never, nothing is learnt.
	if chance <= 0 || chance >= 1 {
		return 0
	}
	return size*indicator(d.chosen < 0) - math.Log1p(chance*math.Expm1(size))
}

func fitSamplers(stock, patched *stageSide) []result.SamplerFit {
	scaled := stock.scalesLogprobs()
	return fitDraws(stock.drawsBySetting(scaled), patched.drawsBySetting(scaled))
}

// fitDraws tests each setting that stock was sent, and then all of those together.
func fitDraws(stock, patched map[drawSetting][]draw) []result.SamplerFit {
	fits, pooled := []result.SamplerFit{}, [2]sample{}
	alphabetically := func(a, b drawSetting) int { return cmp.Compare(a.String(), b.String()) }
	for _, setting := range slices.SortedFunc(maps.Keys(stock), alphabetically) {
		ours, theirs := sampleOf(stock[setting]), sampleOf(patched[setting])
		fit := fitSamples(ours, theirs)
		fit.Setting = setting.String()
		for i, value := range setting.filters {
			if value > 0 {
				fit.Filters = append(fit.Filters, filters[i].name)
			}
		}
		fits, pooled = append(fits, fit), [2]sample{pooled[0].plus(ours), pooled[1].plus(theirs)}
	}
	if len(fits) == 0 {
		return fits
	}
	return append(fits, fitSamples(pooled[0], pooled[1]))
}

// sample is some draws with their log likelihood ratios, by test and size.
type sample struct {
	draws  []draw
	ratios [][]float64
}

func sampleOf(draws []draw) sample {
	s := sample{draws: draws}
	for _, test := range leanTests {
		bySize := make([]float64, len(test.sizes))
		for i, size := range test.sizes {
			bySize[i] = test.sum(draws, size)
		}
		s.ratios = append(s.ratios, bySize)
	}
	return s
}

func (s sample) plus(other sample) sample {
	total := sample{slices.Concat(s.draws, other.draws), make([][]float64, len(other.ratios))}
	for i := range other.ratios {
		if total.ratios[i] = slices.Clone(other.ratios[i]); s.ratios != nil {
			floats.Add(total.ratios[i], s.ratios[i])
		}
	}
	return total
}

func (t leanTest) sum(draws []draw, size float64) (logRatio float64) {
	for i := range draws {
		logRatio += t.logRatio(&draws[i], size)
	}
	return logRatio
}

// highest is the log ratio at the size that fits best, between the test's sizes too. On those alone, two sides with one
// and the same fault would look far apart whenever its size lies between two of them and each side takes another.
func (t leanTest) highest(draws []draw) float64 {
	const steps = 20 // of a golden-section search, which narrow the range to a thousandth
	best := 0.0      // a size of 0 has ratio 1
	// Each direction has one peak, but the two may use different bounds on a chance, so they are searched apart.
	for _, end := range []float64{slices.Min(t.sizes), slices.Max(t.sizes)} {
		from, to := 0.0, end
		inner := end / math.Phi
		atInner := t.sum(draws, inner)
		for range steps {
			mirrored := from + to - inner
			if atMirrored := t.sum(draws, mirrored); atMirrored > atInner {
				inner, mirrored, atInner = mirrored, inner, atMirrored
			}
			if math.Abs(mirrored) < math.Abs(inner) {
				from = mirrored
			} else {
				to = mirrored
			}
		}
		best = max(best, atInner, t.sum(draws, end))
	}
	return best
}

func fitSamples(stock, patched sample) result.SamplerFit {
	fit := result.SamplerFit{StockDraws: len(stock.draws), PatchedDraws: len(patched.draws)}
	average := func(bySize []float64) float64 { return floats.LogSumExp(bySize) - math.Log(float64(len(bySize))) }
	for i, test := range leanTests {
		best := floats.MaxIdx(patched.ratios[i])
		lean := result.Lean{
			Kind: test.kind, Stock: average(stock.ratios[i]), Patched: average(patched.ratios[i]),
			Size: test.sizes[best], StockAtSize: stock.ratios[i][best],
		}
		if max(lean.Stock, lean.Patched) > 1 {
			together := test.highest(slices.Concat(stock.draws, patched.draws))
			lean.Apart = max(test.highest(stock.draws)+test.highest(patched.draws)-together, 0)
			fit.Leans = append(fit.Leans, lean)
		}
	}
	return fit
}
