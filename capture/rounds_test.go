package capture

import (
	"fmt"
	"slices"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestRoundsKeepTheBatchFullAndEveryRequestInItsPlace(t *testing.T) {
	for name, test := range map[string]struct {
		count, level, most int
		edit               func(i int, request *record.Request)
		want               string // rounds, and the requests of the first and the last
	}{
		"one at a time":         {32, 1, 32, nil, "32: 1 to 1"},
		"a batch each":          {32, 4, 32, nil, "8: 4 to 4"},
		"a remainder":           {34, 4, 32, nil, "8: 4 to 6"},
		"a large workload":      {1000, 1, 32, nil, "31: 32 to 40"},
		"a large batch":         {1024, 64, 32, nil, "4: 256 to 256"},
		"too few for two":       {40, 16, 32, nil, "1: 40 to 40"},
		"fewer, between sleeps": {32, 1, 8, nil, "8: 4 to 4"},
		"answers that may end":  {32, 4, 32, func(_ int, r *record.Request) { r.MayEnd = true }, "2: 16 to 16"},
		"unequal answers":       {128, 4, 32, func(i int, r *record.Request) { r.MaxTokens = 25 + 50*(i%2) }, "5: 24 to 32"},
		"shared prefixes":       {12, 1, 32, func(i int, r *record.Request) { r.CacheGroup = fmt.Sprint(i / 3) }, "4: 3 to 3"},
	} {
		var requests []*record.Request
		for i := range test.count {
			if requests = append(requests, &record.Request{MaxTokens: 50}); test.edit != nil {
				test.edit(i, requests[i])
			}
		}
		session := &Session{settled: settled{workload: record.Workload{FixedLength: true}}}
		rounds := session.cut(record.PassKey{View: record.Timed}, &passPlan{stages: round{requests}, level: test.level}, test.most)
		got := fmt.Sprintf("%d: %d to %d", len(rounds), len(rounds[0][0]), len(rounds[len(rounds)-1][0]))
		if got != test.want || !slices.Equal(flatten(slices.Concat(rounds...)), requests) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
