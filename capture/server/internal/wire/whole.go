package wire

import (
	"context"
	"io"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// AnswersWhole reports whether a call is not streamed. llama.cpp refuses to stream logprobs together with tools, and
// sends none for a token that its parser or a stop string holds back.
func (c *Client) AnswersWhole(call Call) bool {
	if c.dialect.neverStreams && call.TopLogprobs > 0 {
		return true
	} else if call.Whole || !c.dialect.listsWhole || call.API != record.Chat || call.TopLogprobs == 0 {
		return call.Whole
	}
	return call.EveryToken || len(call.Request.Stop) > 0 ||
		record.Constrains(call.Request.Extra) || record.Constrains(c.options.ExtraBody)
}

// readWhole takes an answer that is not streamed as one event, whose time says nothing of the first token.
func (a *assembler) readWhole(ctx context.Context, body io.Reader, hasStop bool) *record.Failure {
	c, budget := a.client, a.byteBudget()
	data, err := io.ReadAll(io.LimitReader(body, budget+1))
	if err != nil {
		return a.readFailure(ctx, err)
	}
	var e event
	switch err := e.parse(data); {
	case int64(len(data)) > budget:
		return c.failure(record.FailureProtocol, "the answer is over the limit of %d MiB", budget>>20)
	case e.failed:
		return c.serverFailure(data)
	case err != nil:
		return c.strangeAnswer(routeOf(a.api), data)
	case e.several || e.choice > 0:
		return c.failure(record.FailureProtocol, "the server sent several choices; leave n out of the request")
	}
	// An accepted draft of llama.cpp 9222 is listed as certain and without alternatives, which is no measurement.
	unscored := slices.IndexFunc(e.tops, func(top span) bool { return top.from == top.to })
	if unscored > 0 {
		e.chosen, e.tops = e.chosen[:unscored], e.tops[:unscored]
	}
	a.counted = absent
	failure := a.add(&e, 0)
	a.ArrivalsUS, a.EventTokens = nil, nil
	if failure != nil {
		return failure
	}
	// The tokens of a stop string are left out too. Either way, those that are missing come after the entries.
	a.broken = a.broken || unscored > 0 || hasStop && a.Finish == "stop"
	return a.end()
}
