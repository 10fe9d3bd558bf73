package capture

import (
	"context"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/capture/workload"
)

// leadText is a number with a blank line after it. Each has two digits, so that all twins of a prompt have the same
// positions. A baseline's twins are followed by their run alone, so these texts are part of the stored format.
func leadText(run int) string { return fmt.Sprintf("%d.\n\n", 10+(7+(run-1)*41)%90) }

// mostLooks keeps leadText from coming round again.
const mostLooks = 90 / record.TwinsPerLook

// MostLooks is how many looks at twins the plan allows.
func (p *Plan) MostLooks() int { return min(1+(p.ExtraPrompts+twinsOfALook-1)/twinsOfALook, mostLooks) }

// chooseTwins gives the spans of one lead. Only stock's first pass of a look chooses them, and the others take what
// it got.
func (s *Side) chooseTwins(key record.PassKey, answers scripts, doubts []record.Doubt) (spans, error) {
	stock, model, taken := s.session.stock, key, spans{}
	if s.IsStock() {
		model = key.FirstOfLook()
	}
	switch {
	case stock.Has(model):
		return taken, stock.EachResponse(stock.Pass(model), func(response *record.Response) error {
			if to := response.Prefilled + response.Aligned; to > 0 {
				taken[response.Request] = span{response.Prefilled, to}
			}
			return nil
		})
	case !s.IsStock():
		return nil, nil
	case key.Run == 1:
		return s.spans(key, answers.size), nil
	}
	return s.twinsInDoubt(key, answers, doubts), nil
}

// twinsInDoubt chooses for a further look: the whole of a few answers that stand out, and the usual spans if they are
// wanted again, as far as the plan's extra prompts go.
func (s *Side) twinsInDoubt(key record.PassKey, answers scripts, doubts []record.Doubt) spans {
	const mostWhole = 8 // a patch with more odd answers than this is judged by their rate
	asked := func(id string) bool {
		return slices.ContainsFunc(doubts, func(doubt record.Doubt) bool { return doubt.Request == id })
	}
	earlierLooks := (key.Run-1)/record.TwinsPerLook - 1
	most := (s.session.Plan.ExtraPrompts - earlierLooks*twinsOfALook) / record.TwinsPerLook
	requests, usual, chosen := s.session.requestsOf(key), s.spans(key, answers.size), spans{}
	for _, request := range requests {
		if _, length := answers.size(request); asked(request.ID) && length > 0 && len(chosen) < min(most, mostWhole) {
			chosen[request.ID] = span{0, length}
		}
	}
	for _, request := range requests {
		if again := usual[request.ID]; asked("") && len(chosen) < most && again.to > chosen[request.ID].to {
			chosen[request.ID] = again
		}
	}
	return chosen
}

// addLead replaces a plan's requests by the twins of the chosen ones, and gives their scripts. There are none if the
// server cannot take them.
func (s *Side) addLead(
	ctx context.Context, plan *passPlan, key record.PassKey, chosen spans, answers scripts,
) (scripts, error) {
	words, err := s.session.stock.ReadVocabulary()
	requests := chosen.of(flatten(plan.stages))
	if err != nil || key == key.FirstOfLook() && !s.takesIDsVerbatim(ctx, requests, answers) {
		return nil, err
	}
	lead, twins := s.leadOf(ctx, key.Run), scripts{}
	plan.stages = make([][]*record.Request, 1)
	for _, request := range requests {
		answer, from := answers.of(request), chosen[request.ID].from
		if request.Media() > 0 {
			to := min(chosen[request.ID].to, len(answer.IDs))
			if twin := workload.PictureTwin(*request, key.Run); twin != nil {
				twin.MaxTokens, twins[request.ID] = to, s.server.NewScript(answer.IDs[:to], answer.PromptTokens, words)
				plan.stages[0], plan.fill = append(plan.stages[0], twin), false // a copy would be encoded again
			}
			continue
		}
		prompt := lead.before(s.server.ContextOf(ctx, request, answer))
		to := min(chosen[request.ID].to, len(answer.IDs), s.roomFor(request, answer)-len(prompt))
		if prompt != nil && from < to && len(prompt)+from <= s.server.Info.LongestPrompt() {
			plan.stages[0] = append(plan.stages[0], server.Resumed(request, prompt, to-from))
			twins[request.ID] = s.server.NewScript(answer.IDs[:to], len(prompt), words)
		}
	}
	return twins, nil
}

// twinLead is the tokens of a lead. The first few may be what the server begins every text with, such as BOS.
type twinLead struct {
	ids     []int32
	opening int
}

// leadOf is empty if the server does not tokenise it. There are then no twins, and the report says so.
func (s *Side) leadOf(ctx context.Context, run int) twinLead {
	ids, _ := s.server.TextIDs(ctx, leadText(run))
	other, _ := s.server.TextIDs(ctx, "Other words")
	return twinLead{ids, commonPrefix(ids, other)}
}

// before puts the lead as early in a prompt as it can go. That is before a chat template, whose own rounding would
// otherwise repeat. It is nil if either is unknown.
func (l twinLead) before(prompt []int32) []int32 {
	if len(l.ids) == 0 || len(prompt) == 0 {
		return nil
	}
	return slices.Concat(l.ids, prompt[commonPrefix(l.ids[:l.opening], prompt):])
}

func commonPrefix(a, b []int32) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
