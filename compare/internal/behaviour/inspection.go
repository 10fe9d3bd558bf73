// Package behaviour checks answers as a user would receive them: that they arrive, are whole, are well formed, and
// spell the same tokens the same way on both sides.
package behaviour

import (
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
)

// Inspection checks the responses of one phase at one level while they are read for the numerics.
type Inspection struct {
	UsablePairs   int  // of one run, which both sides answered
	SameTextPairs int  // among those
	Sampled       bool // some requests are not greedy
	FixedLength   bool // some requests were not meant to end by themselves
	// TokensAsked and TokensGenerated are sums over their usable pairs, the latter of each pair's longer answer.
	TokensAsked, TokensGenerated int

	stock, patched *source.Source
	faults         map[*source.Source]faultLog
	followed       source.PromptSet // on which the patched side scored stock's tokens
	untimedTexts   texts
	attempts       map[attemptKey]attempts
}

// Inspect begins the inspection of a cell.
func Inspect(stock, patched *source.Source) *Inspection {
	return &Inspection{
		stock: stock, patched: patched, untimedTexts: texts{}, attempts: map[attemptKey]attempts{},
		faults: map[*source.Source]faultLog{stock: {}, patched: {}}, followed: source.PromptSet{},
	}
}

// EachUsable logs the faults of a pass, and hands on the responses that can be compared.
func (in *Inspection) EachUsable(side *source.Source, key record.PassKey, visit source.Visitor) error {
	log := in.faults[side]
	if pass := side.Pass(key); pass != nil {
		for _, failed := range pass.Unrecorded {
			if request := side.Sent.ByID[failed.Request]; request != nil && failed.Error != nil {
				log.addError(request, &failed)
			}
		}
	}
	return side.Scan(key, func(request *source.Request, response *record.Response) error {
		if response.Error == nil {
			in.scoreTask(side, request, response)
		}
		if !inspectAnswer(side, log, request, response) {
			return nil
		}
		if key.View == record.Untimed {
			in.untimedTexts.add(side, request, response)
		}
		if key.View == record.Followed && side == in.patched {
			in.followed[request.PromptIndex] = true
		}
		return visit(request, response)
	})
}

// SeePair checks a patched answer against stock's, with which it shares its first so many tokens. It returns false if
// there is nothing to compare, as when the servers did not read the same prompt.
func (in *Inspection) SeePair(request *source.Request, stock, patched *record.Response, agreed int, sameRun bool) bool {
	if a, b := stock.PromptTokens, patched.PromptTokens; a != nil && b != nil && *a != *b {
		in.faults[in.patched].add(OtherPrompt, request, patched, "has %d prompt tokens, and %d on stock", *b, *a)
		return false
	}
	if request.BothEmpty(stock, patched) {
		return false
	}
	in.checkAlternatives(request, stock, patched, agreed)
	in.checkText(request, stock, patched, agreed)
	if in.stock.Workload.TopLogprobs > 0 {
		in.checkHiddenText(request, stock, patched, agreed)
	}
	in.checkLogprobsVary(request, stock, patched, agreed)
	in.Sampled = in.Sampled || request.Sampling != nil
	if sameRun {
		in.UsablePairs++
		if in.FixedLength = in.FixedLength || !request.MayEnd; !request.MayEnd {
			in.TokensAsked += request.MaxTokens
			in.TokensGenerated += max(request.Generated(stock), request.Generated(patched))
		}
		if stock.Text == patched.Text {
			in.SameTextPairs++
		}
	}
	return true
}
