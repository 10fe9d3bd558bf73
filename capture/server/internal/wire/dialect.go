package wire

import (
	"context"
	"strconv"
	"strings"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
)

// dialect is how one kind of server departs from the OpenAI protocol. It says how to ask for
// something; whether the server at hand grants it is found by Probe. Any function may be nil.
type dialect struct {
	name       string
	owner      string                              // its owned_by in /v1/models
	recognise  func(context.Context, *Client) bool // for a server whose owned_by does not tell
	wasGeneric bool                                // captures of earlier releases have it as openAI
	describe   func(context.Context, *Client, model, *record.Server)

	neutral fields                      // sampling fields beyond OpenAI's, at values that do nothing
	adjust  func(*Client, Call, fields) // makes its own changes to an OpenAI body
	// unseeded asks for a random seed, on a server that would otherwise use the one that it was started with.
	unseeded fields
	// cacheField bypasses the prefix cache; empty if nothing does.
	cacheField string
	saltsChat  bool // only its chat route may know cacheField
	alwaysEnds bool // it has no way to ignore end-of-sequence

	mergesTokens bool // the tokens within a UTF-8 character share one entry
	joinsTexts   bool // they do, and the entry has no id and the text of them all
	hidesEnd     bool // end-of-sequence may be counted without being sent
	dropsInChat  bool // a chat token that adds no text gets no event, and there may be no running count to show it
	listsWhole   bool // only a chat answer that is not streamed is sure to have every token's logprobs
	neverStreams bool // no streamed answer has logprobs
	misnames     bool // an entry repeats any one of its alternatives in place of the chosen token
	mayFilter    bool // its logprobs may be taken after the sampler's filters
	rawLogprobs  bool // a schema, grammar or penalty leaves the logprobs as they are
	cutsPrompts  bool // an overlong prompt is cut, not refused

	// mayPool says that it answers completions even when it was started for embeddings.
	mayPool bool
	// routesByModel says that it may be a router over several models, so a GET must name one in its query.
	routesByModel bool
	// prefixesAdapters says that its OpenAI routes take an adapter as "base:adapter", and its own as lora_path.
	prefixesAdapters bool
	// scalesAdapters says that a request gives each adapter a scale, by its place in Server.Adapters.
	scalesAdapters bool
	// tellsOfImages says that describe finds out whether it takes them, so that none need be sent to see.
	tellsOfImages bool
	// failsWhenFull says that requests whose contexts do not fit in its cache together fail, where others would wait.
	failsWhenFull bool

	tokenize   func(context.Context, *Client, Call) ([]int32, error)
	detokenize func(context.Context, *Client, []int32) (string, error)
	score      *scoring
	force      func(Call, fields) // makes an OpenAI body ask for Call.Force
	native     *native
	idsRoute   string // takes an OpenAI body with a prompt of token ids, where /v1/completions does not
	sleep      *sleeping

	metricsRoute string
	counters     map[string]string // from the server's name for a metric to one of record's Counter names
}

// openAI is any other server. It is sent only what OpenAI's own API takes.
var openAI = &dialect{name: "openai", hidesEnd: true, metricsRoute: "/metrics"}

var lmDeploy = &dialect{
	name: "lmdeploy", owner: "lmdeploy", wasGeneric: true, hidesEnd: true, mayFilter: true, metricsRoute: "/metrics",
}

var dialects = []*dialect{llamaCpp, vLLM, sgLang, ollama, trtLLM, tgi, mlx, lmDeploy, openAI, reference}

// dialectNames lists the names that Options.Dialect takes.
func dialectNames() []string {
	names := make([]string, len(dialects))
	for i, d := range dialects {
		names[i] = d.name
	}
	return names
}

func dialectNamed(name string) *dialect {
	for _, d := range dialects {
		if d.name == name {
			return d
		}
	}
	return nil
}

// keep copies the named members of an object into a server's settings. Naming them keeps out
// credentials and whatever changes from one start to the next.
func keep(server *record.Server, object fields, names string) {
	for name := range strings.FieldsSeq(names) {
		if value := object.text(name); value != "" {
			server.Settings[name] = value
		}
	}
}

// text is a member as a person would write it, or empty.
func (f fields) text(name string) string {
	var text string
	if json.Unmarshal(f[name], &text) != nil {
		return string(f[name])
	}
	return text
}

// number is a member that is a positive integer, or 0.
func (f fields) number(name string) int {
	value, _ := strconv.Atoi(f.text(name))
	return max(0, value)
}

// object is a member that is an object, or nil.
func (f fields) object(name string) fields {
	member, err := parseFields(f[name])
	if err != nil {
		return nil
	}
	return member
}

// lookUp returns the object at a route, or nil: a server that does not describe itself still works.
func (c *Client) lookUp(ctx context.Context, route string, request fields) fields {
	var object fields
	if c.fetchJSON(ctx, route, request, &object) != nil {
		return nil
	}
	return object
}
