package behaviour

import (
	"fmt"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
)

// The kinds of fault, which package compare exports and describes.
const (
	Error     = "request_error"
	Short     = "ended_short"
	Invalid   = "invalid_logprobs"
	Constant  = "constant_logprobs"
	NotGreedy = "not_greedy"
	WrongText = "wrong_text"
	Unparsed  = "unparsed_output"
)

// kinds is the order in which faults are reported.
var kinds = []string{Error, Short, Invalid, Constant, NotGreedy, WrongText, Unparsed}

// Fault counts the prompts whose responses are wrong in one way.
type Fault struct {
	Kind           string
	Stock, Patched int
	PatchedOnly    []string // the ids of prompts where the patched side has it and stock does not
	Example        string   // what happened to the first of those
}

// Faults lists the kinds of fault that either side has shown.
func (in *Inspection) Faults() (faults []Fault) {
	for _, kind := range kinds {
		stock, patched := in.faults[in.stock][kind], in.faults[in.patched][kind]
		if len(stock)+len(patched) == 0 {
			continue
		}
		fault := Fault{Kind: kind, Stock: len(stock), Patched: len(patched)}
		fault.PatchedOnly = in.stock.Sent.IDs(func(prompt int) bool {
			seen, onPatched := patched[prompt]
			_, onStock := stock[prompt]
			if onPatched && !onStock && fault.Example == "" {
				fault.Example = seen.account
			}
			return onPatched && !onStock
		})
		faults = append(faults, fault)
	}
	return faults
}

// faultLog holds one side's faults in one cell, by kind and prompt.
type faultLog map[string]map[int]sighting

// sighting is where a fault was first seen on a prompt.
type sighting struct {
	order   int // by run and then by request, so that the order of the records does not choose the example
	account string
}

func (l faultLog) add(kind string, request *source.Request, response *record.Response, format string, args ...any) {
	if l[kind] == nil {
		l[kind] = map[int]sighting{}
	}
	order := response.Run<<32 | request.Index
	if known, seen := l[kind][request.PromptIndex]; !seen || order < known.order {
		l[kind][request.PromptIndex] = sighting{order, fmt.Sprintf("request %q ", request.ID) + fmt.Sprintf(format, args...)}
	}
}

func (l faultLog) addError(request *source.Request, response *record.Response) {
	kind := Error
	if response.Error.CausedByOutput() {
		kind = Unparsed
	}
	l.add(kind, request, response, "failed with «%s»", response.Error.Message)
}
