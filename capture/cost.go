package capture

import (
	"time"

	"github.com/inferpair/inferpair/capture/internal/trials"
	"github.com/inferpair/inferpair/capture/record"
)

// Amount is how much is sent to servers.
type Amount struct {
	Requests     int `json:"requests"`
	PromptTokens int `json:"prompt_tokens"` // estimated, for prompts that are text
	OutputTokens int `json:"output_tokens"` // the most, for answers that may end by themselves
}

// Plus is the sum of two amounts.
func (a Amount) Plus(other Amount) Amount {
	return Amount{a.Requests + other.Requests, a.PromptTokens + other.PromptTokens, a.OutputTokens + other.OutputTokens}
}

// Cost is what a pass will send.
type Cost struct {
	Amount
	Level  int    // the concurrency at which it is sent
	WarmUp Amount // what comes first, if it is the first timed pass at its level in a start
	// Arrives says that it is sent at set times, and so takes Time whatever the server's speed.
	Arrives bool
	Time    time.Duration
}

// Pace sums up how long some answers took.
type Pace struct {
	Answers int
	Tokens  int     // as many as were asked for, which is how an Amount counts them too
	FirstS  float64 // to each one's first token
	RestS   float64 // from there to its end
}

const (
	// bytesPerToken holds for English and code under the usual tokenizers, to within about a tenth.
	bytesPerToken = 3.7
	// chatTemplateTokens is about what a template with a system prompt adds to a short chat, beyond its JSON.
	chatTemplateTokens = 20
	// longestTrial is about the longest answer that the behaviour stage gets from a model that does not reason.
	longestTrial = 32
	// leadTokens is about what a twin's lead adds to a prompt.
	leadTokens = 4
	// fillerTokens is the answer of a request that only keeps the batch full for the mixed phase's twins.
	fillerTokens = 2 * twinTokens
	// tailTokens is about what a request of the mixed phase adds to its cached prefix, which is counted once.
	tailTokens = 16
)

func promptTokens(request *record.Request) int {
	tokens := len(request.PromptIDs) + int(float64(len(request.Text()))/bytesPerToken+0.5)
	if len(request.Messages) > 0 {
		tokens += chatTemplateTokens + mediaTokens*request.Media() + int(float64(len(request.Extra))/bytesPerToken)
	}
	return tokens
}

// Cost foretells a pass. It takes following to cost one request an answer, as it does on a server that can be forced.
func (s *Side) Cost(key record.PassKey) Cost {
	if key.View == record.Timed {
		key.Run = 1 // they are all alike
	}
	if _, known := s.amounts[key]; !known {
		s.amounts[key] = s.amountOf(key)
	}
	cost := Cost{Amount: s.amounts[key], Level: s.sentAt(key), Arrives: s.arrives(key)}
	if cost.Arrives {
		cost.Time = s.arrivalTime(key, cost.Requests)
	}
	if s.warmsUpFor(key) && cost.Requests > 0 {
		count := max(s.session.Schedule.Warmup, key.Level)
		cost.WarmUp = Amount{count, count * cost.PromptTokens / cost.Requests, count * cost.OutputTokens / cost.Requests}
	}
	return cost
}

func (s *Side) amountOf(key record.PassKey) (sum Amount) {
	row, lead := key.Row(), 0
	switch row.Part {
	case record.Trials:
		for _, request := range trials.Requests(key.Run, s.session.workload.Seed) {
			sum = sum.Plus(Amount{1, promptTokens(request), min(request.MaxTokens, longestTrial)})
		}
		return sum
	case record.UnreachedEnds:
		return sum
	case record.Twins:
		lead = leadTokens
	default:
	}
	chosen := s.spans(key, asAsked)
	for _, request := range chosen.of(s.session.requestsOf(key)) {
		span, prompt := chosen[request.ID], lead+promptTokens(request)
		switch {
		case row.Part == record.TooShort && span.to == request.MaxTokens && request.Sampling == nil:
		case row.Ask == record.Score:
			sum = sum.Plus(Amount{1, prompt + span.to, 1})
		case request.ReuseCache && s.session.workload.IsMixed(key.Phase) && row.Part != record.Ends:
			sum = sum.Plus(Amount{1, tailTokens, span.to - span.from})
		default:
			sum = sum.Plus(Amount{1, prompt + span.from, span.to - span.from})
		}
	}
	// A stream that runs out of twins sends about one filler, and in a full batch those outnumber the twins.
	if level := s.sentAt(key); row.Part == record.Twins && s.session.workload.IsMixed(key.Phase) && sum.Requests > 0 {
		sum = sum.Plus(Amount{level, level * leadTokens, level * fillerTokens})
	}
	return sum
}

func inSeconds(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
