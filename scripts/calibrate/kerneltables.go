package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/compare/result"
)

// largeFault is the multiple of the rounding noise from which a fault must be caught, and systematicFault that of the
// limit on what repeats.
const largeFault, systematicFault = 3, 1.5

type kernelModel struct{ key, title string }

var kernelModels = []kernelModel{
	{"s8", "SmolLM2 Q8_0"}, {"s4", "SmolLM2 Q4_0"}, {"s16", "SmolLM2 F16"}, {"g8", "Granite Q8_0"},
	{"g4", "Granite Q4_0"}, {"c8", "SmolLM2 Q8_0, CUDA"}, {"c4", "SmolLM2 Q4_0, CUDA"}, {"c16", "SmolLM2 F16, CUDA"},
	{"chat", "Chat"}, {"fp8", "FP8 activations"}, {"cache", "Q8_0 cache"}, {"long", "Long prompts"},
}

func (p *kernelPair) faulty() bool { return p.label == "fault" }

func (p *kernelPair) harmless() bool { return p.label == "harmless" }

// hard says that the setting is one in which rounding is likeliest to repeat, or to be large.
func (p *kernelPair) hard() bool { return p.model == "chat" || p.model == "fp8" }

func (p *kernelPair) large() bool { return p.faulty() && p.kl >= largeFault*p.noise }

func outcomeOf(verdict *result.Verdict) result.Status {
	switch verdict.Numerics {
	case result.Different:
		return result.Fail
	case result.NumericsUndecided:
		return result.Inconclusive
	default:
		return result.Pass
	}
}

func (p *kernelPair) comesTo(status result.Status) bool { return outcomeOf(p.verdict) == status }

func (p *kernelPair) naming() naming {
	var kinds []string
	for _, finding := range p.verdict.Findings {
		kinds = append(kinds, finding.Kind)
	}
	return naming{kinds, p.triggers}
}

// bySet has a row for the pairs that the rules were tuned on, and one for those that were set aside.
func bySet(name string, pairs []*kernelPair, holds func(*kernelPair) bool) []group[*kernelPair] {
	return []group[*kernelPair]{
		{name + ", tuned on", keep(pairs, func(p *kernelPair) bool { return holds(p) && !p.aside })},
		{name + ", **set aside**", keep(pairs, func(p *kernelPair) bool { return holds(p) && p.aside })},
	}
}

func writeKernelTables(w io.Writer, pairs []*kernelPair) {
	harmless := slices.Concat(
		bySet("Only rounding", pairs, func(p *kernelPair) bool { return p.harmless() && !p.hard() }),
		bySet("The same in chat or FP8", pairs, func(p *kernelPair) bool { return p.harmless() && p.hard() }))
	systematic := bySet(fmt.Sprintf("Faults that repeat by %g times the limit or more", systematicFault), pairs,
		func(p *kernelPair) bool { return p.faulty() && p.overLimit >= systematicFault })
	large := bySet(fmt.Sprintf("Faults of %d times the noise or more", largeFault), pairs, (*kernelPair).large)
	faults := bySet("All faults", pairs, (*kernelPair).faulty)
	formats := bySet("Number formats", pairs, func(p *kernelPair) bool { return p.label == "format" })
	all := slices.Concat(harmless, faults)
	status := func(title string, status result.Status, verdict func(*kernelPair) *result.Verdict) column[*kernelPair] {
		return column[*kernelPair]{title, func(p *kernelPair) bool { return outcomeOf(verdict(p)) == status }}
	}
	verdicts := func(verdict func(*kernelPair) *result.Verdict) []column[*kernelPair] {
		return []column[*kernelPair]{
			status("Pass", result.Pass, verdict), status("Inconclusive", result.Inconclusive, verdict),
			status("Fail", result.Fail,
				verdict),
		}
	}
	writeTable(w, "Verdicts", "Change", verdicts(func(p *kernelPair) *result.Verdict { return p.verdict }),
		slices.Concat(harmless, systematic, large, faults, formats))
	writeTable(w, "Number formats", "Change", []column[*kernelPair]{
		{"Passes under `precision`", func(p *kernelPair) bool { return p.passesUnder == "precision" }},
		{"Only under `quant`", func(p *kernelPair) bool { return p.passesUnder == "quant" }},
		{"Passes by default, or is told so", func(p *kernelPair) bool {
			return p.comesTo(result.Pass) || strings.Contains(strings.Join(p.verdict.Reasons, " "), "--tolerance "+p.passesUnder)
		}},
	}, formats)
	writeTable(w, "Other rules", "Change", []column[*kernelPair]{
		{"Equal text fails", func(p *kernelPair) bool { return p.rules.Text }},
		{"Top 5 fails", func(p *kernelPair) bool { return p.rules.TopFive }},
		{"Mean logprob fails", func(p *kernelPair) bool { return p.rules.Logprob }},
		{"Perplexity KL fails", func(p *kernelPair) bool { return !(*p.perplexityKL <= perplexityLimit(pairs, p)) }},
	}, having(all, func(p *kernelPair) bool { return p.perplexityKL != nil && !math.IsNaN(perplexityLimit(pairs, p)) }))
	writeTable(w, "With a reference", "Change", verdicts(func(p *kernelPair) *result.Verdict { return p.withReference }),
		having(all, func(p *kernelPair) bool { return p.withReference != nil }))
	writeTable(w, "Triggers", "Change", triggerColumns((*kernelPair).naming), large)
	writeEachPair(w, pairs)
}

// perplexityLimit stands in for the verdict that llama-perplexity does not give. It is twice the median of the
// harmless changes on the same model, as inferpair's margin is twice the noise. It is NaN if there is none.
func perplexityLimit(pairs []*kernelPair, like *kernelPair) float64 {
	var harmless []float64
	for _, p := range pairs {
		if p.harmless() && p.model == like.model && p.perplexityKL != nil {
			harmless = append(harmless, *p.perplexityKL)
		}
	}
	median, _ := stats.Median(harmless)
	return 2 * median
}

func having(groups []group[*kernelPair], holds func(*kernelPair) bool) (kept []group[*kernelPair]) {
	for _, g := range groups {
		kept = append(kept, group[*kernelPair]{g.name, keep(g.results, holds)})
	}
	return kept
}

func writeEachPair(w io.Writer, pairs []*kernelPair) {
	models := slices.DeleteFunc(slices.Clone(kernelModels), func(model kernelModel) bool {
		return !slices.ContainsFunc(pairs, func(p *kernelPair) bool { return p.model == model.key })
	})
	fmt.Fprint(w, "### Each pair\n\n| Change | Label |")
	for _, model := range models {
		fmt.Fprintf(w, " %s |", model.title)
	}
	fmt.Fprintf(w, "\n|---|---|%s\n", strings.Repeat("---|", len(models)))
	for i, first := range pairs {
		if i > 0 && pairs[i-1].name == first.name {
			continue
		}
		label := first.label
		if first.aside {
			label += ", set aside"
		}
		fmt.Fprintf(w, "| `%s` | %s |", first.name, label)
		for _, model := range models {
			at := slices.IndexFunc(pairs, func(p *kernelPair) bool {
				return p.name == first.name && p.model == model.key
			})
			if at >= 0 {
				fmt.Fprint(w, " ", pairs[at].summary())
			}
			fmt.Fprint(w, " |")
		}
		fmt.Fprintln(w)
	}
}

func (p *kernelPair) summary() string {
	text := string(outcomeOf(p.verdict))
	switch multiple := p.kl / p.noise; {
	case math.IsNaN(multiple):
	case multiple < 10:
		text += fmt.Sprintf(" %.1f×", multiple)
	default:
		text += fmt.Sprintf(" %.0f×", multiple)
	}
	if !math.IsNaN(p.overLimit) {
		text += fmt.Sprintf(", %.1f", p.overLimit)
	}
	if p.furtherLook {
		text += "+"
	}
	if p.withReference != nil && outcomeOf(p.withReference) != outcomeOf(p.verdict) {
		text += fmt.Sprintf(" (%s)", outcomeOf(p.withReference))
	}
	return text
}

func writeKernelMistakes(w io.Writer, pairs []*kernelPair) {
	fmt.Fprint(w, "\n### Mistakes\n\n")
	for _, p := range pairs {
		right := p.comesTo(result.Pass)
		if p.faulty() {
			right = p.comesTo(result.Fail) && p.naming().right()
		} else if !p.harmless() {
			right = p.passesUnder != ""
		}
		if !right {
			fmt.Fprintf(w, "- %s (KL %.2g where it acts, noise %.2g): %s, findings %v. %s\n",
				p.dir, p.kl, p.noise, p.verdict.Numerics, p.naming().kinds, p.verdict.Reasons[0])
		}
	}
}
