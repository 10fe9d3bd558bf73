package capture

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// leadTokens is about what a lead adds to a prompt.
const leadTokens = 4

// leadText is a number with a blank line after it. Each has two digits, so that all twins of a prompt have the same
// positions. A baseline's twins are followed by their run alone, so these texts are part of the stored format.
func leadText(run int) string { return fmt.Sprintf("%d.\n\n", 10+(7+(run-1)*41)%90) }

// mostLooks keeps leadText from coming round again.
const mostLooks = 90 / record.TwinsPerLook

func firstOfLook(key record.PassKey) record.PassKey {
	key.Run -= (key.Run - 1) % record.TwinsPerLook
	return key
}

// twinPasses lists one look: all the leads of a cell, and then those of the next.
func (s *session) twinPasses(side *side, look int) (passes []record.PassKey) {
	server := side.expectedServer()
	// A capture that is taken alone may become a baseline, and cannot be asked anything then.
	wanted := s.plan.Follow || s.plan.RoundingProbe && len(s.sides) == 1 && s.plan.Baseline == ""
	if !wanted || s.workload.TopLogprobs == 0 || !namesIDs(server) || !server.Supports.TokenIDPrompts ||
		!server.Supports.Tokenize || s.teacher.Schedule.Baseline != "" { // its own twins had another's tokens
		return nil
	}
	views := []record.View{record.Twin}
	if s.plan.PromptScoring && server.Supports.PromptScoring && s.teacher.Server.Supports.PromptScoring {
		views = append(views, record.TwinScored)
	}
	for _, view := range views {
		for _, key := range s.passes(view, 1, 1) {
			for lead := 1; lead <= record.TwinsPerLook; lead++ {
				key.Run = (look-1)*record.TwinsPerLook + lead
				if s.plan.Baseline == "" || s.teacher.Pass(key) != nil {
					passes = append(passes, key)
				}
			}
		}
	}
	return passes
}

// twinPlan prepares the pass of one lead. It returns nil if the server cannot give it.
func (s *side) twinPlan(ctx context.Context, key record.PassKey) (*passPlan, error) {
	teacher := s.session.teacher
	if !s.canFollow(teacher) {
		return nil, nil
	}
	answers, err := s.readScripts(teacher, s.firstAnswers(teacher, key))
	if err != nil {
		return nil, err
	}
	chosen, err := s.spansOf(key, answers)
	if err != nil {
		return nil, err
	}
	words, err := teacher.ReadVocabulary()
	requests := slices.DeleteFunc(flatten(s.session.shuffledStages(key)),
		func(request *record.Request) bool { return chosen[request.ID].to == 0 })
	if err != nil || key == firstOfLook(key) && !s.takesIDsVerbatim(ctx, requests, answers) {
		return nil, err
	}
	plan := &passPlan{stages: make([][]*record.Request, 1), level: key.Level, fill: key.View == record.Twin}
	lead, twins := s.leadOf(ctx, key.Run), scripts{}
	for _, request := range requests {
		answer, from := answers.of(request), chosen[request.ID].from
		prompt := lead.before(s.alignedPrompt(ctx, request, answer))
		to := min(chosen[request.ID].to, len(answer.ids), s.roomFor(request, answer)-len(prompt))
		if prompt != nil && from < to && len(prompt)+from <= longestPrompt(s.server) {
			plan.stages[0] = append(plan.stages[0], new(resumed(request, prompt, to-from)))
			twins[request.ID] = s.newScript(answer.ids[:to], len(prompt), words)
		}
	}
	if len(twins) == 0 {
		return nil, nil
	}
	nonce := rand.Text()
	plan.answer = func(ctx context.Context, twin *record.Request) (*record.Response, time.Time) {
		sent := time.Now()
		if key.View == record.TwinScored {
			return s.score(ctx, twin, twins[twin.ID], nonce), sent
		}
		s.prime(ctx, twin, nonce)
		return s.follow(ctx, twin, twins[twin.ID], chosen[twin.ID].from, nonce), sent
	}
	return plan, nil
}

// roomFor is the context that the server is sure to hold. One that states no limit has held the request as it was.
func (s *side) roomFor(request *record.Request, answer script) int {
	if limit := s.server.ContextLimit; limit > 0 {
		return limit - 2 // some servers stop a token or two before their limit
	}
	return max(answer.promptTokens+request.MaxTokens, smallestContext)
}

// twinLead is the tokens of a lead. The first few may be what the server begins every text with, such as BOS.
type twinLead struct {
	ids     []int32
	opening int
}

func (s *side) leadOf(ctx context.Context, run int) twinLead {
	tokenise := func(text string) []int32 {
		call := s.call(&record.Request{Prompt: text}, 0, "")
		call.API = record.Completions
		ids, _ := s.client.Tokenize(ctx, call) // without a lead there are no twins, and the report says so
		return ids
	}
	ids := tokenise(leadText(run))
	return twinLead{ids, commonPrefix(ids, tokenise("Other words"))}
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
