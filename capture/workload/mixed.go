package workload

import (
	"fmt"
	"math/rand/v2"

	"github.com/inferpair/inferpair/capture/record"
)

// Real bugs need several things at once. The mixed phase sends every pair of a full batch, long prompts, deep decoding
// and a cached prefix.

// Reach is what a server was measured to do, and what bounds its mixed phase.
type Reach struct {
	Level int // requests at once
	// Context is the tokens that one request may have, and Room those that each of a full batch may.
	Context, Room int
	// CacheTokens, unless 0, is a capacity that the phase is to exceed.
	CacheTokens int
	// Steps and Prefill are the decode steps of a full batch, and the prompt tokens, that a pass has time for.
	Steps, Prefill int
	Shrunk         bool // its level was lowered for time
	// Caches says that a prefix is not computed again for a later request, and Shares that this holds for a whole batch.
	Caches, Shares bool
}

const (
	// MostSteps and MostPrefill are the full size.
	MostSteps, MostPrefill = 320, 80 << 10

	mostLengths = 256
	// longBatch prompts of one kind show a fault of one request in ten in 98% of runs.
	longBatch = 40
	// loneHits is how many requests extend the longest prefix. It is the fewest with which a slice counts as covered.
	loneHits = 8
	// longestTail is the most that a request adds to a cached prefix, or that a short prompt has.
	longestTail    = 24
	mostDeepPrefix = 1024
	// usualPrefix is the longest, unless half the context is more.
	usualPrefix = 32 << 10
	// mostAttended bounds the contexts of a batch together. Each step reads them all, also where they are shared.
	mostAttended = 1 << 21
	// leastLong is the shortest prompt that is worth sending as a long one.
	leastLong = 48
)

// batchAnswer is the tokens that keep the first of a batch of long prompts decoding until the last has been read.
func batchAnswer(level int) int { return min(max(2*level, 8), 32) }

// Fit shares out the prompt tokens that a pass has time for. Each part takes a share of what the earlier ones leave.
func (r Reach) Fit() record.Mix {
	mix := record.Mix{
		Steps:   min(r.Steps, r.Room-longestTail, r.Context*3/4),
		Lengths: min(mostLengths*r.Prefill/MostPrefill, r.Room-2),
		Shrunk:  r.Shrunk || r.Steps < MostSteps || r.Prefill < MostPrefill,
	}
	left := r.Prefill - mix.Lengths*(mix.Lengths+1)/2
	// spend gives a part a length of up to longest, where it is computed so many times and may take so many tokens.
	spend := func(longest, copies, tokens int) int {
		length := min(longest, tokens/max(copies, 1))
		if length < leastLong || copies == 0 {
			return 0
		}
		left = max(left-length*copies, r.Prefill/8)
		return length
	}
	copies := func(requests int) int {
		switch {
		case r.Shares:
			return min(requests, 1)
		case r.Caches:
			return min(requests, r.Level) // each slot has a cache of its own
		}
		return requests
	}
	mix.DeepPrefix = spend(min(mostDeepPrefix, r.Room-mix.Steps-longestTail), copies(warmAmong(r.Level)), left/16)

	requests, longest := max(r.Level, longBatch), r.Room-batchAnswer(r.Level)-longestTail
	batch, half := min(longest, mostAttended/requests), r.Context*5/9 // the context is nine tenths of the server's
	lone := min(r.Context-batchAnswer(1)-longestTail, max(usualPrefix, half))
	switch {
	case !r.Caches:
		mix.Prefix = spend(lone, 1+loneHits, left/4)
	case r.Shares && lone <= batch+batchAnswer(r.Level):
		mix.Prefix = spend(min(lone, batch), 1, left*2/3)
		mix.BatchPrefix = mix.Prefix // one prefix serves both
	case r.Prefill < MostPrefill:
		mix.Prefix = spend(lone, 1, left/4)
	default:
		mix.Prefix = spend(lone, 1, max(left/2, min(half, 2*usualPrefix)))
	}
	if mix.BatchPrefix == 0 && r.Caches { // without a cache it would only be a second cold batch, and halve their length
		mix.BatchPrefix = spend(batch, copies(requests), left*3/5)
	}
	// The warm batch has enough requests for a rare fault, so the cold one gives up some of its own to stay long.
	const longEnough = 512
	mix.ColdPrompts = min(max(left/longEnough, r.Level), longBatch)
	if mix.ColdPrompt = spend(longest, mix.ColdPrompts, left); r.CacheTokens > 0 && !mix.Shrunk {
		const excess = 1.25
		mix.ColdPrompts = requests
		mix.ColdPrompt = min(longest, max(mix.ColdPrompt, int(excess*float64(r.CacheTokens))/requests))
	}
	return mix
}

// Longest is the most tokens that any request of a mix has with its answer, alone and in a full batch.
func Longest(mix record.Mix, level int) (alone, batched int) {
	batched = max(mix.DeepPrefix+mix.Steps, max(mix.BatchPrefix, mix.ColdPrompt)+batchAnswer(level)) + longestTail
	return max(batched, mix.Prefix+longestTail+batchAnswer(1), mix.Lengths+2), max(batched, mix.Lengths+2)
}

// warmAmong is how many of a batch of long answers have a cached prefix.
func warmAmong(level int) int { return (level + 2) / 4 }

// Mixed makes the phase at a level. Each stage ends before the next begins.
func Mixed(source Source, level int, mix record.Mix, tokenize Tokenizer) (Set, error) {
	p := mixedPlan{source: source, level: level, thoroughPlan: newPlan(record.MixedPhase, source, mixedStream, tokenize)}
	p.addDeepBatch(mix)
	p.begin(2) // the first token is the prefill's, and the second is decoded at that length
	long := p.author.write(2 * mostLengths)
	for length := 1; length <= mix.Lengths; length++ {
		p.send(long.part(length, p.random), fmt.Sprint("length-", length), "")
	}
	var prefix passage
	if mix.Prefix > 0 {
		prefix = p.prime(mix.Prefix, "prefix")
		for i := range loneHits {
			p.begin(batchAnswer(1))
			p.send(p.withTail(prefix, 2*longestTail), fmt.Sprint("hit-", i+1), "prefix")
		}
	}
	if group := "prefix"; mix.BatchPrefix > 0 {
		if mix.BatchPrefix != mix.Prefix {
			group = "batch-prefix"
			prefix = p.prime(mix.BatchPrefix, group)
		}
		p.begin(batchAnswer(level))
		for i := range max(level, longBatch) {
			p.send(p.withTail(prefix, 2*longestTail), fmt.Sprint("warm-", i+1), group)
		}
	}
	p.begin(batchAnswer(level))
	for i := 0; mix.ColdPrompt > 0 && i < max(level, mix.ColdPrompts); i++ {
		length := mix.ColdPrompt - i%longestTail
		if i >= mix.ColdPrompts {
			length = p.between(6, longestTail) // it only fills the batch
		}
		p.send(p.author.write(length), fmt.Sprint("cold-", i+1, "-", length), "")
	}
	supplement := record.Supplement{Phase: p.phase, Level: level, Mix: mix}
	return Set{Requests: p.requests, Phases: []string{p.phase}, Supplements: []record.Supplement{supplement}}, p.author.err
}

type mixedPlan struct {
	thoroughPlan
	source       Source
	level, stage int
}

// begin opens a stage whose answers have so many tokens.
func (p *mixedPlan) begin(tokens int) { p.stage, p.output = p.stage+1, p.source.atMost(tokens) }

// send adds a request to the stage in hand. With a group, it may take that group's prefix from the cache.
func (p *mixedPlan) send(prompt passage, name, group string) {
	p.add(prompt, name, record.Request{Stage: p.stage, CacheGroup: group, ReuseCache: group != ""})
}

// prime puts a new prefix into the cache, in a stage of its own.
func (p *mixedPlan) prime(tokens int, group string) passage {
	prefix := p.author.write(tokens)
	p.begin(2)
	p.add(prefix, group, record.Request{Stage: p.stage, CacheGroup: group})
	return prefix
}

// addDeepBatch adds one full batch whose answers end one after another.
func (p *mixedPlan) addDeepBatch(mix record.Mix) {
	const group = "deep-prefix"
	var prefix passage
	if p.stage = record.DeepStage - 2; mix.DeepPrefix > 0 {
		prefix = p.prime(mix.DeepPrefix, group)
	}
	p.stage = record.DeepStage
	steps := p.source.atMost(mix.Steps)
	// Each size gets a few steps where there are few sizes. The batch stays full for at least two fifths of the steps.
	draining := min(max(p.level-1, steps/8), steps*3/5)
	for i := range p.level {
		p.output = steps - draining*i/max(p.level-1, 1)
		if name := fmt.Sprint("deep-", i+1); mix.DeepPrefix > 0 && i%4 == 1 {
			p.send(p.withTail(prefix, 2*longestTail), name, group)
		} else {
			p.send(p.author.write(p.between(6, longestTail)), name, "")
		}
	}
}

// part is so many tokens from somewhere in a passage, after its first, which may be the beginning-of-sequence token.
func (p passage) part(tokens int, random *rand.Rand) passage {
	skipped := random.IntN(mostLengths)
	if p.ids != nil {
		return passage{ids: append(p.ids[:1:1], p.ids[1+skipped:skipped+tokens]...)}
	} else if p.text == "" {
		return p // the author has failed
	}
	return passage{text: p.text[skipped:]}.head(tokens)
}
