package behaviour

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// draw is one sampled token, with what a right sampler could have done in its place.
type draw struct {
	// logprobs and ids are of the listed tokens that every right sampler keeps, best first. However the rest are
	// filtered, the odds among these follow from the temperature alone.
	logprobs []float64
	ids      []int32
	weights  []float64 // their odds at the temperature
	power    float64   // one over the temperature
	chosen   int       // an index into them; -1 for any other token
	// leastOther and mostOther bound the chance of any other token.
	leastOther, mostOther float64

	afterBest float64 // 1 if the token before was the best, -1 if not, and 0 at the start of an answer
	otherSeed int     // what the last other seed drew in this context, as an index; -1 if none of these
}

// drawsBySetting lists a side's draws by their requests' settings.
// Scaled says that stock's logprobs come after the temperature.
func (s *stageSide) drawsBySetting(scaled bool) map[drawSetting][]draw {
	type context struct {
		setting drawSetting
		text    string // the prompt, and the ids drawn so far
	}
	left := s.temperaturesLeft()
	all, drawn := map[drawSetting][]draw{}, map[context]int32{}
	// Where speculation hides the drafts that were accepted, the tokens that are shown are no fair sample.
	firstOnly := slices.ContainsFunc(s.inOrder(), func(answer *record.Response) bool {
		return answer.Trial.Kind == record.TrialDraw && answer.Trial.Logprobs && answer.Draft != nil &&
			answer.Aligned < len(answer.ArrivalsUS)-1 && !answer.Merged
	})
	for _, answer := range s.inOrder() {
		trial := answer.Trial
		if !isDraw(trial) {
			continue
		}
		setting, entries, slack := settingOf(trial), s.entriesOf(answer), threshold.DrawSlack
		if !trial.Logprobs {
			slack = threshold.UnshownDrawSlack
		} else if firstOnly {
			entries = entries[:min(len(entries), 1)]
		}
		sampling := *trial.Sent.Sampling
		if scaled && trial.Logprobs {
			sampling.Temperature = cmp.Or(left[setting], 1)
		}
		at, afterBest := context{setting, trial.Sent.Prompt + string(trial.Sent.Messages)}, 0.0
		for _, entry := range entries {
			if len(entry.TopIDs) == 0 || invalidity(entry, false) != "" {
				break
			}
			one := newDraw(entry, sampling, slack)
			if earlier, seen := drawn[at]; seen {
				one.otherSeed = slices.Index(one.ids, earlier)
			}
			if one.afterBest = afterBest; len(one.ids) > 0 {
				all[setting] = append(all[setting], one)
			}
			drawn[at] = entry.ID
			at.text, afterBest = fmt.Sprint(at.text, " ", entry.ID), -1
			if entry.ID == entry.TopIDs[0] {
				afterBest = 1
			}
		}
	}
	return all
}

// filter is a setting that rules tokens out. Its value is 0 where a request does not use it.
type filter struct {
	name  string
	value func(record.Sampling) float64
}

var filters = [...]filter{
	{"top_k", func(s record.Sampling) float64 { return max(float64(s.TopK), 0) }},
	{"top_p", func(s record.Sampling) float64 { return s.TopP * indicator(hasTopP(s)) }},
	{"min_p", func(s record.Sampling) float64 { return max(s.MinP, 0) }},
}

// drawSetting is all of a request that decides how its draws are tested.
type drawSetting struct {
	temperature    float64
	filters        [len(filters)]float64
	chat, logprobs bool
}

func settingOf(trial *record.Trial) drawSetting {
	sampling := *trial.Sent.Sampling
	setting := drawSetting{temperature: sampling.Temperature, chat: len(trial.Sent.Messages) > 0, logprobs: trial.Logprobs}
	for i, filter := range filters {
		setting.filters[i] = filter.value(sampling)
	}
	return setting
}

func (d drawSetting) String() string {
	text := fmt.Sprintf("temperature %g", d.temperature)
	for i, value := range d.filters {
		if value > 0 {
			text += fmt.Sprintf(" with %s %g", filters[i].name, value)
		}
	}
	if d.chat {
		text += " in a chat"
	}
	if !d.logprobs {
		text += " and no logprobs"
	}
	return text
}

// isDraw says that an answer was sampled in order to test the sampler.
func isDraw(trial *record.Trial) bool {
	return trial.Kind == record.TrialDraw && trial.Sent.Sampling != nil && trial.Sent.Sampling.Temperature > 0
}

func hasTopP(sampling record.Sampling) bool { return sampling.TopP > 0 && sampling.TopP < 1 }

// entriesOf gives an answer without logprobs the alternatives of its base answer, among which its text names the token.
func (s *stageSide) entriesOf(answer *record.Response) (entries []source.Entry) {
	if answer.Trial.Logprobs {
		for _, entry := range source.Entries(&answer.Tokens, answer.Aligned) {
			entries = append(entries, entry)
		}
		return entries
	}
	base := s.answers[answer.Trial.Of]
	if base == nil || base.Aligned == 0 {
		return nil
	}
	entry := source.EntryAt(&base.Tokens, 0)
	if slices.ContainsFunc(entry.TopIDs, func(id int32) bool { _, known := s.Vocabulary[id]; return !known }) {
		return nil
	}
	// Some servers drop the space before the first word, and then two tokens may read the same.
	spell := func(id int32) string { return s.Vocabulary[id] }
	if base.Text != spell(entry.ID) {
		spell = func(id int32) string { return strings.TrimPrefix(s.Vocabulary[id], " ") }
	}
	entry.ID = record.HiddenID
	if i := slices.IndexFunc(entry.TopIDs, func(id int32) bool {
		return spell(id) == answer.Text || answer.Text == "" && s.isSpecial(id)
	}); i >= 0 {
		entry.ID = entry.TopIDs[i]
	}
	return []source.Entry{entry}
}

// newDraw works out what the settings allow. Slack is how far, in nats, the sampler's logits may be from those shown.
func newDraw(entry source.Entry, sampling record.Sampling, slack float64) draw {
	d := draw{power: 1 / sampling.Temperature, otherSeed: -1, mostOther: 1}
	var logprobs, weights []float64
	unlisted := 1.0
	for _, logprob := range entry.TopLogprobs {
		logprob := max(float64(logprob), threshold.LeastLogprob)
		logprobs, unlisted = append(logprobs, logprob), unlisted-math.Exp(logprob)
		weights = append(weights, math.Exp(d.power*logprob))
	}
	sure, possible := kept(logprobs, weights, sampling, slack)
	d.logprobs, d.ids, d.weights = logprobs[:sure], entry.TopIDs[:sure], weights[:sure]
	d.chosen = slices.Index(d.ids, entry.ID)

	others, listed := stat.Sum(weights[sure:possible]), len(logprobs)
	if possible == listed && d.power < 1 {
		return d // a high temperature can give the tokens that are not listed any share
	} else if possible == listed {
		// No unlisted token is likelier than the last listed, and a low temperature shrinks it at least as much.
		others += max(unlisted, 0) * math.Exp((d.power-1)*logprobs[listed-1])
		if hasTopP(sampling) && d.power == 1 { // the token that crosses top_p is the last that is kept
			others = min(others, max(sampling.TopP+math.Exp(logprobs[listed-1])-stat.Sum(weights[:sure]), 0))
		}
	}
	share := func(weight float64) float64 { return weight / (weight + stat.Sum(weights[:sure])) }
	d.mostOther = max(share(others*math.Exp(slack*d.power)), threshold.StrayDraws)
	if sampling.TopK == 0 && !hasTopP(sampling) && sampling.MinP == 0 && d.power == 1 {
		d.leastOther = share(others * math.Exp(-slack))
	}
	return d
}

// kept counts the leading tokens that every right sampler keeps, and those that any may keep. Engines differ in
// whether they filter before the temperature or after it, and in how they break ties.
func kept(logprobs, weights []float64, sampling record.Sampling, slack float64) (sure, possible int) {
	sure, possible = len(logprobs), len(logprobs)
	before, temperedBefore, power := 0.0, 0.0, 1/sampling.Temperature
	for i, logprob := range logprobs {
		surely, possibly := sampling.TopK == 0 || i < sampling.TopK, sampling.TopK == 0 || i < sampling.TopK
		if hasTopP(sampling) {
			// The token that crosses top_p is kept. A shift of the logits moves a probability by a quarter as much.
			surely = surely && max(before, temperedBefore/stat.Sum(weights)) < sampling.TopP-slack/4
			possibly = possibly && (before < sampling.TopP+slack/4 || power < 1)
		}
		if sampling.MinP > 0 {
			below := logprobs[0] - logprob
			surely = surely && (i == 0 || max(below, below*power) < -math.Log(sampling.MinP)-slack)
			possibly = possibly && min(below, below*power) < -math.Log(sampling.MinP)+slack
		}
		if !surely {
			sure = min(sure, i)
		}
		if !possibly {
			possible = min(possible, max(i, 1))
		}
		before, temperedBefore = before+math.Exp(logprob), temperedBefore+weights[i]
	}
	for dropped := sure; sure > 0 && dropped < len(logprobs) && logprobs[sure-1]-logprobs[dropped] < slack; {
		sure--
	}
	for last := possible - 1; possible < len(logprobs) && logprobs[last]-logprobs[possible] < slack; {
		possible++
	}
	return sure, possible
}
