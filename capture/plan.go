// Package capture sends a workload to servers and stores what they answer.
package capture

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
	"github.com/inferpair/inferpair/telemetry"
)

// Plan is what to send and how often.
type Plan struct {
	Source      workload.Source
	API         record.API // for text prompts; empty picks one with logprobs on every server
	TopLogprobs int        // lowered to what every server gives; 0 compares text only
	Levels      []int      // nil takes the suite's, else 1 and 4
	Runs        int
	MaxRuns     int // Pair adds runs up to this many while the caller is undecided
	Starts      int // of a managed server, for the first Runs; 0 is one per run
	Warmup      int // requests before a level's first pass in a start, at least one per stream; 0 is none
	Wave        bool
	Traffic     workload.Traffic // open-loop levels, in addition to those above
	Economy     *Economy         // nil takes the runs and starts above, whatever they cost

	TimeWithoutLogprobs bool
	Follow              bool
	FollowBudget        int // requests per prompt
	PromptScoring       bool
	RoundingProbe       bool // the first side scores its own answers again, to show how much rounding alone moves them
	Behaviour           bool // add the stage that checks stopping, sampling, tool calls and the like

	// Doubts, unless nil, is asked by Pair between passes what the verdict hangs on. Without it, one look at twins and
	// the probe are always taken. ExtraPrompts is how many twins further looks may add to a level, in whole looks.
	Doubts       func() ([]record.Doubt, error)
	ExtraPrompts int
	// Reference, unless nil, is a more precise server. It scores the first side's tokens once, and is never timed.
	Reference *Target

	Baseline string // a capture whose workload and schedule replace those above, and whose tokens are followed
	Resume   bool

	Timeout         time.Duration // per request
	StartTimeout    time.Duration
	CoolDownCelsius float64 // 0 does not wait

	IgnoreSpeed string // why the timings will say nothing of the patch, if so
	SelfCheck   bool   // the two sides are meant to be the same server
	InProcess   bool   // the servers share this process, so its CPU time says nothing of the client
	ToolVersion string
	Invocation  []string
	Progress    func(Progress) // may be nil; never called concurrently

	// Review, unless nil, is called once, before any server is started or probed and before anything is written.
	// An error from it ends the capture. It gets the levels that will be used, and the requests of every phase,
	// with the copies that fill high levels (FromLevel > 0). Unless they come from a baseline, no server has shaped
	// them yet: generated prompts are text and not token ids, and the thorough suite is sized for Source.MaxContext
	// or else 2,048 prompt tokens, so the number of its requests may still change. Extra fields keep their credentials.
	Review func(requests []record.Request, levels []int) error
}

// Target is one server and where its capture goes.
type Target struct {
	Label, Dir string
	Role       record.Role // stored in the capture; may be empty, and Pair sets it

	URL, Dialect, Model string
	APIKey              string
	Headers             http.Header
	ExtraBody           []byte // a JSON object
	CAFile, Proxy       string

	Command, StopCommand string         // with a Command the server is managed
	LogMustMatch         *regexp.Regexp // checked at the end of each start
	LogMustNotMatch      *regexp.Regexp

	Location  Location
	Telemetry telemetry.Options
}

// Location says whether this machine's sensors describe a server.
type Location string

// The locations. The zero value decides by the URL's host.
const (
	Local  Location = "local"
	Remote Location = "remote"
)

// Progress is the state of a capture.
type Progress struct {
	Label    string
	Activity string // set between passes, such as "starting the server"
	Warning  string // set alone, once per warning
	Note     string // set alone: how a file of requests was read

	Pass            record.PassKey
	OpenLoop        bool // the pass's phase is a rate or a trace, and its level says nothing of that
	Done, Requests  int  // in this pass
	Failed          int
	OutputTokens    int
	Elapsed         time.Duration // in this pass
	Finished        bool          // the pass is stored
	PassesRemaining int           // after this one, on all sides
	Left            time.Duration // for the whole capture, unless doubt adds to it; 0 while that is unknown
}

// CrashError says that a server died or stopped answering under load. Its capture records that.
type CrashError struct {
	Dir, Label, Account string
}

func (e *CrashError) Error() string {
	return fmt.Sprintf("the %s server went down under load: %s", e.Label, e.Account)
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
	case p.economy().Budget < 0:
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
