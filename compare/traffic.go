package compare

import (
	"math"
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/internal/timing"
)

// Traffic is how one side took the requests of an open-loop level.
type Traffic struct {
	DurationS float64 `json:"duration_s"` // for which requests kept arriving in a run
	PatienceS float64 `json:"patience_s"` // after which one without a token was given up
	// LatenessS is how long after they were due the requests were sent. Every latency includes it.
	LatenessS  *Distribution `json:"lateness_s"`
	FellBehind bool          `json:"client_fell_behind"` // that is enough to matter

	Shed      int   `json:"shed"` // requests that were given up or turned away
	ShedByRun []int `json:"shed_by_run,omitempty" report:"-"`
	// QueueGrowth is the seconds of work by which the backlog grew in each second at a rate, if it kept growing.
	QueueGrowth *float64 `json:"queue_growth,omitempty"`
	Overloaded  bool     `json:"overloaded"` // one of those two happened
}

// newTraffic is nil unless the runs are of an open loop.
func (s *capturedSide) newTraffic(runs []*timing.Run, ttft *Distribution) *Traffic {
	phase := s.trafficOf(runs)
	if phase == nil {
		return nil
	}
	arrivals := timing.Arrived(runs)
	traffic := &Traffic{
		DurationS: arrivals.SpanS, PatienceS: phase.PatienceS, Shed: arrivals.Shed,
		LatenessS: stat.Describe(arrivals.LateS),
	}
	for i := range runs {
		traffic.ShedByRun = append(traffic.ShedByRun, timing.Arrived(runs[i:i+1]).Shed)
	}
	if late := traffic.LatenessS; late != nil && *late.P99 > threshold.LateS {
		traffic.FellBehind = ttft == nil || *late.P99 > threshold.LateShare**ttft.P99
	}
	// The load of a trace rises and falls, so only a steady rate shows overload by its queue.
	if phase.Rate > 0 && arrivals.SpanS > 0 {
		if growth := max(waitGrowth(arrivals), batchGrowth(arrivals, phase.Rate)); growth > threshold.QueueGrowth {
			traffic.QueueGrowth = &growth
		}
	}
	traffic.Overloaded = traffic.Shed > 0 || traffic.QueueGrowth != nil
	return traffic
}

// waitGrowth is for a server that keeps requests waiting. It is 0 unless the wait kept growing.
func waitGrowth(arrivals timing.Arrivals) float64 {
	const firstToLastQuarter = 0.75
	waits := arrivals.WaitS
	if !slices.IsSorted(waits[:]) || waits[0] == 0 || waits[3] <= threshold.QueueFactor*waits[0] {
		return 0
	}
	return (waits[3] - waits[0]) / (firstToLastQuarter * arrivals.SpanS)
}

// batchGrowth is the same for one that takes every request into its batch, and slows them all down. The first quarter
// is left out, since any load builds up at first. Answers must have slowed too, or they may just be long.
func batchGrowth(arrivals timing.Arrivals, rate float64) float64 {
	const secondToLastQuarter = 0.5
	open, wholes := arrivals.Open, arrivals.E2ES
	if !slices.IsSorted(open[:]) || open[3] < max(threshold.BatchFactor*open[1], open[1]+threshold.LeastBacklog) ||
		max(wholes[2], wholes[3]) <= threshold.BatchFactor*wholes[0] {
		return 0
	}
	return (open[3] - open[1]) / (secondToLastQuarter * arrivals.SpanS) / rate
}

// trafficOf is the phase of some runs, if that is an open loop.
func (s *capturedSide) trafficOf(runs []*timing.Run) *record.Supplement {
	if len(runs) == 0 || !s.Workload.Supplement(runs[0].Pass.Phase).OpenLoop() {
		return nil
	}
	return s.Workload.Supplement(runs[0].Pass.Phase)
}

// luckOfArrivals is, by metric, how much a run's figure depends on how its random arrivals happened to fall, as a
// standard deviation on the log scale. There may be too few runs to show that, so it is estimated from their quarters.
func (s *capturedSide) luckOfArrivals(runs []*timing.Run) map[string]float64 {
	if phase := s.trafficOf(runs); phase == nil || phase.Rate == 0 {
		return nil
	}
	logs, luck := map[string][]float64{}, map[string]float64{}
	for _, run := range runs {
		for _, quarter := range run.Quarters() {
			setting, _ := s.summarise([]*timing.Run{quarter})
			for metric, figure := range setting.figures() {
				if figure != nil && *figure > 0 {
					logs[metric] = append(logs[metric], math.Log(*figure))
				}
			}
		}
	}
	for metric, values := range logs {
		if deviation, _ := stats.StandardDeviationSample(values); len(values) > 1 {
			luck[metric] = deviation / 2 // a run is the mean of four
		}
	}
	return luck
}
