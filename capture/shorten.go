package capture

import (
	"context"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

// shorten fits the built-in texts to a small context. One that is long enough for them leaves them as they are, and so
// their fingerprint.
func (f fitting) shorten(ctx context.Context, set *workload.Set) error {
	limit := maxContext(workload.Source{MaxTokens: f.Plan.Source.MaxTokens}, f.servers)
	mayNotFit := func(r record.Request) bool {
		return slices.Contains(set.Written, r.Phase) && len(r.Text())+templateTokens+r.MaxTokens > limit
	}
	if !slices.ContainsFunc(set.Requests, mayNotFit) {
		return nil
	}
	var stored []record.Request
	if f.stored != nil {
		var err error
		if stored, err = f.stored.ReadRequests(); err != nil {
			return err
		}
	}
	set.Requests = slices.Clone(set.Requests)
	shortened := 0
	for i, request := range set.Requests {
		if !mayNotFit(request) {
			continue
		}
		fitted := request
		if f.stored == nil {
			fitted = f.shortened(ctx, request, limit)
		} else if i < len(stored) && stored[i].ID == request.ID && (!f.Plan.Source.ForceMaxTokens ||
			stored[i].MaxTokens == request.MaxTokens) {
			fitted = stored[i] // only stock's tokenizer could tell how it was cut
		}
		if set.Requests[i] = fitted; fitted.Text() != request.Text() || fitted.MaxTokens != request.MaxTokens {
			shortened++
		}
	}
	if shortened > 0 {
		set.Notes = append(set.Notes, fmt.Sprintf("%d of the built-in requests were shortened to fit a context of %d "+
			"tokens.", shortened, limit+1))
	}
	return nil
}

// shortened leaves a request that cannot fit by a shorter prompt alone to checkLengths, which refuses it.
func (f fitting) shortened(ctx context.Context, request record.Request, limit int) record.Request {
	count := func(request record.Request) int {
		if f.live != nil && f.servers[0].Supports.Tokenize {
			if ids, err := f.live.server.Tokenize(ctx, f.live.server.Call(&request, 0, "")); err == nil {
				return len(ids)
			}
		}
		const bytesAtLeast, template = 3, 48 // a token has, in text that is not English too; and a template adds
		return len(request.Text())/bytesAtLeast + template
	}
	fitted := request
	if !f.Plan.Source.ForceMaxTokens && count(request)+request.MaxTokens > limit {
		fitted.MaxTokens = min(request.MaxTokens, limit/2)
	}
	for count(fitted)+fitted.MaxTokens > limit {
		shorter := workload.Shortened(fitted)
		if shorter.Text() == fitted.Text() {
			return request
		}
		fitted = shorter
	}
	return fitted
}
