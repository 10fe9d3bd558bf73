// Package capture takes passes: it sends a part of a workload to a server, and stores what that answers. It also lists
// the passes that a server can give, and says what each would cost. Package job decides which are taken, and when.
package capture

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/capture/workload"
)

// Plan is what to send and how often.
type Plan struct {
	Source      workload.Source
	API         record.API // for text prompts; empty picks one with logprobs on every server
	TopLogprobs int        // lowered to what every server gives; 0 compares text only
	Levels      []int      // nil takes the suite's, else 1 and 4
	Warmup      int        // requests before a level's first pass in a start, at least one per stream; 0 is none
	Wave        bool
	Traffic     workload.Traffic // open-loop levels, in addition to those above

	Runs    int
	MaxRuns int      // a level gets up to this many while its speed is in doubt
	Starts  int      // of a managed server, for the first Runs; 0 is one per run
	Economy *Economy // nil takes those runs and starts, whatever they cost

	TimeWithoutLogprobs bool
	Follow              bool
	FollowBudget        int // requests per prompt
	PromptScoring       bool
	RoundingProbe       bool // the first side scores its own answers again, to show how much rounding alone moves them
	Behaviour           bool // add the stage that checks stopping, sampling, tool calls and the like
	ExtraPrompts        int  // twins that may be added to a level while its verdict is in doubt, in whole looks

	Quick bool // it is only a first look, so twins are sent only where the patch would not pass without them

	// Baseline is a capture whose workload and schedule replace those above, and whose tokens are followed. Of two
	// targets, the first gets a copy of it, and needs no URL.
	Baseline string
	Resume   bool
	Keep     bool // stock's capture will be the baseline of later runs
	Again    bool // the patched side's capture is replaced, and the others are continued

	Timeout         time.Duration // per request
	StartTimeout    time.Duration
	CoolDownCelsius float64 // 0 does not wait

	IgnoreSpeed string   // why the timings will say nothing of the patch, if so
	SelfCheck   bool     // the two sides are meant to be the same server
	InProcess   bool     // the servers share this process, so its CPU time says nothing of the client
	Brief       bool     // it is one of many small captures of a server that has been checked and identified before
	Secrets     []string // to keep out of the capture, beside those of its own servers and requests
	ToolVersion string
	Invocation  []string
	Progress    func(Progress) // may be nil; never called concurrently
}

// Economy lets the runs and starts be fitted to what they cost. The plan's Starts, if set, is obeyed.
type Economy struct {
	// Budget, unless 0, bounds all but the first run and the numerics, and what it leaves is spent on more runs.
	Budget time.Duration
	// KeepRuns says that the plan's Runs were asked for. Otherwise they are only the usual number.
	KeepRuns bool
}

// ServerOptions are the plan's settings for each server.
func (p *Plan) ServerOptions() server.Options {
	return server.Options{
		Timeout: p.Timeout, StartTimeout: p.StartTimeout, TopLogprobs: p.TopLogprobs, FollowBudget: p.FollowBudget,
		InProcess: p.InProcess, Secrets: p.Secrets,
	}
}

// Progress is the state of a capture.
type Progress struct {
	Label    string
	Activity string // set between passes, such as "starting the server"
	Warning  string // set alone
	Note     string // set alone, such as how a file of requests was read
	Numerics string // set alone: the verdict on the results, which is known before that on speed

	Pass           record.PassKey
	OpenLoop       bool // the pass's phase is a rate or a trace, and its level says nothing of that
	Done, Requests int  // in this pass
	Failed         int
	OutputTokens   int
	Elapsed        time.Duration // in this pass
	Answered       Pace          // of the answer that has just ended, if it shows the server's speed
	Finished       bool          // the pass is stored
	Left           time.Duration // for the whole job, unless doubt adds to it; 0 while that is unknown
}

// CrashError says that a server died or stopped answering under load. Its capture records that.
type CrashError struct {
	Dir            string
	label, account string
}

func (e *CrashError) Error() string {
	return fmt.Sprintf("the %s server went down under load: %s", e.label, e.account)
}

const maxLevel = 32768

func (p *Plan) validate() error {
	switch {
	case p.Runs < 1 || p.Runs > record.MaxRuns:
		return fmt.Errorf("--runs is %d; give 1 to %d", p.Runs, record.MaxRuns)
	case p.MaxRuns != 0 && (p.MaxRuns < p.Runs || p.MaxRuns > record.MaxRuns):
		return fmt.Errorf("--max-runs is %d; give %d (--runs) to %d", p.MaxRuns, p.Runs, record.MaxRuns)
	case p.Starts < 0 || p.Starts > p.Runs:
		return fmt.Errorf("--starts is %d; give 1 to %d (--runs)", p.Starts, p.Runs)
	case p.Economy != nil && p.Economy.Budget < 0:
		return errors.New("--budget cannot be negative")
	case p.Warmup < 0:
		return errors.New("--warmup cannot be negative")
	case p.ExtraPrompts < 0:
		return errors.New("--extra-prompts cannot be negative")
	case p.TopLogprobs < 0:
		return errors.New("--top-logprobs cannot be negative")
	case p.Follow && p.FollowBudget < 1:
		return errors.New("--follow-budget must be at least 1; --follow=false turns following off")
	case p.API != "" && p.API != record.Completions && p.API != record.Chat:
		return fmt.Errorf("--api is %q; give completions or chat", p.API)
	}
	return validateLevels(p.Levels)
}

func validateLevels(levels []int) error {
	if len(levels) == 0 {
		return nil
	}
	highest := slices.Max(levels)
	if slices.Min(levels) < 1 || highest > maxLevel {
		return fmt.Errorf("--concurrency is %v; each level must be from 1 to %d", levels, maxLevel)
	}
	if most := mostConnections(); most < highest {
		return fmt.Errorf("concurrency %d needs %d open files and the limit is %d; raise it with ulimit -n",
			highest, highest+otherFiles, most+otherFiles)
	}
	return nil
}

// otherFiles is room for what is open besides the connections.
const otherFiles = 32

// mostConnections is what the limit on open files allows, as far as any level needs.
func mostConnections() int {
	limit := unix.Rlimit{Cur: math.MaxInt32}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only on a bad argument
	return int(min(limit.Cur, maxLevel+otherFiles)) - otherFiles
}
