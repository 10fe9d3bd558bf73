package capture

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// The passes of the rescored view score the ends of long answers after a fresh prefill. Run 1 takes the side's own
// answers, and run 2 stock's.

// deepAnswer is the length from which the end of an answer is scored. Following reaches lesser depths by itself.
const deepAnswer = 2 * probedTokens

// endScorer prepares such a pass. It returns nil if the server cannot give it.
func (s *side) endScorer(key record.PassKey) (answerFunc, error) {
	switch own := &s.writer.Capture; {
	case !s.canFollow(own) || !slices.Contains(own.Schedule.Forced, record.Followed):
		return nil, nil
	case key.Run == 1:
		return s.ownEnds(key)
	default:
		return s.stocksEnds(key)
	}
}

// ownEnds scores the ends of the side's own answers again, as a check on free decoding. Following may never get so deep
// into an answer, and a forced request may run other code in the server than a free one.
func (s *side) ownEnds(key record.PassKey) (answerFunc, error) {
	own := &s.writer.Capture
	key.View = own.ScriptView()
	return s.followEnds(own, key, nil)
}

// stocksEnds scores the ends of stock's answers where following used up its requests before it got there. The longest
// contexts would otherwise go uncompared.
func (s *side) stocksEnds(key record.PassKey) (answerFunc, error) {
	own, reached := &s.writer.Capture, map[string]int{}
	followed := own.Pass(record.PassKey{View: record.Followed, Phase: key.Phase, Level: key.Level, Run: 1})
	if followed == nil {
		return nil, nil
	}
	err := own.EachResponse(followed, func(r *record.Response) error {
		reached[r.Request] = r.Aligned
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.followEnds(s.session.teacher, s.firstAnswers(s.session.teacher, key), reached)
}

// followEnds scores the last tokens of an author's answers, beyond those that have been reached already.
func (s *side) followEnds(author *record.Capture, answers record.PassKey, reached map[string]int) (answerFunc, error) {
	scripts, err := s.readScripts(author, answers)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, request *record.Request) (*record.Response, time.Time) {
		sent, script := time.Now(), scripts[request.ID]
		if len(script.ids) < deepAnswer {
			return nil, sent
		}
		return s.follow(ctx, request, script, max(len(script.ids)-probedTokens, reached[request.ID]), rand.Text()), sent
	}, nil
}
