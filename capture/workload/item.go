package workload

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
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

// An item is one entry of a file: a request, and what was left out of it.
type item struct {
	record.Request
	overridden    []string
	ignored       []string
	model         *string // that the entry is meant for: "" for the run's own, and nil if it has no say
	conversation  bool    // from ShareGPT; it may then have no prompt
	keepPrefill   bool    // a last turn of the assistant is to be continued, though the entry does not say so
	droppedAnswer bool
}

// parseItem reads the fields of a JSON object or of a table's row.
func parseItem(fields object, source Source) (item, error) {
	it := item{keepPrefill: source.KeepPrefill}
	if err := it.takeSchedule(&fields); err != nil {
		return it, err
	}
	if turns := takeTurns(&fields); turns != nil {
		it.conversation = true
		system, _ := parseText(systemOf(fields)) // what is no text is left for checkUnused
		if err := it.setConversation(system, turns); err != nil || it.Prompt == "" && it.Messages == nil {
			return it, err
		} else if system != "" {
			fields.take(systemFields...)
		}
	}
	isRecord := it.conversation || slices.ContainsFunc(responseFields, func(name string) bool {
		return fields.get(name) != nil
	})
	if route := fields.get("url"); poolingRoute.Match(route) {
		return it, fmt.Errorf("url: %s is a route for embeddings or reranking, which inferpair does not compare: "+
			"give requests that generate text", excerpt(route))
	}
	if err := it.takeTask(&fields); err != nil {
		return it, err
	}

	var body, extra object
	var err error
	if value := fields.take("extra"); value != nil {
		if extra, err = parseObject(value); err != nil {
			return it, fmt.Errorf("extra: %w", err)
		}
	}
	limit := takeMaxTokens(&fields)
	hasBody := !it.conversation && fields.get("body") != nil
	if hasBody {
		if body, err = parseObject(fields.take("body")); err != nil {
			return it, fmt.Errorf("body: %w", err)
		}
		if inner := takeMaxTokens(&body); inner != nil {
			limit = inner
		}
		// These are dropped without a note: a batch file's method and URL, and a readable copy of the body's prompt.
		fields.take("method", "url", "messages")
		err = it.takePrompt(&body)
	} else if !it.conversation {
		err = it.takePrompt(&fields)
		it.dropAnswer(&fields, &extra)
	}
	if err != nil {
		return it, err
	}
	it.takeSystem(&fields)
	if !hasBody {
		err = it.adoptTools(&fields)
	}
	promptIsSettled := hasBody || source.PromptField != "" || source.PromptTemplate != ""
	if err = cmp.Or(err, it.checkUnused(fields, promptIsSettled)); err != nil {
		return it, err
	}
	if it.MaxTokens, err = parseCount(limit, 1, maxTokenCount); err != nil {
		return it, fmt.Errorf("max_tokens: %w", err)
	}

	for _, f := range fields {
		name := strings.ToLower(f.name)
		if slices.Contains(apiFields, name) || slices.Contains(overriddenFields, name) {
			body = append(body, field{name, f.value})
		} else if name == "model" || !slices.Contains(transportFields, name) {
			it.ignored = append(it.ignored, f.name)
		}
	}
	if takeMaxTokens(&extra) != nil || extra.take(promptFields...) != nil || extra.take("messages") != nil {
		return it, errors.New("extra holds a prompt, messages or max_tokens: move them out of it")
	}
	body = append(body, extra...)
	// Beside a finished answer, as in LMSYS, "model" says who wrote that answer and not who is to be asked.
	if named := body.get("model"); named != nil {
		it.model = new(scalar(named))
	} else if !isRecord && !it.droppedAnswer && (!hasBody || fields.get("model") != nil) {
		it.model = new(scalar(fields.get("model")))
	}
	ignoreEOS, err := it.takeEnding(&body)
	if err = cmp.Or(err, it.setExtra(body)); err == nil {
		it.setMayEnd(ignoreEOS)
	}
	return it, err
}

var maxTokensFields = []string{"max_completion_tokens", "max_tokens", "max_new_tokens", "n_predict"}

func takeMaxTokens(fields *object) []byte { return fields.take(maxTokensFields...) }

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

func parseSampling(value []byte) (*record.Sampling, error) {
	if value == nil {
		return nil, nil
	}
	fields, err := parseObject(value)
	if err != nil {
		return nil, err
	}
	sampling := record.Sampling{TopP: 1}
	for _, f := range fields {
		// Data frames write a whole number as 3.0. It is read from its digits, since a float cannot hold every seed.
		text := scalar(f.value)
		digits, want := strings.TrimSuffix(text, ".0"), "a number such as 0.8"
		switch strings.ToLower(f.name) {
		case "temperature":
			sampling.Temperature, err = strconv.ParseFloat(text, 64)
		case "top_p":
			sampling.TopP, err = strconv.ParseFloat(text, 64)
		case "min_p":
			sampling.MinP, err = strconv.ParseFloat(text, 64)
		case "top_k":
			sampling.TopK, err = strconv.Atoi(digits)
			want = "a whole number in plain digits"
		case "seed":
			sampling.Seed, err = strconv.ParseInt(digits, 10, 64)
			want = "a whole number in plain digits, below 2^63"
		default:
			return nil, fmt.Errorf("want an object with only the numbers temperature, top_p, top_k, min_p and seed, "+
				`found %.40q: put other settings in "extra"`, f.name)
		}
		if sum := sampling.Temperature + sampling.TopP + sampling.MinP; err != nil || !isFinite(sum) {
			return nil, fmt.Errorf("%s: want %s, found %s", f.name, want, excerpt(f.value))
		}
	}
	switch {
	case sampling.Temperature <= 0:
		return nil, errors.New("want a temperature above 0; leave sampling out for a greedy request")
	case sampling.TopP <= 0 || sampling.TopP > 1:
		return nil, fmt.Errorf("want a top_p above 0 and up to 1, found %v", sampling.TopP)
	case sampling.TopK < -1 || sampling.MinP < 0 || sampling.MinP > 1:
		return nil, errors.New("want a top_k of 0 or more, and a min_p from 0 to 1")
	case sampling.Seed < 0:
		return nil, errors.New("want a seed of 0 or more, since servers take a negative one to mean random")
	}
	sampling.TopK = max(sampling.TopK, 0) // vLLM writes no limit as -1
	return &sampling, nil
}

func isFinite(number float64) bool { return !math.IsNaN(number) && !math.IsInf(number, 0) }

// setExtra keeps the body fields that the capture does not set, sorted so that their order does not matter.
func (it *item) setExtra(body object) error {
	var kept object
	for _, f := range body {
		switch name := strings.ToLower(f.name); {
		case slices.Contains(transportFields, name):
		case slices.Contains(overriddenFields, name):
			if !changesNothing(name, f.value) {
				it.overridden = append(it.overridden, name)
			}
		case kept.get(name) != nil:
			return fmt.Errorf("the field %.40q is given twice: keep one", f.name)
		default:
			kept = append(kept, field{f.name, canonical(f.value)})
		}
	}
	if len(kept) > maxFields {
		return fmt.Errorf("the request has over %d further fields, which is the limit", maxFields)
	}
	if len(kept) > 0 {
		slices.SortFunc(kept, func(a, b field) int { return strings.Compare(a.name, b.name) })
		it.Extra = kept.encode()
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
