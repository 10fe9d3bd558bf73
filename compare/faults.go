package compare

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/inferpair/inferpair/capture/record"
)

var faultKinds = []FaultKind{FaultError, FaultShort, FaultInvalid, FaultConstant, FaultNotGreedy, FaultText, FaultUnparsed}

// specialToken matches the text of tokens that a fixed length may suppress. llama.cpp prints them as nothing.
var specialToken = regexp.MustCompile(`^(|<.*>|\[.*\])$`)

// sighting is where a fault was first seen on a prompt.
type sighting struct {
	order   int // lower is earlier, whatever the order of the records
	account string
}

// faultLog holds one side's faults in one cell, by kind and prompt.
type faultLog map[FaultKind]map[int]sighting

func (l faultLog) add(kind FaultKind, request *request, response *record.Response, format string, args ...any) {
	if l[kind] == nil {
		l[kind] = map[int]sighting{}
	}
	order := response.Run<<32 | request.index
	if known, seen := l[kind][request.prompt]; !seen || order < known.order {
		l[kind][request.prompt] = sighting{order, fmt.Sprintf("request %q ", request.ID) + fmt.Sprintf(format, args...)}
	}
}

func (l faultLog) addError(request *request, response *record.Response) {
	kind := FaultError
	// llama.cpp refuses to send text that is not valid UTF-8, which a harmless flip can lead a model into.
	if strings.Contains(response.Error.Message, "Failed to parse input at pos") {
		kind = FaultUnparsed
	}
	l.add(kind, request, response, "failed with «%s»", response.Error.Message)
}

// inspect logs what is wrong with a response on its own, and says whether it can be compared.
func (s *source) inspect(log faultLog, request *request, response *record.Response) (usable bool) {
	if response.Error != nil {
		log.addError(request, response)
		return false
	}
	free := response.View == record.Timed || response.View == record.Untimed
	generated := len(response.IDs)
	if free && response.OutputTokens != nil {
		generated = *response.OutputTokens
		// Further body fields, such as stop strings, may end an answer even at a fixed length.
		mustFill := response.Finish == "length" || s.Workload.FixedLength && len(request.Extra) == 0
		if mustFill && generated < request.MaxTokens {
			log.add(FaultShort, request, response, "ended after %d of %d tokens", generated, request.MaxTokens)
		}
	}
	if s.Workload.TopLogprobs == 0 || response.View == record.Timed && !s.Schedule.TimingLogprobs {
		return true
	}
	const longestCharacter = 4 // a stream that ends inside one lacks its last entries
	if free && !response.Merged && generated-len(response.IDs) >= longestCharacter || free && len(response.IDs) == 0 && response.Text != "" {
		kind := FaultInvalid
		if len(request.Extra) > 0 && len(response.IDs) > 0 {
			kind = FaultUnparsed // tool parsers drop the logprobs of what they take
		}
		log.add(kind, request, response, "has logprobs for %d of its %d tokens", len(response.IDs), generated)
	}
	usable = len(response.IDs) > 0 || free && response.Text == "" // an empty answer is an answer
	greedy := request.Sampling == nil && response.View != record.Scored
	entries := cursor{tokens: &response.Tokens}
	for position := range response.IDs {
		e := entries.advance()
		if e.id == record.HiddenID {
			continue
		}
		if flaw := invalidity(e, response.View != record.Scored); flaw != "" {
			kind := FaultInvalid
			if isConstant(response.Logprobs) {
				kind = FaultConstant
			}
			log.add(kind, request, response, "has %s at position %d", flaw, position)
			return false
		}
		if gap := s.passedOver(e); gap > 0 && greedy && position < response.Aligned {
			log.add(FaultNotGreedy, request, response, "chose a token %.2f nats below its best at position %d", gap, position)
		}
	}
	return usable
}

// invalidity says why an entry is no distribution, or is empty.
func invalidity(e entry, generated bool) string {
	mass := 0.0
	for i := -1; i < len(e.topLogprobs); i++ {
		logprob := e.logprob
		if i >= 0 {
			logprob = e.topLogprobs[i]
		}
		switch {
		case record.IsNull(logprob):
			return "a null logprob"
		case math.IsNaN(float64(logprob)):
			return "a NaN logprob"
		case logprob > 0.01:
			return "a logprob above 0"
		case i >= 0 && logprob > -4:
			mass += math.Exp(float64(logprob))
		}
	}
	switch {
	case generated && math.IsInf(float64(e.logprob), -1):
		return "a chosen token of probability 0"
	case mass > 1.05: // rounding to 16 bits stays well under this
		return "probabilities that sum to over 1"
	}
	return ""
}

// passedOver is how far the chosen token lies below the best that the server was free to choose; 0 for a tie.
func (s *source) passedOver(e entry) float64 {
	const tie = 1e-3
	for i, id := range e.topIDs {
		gap := float64(e.topLogprobs[i] - e.logprob)
		if id == e.id || gap <= tie {
			return 0
		}
		if text, known := s.vocabulary[id]; !known || !specialToken.MatchString(text) {
			return gap
		}
	}
	return 0
}

// isConstant leaves the first token out: it comes from prefill, and stays right when the decode path reports nothing.
func isConstant(logprobs []float32) bool {
	const fewest = 4
	return len(logprobs) >= fewest && slices.Min(logprobs[1:]) == slices.Max(logprobs[1:])
}

// visibleText drops what servers treat as they please: white space, and the mark for part of a character.
func visibleText(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == unicode.ReplacementChar {
			return -1
		}
		return r
	}, text)
}

// inspectPair logs what is wrong with a patched response given stock's: other text for the
// same tokens, or logprobs that are constant where stock's vary.
func inspectPair(log faultLog, request *request, stock, patched *record.Response, prefix int) {
	const varied = 0.05
	whole := func(r *record.Response) bool { return r.Aligned == prefix && generatedPositions(r) == prefix }
	if stock.Text != patched.Text && prefix > 0 && whole(stock) && whole(patched) && visibleText(stock.Text) != visibleText(patched.Text) {
		log.add(FaultText, request, patched, "has stock's %d tokens", prefix)
	}
	if !isConstant(patched.Logprobs) {
		return
	}
	compared := stock.Logprobs[min(1, prefix):prefix]
	if patched.Logprobs[0] == patched.Logprobs[1] {
		compared = stock.Logprobs[:min(prefix+1, len(stock.Logprobs))]
	}
	if len(compared) > 1 && slices.Max(compared)-slices.Min(compared) > varied {
		log.add(FaultConstant, request, patched, "has logprob %g at every position", patched.Logprobs[1])
	}
}

func compareFaults(requests *requestSet, stock, patched faultLog) (faults []Fault) {
	for _, kind := range faultKinds {
		if len(stock[kind])+len(patched[kind]) == 0 {
			continue
		}
		fault := Fault{Kind: kind, Stock: len(stock[kind]), Patched: len(patched[kind])}
		fault.PatchedOnly = requests.ids(func(prompt int) bool {
			seen, onPatched := patched[kind][prompt]
			_, onStock := stock[kind][prompt]
			if onPatched && !onStock && fault.Example == "" {
				fault.Example = seen.account
			}
			return onPatched && !onStock
		})
		faults = append(faults, fault)
	}
	return faults
}
