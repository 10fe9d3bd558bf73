package timing

import "github.com/inferpair/inferpair/capture/record"

// Totals pools what is compared between sides, over the successful answers of some runs.
type Totals struct {
	WallS                 float64
	E2ES, TTFTS, TPOTS    []float64
	LongestGapsS          []float64
	Input, Output, Cached TokenCount
	Prompts               []Prompt
}

// Prompt is one that the server had to compute, for the most part, with the time to its first token.
type Prompt struct {
	Tokens int
	TTFTS  float64
}

// TokenCount is a sum of counts that a server may leave out.
type TokenCount struct{ sum, known, unknown int }

func (t *TokenCount) add(count *int) {
	if count == nil {
		t.unknown++
		return
	}
	t.sum += *count
	t.known++
}

// IfAllKnown is nil unless every answer had the count.
func (t *TokenCount) IfAllKnown() *int {
	if t.unknown > 0 {
		return nil
	}
	return t.IfAnyKnown()
}

// IfAnyKnown suits a count that servers leave out where it is 0.
func (t *TokenCount) IfAnyKnown() *int {
	if t.known == 0 {
		return nil
	}
	return new(t.sum)
}

// Total pools runs.
func Total(runs []*Run) (t Totals) {
	for _, run := range runs {
		t.WallS += run.Pass.WallS
		for _, a := range run.Answers() {
			if a.Failure != nil {
				continue
			}
			t.Input.add(a.PromptTokens)
			t.Output.add(a.OutputTokens)
			t.Cached.add(a.cachedTokens)
			t.E2ES, t.TTFTS = append(t.E2ES, *a.E2ES), appendMeasured(t.TTFTS, a.TTFTS)
			t.LongestGapsS = appendMeasured(t.LongestGapsS, a.longestGapS)
			// In an open loop, the time to the first token is as much the queue's as the prompt's.
			if a.TTFTS != nil && *a.TTFTS > 0 && a.PromptTokens != nil && *a.PromptTokens > 0 && !a.mostlyCached() &&
				a.lateS == nil {
				t.Prompts = append(t.Prompts, Prompt{*a.PromptTokens, *a.TTFTS})
			}
			if a.TTFTS != nil && a.OutputTokens != nil && *a.OutputTokens > 1 {
				t.TPOTS = append(t.TPOTS, (*a.E2ES-*a.TTFTS)/float64(*a.OutputTokens-1))
			}
		}
	}
	return t
}

// mostlyCached passes over a cached first token or chat template, which a server may reuse for any prompt.
func (a *Answer) mostlyCached() bool {
	return a.cachedTokens != nil && 2**a.cachedTokens >= *a.PromptTokens
}

// Details pools what describes one side only.
type Details struct {
	PeakConcurrency              int
	DecodeS, GapsS               []float64
	OutputTokensS, DecodeTokensS []float64
	TimeToTokenS                 map[string][]float64
	DistinctOutputs              []float64 // per request, the different texts that it got
	Waves                        []Wave
	Counters                     map[string]float64

	Reasoned  bool // some answer had reasoning
	Reasoning TokenCount
	VisibleS  []float64 // of the answers that got past it
}

// Detail pools runs.
func Detail(runs []*Run) Details {
	d := Details{TimeToTokenS: map[string][]float64{}, Counters: map[string]float64{}}
	texts := map[int]map[uint64]bool{}
	for _, run := range runs {
		d.PeakConcurrency = max(d.PeakConcurrency, run.peakConcurrency())
		d.GapsS, d.Waves = run.appendGapsS(d.GapsS), append(d.Waves, run.waves()...)
		for name, growth := range run.Pass.Counters {
			d.Counters[name] += growth
		}
		for _, a := range run.Answers() {
			if a.Failure != nil {
				continue
			}
			d.Reasoning.add(a.reasoningTokens)
			d.Reasoned, d.VisibleS = d.Reasoned || a.reasoned, appendMeasured(d.VisibleS, a.visibleS)
			if _, counted := run.Pass.Counters[record.CounterDraftTokens]; a.draft != nil && !counted {
				d.Counters[record.CounterDraftTokens] += float64(a.draft.Tokens)
				d.Counters[record.CounterDraftAccepted] += float64(a.draft.Accepted)
			}
			d.DecodeS, d.DecodeTokensS = appendMeasured(d.DecodeS, a.decodeS),
				appendMeasured(d.DecodeTokensS, a.DecodeTokensS)
			if a.OutputTokens != nil {
				d.OutputTokensS = append(d.OutputTokensS, float64(*a.OutputTokens) / *a.E2ES)
			}
			for n, at := range a.TimeToTokenS {
				d.TimeToTokenS[n] = append(d.TimeToTokenS[n], at)
			}
			if texts[a.index] == nil {
				texts[a.index] = map[uint64]bool{}
			}
			texts[a.index][a.textHash] = true
		}
	}
	for _, seen := range texts {
		d.DistinctOutputs = append(d.DistinctOutputs, float64(len(seen)))
	}
	return d
}

func appendMeasured(values []float64, value *float64) []float64 {
	if value == nil {
		return values
	}
	return append(values, *value)
}
