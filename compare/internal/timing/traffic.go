package timing

import (
	"cmp"
	"math"
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// newTraffic is nil unless the runs are of an open loop.
func (s *Side) newTraffic(runs []*Run, ttft *result.Distribution) *result.Traffic {
	phase := s.trafficOf(runs)
	if phase == nil {
		return nil
	}
	arrivals := Arrived(runs)
	traffic := &result.Traffic{
		DurationS: arrivals.SpanS, PatienceS: phase.PatienceS, Shed: arrivals.Shed,
		LatenessS: stat.Describe(arrivals.LateS),
	}
	for i := range runs {
		traffic.ShedByRun = append(traffic.ShedByRun, Arrived(runs[i:i+1]).Shed)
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
func waitGrowth(arrivals Arrivals) float64 {
	const firstToLastQuarter = 0.75
	waits := arrivals.WaitS
	if !slices.IsSorted(waits[:]) || waits[0] == 0 || waits[3] <= threshold.QueueFactor*waits[0] {
		return 0
	}
	return (waits[3] - waits[0]) / (firstToLastQuarter * arrivals.SpanS)
}

// batchGrowth is the same for one that takes every request into its batch, and slows them all down. The first quarter
// is left out, since any load builds up at first. Answers must have slowed too, or they may just be long.
func batchGrowth(arrivals Arrivals, rate float64) float64 {
	const secondToLastQuarter = 0.5
	open, wholes := arrivals.Open, arrivals.E2ES
	if !slices.IsSorted(open[:]) || open[3] < max(threshold.BatchFactor*open[1], open[1]+threshold.LeastBacklog) ||
		max(wholes[2], wholes[3]) <= threshold.BatchFactor*wholes[0] {
		return 0
	}
	return (open[3] - open[1]) / (secondToLastQuarter * arrivals.SpanS) / rate
}

// trafficOf is the phase of some runs, if that is an open loop.
func (s *Side) trafficOf(runs []*Run) *record.Supplement {
	if len(runs) == 0 || !s.Workload.Supplement(runs[0].Pass.Phase).OpenLoop() {
		return nil
	}
	return s.Workload.Supplement(runs[0].Pass.Phase)
}

// luckOfArrivals is, by metric, how much a run's figure depends on how its random arrivals happened to fall, as a
// standard deviation on the log scale. There may be too few runs to show that, so it is estimated from their quarters.
func (s *Side) luckOfArrivals(runs []*Run) map[string]float64 {
	if phase := s.trafficOf(runs); phase == nil || phase.Rate == 0 {
		return nil
	}
	logs, luck := map[string][]float64{}, map[string]float64{}
	for _, run := range runs {
		for _, quarter := range run.Quarters() {
			for metric, figure := range s.summarise([]*Run{quarter}).Figures() {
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

// Arrivals pools how the requests of some open-loop runs were sent and taken.
type Arrivals struct {
	LateS []float64
	Shed  int
	SpanS float64 // the mean over the runs, from the beginning to when the last request was due
	// WaitS and E2ES are the median times to the first token and to the end, for the requests of each quarter of the
	// runs; 0 where none came. Open is the mean number in flight during each quarter of SpanS.
	WaitS, E2ES, Open [4]float64
}

// Arrived pools runs.
func Arrived(runs []*Run) (pooled Arrivals) {
	var waits, wholes [4][]float64
	for _, run := range runs {
		var last float64
		for i, quarter := range run.Quarters() {
			for _, a := range quarter.answers {
				pooled.LateS, last = stat.AppendKnown(pooled.LateS, a.lateS), max(last, a.sentS)
				wholes[i] = stat.AppendKnown(wholes[i], a.E2ES)
				if waits[i] = stat.AppendKnown(waits[i], cmp.Or(a.TTFTS, a.E2ES)); a.Failure.Shed() {
					pooled.Shed++
				}
			}
		}
		pooled.SpanS += last / float64(len(runs))
		for i, length := 0, last/4; i < len(pooled.Open) && length > 0; i++ {
			for _, a := range run.answers {
				overlap := min(a.endS, float64(i+1)*length) - max(a.sentS, float64(i)*length)
				pooled.Open[i] += max(overlap, 0) / length / float64(len(runs))
			}
		}
	}
	for i := range waits {
		if wait := stat.Describe(waits[i]); wait != nil {
			pooled.WaitS[i], pooled.E2ES[i] = *wait.P50, *stat.Describe(wholes[i]).P50
		}
	}
	return pooled
}
