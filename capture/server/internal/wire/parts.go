package wire

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// divider keeps an answer's reasoning and tool calls apart from its content. It does nothing for plain text.
type divider struct {
	divided            bool
	content, reasoning []byte
	calls              []toolCall
	visible            int // the first event with content or a call, counted from 1
	counted            int // the server's own count of reasoning tokens, if it gives one
}

type toolCall struct {
	index           int
	name, arguments []byte
	hasID           bool
}

// add takes in an event, given the text and the number of events before it. It reports false if the answer then has
// more than mostCalls tool calls.
func (d *divider) add(e *event, earlier []byte, events, mostCalls int) bool {
	content, reasoning := e.text[e.content.from:e.content.to], e.text[e.reasoning.from:e.reasoning.to]
	if d.visible == 0 && len(content)+len(e.calls) > 0 {
		d.visible = events + 1
	}
	if !d.divided && len(reasoning)+len(e.calls) == 0 {
		return true
	} else if !d.divided {
		d.divided, d.content = true, slices.Clone(earlier)
	}
	d.content, d.reasoning = append(d.content, content...), append(d.reasoning, reasoning...)
	for _, piece := range e.calls {
		at := slices.IndexFunc(d.calls, func(call toolCall) bool { return call.index == piece.index })
		if piece.index == absent && len(piece.name) == 0 {
			at = len(d.calls) - 1
		}
		// Some servers give every call the same index, or none. A name after arguments then begins another.
		if at < 0 || len(piece.name) > 0 && len(d.calls[at].arguments) > 0 {
			if at >= 0 {
				d.calls[at].index = absent - 1 // no later piece has this index
			}
			at, d.calls = len(d.calls), append(d.calls, toolCall{index: piece.index})
		}
		if len(d.calls) > mostCalls {
			return false
		}
		call := &d.calls[at]
		call.name, call.arguments = piece.name.appendTo(call.name), piece.arguments.appendTo(call.arguments)
		call.hasID = call.hasID || piece.hasID
	}
	return true
}

// finish is nil if all was content. Unsent is the number of tokens that were counted at the end and had no event.
func (d *divider) finish(r *record.Response, unsent int) *record.Parts {
	if !d.divided {
		return nil
	}
	parts := &record.Parts{Content: string(d.content), Reasoning: string(d.reasoning)}
	for _, call := range d.calls {
		parts.Calls = append(parts.Calls, record.ToolCall{
			Name: string(call.name), Arguments: string(call.arguments), LacksID: !call.hasID,
		})
	}
	streamed := d.visible > 0 && d.visible <= len(r.ArrivalsUS)
	if streamed {
		parts.VisibleUS = new(r.ArrivalsUS[d.visible-1])
	}
	switch {
	case len(d.reasoning) == 0 || r.OutputTokens == nil:
	case d.counted > 0:
		parts.ReasoningTokens = new(min(d.counted, *r.OutputTokens))
	case d.visible == 0:
		parts.ReasoningTokens = r.OutputTokens
	case streamed && !slices.Contains(r.EventTokens[d.visible-1:], 0):
		reasoned := *r.OutputTokens - unsent
		for _, tokens := range r.EventTokens[d.visible-1:] {
			reasoned -= int(tokens)
		}
		parts.ReasoningTokens = new(max(reasoned, 0))
	}
	return parts
}
