package record

import (
	"bytes"
	"regexp"

	json "github.com/goccy/go-json"
)

// Request is one member of a workload. It has exactly one of Prompt, PromptIDs and Messages.
type Request struct {
	ID        string          `json:"id"`
	Phase     string          `json:"phase,omitempty"`
	Prompt    string          `json:"prompt,omitempty"`
	PromptIDs []int32         `json:"prompt_ids,omitempty"`
	Messages  json.RawMessage `json:"messages,omitempty"` // an OpenAI chat array, kept verbatim
	MaxTokens int             `json:"max_tokens,omitempty"`
	Sampling  *Sampling       `json:"sampling,omitempty"` // nil is greedy
	Extra     json.RawMessage `json:"extra,omitempty"`    // an object of further body fields, such as tools
	// Model is the name of one of the server's adapters, or BaseModel. It is empty for the model of the run.
	Model string `json:"model,omitempty"`

	// MayEnd lets the answer end by itself, even where the workload is of a fixed length.
	MayEnd bool     `json:"may_end,omitempty"`
	Stop   []string `json:"stop,omitempty"`
	Task   *Task    `json:"task,omitempty"` // nil unless the right answer is known

	// Stage orders a pass: every request of a stage ends before the next stage begins.
	Stage int `json:"stage,omitempty"`
	// CacheGroup names requests that share a prefix. They are sent next to each other,
	// and within a pass they share one cache namespace.
	CacheGroup string `json:"cache_group,omitempty"`
	// ReuseCache lets the server answer from its prefix cache. Otherwise the request is cold.
	ReuseCache bool `json:"reuse_cache,omitempty"`
	// Repeats is the ID of an earlier request with the same prompt, which makes this one a canary.
	Repeats string `json:"repeats,omitempty"`
	// FromLevel marks a copy that only fills concurrencies of at least this many.
	FromLevel int `json:"from_level,omitempty"`
	// AtS is when a request of a trace is due, in seconds after the first.
	AtS float64 `json:"at_s,omitempty"`
}

// BaseModel asks for the weights without any adapter, whatever each server calls them.
const BaseModel = "(base)"

// mediaPart does not match what a turn merely says, since a quote inside a JSON string has a backslash before it.
var mediaPart = regexp.MustCompile(`"type"\s*:\s*"(?:input_)?(?:image|audio|video)(?:_url)?"`)

// Media counts the pictures, sounds and films of a chat. No token ids stand for such a prompt.
func (r *Request) Media() int { return len(mediaPart.FindAllIndex(r.Messages, -1)) }

// Text is the prompt or the chat, without the bytes of its media.
func (r *Request) Text() string {
	if r.Media() == 0 {
		return r.Prompt + string(r.Messages)
	}
	const longestWord = 200
	pieces := bytes.Split(r.Messages, []byte(`"`))
	for i, piece := range pieces {
		if len(piece) > longestWord && !bytes.Contains(piece, []byte(" ")) {
			pieces[i] = []byte("…")
		}
	}
	return string(bytes.Join(pieces, []byte(`"`)))
}

// SentIn reports whether a pass includes the request.
func (r *Request) SentIn(key PassKey) bool {
	return r.Phase == key.Phase && r.FromLevel <= key.Level
}

// API is the route that the request goes to, where prompts of plain text go to the given one.
func (r *Request) API(forText API) API {
	switch {
	case len(r.Messages) > 0:
		return Chat
	case len(r.PromptIDs) > 0:
		return Completions
	}
	return forText
}

// Body is a request as it went over the wire, apart from the value of a cache salt.
type Body struct {
	ID    string          `json:"id"`
	Route string          `json:"route"`
	Body  json.RawMessage `json:"body"`
}

// Sampling holds the settings of a request that is not greedy.
type Sampling struct {
	Temperature float64 `json:"temperature"`
	TopP        float64 `json:"top_p"`
	Seed        int64   `json:"seed"`
	TopK        int     `json:"top_k,omitempty"` // 0 is no limit
	MinP        float64 `json:"min_p,omitempty"`
}

// Task is the right answer to a request.
type Task struct {
	Expected string    `json:"expected"`
	Check    TaskCheck `json:"check"`
	Category string    `json:"category,omitempty"`
}

// TaskCheck is a way to tell whether an answer is the expected one. docs/workloads.md defines each.
type TaskCheck string

// The checks.
const (
	CheckExact    TaskCheck = "exact"
	CheckContains TaskCheck = "contains"
	CheckRegex    TaskCheck = "regex"
	CheckNumber   TaskCheck = "number"
	CheckChoice   TaskCheck = "choice"
	CheckJSON     TaskCheck = "json"
)
