package record

import (
	"errors"
	"hash/fnv"
	"net/http"
	"slices"
)

// Response is what a server answered to one request in one pass. Times are in seconds.
type Response struct {
	Request string `json:"request"`
	PassKey
	Start    int `json:"start"`
	Sequence int `json:"sequence"` // requests that this server start had been sent before
	Wave     int `json:"wave,omitempty"`
	Round    int `json:"round,omitempty"` // from 1, in a pass that has rounds

	SentS float64 `json:"sent_s"` // since the pass began
	E2ES  float64 `json:"e2e_s"`  // sent to end of stream
	// LateS is how long after it was due the request was sent. It is set in an open loop, for those that were sent.
	LateS *float64 `json:"late_s,omitempty"`
	// ArrivalsUS has the microseconds from sending to each event that carried a token.
	ArrivalsUS Ints[int64] `json:"arrivals_us,omitempty"`
	// EventTokens has the tokens in each of those events; 0 where that is unknown.
	EventTokens Ints[int32] `json:"event_tokens,omitempty"`

	PromptTokens *int     `json:"prompt_tokens,omitempty"`
	OutputTokens *int     `json:"output_tokens,omitempty"` // the server's count, never the number of events
	CachedTokens *int     `json:"cached_tokens,omitempty"`
	Finish       string   `json:"finish,omitempty"`
	Text         string   `json:"text,omitempty"` // content, reasoning and tool calls in order of arrival
	Error        *Failure `json:"error,omitempty"`
	// Parts is nil if all of Text is content, and in a capture whose manifest does not say that it has them.
	Parts *Parts `json:"parts,omitempty"`
	Draft *Draft `json:"draft,omitempty"` // nil unless the server said that it speculated
	Trial *Trial `json:"trial,omitempty"` // set in the behaviour view

	Tokens
	// Aligned counts the leading entries known to be consecutive single tokens.
	// Past them the context of an entry is unknown.
	Aligned int `json:"aligned"`
	// Merged says that entry number Aligned joins several tokens, as llama.cpp does within a UTF-8 character.
	Merged bool `json:"merged,omitempty"`
	// Decoded is set in the followed view: per entry, the tokens decoded since the last prefill.
	Decoded Ints[int32] `json:"decoded,omitempty"`
	// Forced says that the server was made to take stock's tokens, so they need not be its best.
	Forced bool `json:"forced,omitempty"`
	// Warm says that a prompt was scored after its beginning had been cached.
	Warm bool `json:"warm,omitempty"`
	// Prefilled is how many tokens of a script went into the prompt, and so have no entry.
	Prefilled int `json:"border,omitempty"`
	// PromptIDs is the server's tokenisation of the prompt, kept in the followed view at the lowest level,
	// and for the chat bases of the behaviour view.
	PromptIDs Ints[int32] `json:"prompt_ids,omitempty"`
}

// Parts is an answer as the server's parsers divided it.
type Parts struct {
	Content   string     `json:"content,omitempty"`
	Reasoning string     `json:"reasoning,omitempty"`
	Calls     []ToolCall `json:"tool_calls,omitempty"`
	// ReasoningTokens is nil if there is no reasoning, or its tokens could not be counted.
	ReasoningTokens *int `json:"reasoning_tokens,omitempty"`
	// VisibleUS is from sending to the first content or tool call; nil if none was streamed.
	VisibleUS *int64 `json:"visible_us,omitempty"`
}

// ToolCall is without its id, which is random.
type ToolCall struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	LacksID   bool   `json:"lacks_id,omitempty"` // so a client cannot answer it
}

// Draft counts the tokens of speculative decoding.
type Draft struct {
	Tokens   int `json:"tokens"`
	Accepted int `json:"accepted"`
}

// Divided is the answer by its parts.
func (r *Response) Divided() Parts {
	if r.Parts == nil {
		return Parts{Content: r.Text}
	}
	return *r.Parts
}

// Tokens holds logprob entries as parallel arrays. Entry i has TopCounts[i] alternatives,
// which follow those of entry i-1 in TopIDs and TopLogprobs, best first.
type Tokens struct {
	IDs         Ints[int32] `json:"ids,omitempty"`
	Logprobs    Logprobs    `json:"logprobs,omitempty"`
	TopCounts   Ints[int32] `json:"top_counts,omitempty"`
	TopIDs      Ints[int32] `json:"top_ids,omitempty"`
	TopLogprobs Logprobs    `json:"top_logprobs,omitempty"`
}

// Append adds one entry.
func (t *Tokens) Append(id int32, logprob float32, topIDs []int32, topLogprobs []float32) {
	t.IDs = append(t.IDs, id)
	t.Logprobs = append(t.Logprobs, logprob)
	t.TopCounts = append(t.TopCounts, int32(len(topIDs)))
	t.TopIDs = append(t.TopIDs, topIDs...)
	t.TopLogprobs = append(t.TopLogprobs, topLogprobs...)
}

// maxBorder is the longest answer that a workload may ask for.
const maxBorder = 1 << 24

// validate lets readers index the parallel arrays without checking each time.
func (r *Response) validate() error {
	alternatives := 0
	for _, count := range r.TopCounts {
		alternatives += int(count)
	}
	entries := len(r.IDs)
	switch {
	case len(r.Logprobs) != entries, len(r.TopCounts) != entries,
		len(r.TopIDs) != alternatives, len(r.TopLogprobs) != alternatives,
		len(r.EventTokens) != len(r.ArrivalsUS),
		len(r.Decoded) != 0 && len(r.Decoded) != entries:
		return errors.New("its parallel arrays differ in length")
	case r.Prefilled < 0, r.Prefilled > maxBorder, r.Aligned < 0, r.Aligned > entries, entries > 0 &&
		slices.Min(r.TopCounts) < 0,
		r.PromptTokens != nil && *r.PromptTokens < 0, r.OutputTokens != nil && *r.OutputTokens < 0:
		return errors.New("it has a count out of range")
	}
	return nil
}

// word is the text of one token. Bytes is set instead where that is not valid UTF-8.
type word struct {
	ID    int32  `json:"id"`
	Text  string `json:"text,omitempty"`
	Bytes []byte `json:"bytes,omitempty"`
}

// HiddenID marks a followed position where the server left stock's token for one that it did not show.
const HiddenID int32 = -1

// BytesID stands in for the id of a token whose server gives none. It is below HiddenID.
func BytesID(token []byte) int32 {
	hash := fnv.New32a()
	_, _ = hash.Write(token) // cannot fail
	return -2 - int32(hash.Sum32()%(1<<31-2))
}

// Failure says why a request failed.
type Failure struct {
	Kind    FailureKind `json:"kind"`
	Status  int         `json:"status,omitempty"` // HTTP status
	Message string      `json:"message"`
}

func (f *Failure) Error() string { return f.Message }

// Refused reports whether the server turned the request down as one that it does not take. F may be nil.
func (f *Failure) Refused() bool {
	return f != nil && (f.Kind == FailureContext || f.Kind == FailureHTTP && (f.Status == http.StatusBadRequest ||
		f.Status == http.StatusUnprocessableEntity || f.Status == http.StatusNotImplemented))
}

// RefusedForLength tells a request that was turned away from one during which the server ran out of room. F may be nil.
func (f *Failure) RefusedForLength() bool {
	return f != nil && f.Kind == FailureContext &&
		f.Status >= http.StatusBadRequest && f.Status < http.StatusInternalServerError
}

// Shed reports whether the request was lost to overload. F may be nil.
func (f *Failure) Shed() bool { return f != nil && f.Kind == FailureOverload }

// FailureKind classifies a failure.
type FailureKind string

// The kinds of failure.
const (
	FailureConnect  FailureKind = "connect"  // no HTTP answer
	FailureAuth     FailureKind = "auth"     // 401 or 403
	FailureContext  FailureKind = "context"  // the prompt does not fit
	FailureHTTP     FailureKind = "http"     // any other status but 200
	FailureServer   FailureKind = "server"   // an error or abort inside the stream
	FailureCut      FailureKind = "cut"      // the stream ended before its finish reason
	FailureTimeout  FailureKind = "timeout"  // the request outlasted --timeout
	FailureProtocol FailureKind = "protocol" // not the protocol, past a limit, or at odds with itself
	FailureClient   FailureKind = "client"   // this machine ran out of something, such as file handles
	// FailureOverload is only in an open loop: the request was given up before its first token, or turned away as
	// one too many.
	FailureOverload FailureKind = "overload"
)
