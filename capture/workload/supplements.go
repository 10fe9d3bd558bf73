package workload

import (
	_ "embed"
	"fmt"
	"math/rand/v2"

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
	// An explicit --max-tokens is obeyed everywhere.
	tokens := func(usual int) int {
		if source.ForceMaxTokens {
			usual = min(usual, source.MaxTokens)
		}
		return min(usual, context/2)
	}
	var set Set
	add := func(stream uint64, supplement record.Supplement, output int, write func(*thoroughPlan)) error {
		plan := thoroughPlan{
			phase: supplement.Phase, author: newAuthor(source.Seed, stream, tokenize),
			random: rand.New(rand.NewPCG(uint64(source.Seed), stream)), output: output,
		}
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
	for _, err := range []error{
		add(batchStream, record.Supplement{Phase: "thorough-batch", Level: record.FullBatch}, tokens(batchTokens),
			short(batchPrompts)),
		add(longStream, record.Supplement{Phase: "thorough-long", Level: longPrompts}, tokens(longTokens),
			short(longPrompts)),
		add(cachedStream, record.Supplement{Phase: "thorough-cached", Level: 3, ScoresCached: true},
			tokens(cachedOutput),
			func(p *thoroughPlan) { p.addWarmPairs(min(cachedTokens, context/4)) }),
	} {
		if err != nil {
			return Set{}, err
		}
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
