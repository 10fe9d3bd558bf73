package behaviour

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// stageChecks is the order in which they are reported.
var stageChecks = []string{
	result.StageErrors, result.StageRunsPastEnd, result.StageStopsEarly, result.StageStopStrings, result.StageToolCalls,
	result.StageReasoning, result.StageSchema, result.StageFinishReason, result.StageText, result.StageSeed,
	result.StageFilters, result.StageChatRoute, result.StageCompletionsRoute, result.StageWithoutLogprobs,
	result.StageSecondTurn, result.StageAfterCancel,
}

// distanceFunc sums the KL of two free answers as far as they share a context.
type distanceFunc func(a, b *record.Response) (total float64, positions int)

// stageSide is one side's answers to the stage, and what the checks have made of them.
type stageSide struct {
	*source.Source
	answers map[string]*record.Response
	// seen has the wrong answers by check and question. A question whose answers were right has none.
	seen map[string]map[string][]*result.WrongAnswer
}

type stageReading struct {
	result.Behaviour
	stock, patched *stageSide
	distance       distanceFunc
	sameKind       bool // of server; different engines may rightly differ in what they refuse and how they word it
}

// CompareStages is nil unless both captures have the same stage.
func CompareStages(stock, patched *source.Source, distance distanceFunc) *result.Behaviour {
	if stock.Behaviour == "" || stock.Behaviour != patched.Behaviour {
		return nil
	}
	r := &stageReading{distance: distance, sameKind: stock.Server.Dialect == patched.Server.Dialect}
	r.stock, r.patched = readStage(stock), readStage(patched)
	if len(r.stock.answers) == 0 || len(r.patched.answers) == 0 {
		return nil
	}
	r.checkErrors()
	r.checkSettings()
	ends := endTokens(r.stock, r.patched)
	for _, side := range []*stageSide{r.stock, r.patched} {
		for _, answer := range side.inOrder() {
			side.checkEnding(answer, ends)
			side.checkForm(answer)
			r.checkAgainstOwn(side, answer)
		}
	}
	for _, answer := range r.patched.inOrder() {
		if stocks := r.stock.answers[answer.Request]; stocks != nil {
			r.checkAgainstStock(stocks, answer)
		}
	}
	r.checkEverEnds()
	r.checkEverCalls()
	r.Sampler = fitSamplers(r.stock, r.patched)
	r.compareDraws()
	r.checkFilters()
	r.markOwnDraws()
	for _, kind := range slices.Concat(stageChecks, result.SettingChecks) {
		r.Checks = append(r.Checks,
			result.BehaviourTally{Kind: kind, Stock: r.stock.trials(kind), Patched: r.patched.trials(kind)})
	}
	return &r.Behaviour
}

func readStage(capture *source.Source) *stageSide {
	return &stageSide{capture, capture.Trials(), map[string]map[string][]*result.WrongAnswer{}}
}

func (s *stageSide) inOrder() (answers []*record.Response) {
	for _, id := range slices.Sorted(maps.Keys(s.answers)) {
		answers = append(answers, s.answers[id])
	}
	return answers
}

// checkErrors counts the failed trials, and leaves the sides with those that were answered.
func (r *stageReading) checkErrors() {
	for _, answer := range r.patched.inOrder() {
		stocks := r.stock.answers[answer.Request]
		if stocks == nil || stocks.Error.Refused() {
			continue
		}
		for side, answer := range map[*stageSide]*record.Response{r.stock: stocks, r.patched: answer} {
			switch failure := answer.Error; {
			case failure == nil:
				side.right(result.StageErrors, answer)
			case failure.CausedByOutput() && answer.Trial.Sent.Sampling != nil, // any draw may be an invalid byte
				failure.Refused() && (!r.sameKind || failure.Kind == record.FailureContext):
			default:
				side.wrong(result.StageErrors, answer, nil, "failed with «%s»", failure.Message).Certain = !failure.CausedByOutput()
			}
		}
	}
	for _, side := range []*stageSide{r.stock, r.patched} {
		maps.DeleteFunc(side.answers, func(_ string, answer *record.Response) bool { return answer.Error != nil })
	}
}

// markOwnDraws finds the patched side's wrong answers that have tokens which stock never drew. The checks that it
// leaves out do not depend on which tokens were drawn, or are about the drawing itself.
func (r *stageReading) markOwnDraws() {
	for kind, questions := range r.patched.seen {
		if kind == result.StageErrors || kind == result.StageSeed || kind == result.StageFilters {
			continue
		}
		for _, wrong := range slices.Concat(slices.Collect(maps.Values(questions))...) {
			ours, stocks := r.patched.answers[wrong.Request], r.stock.answers[wrong.Request]
			wrong.OwnDraw = ours != nil && ours.Trial.Sent.Sampling != nil && stocks != nil &&
				!strings.HasPrefix(stocks.Text, ours.Text) && !strings.HasPrefix(ours.Text, stocks.Text)
		}
	}
}

// question names what an answer counts as. One flip would show in all trials of a prompt, so they count once.
func question(kind string, answer *record.Response) string {
	if kind == result.StageAfterCancel || kind == result.StageErrors || answer.Trial.Kind == record.TrialDraw {
		return answer.Request
	}
	return cmp.Or(answer.Trial.Of, answer.Request)
}

// right records that a check applied to an answer. A wrong answer of the same question stands.
func (s *stageSide) right(kind string, answer *record.Response) {
	if s.seen[kind] == nil {
		s.seen[kind] = map[string][]*result.WrongAnswer{}
	}
	if _, seen := s.seen[kind][question(kind, answer)]; !seen {
		s.seen[kind][question(kind, answer)] = nil
	}
}

// wrong records a wrong answer, which the caller may go on to fill in. Like, unless nil, is the answer that was
// expected.
func (s *stageSide) wrong(kind string, answer, like *record.Response, format string, args ...any) *result.WrongAnswer {
	s.right(kind, answer)
	sent := answer.Trial.Sent
	wrong := &result.WrongAnswer{
		Request: answer.Request, Account: fmt.Sprintf(format, args...),
		Prompt: sent.Prompt + string(sent.Messages), Got: excerpt(answer.Text),
	}
	if like != nil {
		wrong.Expected = excerpt(like.Text)
	}
	s.seen[kind][question(kind, answer)] = append(s.seen[kind][question(kind, answer)], wrong)
	return wrong
}

// measure records how far an answer's logprobs are from those of one that should be the same.
func (r *stageReading) measure(side *stageSide, kind string, answer, like *record.Response, from string) {
	total, positions := r.distance(like, answer)
	switch {
	case positions == 0 && answer.Text != like.Text && side.Workload.TopLogprobs == 0:
		side.wrong(kind, answer, like, "has another text than %s", from)
	case positions == 0 && side.Workload.TopLogprobs > 0:
	case total < threshold.NoiseFloor:
		side.right(kind, answer)
	default:
		wrong := side.wrong(kind, answer, like, "is %.2g nats from %s", total, from)
		wrong.KL, wrong.Positions = &total, positions
	}
}

func (s *stageSide) trials(kind string) result.Trials {
	trials := result.Trials{Count: len(s.seen[kind])}
	for _, id := range slices.Sorted(maps.Keys(s.seen[kind])) {
		if wrongAnswers := s.seen[kind][id]; len(wrongAnswers) > 0 {
			weight := func(wrong *result.WrongAnswer) float64 {
				return 4*indicator(wrong.Certain) + 2*indicator(wrong.KL == nil) + indicator(!wrong.OwnDraw)
			}
			lighter := func(a, b *result.WrongAnswer) int { return cmp.Compare(weight(a), weight(b)) }
			trials.Off = append(trials.Off, *slices.MaxFunc(wrongAnswers, lighter))
		}
	}
	return trials
}

// excerpt is as much of an answer as a report shows.
func excerpt(text string) string {
	const most = 300
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most/2]) + " … " + string(letters[len(letters)-most/2:])
	}
	return text
}
