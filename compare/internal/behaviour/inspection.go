// Package behaviour checks answers as a user would receive them: that they arrive, are whole, are well formed, and
// spell the same tokens the same way on both sides.
package behaviour

import (
	"cmp"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

// Inspection checks the responses of one phase at one level while they are read for the numerics.
type Inspection struct {
	stock, patched *source.Source
	key            record.PassKey // only its phase and level are set
	comparison     *result.Comparison
	evidence       *result.Evidence

	faults       map[*source.Source]faultLog
	followed     source.PromptSet // on which the patched side scored stock's tokens
	fixedLength  bool             // some requests were not meant to end by themselves
	untimedTexts texts
	attempts     map[sideRequest]attempts
}

// sideRequest is one request as it was sent to one side.
type sideRequest struct {
	side    *source.Source
	request *source.Request
}

// Inspect begins the inspection of a cell. It fills in the comparison, which must have an Evidence.
func Inspect(stock, patched *source.Source, phase string, level int, comparison *result.Comparison) *Inspection {
	in := &Inspection{
		stock: stock, patched: patched, key: record.PassKey{Phase: phase, Level: level},
		comparison: comparison, evidence: comparison.Evidence,
		faults: map[*source.Source]faultLog{stock: {}, patched: {}}, followed: source.PromptSet{},
		untimedTexts: texts{}, attempts: map[sideRequest]attempts{},
	}
	for _, request := range in.stock.Sent.All {
		if name := request.Model; request.SentIn(in.key) {
			in.evidence.Media += min(request.Media(), 1)
			if name != "" && name != record.BaseModel && !slices.Contains(in.evidence.Adapters, name) {
				in.evidence.Adapters = append(in.evidence.Adapters, name)
			}
		}
	}
	return in
}

// Finish completes the comparison, once the numerics have read their passes.
func (in *Inspection) Finish() {
	if !in.stock.Schedule.TimingLogprobs {
		in.compareTimedTexts()
	}
	requests, prompts := in.stock.Sent.SentIn(in.key)
	runs := min(in.stock.FreeRuns(in.key), in.patched.FreeRuns(in.key))
	if in.stock.Schedule.TimingLogprobs && !in.stock.Workload.OnlyForNumerics(in.key.Phase) {
		runs = max(runs, min(in.stock.Schedule.Runs, in.patched.Schedule.Runs)) // a run that is missing was planned too
	}
	in.evidence.Prompts, in.evidence.Pairs = prompts, requests*runs
	in.evidence.MayEnd = in.evidence.UsablePairs > 0 && !in.fixedLength
	in.evidence.HiddenLogprobs, in.evidence.Faults = in.hiddenLogprobs(), in.countFaults()
	in.comparison.Tasks = compareTasks(in.answeredTasks())
}

// Usable logs the faults of a pass, and hands on the responses that can be compared.
func (in *Inspection) Usable(side *source.Source, key record.PassKey) source.Answers {
	return func(yield func(*source.Request, *record.Response) bool) {
		log := in.faults[side]
		for _, failed := range cmp.Or(side.Pass(key), &record.Pass{}).Unrecorded {
			if request := side.Sent.ByID[failed.Request]; request != nil && failed.Error != nil {
				log.addError(request, &failed)
			}
		}
		for request, response := range side.Answers(key) {
			in.scoreTask(side, request, response)
			if !inspectAnswer(side, log, request, response) {
				continue
			}
			if key.View == record.Untimed {
				in.untimedTexts.add(side, request, response)
			}
			if key.View == record.Followed && side == in.patched {
				in.followed[request.PromptIndex] = true
			}
			if !yield(request, response) {
				return
			}
		}
	}
}

// SeePair checks a patched answer against stock's, with which it shares its first so many tokens. It returns false if
// there is nothing to compare, as when the servers did not read the same prompt.
func (in *Inspection) SeePair(request *source.Request, stock, patched *record.Response, agreed int, sameRun bool) bool {
	if a, b := stock.PromptTokens, patched.PromptTokens; a != nil && b != nil && *a != *b {
		in.faults[in.patched].add(result.FaultPrompt, request, patched, "has %d prompt tokens, and %d on stock", *b, *a)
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
	in.evidence.Sampled = in.evidence.Sampled || request.Sampling != nil
	if sameRun {
		in.evidence.UsablePairs++
		if in.fixedLength = in.fixedLength || !request.MayEnd; !request.MayEnd {
			in.evidence.TokensAsked += request.MaxTokens
			in.evidence.TokensGenerated += max(request.Generated(stock), request.Generated(patched))
		}
		if stock.Text == patched.Text {
			in.evidence.SameTextPairs++
		}
	}
	return true
}
