package capture

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// Amount is how much is sent to servers.
type Amount struct {
	Requests     int `json:"requests"`
	PromptTokens int `json:"prompt_tokens"` // estimated, for prompts that are text
	OutputTokens int `json:"output_tokens"` // the most, for answers that may end by themselves
}

func (a *Amount) add(other Amount) {
	*a = Amount{a.Requests + other.Requests, a.PromptTokens + other.PromptTokens, a.OutputTokens + other.OutputTokens}
}

const (
	// bytesPerToken holds for English and code under the usual tokenizers, to within about a tenth.
	bytesPerToken = 3.7
	// chatTemplateTokens is about what a template with a system prompt adds to a short chat, beyond its JSON.
	chatTemplateTokens = 20
	// longestTrial is about the longest answer that the behaviour stage gets from a model that does not reason.
	longestTrial = 32
)

func promptTokens(request *record.Request) int {
	tokens := len(request.PromptIDs) + int(float64(len(request.Prompt)+len(request.Messages))/bytesPerToken+0.5)
	if len(request.Messages) > 0 {
		tokens += chatTemplateTokens + int(float64(len(request.Extra))/bytesPerToken)
	}
	return tokens
}

// errandsOf counts what some turns would take after what has been done so far.
func (s *session) errandsOf(turns []turn) errands {
	work := errands{starts: map[*side]int{}, sent: map[cell]Amount{}}
	send := func(at cell, amount Amount) {
		amount.add(work.sent[at])
		work.sent[at] = amount
	}
	var up *side
	warmed := map[*side][]int{}
	for _, side := range s.sides {
		if side.process != nil {
			up = side
		}
		for level := range side.warmed {
			warmed[side] = append(warmed[side], level)
		}
	}
	for _, turn := range turns {
		side := turn.side
		for _, key := range turn.passes {
			if side.has(key) {
				continue
			}
			if side.managed() && up != side {
				up, warmed[side] = side, nil
				work.starts[side]++
			}
			at, amount := side.forecast(key)
			if key.View == record.Timed && !slices.Contains(warmed[side], key.Level) {
				warmed[side] = append(warmed[side], key.Level)
				send(at, s.warmUpOf(amount, key.Level))
			}
			if s.arrives(key) {
				work.arriving.add(amount)
				work.arrivalTime += side.arrivalTime(key, amount.Requests)
			} else {
				send(at, amount)
			}
			work.passes++
		}
		if up == side && !turn.staysUp {
			up = nil
		}
	}
	return work
}

func (s *session) warmUpOf(pass Amount, level int) Amount {
	if s.schedule.Warmup == 0 || pass.Requests == 0 {
		return Amount{}
	}
	count := max(s.schedule.Warmup, level)
	return Amount{count, count * pass.PromptTokens / pass.Requests, count * pass.OutputTokens / pass.Requests}
}

// forecast is what a pass will send, and where. It takes following to cost one request an answer, as it does on a
// server that can be forced.
func (s *side) forecast(key record.PassKey) (cell, Amount) {
	at := cell{key.Phase, s.sentAt(key)}
	if key.View == record.Timed {
		key.Run = 1 // they are all alike
	}
	amount, known := s.forecasts[key]
	if !known {
		s.eachSent(key, func(request *record.Request, inPrompt, generated int) {
			amount.add(Amount{1, promptTokens(request) + inPrompt, generated})
		})
	}
	s.forecasts[key] = amount
	return at, amount
}

// eachSent visits the requests of a pass, with the tokens of an answer that go into the prompt and those that are
// generated.
func (s *side) eachSent(key record.PassKey, visit func(request *record.Request, inPrompt, generated int)) {
	if key.View == record.Behaviour {
		for _, one := range trialsOf(key, record.Completions, s.session.workload.Seed) {
			visit(&one.Sent, 0, min(one.Sent.MaxTokens, longestTrial))
		}
		return
	}
	requests := flatten(stagesOf(s.session.requests, key))
	if key.View == record.Probe {
		requests = s.probedRequests(requests)
	}
	var twins spans
	if key.View.IsTwin() {
		twins = s.session.usualSpans(key, func(request *record.Request) int { return request.MaxTokens })
	}
	for _, request := range requests {
		border, twin := probeBorder(promptTokens(request)), twins[request.ID]
		switch longer := max(request.MaxTokens, border+probedTokens); {
		case key.View.IsTwin() && twin.to == 0:
		case key.View == record.Twin:
			visit(request, leadTokens+twin.from, twin.to-twin.from)
		case key.View == record.TwinScored:
			visit(request, leadTokens+twin.to, 1)
		case key.View == record.Scored:
			visit(request, request.MaxTokens, 1)
		case key.View == record.Probe && key.Run > 1:
			visit(request, border, longer-border)
		case key.View == record.Probe && (longer > request.MaxTokens || request.Sampling != nil):
			visit(request, 0, longer)
		case key.View == record.Rescored && key.Run == 1 && request.MaxTokens >= deepAnswer:
			visit(request, request.MaxTokens-probedTokens, probedTokens)
		case key.View != record.Probe && key.View != record.Rescored:
			visit(request, 0, request.MaxTokens)
		}
	}
}
