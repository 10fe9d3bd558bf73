package workload

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	maxNameLength  = 200
	maxPhaseLength = 40
)

// A phase's name becomes part of file names.
var phaseName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

// What becomes of the fields of a request body. Any other is passed on to the server.
var (
	// The capture sets these itself, whatever the request.
	transportFields = strings.Fields(`model stream stream_options logprobs top_logprobs prompt_logprobs n_probs
		return_token_ids return_tokens_as_token_ids return_tokens post_sampling_probs cache_prompt cache_salt id_slot`)
	// These would make the answer random, or other than one sequence of a fixed length.
	overriddenFields = strings.Fields(`temperature top_p top_k min_p typical_p seed do_sample presence_penalty
		frequency_penalty repetition_penalty repeat_penalty mirostat use_beam_search n best_of echo stop_token_ids
		min_tokens`)
	// Outside a body, other fields are a data set's own columns, but these can only be meant for the server.
	apiFields = strings.Fields(`tools tool_choice parallel_tool_calls response_format reasoning_effort
		chat_template_kwargs logit_bias suffix stop ignore_eos`)
	// These hold an answer that some model has already given.
	responseFields = strings.Fields("response responses completion output generation")
	poolingRoute   = regexp.MustCompile(`/(embeddings?|embed|rerank|reranking|score|pooling|classify)/?"$`)
)

// An item is the request of one entry, and what was left out of it.
type item struct {
	record.Request
	overridden    []string
	ignored       []string
	conversation  bool // from ShareGPT; it may then have no prompt
	droppedAnswer bool
}

// parseItem makes a request of an entry in standard form. Each step takes the fields that it understands out of the
// entry, so that those which are left at the end can be refused or noted.
func parseItem(fields object, source Source, images *imageReader) (it item, err error) {
	if err := cmp.Or(it.takeSchedule(&fields), it.takeConversation(&fields)); err != nil {
		return it, err
	} else if it.conversation && it.Prompt == "" && it.Messages == nil {
		return it, nil
	}
	if route := fields.get("url"); poolingRoute.Match(route) {
		return it, fmt.Errorf("url: %s is a route for embeddings or reranking, which inferpair does not compare: "+
			"give requests that generate text", excerpt(route))
	}
	if err := it.takeTask(&fields); err != nil {
		return it, err
	}

	var body, extra object
	if value := fields.take("extra"); value != nil {
		if extra, err = parseObject(value); err != nil {
			return it, fmt.Errorf("extra: %w", err)
		}
	}
	limit := fields.take(maxTokensFields...)
	hasBody := !it.conversation && fields.has("body")
	if hasBody {
		if body, err = parseObject(fields.take("body")); err != nil {
			return it, fmt.Errorf("body: %w", err)
		}
		if inner := body.take(maxTokensFields...); inner != nil {
			limit = inner
		}
		// These are dropped without a note: a batch file's method and URL, and a readable copy of the body's prompt.
		fields.take("method", "url", "messages")
		err = it.takePrompt(&body)
	} else if !it.conversation {
		err = it.takePrompt(&fields)
		it.dropAnswer(&fields, &extra, source.KeepPrefill)
	}
	if err != nil {
		return it, err
	}
	it.takeSystem(&fields)
	if !hasBody {
		err = it.adoptTools(&fields)
	}
	err = cmp.Or(err, it.takeImages(&fields, images))
	promptIsSettled := hasBody || source.PromptField != "" || source.PromptTemplate != ""
	if err = cmp.Or(err, it.checkUnused(fields, promptIsSettled)); err != nil {
		return it, err
	}
	if it.MaxTokens, err = parseCount(limit, 1, maxTokenCount); err != nil {
		return it, fmt.Errorf("max_tokens: %w", err)
	}
	if extra.has(maxTokensFields...) || extra.has(promptFields...) || extra.has("messages") {
		return it, errors.New("extra holds a prompt, messages or max_tokens: move them out of it")
	}

	body = slices.Concat(body, it.meantForServer(fields), extra)
	// Beside a finished answer, as in LMSYS, "model" says who wrote that answer and not who is to be asked.
	hasAnswer := it.conversation || it.droppedAnswer || fields.has(responseFields...)
	if it.Model = scalar(body.get("model")); it.Model == "" && !hasAnswer {
		it.Model = scalar(fields.get("model"))
		it.ignored = slices.DeleteFunc(it.ignored, func(name string) bool { return strings.EqualFold(name, "model") })
	}
	ignoreEOS, err := it.takeEnding(&body)
	if err = cmp.Or(err, it.setExtra(body)); err == nil {
		it.setMayEnd(ignoreEOS)
	}
	return it, err
}

var maxTokensFields = []string{"max_completion_tokens", "max_tokens", "max_new_tokens", "n_predict"}

// meantForServer picks the fields of an entry that belong in a request's body, and notes the others as ignored.
func (it *item) meantForServer(fields object) (body object) {
	for _, f := range fields {
		name := strings.ToLower(f.name)
		if slices.Contains(apiFields, name) || slices.Contains(overriddenFields, name) {
			body = append(body, field{name, f.value})
		} else if name == "model" || !slices.Contains(transportFields, name) {
			it.ignored = append(it.ignored, f.name)
		}
	}
	return body
}

// takeSchedule reads the fields that name a request and say when and how it is sent.
func (it *item) takeSchedule(fields *object) (err error) {
	for _, name := range []struct {
		fields []string
		into   *string
	}{
		{[]string{"custom_id", "id"}, &it.ID},
		{[]string{"phase"}, &it.Phase},
		{[]string{"cache_group"}, &it.CacheGroup},
		{[]string{"repeats"}, &it.Repeats},
	} {
		if *name.into, err = parseName(fields.take(name.fields...)); err != nil {
			return fmt.Errorf("%s: %w", name.fields[len(name.fields)-1], err)
		}
	}
	if it.Phase != "" && !phaseName.MatchString(it.Phase) || len(it.Phase) > maxPhaseLength {
		return fmt.Errorf("phase: want up to %d letters, digits, dots, dashes and underscores, found %.50q",
			maxPhaseLength, it.Phase)
	}
	if it.Stage, err = parseCount(fields.take("stage"), 0, maxRequests); err != nil {
		return fmt.Errorf("stage: %w", err)
	}
	if it.FromLevel, err = parseCount(fields.take("from_level"), 0, maxRequests); err != nil {
		return fmt.Errorf("from_level: %w", err)
	}
	reuse, err := parseSwitch(fields.take("reuse_cache"))
	if it.ReuseCache = reuse != nil && *reuse; err != nil {
		return fmt.Errorf("reuse_cache: %w", err)
	}
	if it.Sampling, err = parseSampling(fields.take("sampling")); err != nil {
		return fmt.Errorf("sampling: %w", err)
	}
	return nil
}

func parseName(value []byte) (string, error) {
	name, err := parseText(value)
	if len(name) > maxNameLength || strings.ContainsFunc(name, unicode.IsControl) {
		return "", fmt.Errorf("want one line of up to %d bytes, found %.40q", maxNameLength, name)
	}
	return strings.TrimSpace(name), err
}

// setExtra keeps the body fields that the capture does not set.
func (it *item) setExtra(body object) error {
	var kept object
	for _, f := range body {
		switch name := strings.ToLower(f.name); {
		case slices.Contains(transportFields, name):
		case slices.Contains(overriddenFields, name):
			if !changesNothing(name, f.value) {
				it.overridden = append(it.overridden, name)
			}
		case kept.has(name):
			return fmt.Errorf("the field %.40q is given twice: keep one", f.name)
		default:
			kept = append(kept, field{f.name, canonical(f.value)})
		}
	}
	if len(kept) > maxFields {
		return fmt.Errorf("the request has over %d further fields, which is the limit", maxFields)
	}
	if len(kept) > 0 {
		it.Extra = kept.sorted().encode()
	}
	return nil
}

// changesNothing reports whether a field already asks for what a greedy capture does.
func changesNothing(name string, value []byte) bool {
	neutral := "0"
	switch name {
	case "seed":
		return true
	case "echo", "do_sample", "use_beam_search":
		neutral = "false"
	case "top_p", "typical_p", "n", "best_of", "repetition_penalty", "repeat_penalty":
		neutral = "1"
	}
	return strings.TrimSuffix(strings.Trim(string(value), `"`), ".0") == neutral
}
