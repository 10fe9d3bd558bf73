package wire

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

// halving is a server whose tokens have the probabilities 1/2, 1/4 and so on. It adds to their logprobs what shift
// says, given the probability of those that it lists and the number of the request.
func halving(shift func(listed float64, request int64) float64) http.HandlerFunc {
	var requests atomic.Int64
	return mock(map[string]string{"/v1/models": listing("vllm")}, func(w http.ResponseWriter, body fields) {
		k := body.number("logprobs")
		if k == 0 {
			generateText(w, body)
			return
		}
		offset := shift(1-math.Pow(0.5, float64(k)), requests.Add(1))
		var top []string
		for id := 1; id <= k; id++ {
			top = append(top, fmt.Sprintf(`"token_id:%d":%g`, id, offset-float64(id)*math.Ln2))
		}
		emit(w, data(fmt.Sprintf(`{"choices":[{"text":"a","logprobs":{"tokens":["token_id:1"],"token_logprobs":[%g],`+
			`"top_logprobs":[{%s}]}}]}`, offset-math.Ln2, strings.Join(top, ",")))+ending("length", 1))
	})
}

func TestOnlyAShiftThatFollowsTheAlternativesIsAQuirk(t *testing.T) {
	for name, test := range map[string]struct {
		shift func(listed float64, request int64) float64
		want  string
	}{
		"none":              {func(float64, int64) float64 { return 0 }, record.LogprobsSteady},
		"the tail twice":    {func(s float64, _ int64) float64 { return -math.Log(2 - s) }, record.LogprobsRestored},
		"the tail thrice":   {func(s float64, _ int64) float64 { return -math.Log(3 - 2*s) }, record.LogprobsMoving},
		"no tail":           {func(s float64, _ int64) float64 { return -math.Log(s) }, record.LogprobsMoving},
		"the order of sums": {func(s float64, _ int64) float64 { return -0.005 * s }, record.LogprobsSteady},
		"two servers in turn": {
			func(_ float64, n int64) float64 { return -0.1 * float64(n%2) }, record.LogprobsSteady,
		},
		"noise": {func(_ float64, n int64) float64 { return 0.1 * math.Sin(float64(n*n)) }, record.LogprobsSteady},
	} {
		expect(t, name, probe(t, Options{}, 10, halving(test.shift)).Logprobs, test.want)
	}
}

func TestRestoredLogprobsAreTheTrueOnes(t *testing.T) {
	c := serve(t, Options{}, halving(func(listed float64, _ int64) float64 { return -math.Log(2 - listed) }))
	if _, err := c.Probe(t.Context(), 10); err != nil {
		t.Fatal(err)
	}
	r, _ := c.Stream(t.Context(), testCall(record.Completions, 2), nil)
	expect(t, "logprobs", fmt.Sprintf("%.6f %.6f", r.Logprobs, r.TopLogprobs), "[-0.693147] [-0.693147 -1.386294]")
}
