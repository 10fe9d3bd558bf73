package workload

import (
	"cmp"
	_ "embed"
	"fmt"

	"github.com/inferpair/inferpair/capture/record"
)

//go:embed suites/scripts.txt
var scriptsText string

const (
	batchPrompts, batchTokens   = 64, 16
	longPrompts, longTokens     = 8, 1024
	cachedOutput, scriptsOutput = 16, 64
)

// supplements are the thorough suite's extra phases. Each draws from a random stream of its own, so that adding one
// does not change the main phase, whose fingerprint stored baselines have.
func supplements(source Source, tokenize Tokenizer) (Set, error) {
	context := thoroughContext(source)
	tokens := func(usual int) int { return min(source.atMost(usual), context/2) }
	var set Set
	add := func(stream uint64, supplement record.Supplement, output int, write func(*thoroughPlan)) error {
		plan := newPlan(supplement.Phase, source, stream, tokenize)
		plan.output = output
		write(&plan)
		set.Requests = append(set.Requests, firstOf(plan.requests, source.Count)...)
		set.Supplements = append(set.Supplements, supplement)
		return plan.author.err
	}
	short := func(count int) func(*thoroughPlan) {
		return func(p *thoroughPlan) {
			for i := range count {
				p.add(p.author.write(p.between(8, min(48, context/4))), fmt.Sprintf("%02d", i+1), record.Request{})
			}
		}
	}
	if err := cmp.Or(
		add(batchStream, record.Supplement{Phase: "thorough-batch", Level: record.FullBatch}, tokens(batchTokens),
			short(batchPrompts)),
		add(longStream, record.Supplement{Phase: "thorough-long", Level: longPrompts}, tokens(longTokens),
			short(longPrompts)),
		add(cachedStream, record.Supplement{Phase: "thorough-cached", Level: 3, ScoresCached: true},
			tokens(cachedOutput),
			func(p *thoroughPlan) { p.addWarmPairs(min(cachedTokens, context/4)) }),
	); err != nil {
		return Set{}, err
	}
	// The longest of these prompts has about 200 bytes, each of which may be a token.
	if context >= 512 {
		texts, _ := written("thorough-scripts", scriptsText, completion)(source, tokenize) // A written suite cannot fail.
		for _, request := range texts.Requests {
			request.MaxTokens = tokens(scriptsOutput)
			set.Requests = append(set.Requests, request)
		}
		set.Supplements = append(set.Supplements, record.Supplement{Phase: "thorough-scripts", Level: 3})
	}
	return set, nil
}

// AdaptersPhase is the name of that of Adapters.
const AdaptersPhase = "adapters"

// Adapters makes the phase that sends to each of them and to the base model, in one batch.
func Adapters(source Source, adapters []string) Set {
	const phase, level, tokens, leastRequests = AdaptersPhase, 8, 16, 24
	models := append([]string{record.BaseModel}, adapters...)
	set := fromProse(source, record.Supplement{Phase: phase, Level: level}, max(leastRequests, 2*len(models)), tokens)
	for i := range set.Requests {
		request := &set.Requests[i]
		request.Model = models[i%len(models)]
		request.ID += "-" + request.Model
	}
	return set
}

// PlainText makes a phase for a workload in which every prompt has media. Stock's rounding can be measured only on
// prompts that token ids stand for.
func PlainText(source Source) Set {
	const level, requests, tokens = 4, 24, 64
	return fromProse(source, record.Supplement{Phase: "plain-text", Level: level}, requests, tokens)
}

// fromProse makes a supplement of the prose suite's prompts, as far as their first few words.
func fromProse(source Source, supplement record.Supplement, count, tokens int) Set {
	const opening = 24                                            // tokens, roughly
	prose, _ := written("", proseText, completion)(Source{}, nil) // A written suite cannot fail.
	set := Set{Phases: []string{supplement.Phase}, Supplements: []record.Supplement{supplement}}
	for i := range count {
		set.Requests = append(set.Requests, record.Request{
			ID: fmt.Sprintf("%s-%02d", supplement.Phase, i+1), Phase: supplement.Phase, MaxTokens: source.atMost(tokens),
			Prompt: passage{text: prose.Requests[i%len(prose.Requests)].Prompt}.head(opening).text,
		})
	}
	return set
}
