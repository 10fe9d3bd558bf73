package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

// landmark is a KL that gives a reader a sense of scale.
type landmark struct {
	name      string
	kl        float64
	bestToken *float64 // the share of positions at which the likeliest token changes, if it is known
}

// quantisations are what llama.cpp's maintainers measured on Llama 3 8B against its FP16 weights, over Wikitext and the
// whole vocabulary. They are published in that project's tools/perplexity/README.md.
var quantisations = []struct {
	bits, format  string
	kl, bestToken float64
}{
	{"16-bit", "BF16", 0.000025, 0.0026},
	{"8-bit", "Q8_0", 0.0014, 0.023},
	{"6-bit", "Q6_K", 0.0055, 0.040},
	{"4-bit", "Q4_K_M", 0.031, 0.081},
	{"2-bit", "Q2_K", 0.45, 0.289},
}

// klOf is nil for a level at which no position was scored.
func klOf(level *result.Cell) *float64 {
	if observed := orZero(orZero(level.Comparison).ObservedKL); observed.Positions > 0 {
		return &observed.Mean
	}
	return nil
}

// furthest is the level with the largest KL. Its KL is nil if there is no such level.
func (v Variant) furthest() (furthest *result.Cell, largest *float64) {
	for _, level := range v.Result.Cells {
		if kl := klOf(level); kl != nil && (largest == nil || *kl > *largest) {
			furthest, largest = level, kl
		}
	}
	return furthest, largest
}

func (v Variant) isOverMargin(level *result.Cell) bool {
	kl, margin := klOf(level), v.labels(level).Margin
	return kl != nil && margin != nil && *kl > *margin
}

func noiseOf(level *result.Cell) *float64 { return orZero(orZero(level.MainView()).Whole()).Noise }

// distanceInWords gives the largest KL, what it means, and how large that is.
func (v Variant) distanceInWords() string {
	level, kl := v.furthest()
	if !known(kl) || *kl == 0 {
		return ""
	}
	text := "KL, " + klGist + ", is " + prose.Nats(*kl)
	switch margin := v.labels(level).Margin; {
	case margin == nil:
	case v.isOverMargin(level) && v.Verdict.Status == result.Pass:
		text += ", which is over the margin of " + prose.Nats(*margin) + " and passes for the reason below"
	case !v.isOverMargin(level) && v.Verdict.Status != result.Pass && v.repeatsTooMuch():
		// The margin is not what kept the patch from passing, so naming it would mislead.
	case !v.isOverMargin(level) && v.Verdict.Numerics == result.Different:
		text += " on average, which hides the fault named below"
	case *margin == 0:
		text += "; no gap passes"
	case v.worstPart() > 2**kl:
		text += " on average, and " + prose.Nats(v.worstPart()) + " where it is worst; up to " + prose.Nats(*margin) +
			" passes"
	default:
		text += "; up to " + prose.Nats(*margin) + " passes"
	}
	size := joinKnown(", and ", againstNoise(*kl, noiseOf(level)), againstQuantisations(*kl))
	if strings.Contains(text, "on average") {
		return joinKnown(" ", text+". The average is "+size+".", v.repeatsInWords())
	}
	return joinKnown(" ", text+". This gap is "+size+".", v.repeatsInWords())
}

// mostRepeating is the level where the KL that repeats in twin prompts may come closest to its limit, or go furthest
// over it. It is nil if no twins were sent.
func (v Variant) mostRepeating() (most *result.Cell) {
	var highest float64
	for _, level := range v.Result.Cells {
		part, limit := orZero(level.Comparison).SystematicKL, v.labels(level).SystematicLimit
		if part == nil || part.CI95 == nil || limit == nil || level.Supplement || klOf(level) == nil {
			continue
		} else if multiple := part.CI95[1] / *limit; most == nil || multiple > highest {
			most, highest = level, multiple
		}
	}
	return most
}

func (v Variant) repeatsTooMuch() bool {
	level := v.mostRepeating()
	return level != nil && level.Comparison.SystematicKL.Mean > *v.labels(level).SystematicLimit
}

// repeatsInWords says how much of the difference is the same error again.
func (v Variant) repeatsInWords() string {
	level := v.mostRepeating()
	if level == nil || *klOf(level) < *v.labels(level).SystematicLimit/2 && !v.repeatsTooMuch() {
		return "" // even if all of the KL repeated, it would be too little to matter
	}
	part, limit := level.Comparison.SystematicKL, prose.Nats(*v.labels(level).SystematicLimit)
	if part.CI95[0] <= 0 && v.Verdict.Status != result.Pass {
		return "" // it may well repeat in some slice, which the reasons then say
	} else if part.CI95[0] <= 0 {
		return "None of it is seen to repeat in twin prompts: at most " + prose.Nats(max(part.CI95[1], 0)) +
			", where rounding explains " + limit + "."
	}
	whole := max(part.Mean, level.SystematicView().Whole().ObservedKL.Mean)
	return fmt.Sprintf("About %.0f%% of it repeats in twin prompts: %s, where rounding explains %s.",
		100*part.Mean/whole, prose.Nats(part.Mean), limit)
}

// worstPart is the largest mean KL of the slices that fail; 0 if none does.
func (v Variant) worstPart() (worst float64) {
	for _, level := range v.Result.Cells {
		for _, view := range level.Views() {
			for _, slice := range view.Slices {
				if orZero(v.sliceLabels(level, view, slice)).Numerics == result.Different {
					worst = max(worst, slice.All.ObservedKL.Mean)
				}
			}
		}
	}
	return worst
}

// againstNoise is empty where stock differs from itself in no bit, or was not set against itself.
func againstNoise(kl float64, noise *float64) string {
	if !known(noise) || *noise <= 0 {
		return ""
	}
	how := "about"
	switch times := kl / *noise; {
	case times < 0.5:
		how = "less than"
	case times > 1000:
		how = "over 1,000 times"
	case times >= 2:
		how = fmt.Sprintf("%.0f times", times)
	}
	return how + " this model's own rounding noise (" + prose.Nats(*noise) + ")"
}

func againstQuantisations(kl float64) string {
	var below, above string
	for _, known := range quantisations {
		if name := known.bits + " weights (" + prose.Nats(known.kl) + ")"; known.kl <= kl {
			below = name
		} else {
			above = cmp.Or(above, name)
		}
	}
	switch {
	case below == "":
		return "less than what " + above + " do to Llama 3 8B"
	case above == "":
		return "more than what " + below + " do to Llama 3 8B"
	}
	return "between what " + below + " and " + above + " do to Llama 3 8B"
}

// klScale puts the largest KL in order among this model's noise, the margin and the known quantisations.
func (v Variant) klScale() section {
	level, kl := v.furthest()
	if !known(kl) || *kl == 0 {
		return section{}
	}
	patch := landmark{"this patch, at " + level.Name(), *kl, bestTokenChanges(orZero(level.MainView()))}
	all := []landmark{patch}
	if noise := noiseOf(level); known(noise) {
		all = append(all, landmark{name: "stock's own noise", kl: *noise})
	}
	if margin := v.labels(level).Margin; known(margin) {
		all = append(all, landmark{name: "margin", kl: *margin})
	}
	for _, known := range quantisations {
		name := fmt.Sprintf("Llama 3 8B, %s (%s)", known.bits, known.format)
		all = append(all, landmark{name, known.kl, &known.bestToken})
	}
	slices.SortStableFunc(all, func(a, b landmark) int { return cmp.Compare(a.kl, b.kl) })
	grid := &table{Head: []string{"", "KL", "likeliest token changes"}, keys: 1}
	for _, mark := range all {
		cells := []cell{lines(mark.name), lines(prose.Nats(mark.kl)), {Lines: []string{share(mark.bestToken)}}}
		if mark.name == patch.name {
			for i := range cells {
				cells[i].Tone = bold
			}
		}
		grid.addCells(cells...)
	}
	return section{Title: "KL for scale", rank: detail, Table: grid, Notes: []string{
		"The Llama figures are those that llama.cpp publishes, against FP16 weights. They come from another model " +
			"and text, and count the whole vocabulary, so they are a rough guide.",
	}}
}

func bestTokenChanges(view *result.View) *float64 {
	if view.Top1Agreement == nil {
		return nil
	}
	return new(1 - *view.Top1Agreement)
}
