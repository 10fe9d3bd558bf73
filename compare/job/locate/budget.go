package locate

import (
	"context"
	"fmt"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// A turn is one start of a server.
type turn struct {
	role  record.Role
	later []record.Role // the starts that must still fit in the budget after it
	share float64       // of the time that those starts leave, how much it may spend on requests
}

var (
	askingAhead  = turn{record.Stock, []record.Role{record.Patched, record.Stock, record.Patched}, 0.3}
	searching    = turn{record.Patched, []record.Role{record.Stock, record.Patched}, 0.65}
	stockReplays = turn{record.Stock, []record.Role{record.Patched}, 0.6}
	confirming   = turn{record.Patched, nil, 1}
)

// budget shares out the time, so that the starts which confirm a case are never crowded out by the search for it.
type budget struct {
	end time.Time
	// startTime is what each server took in the failed run, until it has been measured here.
	startTime map[record.Role]time.Duration
	// tokenTime is what a token of one stream took stock in the failed run, prefill included.
	tokenTime time.Duration
}

// spare is the time that is left for requests if those starts are still to come.
func (b *budget) spare(starts ...record.Role) time.Duration {
	left := time.Until(b.end)
	for _, role := range starts {
		left -= b.startTime[role]
	}
	return left
}

func (b *budget) affords(t turn) bool { return b.spare(t.later...) > b.startTime[t.role] }

// timeFor limits some work in a turn to a share of the spare time.
func (b *budget) timeFor(ctx context.Context, t turn, share float64) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, time.Duration(share*float64(b.spare(t.later...))))
}

// timeOf estimates how long one server takes over a case: its runs, and one more pass to follow stock's tokens.
func (b *budget) timeOf(c trialCase, runs int) time.Duration {
	return b.tokenTime * time.Duration((runs+1)*askedTokens(c.requests)/c.level)
}

// tokenTimeIn is 0 if the capture lacks the pass.
func tokenTimeIn(capture *record.Capture, cell record.PassKey, requests []record.Request) time.Duration {
	cell.View, cell.Run = capture.Schedule.FreeView(), 1
	pass := capture.Pass(cell)
	if pass == nil {
		return 0
	}
	return time.Duration(pass.WallS * float64(time.Second) * float64(cell.Level) / float64(askedTokens(requests)))
}

func askedTokens(requests []record.Request) (tokens int) {
	for _, request := range requests {
		tokens += request.MaxTokens
	}
	return tokens
}

// longestStart is 0 for a server that inferpair did not start.
func longestStart(capture *record.Capture) (longest time.Duration) {
	for _, start := range capture.Starts {
		if start.LoadS != nil {
			longest = max(longest, time.Duration(*start.LoadS*float64(time.Second)))
		}
	}
	return longest
}

func (s *searcher) warnOfShortBudget() {
	if starts := 2 * (s.startTime[record.Stock] + s.startTime[record.Patched]); starts > s.Budget {
		s.Say(fmt.Sprintf("a whole search takes 4 server starts, %s going by the run, and --budget is %s; "+
			"steps will be left out", starts.Round(time.Millisecond), s.Budget))
	}
}
