package wire

import (
	"cmp"
	"context"
	"errors"
	"slices"

	json "github.com/goccy/go-json"
)

// Some servers shorten a prompt that does not fit, or drop its early turns, and answer as if nothing had happened.
// However they do that, their count of its tokens then no longer grows when words are put at its beginning.

// Both paddings differ from the real prompt at its first word, so that they leave none of it in a prefix cache.
const shortPadding, longPadding = "a ", "b c d "

// ErrCut says that a server did not read the whole of a prompt.
var ErrCut = errors.New("the server cut the prompt")

// CutsPrompts reports whether the server is known to cut an overlong prompt, where others refuse it.
func (c *Client) CutsPrompts() bool { return c.dialect.cutsPrompts }

// FailsWhenFull reports whether the server is known to fail requests that its cache cannot hold together.
func (c *Client) FailsWhenFull() bool { return c.dialect.failsWhenFull }

// CountWhole has a server count the tokens of a text or a chat, to within one, by two requests for one token. The
// error is ErrCut if it leaves a part out. Any other error means that this could not be found out.
func (c *Client) CountWhole(ctx context.Context, call Call) (tokens int, err error) {
	short, long, err := c.paddedCounts(ctx, call)
	if err != nil || long > short {
		return short - 1, err
	}
	// A server whose count never grows shows nothing by this.
	if short, long, err = c.paddedCounts(ctx, probeCall(call.API, probePrompt, 1)); err != nil || long <= short {
		return 0, cmp.Or(err, ErrNoCount)
	}
	return 0, ErrCut
}

// ErrNoCount says that a server answered, and did not show how much of the prompt it had read.
var ErrNoCount = errors.New("it does not count a prompt's tokens")

func (c *Client) paddedCounts(ctx context.Context, call Call) (short, long int, err error) {
	var counts []int
	for _, padding := range []string{shortPadding, longPadding} {
		padded := call
		padded.TopLogprobs, padded.Request.MaxTokens, padded.Request.ReuseCache = 0, 1, false
		if len(call.Request.Messages) == 0 {
			padded.Request.Prompt = padding + call.Request.Prompt
		} else if padded.Request.Messages, err = padFirstTurn(call.Request.Messages, padding); err != nil {
			return 0, 0, err
		}
		switch r, _ := c.Stream(ctx, padded, nil); {
		case r.Error != nil:
			return 0, 0, r.Error
		case r.PromptTokens == nil:
			return 0, 0, ErrNoCount
		default:
			counts = append(counts, *r.PromptTokens)
		}
	}
	return counts[0], counts[1], nil
}

// padFirstTurn pads the user's first turn. Servers keep the system's when they drop turns, and a template may leave
// out some of the assistant's. A chat without a user has its last turn padded.
func padFirstTurn(messages json.RawMessage, padding string) (json.RawMessage, error) {
	var turns []fields
	if json.Unmarshal(messages, &turns) != nil || len(turns) == 0 ||
		slices.ContainsFunc(turns, func(turn fields) bool { return turn == nil }) {
		return nil, errors.New("its messages are not a list of turns")
	}
	turn := turns[len(turns)-1]
	if i := slices.IndexFunc(turns, func(turn fields) bool { return turn.text("role") == "user" }); i >= 0 {
		turn = turns[i]
	}
	var parts []fields
	if json.Unmarshal(turn["content"], &parts) == nil {
		turn.set("content", slices.Insert(parts, 0, fields{}.set("type", "text").set("text", padding)))
	} else {
		turn.set("content", padding+turn.text("content"))
	}
	return json.Marshal(turns)
}
