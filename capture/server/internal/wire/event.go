package wire

import (
	"bytes"
	"strconv"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	absent = -1 // a count or id that the server did not send
	// maxEventTokens bounds the memory that one event's entries and alternatives can take.
	maxEventTokens = 1 << 19
)

// token is a chosen token or an alternative. Its slices point into the event.
type token struct {
	id      int32
	logprob float32
	text    escaped
	bytes   []byte // a JSON array, or nil
}

// span is a range of event.alternatives or of event.text.
type span struct{ from, to int }

// event is one chunk of a stream, in any dialect. Its slices are reused by the next.
type event struct {
	text         []byte // content, reasoning and tool calls
	reasoning    span   // within text
	content      span   // likewise
	calls        []callPiece
	chosen       []token
	tops         []span // per chosen token
	alternatives []token
	finish       escaped
	failed       bool
	choice       int  // the index of its choice, or absent if it has none
	several      bool // it has more than one

	promptTokens, outputTokens, cachedTokens, reasoningTokens int
	draft                                                     record.Draft
}

// callPiece is what one event adds to a tool call.
type callPiece struct {
	index           int // or absent
	name, arguments escaped
	hasID           bool
}

func (e *event) parse(data []byte) error {
	*e = event{
		text: e.text[:0], chosen: e.chosen[:0], tops: e.tops[:0], alternatives: e.alternatives[:0],
		promptTokens: absent, outputTokens: absent, cachedTokens: absent, choice: absent,
	}
	s := &scanner{data: data}
	for more := s.enter('{'); more; more = s.next('}') {
		switch key := s.key(); string(key) {
		case "choices":
			for more, first := s.enter('['), true; more; more, first = s.next(']'), false {
				e.several, e.choice = !first, 0
				e.parseChoice(s)
			}
		case "usage":
			e.parseUsage(s)
		case "meta_info":
			e.parseMetaInfo(s)
		case "timings":
			e.parseTimings(s)
		case "error":
			e.failed = string(s.skip()) != "null" || e.failed
		case "object":
			e.failed = string(s.skip()) == `"error"` || e.failed
		default:
			e.parseOwnKeyLlamaCpp(s, string(key))
		}
	}
	return s.finish()
}

// keepOnly empties an event of any other choice. It drops the counts, which servers may sum over all choices.
func (e *event) keepOnly(choice int) {
	if e.promptTokens, e.outputTokens = absent, absent; e.choice != choice {
		e.text, e.chosen, e.calls, e.finish = e.text[:0], e.chosen[:0], nil, nil
	}
}

func (e *event) parseChoice(s *scanner) {
	for more := s.enter('{'); more; more = s.next('}') {
		switch string(s.key()) {
		case "text":
			e.content = e.addText(s.text())
		case "delta", "message":
			e.parseDelta(s)
		case "logprobs":
			e.parseLogprobs(s)
		case "finish_reason":
			e.finish = s.text()
		case "index":
			e.choice = max(s.count(), 0)
		default:
			s.skip()
		}
	}
}

func (e *event) parseDelta(s *scanner) {
	var content, reasoning escaped
	earlier := len(e.calls)
	for more := s.enter('{'); more; more = s.next('}') {
		switch string(s.key()) {
		case "content", "refusal":
			if text := s.text(); len(text) > 0 {
				content = text
			}
		case "reasoning", "reasoning_content": // some versions send both, with the same text
			if text := s.text(); len(text) > 0 {
				reasoning = text
			}
		case "tool_calls":
			if s.peek() == '{' { // TGI has sent one call without its array
				e.parseToolCall(s)
				continue
			}
			for more := s.enter('['); more; more = s.next(']') {
				e.parseToolCall(s)
			}
		default:
			s.skip()
		}
	}
	e.reasoning = e.addText(reasoning)
	e.content = e.addText(content)
	for _, call := range e.calls[earlier:] {
		e.text = call.arguments.appendTo(call.name.appendTo(e.text))
	}
}

func (e *event) addText(text escaped) span {
	from := len(e.text)
	e.text = text.appendTo(e.text)
	return span{from, len(e.text)}
}

// parseToolCall keeps the name and arguments. The call's id is random, so it would make equal answers differ.
func (e *event) parseToolCall(s *scanner) {
	var name, arguments escaped
	index, hasID := absent, false
	for more := s.enter('{'); more; more = s.next('}') {
		if key := string(s.key()); key == "index" {
			index = s.count()
			continue
		} else if key == "id" && s.peek() == '"' {
			hasID = len(s.text()) > 0
			continue
		} else if key != "function" {
			s.skip()
			continue
		}
		for more := s.enter('{'); more; more = s.next('}') {
			switch key := string(s.key()); {
			case key == "name":
				name = s.text()
			case key == "arguments" && s.peek() != '{':
				arguments = s.text()
			case key == "arguments":
				arguments = s.skip()
			default:
				s.skip()
			}
		}
	}
	e.calls = append(e.calls, callPiece{index, name, arguments, hasID})
	e.checkSize(s)
}

func (e *event) parseUsage(s *scanner) {
	for more := s.enter('{'); more; more = s.next('}') {
		switch string(s.key()) {
		case "prompt_tokens":
			e.promptTokens = s.count()
		case "completion_tokens":
			e.outputTokens = s.count()
		case "cached_tokens":
			e.cachedTokens = s.count()
		case "reasoning_tokens":
			e.reasoningTokens = s.count()
		case "prompt_tokens_details", "completion_tokens_details":
			e.parseUsage(s)
		default:
			s.skip()
		}
	}
}

// parseTimings reads llama.cpp's own counts, which usage overrules.
func (e *event) parseTimings(s *scanner) {
	for more := s.enter('{'); more; more = s.next('}') {
		switch key := string(s.key()); {
		case key == "predicted_n" && e.outputTokens == absent && s.peek() != '-':
			e.outputTokens = s.count()
		case key == "cache_n" && e.cachedTokens == absent && s.peek() != '-':
			e.cachedTokens = s.count()
		case key == "draft_n":
			e.draft.Tokens = s.count()
		case key == "draft_n_accepted":
			e.draft.Accepted = max(s.count(), 0)
		default:
			s.skip()
		}
	}
}

// parseLogprobs reads both shapes: chat's list of entries, and the parallel arrays of completions.
func (e *event) parseLogprobs(s *scanner) {
	var texts, logprobs int
	for more := s.enter('{'); more; more = s.next('}') {
		switch string(s.key()) {
		case "content":
			e.parseEntries(s)
		case "tokens":
			for more := s.enter('['); more; more = s.next(']') {
				e.chosenAt(s, texts).name(s.text())
				texts++
			}
		case "token_logprobs":
			for more := s.enter('['); more; more = s.next(']') {
				e.chosenAt(s, logprobs).logprob = s.logprob()
				logprobs++
			}
		case "top_logprobs":
			for more := s.enter('['); more && len(e.tops) < maxEventTokens; more = s.next(']') {
				from := len(e.alternatives)
				e.parseAlternatives(s)
				e.tops = append(e.tops, span{from, len(e.alternatives)})
			}
		default:
			s.skip()
		}
	}
	if texts != logprobs || len(e.tops) != 0 && len(e.tops) != len(e.chosen) {
		s.fail("logprob arrays of one length")
	}
}

func (e *event) parseEntries(s *scanner) {
	for more := s.enter('['); more; more = s.next(']') {
		from := len(e.alternatives)
		*e.chosenAt(s, len(e.chosen)) = e.parseToken(s, true)
		e.tops = append(e.tops, span{from, len(e.alternatives)})
	}
}

// chosenAt returns entry i, which is at most one past the last.
func (e *event) chosenAt(s *scanner, i int) *token {
	if i == len(e.chosen) {
		e.chosen = append(e.chosen, token{id: absent})
		e.checkSize(s)
	}
	return &e.chosen[i]
}

func (e *event) checkSize(s *scanner) {
	if len(e.chosen)+len(e.alternatives)+len(e.calls) > maxEventTokens {
		s.fail("at most " + strconv.Itoa(maxEventTokens) + " logprobs in an event")
	}
}

// parseAlternatives reads a list of tokens, or an object from token text to logprob.
func (e *event) parseAlternatives(s *scanner) {
	if s.peek() == '{' {
		for more := s.enter('{'); more; more = s.next('}') {
			alternative := token{id: absent}
			alternative.name(s.key())
			alternative.logprob = s.logprob()
			e.alternatives = append(e.alternatives, alternative)
			e.checkSize(s)
		}
		return
	}
	for more := s.enter('['); more; more = s.next(']') {
		e.alternatives = append(e.alternatives, e.parseToken(s, false))
		e.checkSize(s)
	}
}

func (e *event) parseToken(s *scanner, chosen bool) token {
	t := token{id: absent, logprob: record.Null()}
	var text escaped
	for more := s.enter('{'); more; more = s.next('}') {
		switch string(s.key()) {
		case "id", "token_id":
			t.id = int32(s.count())
		case "token":
			text = s.text()
		case "bytes":
			t.bytes = s.flatArray()
		case "logprob":
			t.logprob = s.logprob()
		case "top_logprobs":
			if chosen {
				e.parseAlternatives(s)
				continue
			}
			s.skip()
		default:
			s.skip()
		}
	}
	t.name(text)
	return t
}

// name takes a token's text, which vLLM replaces by "token_id:N" when asked to. Its bytes then spell that too.
func (t *token) name(text escaped) {
	if digits, found := bytes.CutPrefix(text, []byte(tokenIDPrefix)); found {
		if id, err := strconv.Atoi(string(digits)); err == nil && id >= 0 && id == int(int32(id)) {
			t.id, t.bytes = int32(id), nil
			return
		}
	}
	t.text = text
}

// spelled reports whether the server gave the token's bytes or text.
func (t *token) spelled() bool { return t.bytes != nil || t.text != nil }

// appendBytes appends the token's bytes, or else its text.
func (t *token) appendBytes(out []byte) []byte {
	if t.bytes == nil {
		return t.text.appendTo(out)
	}
	s := scanner{data: t.bytes}
	start := len(out)
	for more := s.enter('['); more; more = s.next(']') {
		out = append(out, byte(s.count()))
	}
	if s.err != nil || len(out) == start {
		return t.text.appendTo(out[:start])
	}
	return out
}
