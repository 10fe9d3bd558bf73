package numerics

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

// A race shows where a side parts from itself. A patched side that ran only once has no second run to part from, but
// its followed pass decodes the same contexts again, for as long as its own answer kept to stock's tokens.

// followsAsRepeat says that the patched side's followed pass has to serve as its second run.
func (c *cellReading) followsAsRepeat() bool {
	patched := c.pair.patched
	return c.freeRuns(patched) == 1 && patched.ScriptView() != record.Scripted &&
		c.has(patched, record.Followed)
}

// repeatIn sets a followed response against the patched side's own free one, as far as that kept to the script.
// It is nil unless they part there by their logprobs.
func (c *cellReading) repeatIn(
	free, script *source.Shelf, request *source.Request, followed *record.Response,
) *alignment {
	own, given := free.Get(request), script.Get(request)
	// Following drops sampling and further fields, and some servers let those change the logprobs.
	if own == nil || given == nil || followed.Prefilled > 0 || request.Sampling != nil || len(request.Extra) > 0 {
		return nil
	}
	repeat := c.pair.scorer.align(request, own, followed, false)
	at := repeat.sameUpTo
	if at >= len(repeat.kl) || !(repeat.kl[at] > 0) {
		return nil // the same distribution, from which it was only made to take another token
	}
	// A server that cannot be forced shows its own token at a flip, and then goes on from the script's.
	if at > len(given.IDs) || !slices.Equal(own.IDs[:at], given.IDs[:at]) {
		return nil
	}
	return repeat
}

func (c *cellReading) describePartings() {
	evidence, partings := c.out.Evidence(), c.partings.part(sliceParting, everyPosition)
	evidence.Parting = c.views[0].divergence(partings, sliceParting, everyPosition)
	for prompt, parted := range partings.observed {
		if parted.Count > 0 {
			evidence.Partings = append(evidence.Partings, result.Parting{
				Request: c.pair.requests.Prompts[prompt], KL: parted.Sum, Impurity: partings.impurity[prompt].Sum,
			})
		}
	}
}
