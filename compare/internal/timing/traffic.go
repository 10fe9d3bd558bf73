package timing

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// Quarters cuts a run into four by when its requests were due. A quarter shares the run's pass, wall time included.
func (r *Run) Quarters() (quarters [4]*Run) {
	inOrder := slices.SortedStableFunc(slices.Values(r.Answers()), func(a, b Answer) int {
		return cmp.Compare(a.sentS, b.sentS)
	})
	for i := range quarters {
		quarters[i] = &Run{Pass: r.Pass, answers: inOrder[i*len(inOrder)/4 : (i+1)*len(inOrder)/4]}
	}
	return quarters
}

// SLO is the most that a request may take, in seconds; 0 is no limit. compare.SLO has the same fields.
type SLO struct{ TTFTS, TPOTS, GapS, E2ES float64 }

// Strains gives for each request the largest share of a limit of the SLO that it took, so over 1 is a miss.
func (r *Run) Strains(slo SLO) (strains []float64) {
	for i := range r.answers {
		strains = append(strains, r.answers[i].strain(slo))
	}
	return strains
}

// Within counts the run's requests, and those whose strain is at most so much.
func (r *Run) Within(slo SLO, most float64) stat.Cluster {
	count := stat.Cluster{Count: len(r.answers)}
	for _, strain := range r.Strains(slo) {
		if strain <= most {
			count.Sum++
		}
	}
	return count
}

// strain is the largest share of any limit of the SLO that the request used. A time that was not measured is taken at
// the most that it can have been.
func (a *Answer) strain(slo SLO) (strain float64) {
	if a.Failure != nil {
		return math.MaxFloat32
	}
	ttft, tokens := *cmp.Or(a.TTFTS, a.E2ES), *cmp.Or(a.OutputTokens, &a.events)
	tpot := 0.0
	if a.events < 2 && tokens > 1 { // it came in one piece
		tpot = *a.E2ES / float64(tokens)
	} else if tokens > 1 {
		tpot = (*a.E2ES - ttft) / float64(tokens-1)
	}
	gap := *cmp.Or(a.longestGapS, new(0.0))
	for _, term := range [][2]float64{{ttft, slo.TTFTS}, {tpot, slo.TPOTS}, {gap, slo.GapS}, {*a.E2ES, slo.E2ES}} {
		if took, most := term[0], term[1]; most > 0 {
			strain = max(strain, took/most)
		}
	}
	return strain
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
				pooled.LateS, last = appendMeasured(pooled.LateS, a.lateS), max(last, a.sentS)
				wholes[i] = appendMeasured(wholes[i], a.E2ES)
				if waits[i] = appendMeasured(waits[i], cmp.Or(a.TTFTS, a.E2ES)); a.Failure.Shed() {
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

// fromWhenDue counts a response's times from when it should have been sent. Otherwise a client that is held up would
// hide the very delay that its users would see.
func fromWhenDue(response *record.Response) *record.Response {
	if response.LateS == nil {
		return response
	}
	shifted, late := *response, int64(*response.LateS*1e6)
	shifted.SentS, shifted.E2ES = response.SentS-*response.LateS, response.E2ES+*response.LateS
	shifted.ArrivalsUS = slices.Clone(response.ArrivalsUS)
	for i := range shifted.ArrivalsUS {
		shifted.ArrivalsUS[i] += late
	}
	if parts := response.Parts; parts != nil && parts.VisibleUS != nil {
		shifted.Parts = new(*parts)
		shifted.Parts.VisibleUS = new(*parts.VisibleUS + late)
	}
	return &shifted
}
