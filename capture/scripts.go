package capture

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
)

// This file prepares the passes that start from earlier answers.

// scripts are by request id.
type scripts map[string]server.Script

// of gives a copy that only fills a high level the script of its original, where it has none of its own.
func (s scripts) of(request *record.Request) server.Script {
	if own, found := s[request.ID]; found || request.FromLevel == 0 {
		return own
	}
	return s[request.Repeats]
}

func (s scripts) size(request *record.Request) (prompt, answer int) {
	script := s.of(request)
	return script.PromptTokens, len(script.IDs)
}

// planFromScripts leaves the plan without an answer if the server cannot give the pass.
func (s *Side) planFromScripts(ctx context.Context, plan *passPlan, key record.PassKey, doubts []record.Doubt) error {
	row, author := key.Row(), s.session.stock
	if row.Own {
		author = s.Stored()
	}
	if !s.canTake(row, author) {
		return nil
	}
	scripts, err := s.readScripts(author, key)
	if err != nil {
		return err
	}
	chosen, err := s.chooseSpans(key, scripts, doubts)
	if err != nil {
		return err
	}
	switch row.Part {
	case record.Whole:
		if !s.takesIDsVerbatim(ctx, s.session.requestsOf(key), scripts) {
			s.server.Note("teacher forcing did not run: the server's token ids do not rebuild the contexts that stock saw")
			return nil
		} else if !slices.Contains(s.writer.Schedule.Forced, key.View) {
			s.writer.Schedule.Forced = append(s.writer.Schedule.Forced, key.View)
		}
	case record.TooShort, record.AfterPrefill:
		if !s.takesIDsVerbatim(ctx, chosen.of(s.session.requestsOf(key)), scripts) {
			return nil
		}
	case record.Twins:
		if scripts, err = s.addLead(ctx, plan, key, chosen, scripts); len(scripts) == 0 {
			return err
		}
	default:
	}
	nonce := rand.Text()
	plan.answer = func(ctx context.Context, request *record.Request) *record.Response {
		if span, found := chosen[request.ID]; found {
			return s.ask(ctx, key, request, scripts.of(request).UpTo(span.to), span.from, nonce)
		}
		return nil
	}
	return nil
}

// ask obtains one request's record in such a pass. It is nil if there is nothing to record.
func (s *Side) ask(
	ctx context.Context, key record.PassKey, request *record.Request, script server.Script, from int, nonce string,
) *record.Response {
	row, can, stock := key.Row(), s.server.Info.Supports, s.session.stock
	switch row.Part {
	case record.TooShort, record.AfterPrefill:
		greedy := *request
		if greedy.Sampling, greedy.ReuseCache = nil, false; row.Ask == record.Generate {
			return s.lengthen(ctx, &greedy, script, request.Sampling != nil)
		}
		request, nonce = &greedy, rand.Text()
	case record.Ends, record.UnreachedEnds:
		nonce = rand.Text() // the prefill must be a fresh one
	default:
	}
	// A reference that cannot be forced scores the tokens as a prompt, which is sure to reach their end. Its kernels
	// are not under test, so it does not matter that this skips decoding.
	if row.Ask == record.Score || s.IsReference() && can.PromptScoring && !can.ForcedDecoding {
		if !hasScriptIDs(stock) {
			// Any tokens will do for scoring as long as both sides get the same, which compare checks.
			script.IDs, _ = s.server.Tokenize(ctx, s.server.Call(&record.Request{Prompt: script.Text}, 0, ""))
		}
		return s.server.Score(ctx, request, script, from, stock.Server.LongestPrompt(), nonce)
	}
	if row.Part == record.Twins {
		s.server.Prime(ctx, *request, nonce)
	}
	response := s.server.Follow(ctx, request, script, from, nonce)
	if response != nil && row.Part == record.Whole && key.Level == s.lowestLevel(key.Phase) {
		response.PromptIDs = s.server.ContextOf(ctx, request, script)
	}
	return response
}

// canTake says whether the server, now that it is up, can give a view of an author's scripts.
func (s *Side) canTake(row record.Row, author *record.Capture) bool {
	can := s.server.Info.Supports
	follows := can.NamesIDs() && hasScriptIDs(author) && s.server.TakesIDs()
	switch {
	case row.Ask == record.Score && !can.PromptScoring:
		return false
	case row.Part == record.Ends, row.Part == record.UnreachedEnds:
		return follows && slices.Contains(s.writer.Schedule.Forced, record.Followed)
	case row.Part != record.Whole, follows:
		return follows
	case row.Ask == record.Score && s.server.TakesIDs():
		return true
	}
	s.server.Note(fmt.Sprintf("the %s view did not run: it needs token ids in both servers' logprobs, "+
		"and token-id prompts", row.View))
	return false
}

func hasScriptIDs(author *record.Capture) bool {
	return author.Server.Supports.TokenIDs || author.ScriptView() == record.Scripted
}

// readScripts reads the answers that a pass starts from.
func (s *Side) readScripts(author *record.Capture, key record.PassKey) (scripts, error) {
	row, sources := key.Row(), []record.PassKey{s.writer.ScriptPass(&author.Manifest, key)}
	if row.Own {
		sources[0].Level = key.Level
	}
	if row.Part == record.AfterPrefill { // the answers that were too short have been replaced in the run before
		sources = append(sources, record.PassKey{View: key.View, Phase: key.Phase, Level: key.Level, Run: key.Run - 1})
	}
	words, err := author.ReadVocabulary()
	if err != nil {
		return nil, err
	}
	all := scripts{}
	for _, source := range sources {
		pass := author.Pass(source)
		if pass == nil {
			return nil, fmt.Errorf("%s lacks its %s, whose tokens are to be followed", author.Dir, source)
		}
		err := author.EachResponse(pass, func(response *record.Response) error {
			if response.Error == nil && response.PromptTokens != nil {
				script := s.server.NewScript(response.IDs[:response.Aligned], *response.PromptTokens, words)
				script.Text = response.Text
				all[response.Request] = script
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// chooseSpans fits a pass's spans to what earlier passes have shown.
func (s *Side) chooseSpans(key record.PassKey, scripts scripts, doubts []record.Doubt) (spans, error) {
	part := key.Row().Part
	if part == record.Twins {
		return s.chooseTwins(key, scripts, doubts)
	} else if part != record.Ends && part != record.UnreachedEnds {
		return s.spans(key, scripts.size), nil
	}
	// The end of a copy's answer is compared with that very answer, so its original's cannot stand in.
	chosen := s.spans(key, func(r *record.Request) (int, int) { return 0, len(scripts[r.ID].IDs) })
	followed := s.writer.Pass(record.PassKey{View: record.Followed, Phase: key.Phase, Level: key.Level, Run: 1})
	if part == record.Ends {
		return chosen, nil
	} else if followed == nil {
		return nil, nil
	}
	return chosen, s.writer.EachResponse(followed, func(reached *record.Response) error {
		if end, found := chosen[reached.Request]; found {
			chosen[reached.Request] = span{max(end.from, reached.Aligned), end.to}
		}
		return nil
	})
}

// takesIDsVerbatim makes sure that the server adds nothing, such as a second BOS, to a token-id prompt.
// A cancelled stream carries no usage, so following itself could not tell.
func (s *Side) takesIDsVerbatim(ctx context.Context, requests []*record.Request, scripts scripts) bool {
	for _, request := range requests {
		if prompt := s.server.ContextOf(ctx, request, scripts.of(request)); prompt != nil {
			response := s.server.SendAside(ctx, record.Request{ID: request.ID, PromptIDs: prompt, MaxTokens: 1}, 0, "")
			// A failure is the server's, and the pass will record it.
			return response.Error != nil || response.PromptTokens != nil && *response.PromptTokens == len(prompt)
		}
	}
	// Pictures are sent as they are.
	return len(requests) > 0 && !slices.ContainsFunc(requests, func(r *record.Request) bool { return r.Media() == 0 })
}

// lengthen gets a greedy answer that is long enough for the probe. It is nil if the first one will do.
func (s *Side) lengthen(
	ctx context.Context, request *record.Request, first server.Script, sampled bool,
) *record.Response {
	needed := movedByProbe(first.PromptTokens) + probedTokens
	if s.server.Info.ContextLimit > 0 {
		needed = min(needed, s.roomFor(request, first)-first.PromptTokens)
	}
	if needed <= request.MaxTokens && !sampled && (!request.MayEnd || needed <= len(first.IDs)) {
		return nil
	}
	if request.MayEnd {
		prompt := s.server.ContextOf(ctx, request, first)
		if prompt == nil {
			return nil
		}
		request = server.Resumed(request, prompt, needed) // without what would end it early again
		request.MayEnd = false
	}
	request.MaxTokens = max(needed, request.MaxTokens)
	response := s.server.Generate(ctx, request, rand.Text())
	if response != nil && response.Error != nil && response.Error.Kind == record.FailureContext {
		return nil // the server did not state its limit, and the workload itself fits
	}
	return response
}

// roomFor is the context that the server is sure to hold. One that states no limit has held the request as it was.
func (s *Side) roomFor(request *record.Request, answer server.Script) int {
	if limit := s.server.Info.ContextLimit; limit > 0 {
		return limit - 2 // some servers stop a token or two before their limit
	}
	return max(answer.PromptTokens+request.MaxTokens, smallestContext)
}
