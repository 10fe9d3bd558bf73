package result

import (
	"fmt"
	"strings"
	"time"

	"github.com/inferpair/inferpair/compare/internal/stat"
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
