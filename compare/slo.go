package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/internal/timing"
)

// SLO is a service level: the most that one request may take, in seconds. A limit of 0 is none.
type SLO struct {
	TTFTS float64 `json:"ttft_s,omitempty"`
	TPOTS float64 `json:"tpot_s,omitempty"`
	GapS  float64 `json:"gap_s,omitempty"` // the longest between two tokens
	E2ES  float64 `json:"e2e_s,omitempty"`
}

var sloTerms = []string{MetricTTFT, MetricTPOT, MetricGap, MetricE2E}

func (s *SLO) term(name string) *float64 {
	return map[string]*float64{MetricTTFT: &s.TTFTS, MetricTPOT: &s.TPOTS, MetricGap: &s.GapS, MetricE2E: &s.E2ES}[name]
}

// ParseSLO reads a service level such as "ttft=500ms,tpot=50ms". An empty text is none.
func ParseSLO(text string) (slo SLO, err error) {
	if text == "" {
		return slo, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(part, "=")
		limit := slo.term(strings.ToLower(strings.TrimSpace(name)))
		most, err := time.ParseDuration(strings.TrimSpace(value))
		if limit == nil || *limit != 0 || err != nil || most <= 0 {
			return SLO{}, fmt.Errorf("--slo has %q; give each of ttft, tpot, gap and e2e at most once, with a time "+
				"and its unit, as in ttft=500ms,tpot=50ms", part)
		}
		*limit = most.Seconds()
	}
	return slo, nil
}

// String is the text that ParseSLO reads.
func (s SLO) String() string {
	var parts []string
	for _, name := range sloTerms {
		if limit := *s.term(name); limit > 0 {
			parts = append(parts, name+"="+time.Duration(limit*1e9+0.5).String())
		}
	}
	return strings.Join(parts, ",")
}

// Attainment is how many requests met the service level. One that failed or was given up did not.
type Attainment struct {
	Percent  float64  `json:"percent"`
	CI95     Interval `json:"ci95"`
	Met      int      `json:"met"`
	Requests int      `json:"requests"`
	// Spread is what the interval was computed from. Its fields are not part of the stable API.
	Spread *stat.Share `json:"spread,omitempty" report:"-"`
}

// attainment is nil without a service level or without requests. Requests miss one together, while a queue lasts or
// for a whole start of the server, so the interval allows for both.
func (s *capturedSide) attainment(runs []*timing.Run) *Attainment {
	if s.slo == (SLO{}) {
		return nil
	}
	slo, units := timing.SLO(s.slo), map[int][]stat.Cluster{}
	var strains []float64
	for _, run := range runs {
		strains = append(strains, run.Strains(slo)...)
	}
	if len(strains) == 0 {
		return nil
	}
	// A run may end before its queue has ever been long enough for a miss. Its near misses still show how they bunch.
	near := min(max(*stat.Describe(strains).P90, threshold.NearMiss), 1)
	var quarters, nearly []stat.Cluster
	for i, run := range runs {
		if s.Schedule.Managed {
			i = run.Pass.Start
		}
		for _, quarter := range run.Quarters() {
			if count := quarter.Within(slo, 1); count.Count > 0 {
				nearly = append(nearly, quarter.Within(slo, near))
				quarters, units[i] = append(quarters, count), append(units[i], count)
			}
		}
	}
	share := &stat.Share{Groupings: [][]stat.Cluster{quarters, nearly}, Looks: s.Schedule.Looks}
	if len(units) >= threshold.LeastStarts {
		var pooled []stat.Cluster
		for _, unit := range slices.Sorted(maps.Keys(units)) {
			pooled = append(pooled, stat.Pool(units[unit]))
		}
		share.Groupings = append(share.Groupings, pooled)
	}
	total := stat.Pool(quarters)
	low, high := share.Bounds(1)
	percent := 100 * total.Sum / float64(total.Count)
	return &Attainment{
		Percent: percent, CI95: Interval{min(100*low, percent), max(100*high, percent)},
		Met: int(total.Sum), Requests: total.Count, Spread: share,
	}
}
