package behaviour

import (
	"fmt"
	"math"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

// kinds is the order in which faults are reported.
var kinds = []result.FaultKind{
	result.FaultError, result.FaultShort, result.FaultInvalid, result.FaultConstant, result.FaultNotGreedy,
	result.FaultText, result.FaultUnparsed, result.FaultField, result.FaultFinish, result.FaultStop,
	result.FaultMalformed, result.FaultGrammar, result.FaultPrompt,
}

// countFaults lists the kinds of fault that either side has shown.
func (in *Inspection) countFaults() (faults []result.Fault) {
	for _, kind := range kinds {
		stock, patched := in.faults[in.stock][kind], in.faults[in.patched][kind]
		if len(stock)+len(patched) == 0 {
			continue
		}
		fault := result.Fault{Kind: kind, Stock: len(stock), Patched: len(patched)}
		fault.PatchedOnly = in.stock.Sent.IDs(func(prompt int) bool {
			seen, onPatched := patched[prompt]
			stocks, onStock := stock[prompt]
			// One passing mishap of stock's does not excuse a prompt that the patched side always gets wrong.
			worse := onPatched && (!onStock || in.shareOfRuns(seen, in.patched) > in.shareOfRuns(stocks, in.stock))
			if worse && fault.Example == "" {
				fault.Example = seen.account
			}
			return worse
		})
		faults = append(faults, fault)
	}
	return faults
}

// faultLog holds one side's faults in one cell, by kind and prompt.
type faultLog map[result.FaultKind]map[int]*sighting

// sighting is where a fault was first seen on a prompt.
type sighting struct {
	order   int // by run and then by request, so that the order of the records does not choose the example
	account string
	runs    map[int]bool // the timed runs in which it was seen
}

func (in *Inspection) shareOfRuns(seen *sighting, side *source.Source) float64 {
	return float64(len(seen.runs)) / float64(side.RunsOf(record.Timed, in.key))
}

func (l faultLog) add(
	kind result.FaultKind, request *source.Request, response *record.Response, format string, args ...any,
) {
	if l[kind] == nil {
		l[kind] = map[int]*sighting{}
	}
	seen := l[kind][request.PromptIndex]
	if seen == nil {
		seen = &sighting{order: math.MaxInt, runs: map[int]bool{}}
		l[kind][request.PromptIndex] = seen
	}
	if order := response.Run<<32 | request.Index; order < seen.order {
		seen.order, seen.account = order, fmt.Sprintf("request %q ", request.ID)+fmt.Sprintf(format, args...)
	}
	if response.View == record.Timed {
		seen.runs[response.Run] = true
	}
}

func (l faultLog) addError(request *source.Request, response *record.Response) {
	if response.Error.Shed() {
		return // that is a matter of speed, and judged as one
	}
	kind := result.FaultError
	if response.Error.CausedByOutput() {
		kind = result.FaultUnparsed
	}
	l.add(kind, request, response, "failed with «%s»", response.Error.Message)
}
