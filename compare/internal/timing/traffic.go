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
func (s *Side) newTraffic(runs []*timedRun, ttft *result.Distribution) *result.Traffic {
	phase := s.trafficOf(runs)
	if phase == nil {
		return nil
	}
	arrivals := poolArrivals(runs)
	traffic := &result.Traffic{
		DurationS: arrivals.spanS, PatienceS: phase.PatienceS, Shed: arrivals.shed,
		LatenessS: stat.Describe(arrivals.lateS),
	}
	for i := range runs {
		traffic.ShedByRun = append(traffic.ShedByRun, poolArrivals(runs[i:i+1]).shed)
	}
	if late := traffic.LatenessS; late != nil && *late.P99 > threshold.LateS {
		traffic.FellBehind = ttft == nil || *late.P99 > threshold.LateShare**ttft.P99
	}
	// The load of a trace rises and falls, so only a steady rate shows overload by its queue.
	if phase.Rate > 0 && arrivals.spanS > 0 {
		if growth := max(waitGrowth(arrivals), batchGrowth(arrivals, phase.Rate)); growth > threshold.QueueGrowth {
			traffic.QueueGrowth = &growth
		}
	}
	traffic.Overloaded = traffic.Shed > 0 || traffic.QueueGrowth != nil
	return traffic
}

// waitGrowth is for a server that keeps requests waiting. It is 0 unless the wait kept growing.
func waitGrowth(arrivals arrivalFigures) float64 {
	const firstToLastQuarter = 0.75
	waits := arrivals.waitS
	if !slices.IsSorted(waits[:]) || waits[0] == 0 || waits[3] <= threshold.QueueFactor*waits[0] {
		return 0
	}
	return (waits[3] - waits[0]) / (firstToLastQuarter * arrivals.spanS)
}

// batchGrowth is the same for one that takes every request into its batch, and slows them all down. The first quarter
// is left out, since any load builds up at first. Answers must have slowed too, or they may just be long.
func batchGrowth(arrivals arrivalFigures, rate float64) float64 {
	const secondToLastQuarter = 0.5
	open, wholes := arrivals.open, arrivals.e2eS
	if !slices.IsSorted(open[:]) || open[3] < max(threshold.BatchFactor*open[1], open[1]+threshold.LeastBacklog) ||
		max(wholes[2], wholes[3]) <= threshold.BatchFactor*wholes[0] {
		return 0
	}
	return (open[3] - open[1]) / (secondToLastQuarter * arrivals.spanS) / rate
}

// trafficOf is the phase of some runs, if that is an open loop.
func (s *Side) trafficOf(runs []*timedRun) *record.Supplement {
	if len(runs) == 0 || !s.Workload.Supplement(runs[0].pass.Phase).OpenLoop() {
		return nil
	}
	return s.Workload.Supplement(runs[0].pass.Phase)
}

// luckOfArrivals is, by metric, how much a run's figure depends on how its random arrivals happened to fall, as a
// standard deviation on the log scale. There may be too few runs to show that, so it is estimated from their quarters.
func (s *Side) luckOfArrivals(runs []*timedRun) map[string]float64 {
	if phase := s.trafficOf(runs); phase == nil || phase.Rate == 0 {
		return nil
	}
	logs, luck := map[string][]float64{}, map[string]float64{}
	for _, run := range runs {
		for _, quarter := range run.quarters() {
			for metric, figure := range s.summarise([]*timedRun{quarter}).Figures() {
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

// arrivalFigures pools how the requests of some open-loop runs were sent and taken.
type arrivalFigures struct {
	lateS []float64
	shed  int
	spanS float64 // the mean over the runs, from the beginning to when the last request was due
	// waitS and e2eS are the median times to the first token and to the end, for the requests of each quarter of the
	// runs; 0 where none came. open is the mean number in flight during each quarter of SpanS.
	waitS, e2eS, open [4]float64
}

// poolArrivals pools runs.
func poolArrivals(runs []*timedRun) (pooled arrivalFigures) {
	var waits, wholes [4][]float64
	for _, run := range runs {
		var last float64
		for i, quarter := range run.quarters() {
			for _, a := range quarter.answers {
				pooled.lateS, last = stat.AppendKnown(pooled.lateS, a.lateS), max(last, a.sentS)
				wholes[i] = stat.AppendKnown(wholes[i], a.E2ES)
				if waits[i] = stat.AppendKnown(waits[i], cmp.Or(a.TTFTS, a.E2ES)); a.failure.Shed() {
					pooled.shed++
				}
			}
		}
		pooled.spanS += last / float64(len(runs))
		for i, length := 0, last/4; i < len(pooled.open) && length > 0; i++ {
			for _, a := range run.answers {
				overlap := min(a.endS, float64(i+1)*length) - max(a.sentS, float64(i)*length)
				pooled.open[i] += max(overlap, 0) / length / float64(len(runs))
			}
		}
	}
	for i := range waits {
		if wait := stat.Describe(waits[i]); wait != nil {
			pooled.waitS[i], pooled.e2eS[i] = *wait.P50, *stat.Describe(wholes[i]).P50
		}
	}
	return pooled
}
