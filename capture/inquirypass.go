package capture

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// inquiryPlan prepares a pass of an inquiry.
func (s *side) inquiryPlan(ctx context.Context, key record.PassKey) (*passPlan, error) {
	teacher, all := s.session.teacher, map[*record.Request]asked{}
	plan := &passPlan{stages: make([][]*record.Request, 1), level: s.inquiryLevel(key), fill: true}
	for _, one := range s.session.askedIn(key) {
		request := *one.parent
		if one.branch != nil {
			prompt := s.promptIDs(ctx, one.parent)
			if len(prompt) == 0 {
				continue
			}
			request = resumed(one.parent, slices.Concat(prompt, one.branch.Tokens), one.branch.MaxTokens)
		}
		request.ID, request.Sampling = one.id, nil
		plan.stages[0], all[&request] = append(plan.stages[0], &request), one
	}
	sources := []record.PassKey{s.firstAnswers(teacher, key)}
	for look := 1; look <= lookOf(key); look++ {
		added := record.PassKey{View: record.Added, Phase: key.Phase, Level: key.Level, Run: look}
		if teacher.Pass(added) != nil {
			sources = append(sources, added)
		}
	}
	scripts, err := s.readScripts(teacher, sources...)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	words, err := teacher.ReadVocabulary()
	nonce := rand.Text()
	plan.answer = func(ctx context.Context, request *record.Request) (*record.Response, time.Time) {
		s.prime(ctx, request, nonce)
		sent, script := time.Now(), scripts.of(request)
		switch suspect := all[request].suspect; {
		case suspect != nil:
			// Each rescoring puts another share of the answer in the prompt.
			position, round := len(suspect.Answer)-1, (key.Run-1)%record.Rescorings+1
			script = s.newScript(suspect.Answer, script.promptTokens, words)
			return s.follow(ctx, request, script, position*round/(record.Rescorings+1), nonce), sent
		case key.View == record.AddedAgain:
			return s.follow(ctx, request, script, min(probeBorder(script.promptTokens), len(script.ids)/2), nonce), sent
		case s.isTeacher():
			return s.generate(ctx, request, nonce), sent
		}
		return s.follow(ctx, request, script, 0, nonce), sent
	}
	return plan, err
}

// inquiryLevel is the concurrency of such a pass. A fault may need the level where it was seen, so the patched side
// stays there. Stock goes round the other levels, because another batch changes its rounding too.
func (s *side) inquiryLevel(key record.PassKey) int {
	levels := s.session.levelsOf(key.Phase)
	if !s.isTeacher() || key.View == record.Added || s.session.workload.Supplement(key.Phase).OpenLoop() {
		return s.busiest(key)
	}
	steps := 1
	if key.View == record.Confirm {
		steps = (key.Run-1)%record.Rescorings + 1
	}
	return levels[(slices.Index(levels, key.Level)+steps)%len(levels)]
}

// prime puts a prompt in the prefix cache if its request is meant to find it there. In the workload's own passes,
// earlier requests have done that.
func (s *side) prime(ctx context.Context, request *record.Request, nonce string) {
	if request.ReuseCache {
		primer := *request
		primer.MaxTokens = 1
		s.nextSequence()
		s.client.Stream(ctx, s.call(&primer, 0, nonce), nil) // if it fails, so will the request
	}
}
