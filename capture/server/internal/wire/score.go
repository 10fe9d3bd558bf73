package wire

import (
	"context"
	"fmt"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// Tokenize returns the ids that the server would put in context for a call, with BOS and the chat template.
func (c *Client) Tokenize(ctx context.Context, call Call) ([]int32, error) {
	switch {
	case len(call.Request.PromptIDs) > 0:
		return append([]int32(nil), call.Request.PromptIDs...), nil
	case c.dialect.tokenize == nil:
		return nil, fmt.Errorf("a server of the %s dialect cannot tokenize", c.dialect.name)
	}
	return c.dialect.tokenize(ctx, c, call)
}

// tokenizeFields holds the prompt and the extra fields, since tools and template arguments change it.
func (c *Client) tokenizeFields(call Call) (fields, error) {
	body, err := c.promptFields(call)
	if err != nil {
		return nil, err
	}
	return body, c.addExtras(call, body)
}

func (c *Client) fetchTokens(ctx context.Context, body fields) ([]int32, error) {
	var answer struct{ Tokens record.Ints[int32] }
	if err := c.fetchJSON(ctx, "/tokenize", body, &answer); err != nil {
		return nil, err
	}
	if len(answer.Tokens) == 0 {
		return nil, c.failure(record.FailureProtocol, "%s/tokenize returned no tokens", c.URL())
	}
	return answer.Tokens, nil
}

// scoring is how a dialect gets the logprobs of a prompt.
type scoring struct {
	route   string
	request func(ids []int32, top int) fields
	parse   func(s *scanner, ids []int32) []position
}

// position is a prompt token as the server scored it. Its id is absent if the server left it out.
type position struct {
	ranked
	alternatives []ranked
}

// scoreBytes is ample for one logprob in an answer, with its token's text.
const scoreBytes = 256

// Score returns one entry for each of the call's PromptIDs[from:], computed by prefill. The first token has no score.
func (c *Client) Score(ctx context.Context, call Call, from int) record.Response {
	began := time.Now()
	tokens, failure := c.score(ctx, call, from)
	response := record.Response{E2ES: time.Since(began).Seconds(), Error: failure}
	if failure == nil {
		response.Tokens, response.Aligned = tokens, len(tokens.IDs)
		response.PromptTokens, response.OutputTokens = &from, new(len(tokens.IDs))
	}
	return response
}

func (c *Client) score(ctx context.Context, call Call, from int) (tokens record.Tokens, _ *record.Failure) {
	method, ids, top := c.dialect.score, call.Request.PromptIDs, call.TopLogprobs
	switch {
	case method == nil:
		return tokens, c.failure(record.FailureClient, "a server of the %s dialect cannot score prompts",
			c.dialect.name)
	case from < 1 || from > len(ids):
		return tokens, c.failure(record.FailureClient, "cannot score %d tokens from position %d", len(ids), from)
	}
	body := c.finishOwnBody(method.request(ids, top), call)
	answer, failure := c.fetch(ctx, method.route, body.encode(), 1<<20+len(ids)*(top+2)*scoreBytes)
	if failure != nil {
		return tokens, failure
	}
	s := &scanner{data: answer}
	positions := method.parse(s, ids)
	if err := s.finish(); err != nil {
		return tokens, c.failure(record.FailureProtocol, "the server's prompt scores are not valid (%v): %s", err,
			c.explain(answer))
	}
	if len(positions) != len(ids) {
		return tokens, c.failure(record.FailureProtocol, "the server scored %d of the prompt's %d tokens",
			len(positions), len(ids))
	}
	for i := from; i < len(ids); i++ {
		if positions[i].id != ids[i] {
			return tokens, c.failure(record.FailureProtocol, "the server's scores lack token %d of the prompt", i)
		}
		appendEntry(&tokens, ids[i], positions[i].logprob, positions[i].alternatives, top)
	}
	c.vocabulary.note(tokens)
	return tokens, nil
}
