package timing

import (
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// pool is the answers of some runs that did not fail.
type pool []*timedAnswer

func successes(runs []*timedRun) (answers pool) {
	for _, run := range runs {
		for i, a := range run.inOrder() {
			if a.failure == nil {
				answers = append(answers, &run.answers[i])
			}
		}
	}
	return answers
}

func rowsOf(runs []*timedRun) (rows []result.RequestRow) {
	for _, run := range runs {
		for _, answer := range run.inOrder() {
			rows = append(rows, answer.RequestRow)
		}
	}
	return rows
}

// A figure is something that was measured of an answer, or nil.
type figure func(*timedAnswer) *float64

func e2e(a *timedAnswer) *float64  { return a.E2ES }
func ttft(a *timedAnswer) *float64 { return a.TTFTS }

func tpot(a *timedAnswer) *float64 {
	if a.TTFTS == nil || stat.OrZero(a.OutputTokens) < 2 {
		return nil
	}
	return new((*a.E2ES - *a.TTFTS) / float64(*a.OutputTokens-1))
}

func outputRate(a *timedAnswer) *float64 {
	if a.OutputTokens == nil {
		return nil
	}
	return new(float64(*a.OutputTokens) / *a.E2ES)
}

func (p pool) values(of figure) (values []float64) {
	for _, a := range p {
		values = stat.AppendKnown(values, of(a))
	}
	return values
}

func (p pool) describe(of figure) *result.Distribution { return stat.Describe(p.values(of)) }

// total is nil unless there are answers, and every one has the count.
func (p pool) total(count func(*timedAnswer) *int) (sum *int) {
	for _, a := range p {
		if count(a) == nil {
			return nil
		}
		sum = new(stat.OrZero(sum) + *count(a))
	}
	return sum
}

// TimesToToken summarises, for each N, the times to the Nth token. A failed request has none.
func TimesToToken(rows []result.RequestRow) map[string]*result.Distribution {
	times, described := map[string][]float64{}, map[string]*result.Distribution{}
	for _, row := range rows {
		for nth, at := range row.TimeToTokenS {
			times[nth] = append(times[nth], at)
		}
	}
	for nth := range times {
		described[nth] = stat.Describe(times[nth])
	}
	return described
}

// distinctOutputs is over requests: how many different texts each got.
func (p pool) distinctOutputs() *result.Distribution {
	texts := map[int]map[uint64]bool{}
	for _, a := range p {
		if texts[a.request.Index] == nil {
			texts[a.request.Index] = map[uint64]bool{}
		}
		texts[a.request.Index][a.textHash] = true
	}
	var counts []float64
	for _, seen := range texts {
		counts = append(counts, float64(len(seen)))
	}
	return stat.Describe(counts)
}
