package result

import (
	"fmt"
	"math"
	"strconv"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Cell is one phase at one concurrency, or one level of open-loop traffic.
type Cell struct {
	Phase string // empty when the workload has only one, apart from its supplements
	Level int
	// Supplement marks a phase that only adds to what is tested. It needs no set amount of evidence, and its speed
	// is not judged.
	Supplement bool
	// NoiseFrom names the phase whose rounding probe speaks for this one, unless it has its own.
	NoiseFrom string
	// OpenLoop marks traffic, whose phase is its key. Its Level is only the concurrency of the passes that were not
	// sent at set times. Rate is in requests a second, and 0 for a trace.
	OpenLoop   bool
	Rate       float64
	Stock      *Setting    // nil if that side lacks the cell
	Patched    *Setting    // likewise
	Comparison *Comparison // nil unless both sides have it
}

// Fitted says that the cell is of the mixed phase, of images or of adapters.
func (c *Cell) Fitted() bool { return c.Supplement && c.NoiseFrom != "" }

// Key names the cell in reports: "4", "4-code" among several phases, "rate-2" or "trace".
func (c *Cell) Key() string {
	if c.OpenLoop {
		return c.Phase
	}
	if c.Phase == "" {
		return strconv.Itoa(c.Level)
	}
	return strconv.Itoa(c.Level) + "-" + c.Phase
}

// Name is the cell in a sentence.
func (c *Cell) Name() string {
	if c.OpenLoop {
		return c.load()
	}
	return "concurrency " + c.load()
}

// load is the cell's name without the word "concurrency", which a list of cells says only once.
func (c *Cell) load() string {
	switch {
	case c.OpenLoop && c.Rate == 0:
		return "the trace's load"
	case c.OpenLoop:
		return strconv.FormatFloat(c.Rate, 'f', -1, 64) + " requests/s"
	case c.Phase == "":
		return strconv.Itoa(c.Level)
	}
	return strconv.Itoa(c.Level) + " (" + c.Phase + ")"
}

// Names lists cells in words that follow "at", as in "concurrency 1 and 4, and at 2 requests/s".
func Names(cells []*Cell) string {
	var closed, open, phases []string
	for _, cell := range cells {
		if cell.OpenLoop {
			open = append(open, cell.load())
		} else {
			closed = append(closed, cell.load())
		}
		if !cell.OpenLoop && cell.Phase != "" && cell.Level == cells[0].Level {
			phases = append(phases, cell.Phase)
		}
	}
	if len(phases) > 1 && len(phases) == len(closed) { // the one concurrency need not be said for each
		closed = []string{fmt.Sprintf("%d (%s)", cells[0].Level, prose.List(phases))}
	}
	switch {
	case len(closed) == 0:
		return prose.List(open)
	case len(open) == 0:
		return "concurrency " + prose.List(closed)
	}
	return "concurrency " + prose.List(closed) + ", and at " + prose.List(open)
}

// Evidence is nil for a cell that only one side has, or that comes from another tool's file.
func (c *Cell) Evidence() *Evidence {
	if c.Comparison == nil {
		return nil
	}
	return c.Comparison.Evidence
}

// Views lists a cell's views, if it has any.
func (c *Cell) Views() []*View {
	if evidence := c.Evidence(); evidence != nil {
		return evidence.Views
	}
	return nil
}

// MainView is the view with most positions, which a cell's observed KL comes from; nil if nothing was scored.
func (c *Cell) MainView() (main *View) {
	most := 0
	for _, view := range c.Views() {
		if len(view.Slices) > 0 && !view.Name.IsTwin() && view.Whole().ObservedKL.Positions > most {
			main, most = view, view.Whole().ObservedKL.Positions
		}
	}
	return main
}

// Twins lists a cell's views of twins that have a systematic part.
func (c *Cell) Twins() (twins []*View) {
	for _, view := range c.Views() {
		if len(view.Slices) > 0 && view.Whole().Systematic != nil {
			twins = append(twins, view)
		}
	}
	return twins
}

// DecodeCoverage is the largest share of a cell's generated positions that a view scored through the decode kernels.
func (c *Cell) DecodeCoverage() (coverage float64) {
	for _, view := range c.Views() {
		if view.DecodesStocksTokens() {
			coverage = max(coverage, view.Coverage)
		}
	}
	return coverage
}

// Change is nil for a metric that was not measured on both sides.
func (c *Cell) Change(metric string) *Change {
	if c.Comparison == nil {
		return nil
	}
	return c.Comparison.Changes[metric]
}

// KeptUp says that both servers took an open loop's requests as they came. Their throughput is then that of the
// arrivals and of how long the last answers took. A trace shows no overload short of shedding, so there a large change
// in throughput counts.
func (c *Cell) KeptUp() bool {
	keptUp := func(setting *Setting) bool { return setting.Traffic != nil && !setting.Traffic.Overloaded }
	change := c.Change(MetricRequestRate)
	return change != nil && keptUp(c.Stock) && keptUp(c.Patched) &&
		(c.Rate > 0 || math.Abs(change.Percent) < threshold.ToleratedLossPercent)
}

// Tasks is nil for a cell without tasks.
func (c *Cell) Tasks() *Tasks {
	if c.Comparison == nil {
		return nil
	}
	return c.Comparison.Tasks
}

// Identical says that every token and logprob that was compared in a cell is equal.
func (c *Cell) Identical() bool {
	for i, view := range c.Views() {
		// A view of given tokens that reached no position is ignored. The first view is the free one, and always counts.
		if !view.Identical && (len(view.Traces) > 0 || i == 0) {
			return false
		}
	}
	return true
}

// SystematicView is the view of twins in which most repeats, which Comparison.SystematicKL is of; nil without twins.
func (c *Cell) SystematicView() (most *View) {
	for _, view := range c.Twins() {
		if most == nil || view.Whole().Systematic.Mean > most.Whole().Systematic.Mean {
			most = view
		}
	}
	return most
}

// Comparison sets the two sides of a cell against each other.
type Comparison struct {
	ThroughputGainPercent     *float64  `json:"throughput_gain_percent"`
	ThroughputGainPercentCI95 *Interval `json:"throughput_gain_percent_ci95"`
	MeanLatencyChangePercent  *float64  `json:"mean_latency_change_percent"`
	// FreshGainPercent is the gain in throughput over the first run of each server start alone. It is nil unless
	// inferpair started the servers, and one side has a larger share of such runs than the other.
	FreshGainPercent *float64 `json:"fresh_gain_percent,omitempty" report:"-"`
	// Rounds is how many the sides took in turns, as far as the intervals tell them apart.
	Rounds int `json:"-"`
	// Changes is keyed by the Metric names, by percentile names such as "ttft_p95", and by each Prefill.Metric.
	Changes map[string]*Change `json:"changes"`

	CommonPrefixTokens        *Distribution `json:"common_generated_prefix_tokens"`
	CommonPrefixLogprobAbsDif *Distribution `json:"common_prefix_logprob_abs_difference"`
	IdenticalRequests         *int          `json:"identical_tokens_and_logprobs_requests"`
	ObservedKL                *ObservedKL   `json:"observed_kl"` // of the view with most positions
	// SystematicKL is the part of the KL that repeats in twins, where it is largest; nil without them. It can be negative.
	SystematicKL *Signed `json:"systematic_kl"`
	Scope        string  `json:"scope"`
	// RoundingNoise is stock's mean KL from itself in the rounding probe; nil if that did not run or changed no bit.
	RoundingNoise *float64   `json:"rounding_noise"`
	Reference     *Reference `json:"reference,omitempty"`
	Tasks         *Tasks     `json:"tasks,omitempty"`

	Evidence *Evidence `json:"evidence"` // nil for other tools' files
}

// Keys of Comparison.Changes.
const (
	MetricThroughput  = "throughput"
	MetricRequestRate = "request_rate" // completed requests a second
	MetricE2E         = "e2e"
	MetricTTFT        = "ttft"
	MetricTTFTAt      = "ttft_at_" // and then a prompt length
	MetricTPOT        = "tpot"
	MetricGap         = "gap"     // the longest of an answer
	MetricGoodput     = "goodput" // requests a second that met the service level
	MetricEnergy      = "energy_per_output_token"
	MetricVRAM        = "peak_vram"
	MetricHostMemory  = "peak_host_memory"
)

// Reference has the two sides' mean KL from a more precise server, over the same followed positions.
type Reference struct {
	StockKL      float64   `json:"stock_kl"`
	PatchedKL    float64   `json:"patched_kl"`
	ExcessKL     float64   `json:"excess_kl"` // patched less stock; below 0 if the patch is nearer the reference
	ExcessKLCI95 *Interval `json:"excess_kl_ci95"`

	// These are stock's largest events against the reference, as View has them for stock against itself.
	StockWorstNats float64 `json:"stock_worst_nats,omitempty" report:"-"`
	StockWorstKL   float64 `json:"stock_worst_kl,omitempty" report:"-"`
	StockTotalKL   float64 `json:"stock_total_kl,omitempty" report:"-"`
	// LogitScaleFit is the share of the patched side's distance that one factor on the reference's logits explains.
	LogitScaleFit float64 `json:"logit_scale_fit,omitempty" report:"-"`
}
