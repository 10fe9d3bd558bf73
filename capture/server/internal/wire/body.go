package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
)

// Call is one request as it is to be sent.
type Call struct {
	Request     record.Request
	API         record.API
	TopLogprobs int   // 0 asks for no logprobs
	Seed        int64 // of a greedy request; a sampled one has its own
	FixedLength bool  // ignore end-of-sequence
	CacheSalt   string
	// Force, unless empty, is what the server must generate; see Capabilities.ForcedDecoding and Forceable.
	Force []int32
	// ByIDs asks for tokens to be named by id, on whatever route that takes. The prompt must be ids too.
	ByIDs bool
	// Whole asks for an answer that is not streamed.
	Whole bool
	// EveryToken asks for that only on a server whose stream would lack some tokens' logprobs.
	EveryToken bool
	Unseeded   bool // the server is to choose a seed
	// Choices, if over 1, asks for so many answers at once. Only the one whose index is Choice is read.
	Choices, Choice int
	// Due, unless zero, is when the request is to leave. It is prepared and connected before that, and given up if it
	// has no token after Patience.
	Due      time.Time
	Patience time.Duration
}

// fields is a JSON object whose values are already encoded, so that users' own pass through unchanged.
type fields map[string]json.RawMessage

func parseFields(object []byte) (fields, error) {
	if len(bytes.TrimSpace(object)) == 0 {
		return nil, nil
	}
	var parsed fields
	err := json.Unmarshal(object, &parsed)
	return parsed, err
}

// literal makes fields of an object that is written in this package.
func literal(object string) fields {
	parsed, err := parseFields([]byte(object))
	if err != nil {
		panic(err)
	}
	return parsed
}

// set encodes a value. Only NaN cannot be encoded, and bodyFields refuses that.
func (f fields) set(name string, value any) fields {
	f[name], _ = json.Marshal(value)
	return f
}

// merge overwrites fields with those of other, in which a null removes the field.
func (f fields) merge(other fields) {
	for name, value := range other {
		if f[name] = value; len(value) == 0 || string(value) == "null" {
			delete(f, name)
		}
	}
}

// encode writes the fields in order of name.
func (f fields) encode() []byte {
	size := 2
	for name, value := range f {
		size += len(name) + len(value) + len(`"":,`)
	}
	out := append(make([]byte, 0, size), '{')
	for i, name := range slices.Sorted(maps.Keys(f)) {
		if i > 0 {
			out = append(out, ',')
		}
		quoted, _ := json.Marshal(name) // a string cannot fail
		out = append(append(append(out, quoted...), ':'), f[name]...)
	}
	return append(out, '}')
}

// maxTokens is the longest answer that the body allows, under any of the names for that.
func (f fields) maxTokens() (longest int) {
	for _, name := range []string{"max_tokens", "max_completion_tokens", "n_predict"} {
		if value, ok := f[name]; ok {
			tokens, _ := strconv.ParseInt(string(value), 10, 32) // the server refuses what is no number
			longest = max(longest, int(tokens))
		}
	}
	return longest
}

// Body is the request for a call. Equal calls give equal bytes.
func (c *Client) Body(call Call) ([]byte, error) {
	body, err := c.bodyFields(call)
	if err != nil {
		return nil, err
	}
	return body.encode(), nil
}

var (
	streaming     = literal(`{"stream":true,"stream_options":{"include_usage":true}}`)
	runningCounts = literal(`{"stream_options":{"include_usage":true,"continuous_usage_stats":true}}`)
	noPenalties   = literal(`{"frequency_penalty":0,"presence_penalty":0}`)
)

func (c *Client) bodyFields(call Call) (fields, error) {
	request := call.Request
	sampling := record.Sampling{TopP: 1, Seed: call.Seed}
	if request.Sampling != nil {
		sampling = *request.Sampling
	}
	switch sum := sampling.Temperature + sampling.TopP + sampling.MinP; {
	case request.MaxTokens < 1: // to some servers 0 means no limit
		return nil, fmt.Errorf("request %q asks for %d tokens; ask for at least 1", request.ID, request.MaxTokens)
	case math.IsNaN(sum) || math.IsInf(sum, 0):
		return nil, fmt.Errorf("request %q has a sampling setting that is not a number", request.ID)
	}
	if own := c.nativeFor(call); own != nil {
		return c.finishOwnBody(own.request(c, call).set("stream", true), call), nil
	}
	body, err := c.promptFields(call)
	if err != nil {
		return nil, err
	}
	if !c.AnswersWhole(call) {
		body.merge(streaming)
	}
	c.setSampling(body.set("max_tokens", request.MaxTokens), sampling, call.Unseeded)
	if len(request.Stop) > 0 {
		body.set("stop", request.Stop)
	}
	if call.Choices > 1 {
		body.set("n", call.Choices)
	}
	if call.TopLogprobs > 0 && call.API == record.Chat {
		body.set("logprobs", true).set("top_logprobs", call.TopLogprobs)
	} else if call.TopLogprobs > 0 {
		body.set("logprobs", call.TopLogprobs)
	}
	if call.FixedLength && !c.dialect.alwaysEnds {
		body.set("ignore_eos", true)
	}
	if c.dialect.adjust != nil {
		c.dialect.adjust(c, call, body)
	}
	if err := c.addExtras(call, body); err != nil {
		return nil, err
	}
	if len(call.Force) > 0 {
		c.dialect.force(call, body) // last, because a user's fields must not undo it
	}
	return body, nil
}

// setSampling names every setting, so that the server's defaults play no part.
func (c *Client) setSampling(body fields, sampling record.Sampling, unseeded bool) {
	body.merge(noPenalties)
	body.merge(c.dialect.neutral)
	body.set("temperature", sampling.Temperature).set("top_p", cmp.Or(sampling.TopP, 1))
	if sampling.TopK > 0 {
		body.set("top_k", sampling.TopK)
	}
	if sampling.MinP > 0 {
		body.set("min_p", sampling.MinP)
	}
	switch {
	case unseeded:
		body.merge(c.dialect.unseeded)
	case sampling.Seed < 0: // a negative seed is refused or means a random one
		body.set("seed", sampling.Seed&math.MaxInt32)
	default:
		body.set("seed", sampling.Seed)
	}
}

// TakesFilters reports whether the server is known to read top_k and min_p, which OpenAI's API lacks.
func (c *Client) TakesFilters() bool { return c.dialect.neutral["top_k"] != nil }

// RepetitionField is the server's name for the penalty that divides logits, or is empty if it is not known to have one.
func (c *Client) RepetitionField() string {
	for _, name := range []string{"repetition_penalty", "repeat_penalty"} {
		if c.dialect.neutral[name] != nil {
			return name
		}
	}
	return ""
}

// promptFields holds the model and the prompt, in the form that the call's API takes.
func (c *Client) promptFields(call Call) (fields, error) {
	request, chat := call.Request, call.API == record.Chat
	body := make(fields, 24).set("model", c.server.Model)
	switch {
	case len(request.Messages) > 0 && !chat:
		return nil, fmt.Errorf("request %q has messages, which the completions API does not take; "+
			"use --api chat", request.ID)
	case len(request.PromptIDs) > 0 && chat:
		return nil, fmt.Errorf("request %q has token ids, which the chat API does not take; "+
			"use --api completions", request.ID)
	case len(request.Messages) > 0:
		if !json.Valid(request.Messages) {
			return nil, fmt.Errorf("the messages of request %q are not valid JSON", request.ID)
		}
		body["messages"] = request.Messages
	case len(request.PromptIDs) > 0:
		body.set("prompt", request.PromptIDs)
	case chat:
		type message struct {
			Role    string `json:"role"`
			Content string `json:"content"`
		}
		body.set("messages", []message{{"user", request.Prompt}})
	default:
		body.set("prompt", request.Prompt)
	}
	return body, nil
}

func (c *Client) addExtras(call Call, body fields) error {
	extra, err := parseFields(call.Request.Extra)
	if err != nil {
		return errors.New("the extra fields of request " + strconv.Quote(call.Request.ID) + " are not a JSON object")
	}
	body.merge(extra)
	body.merge(c.extraBody)
	c.chooseWeights(call.Request.Model, body)
	if c.dialect.prefixesAdapters && body["model"] != nil {
		body.set("model", c.appliedName(body.text("model")))
	}
	return nil
}
