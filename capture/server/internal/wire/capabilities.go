package wire

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	commonTopLimit = 20 // of vLLM, Ollama and OpenAI
	tgiTopLimit    = 5

	probePrompt = "The capital of France is"
	probeTokens = 4
	// endingPrompt gets an instruction-tuned model to stop within endingTokens.
	endingPrompt = "Reply with the word OK and nothing else."
	endingTokens = 16
)

func probeCall(api record.API, prompt string, maxTokens int) Call {
	request := record.Request{ID: "probe", Prompt: prompt, MaxTokens: maxTokens}
	return Call{API: api, Request: request, CacheSalt: rand.Text()}
}

// try sends a probe. It returns an error only for a failure that says nothing about what was asked:
// a capability must not go missing because the server was busy or went away.
func (c *Client) try(ctx context.Context, call Call) (record.Response, error) {
	r, _ := c.Stream(ctx, call, nil)
	if r.Error == nil {
		return r, nil
	}
	switch status := r.Error.Status; r.Error.Kind {
	case record.FailureAuth:
		// Once the key has been taken, this is a route that is turned off, as vLLM's for forcing is by default.
		if !c.server.Supports.Completions && !c.server.Supports.Chat {
			return r, r.Error
		}
	case record.FailureConnect, record.FailureTimeout, record.FailureClient:
		return r, r.Error
	case record.FailureHTTP:
		if status == http.StatusTooManyRequests || status >= http.StatusBadGateway {
			return r, r.Error
		}
	case record.FailureServer, record.FailureCut, record.FailureProtocol:
		if len(r.ArrivalsUS) > 0 { // it took the request; how it then fails is for the capture to record
			r.Error = nil
		}
	case record.FailureContext:
	}
	return r, nil
}

// probeAPIs tries both routes, and returns the server's count of probePrompt's tokens if it gave one.
func (c *Client) probeAPIs(ctx context.Context, top int) (*int, error) {
	text, err := c.probeAPI(ctx, record.Completions, top)
	if err != nil {
		return nil, err
	}
	chat, err := c.probeAPI(ctx, record.Chat, top)
	switch {
	case err != nil:
		return nil, err
	case text.Error != nil && chat.Error != nil && text.Error.Status == http.StatusNotFound:
		return nil, chat.Error
	case text.Error != nil && chat.Error != nil:
		return nil, text.Error
	}
	supports := &c.server.Supports
	supports.Completions, supports.CompletionsLogprobs = text.Error == nil, mostAlternatives(text)
	supports.Chat, supports.ChatLogprobs = chat.Error == nil, mostAlternatives(chat)
	ids := slices.Concat(text.IDs, chat.IDs)
	supports.TokenIDs = len(ids) > 0 && slices.Min(ids) >= 0
	return text.PromptTokens, nil
}

// probeAPI asks for fewer alternatives until the server accepts.
func (c *Client) probeAPI(ctx context.Context, api record.API, top int) (r record.Response, err error) {
	for _, k := range slices.Compact([]int{top, min(top, commonTopLimit), min(top, tgiTopLimit), min(top, 1), 0}) {
		call := probeCall(api, probePrompt, probeTokens)
		call.TopLogprobs = k
		if r, err = c.try(ctx, call); err != nil || r.Error == nil || r.Error.Status == http.StatusNotFound {
			break
		}
	}
	// The filters leave a greedy request one token, which is then certain whatever the model computed.
	if c.dialect.mayFilter && !slices.ContainsFunc(r.Logprobs, func(logprob float32) bool { return logprob != 0 }) {
		r.Tokens = record.Tokens{}
	}
	return r, err
}

func mostAlternatives(r record.Response) int {
	if len(r.TopCounts) == 0 {
		return 0
	}
	return int(slices.Max(r.TopCounts))
}

func (c *Client) probeFeatures(ctx context.Context, promptTokens *int) (err error) {
	supports := &c.server.Supports
	if err := c.probeLogprobs(ctx); err != nil {
		return err
	}
	if supports.Completions {
		if err := c.probeTokenIDs(ctx, promptTokens); err != nil {
			return err
		}
	}
	if supports.IgnoreEOS, err = c.probeIgnoreEOS(ctx); err != nil {
		return err
	}
	if supports.IgnoreEOSEditsLogits, err = c.probeEndEdit(ctx); err != nil {
		return err
	}
	api := record.Completions
	if !supports.Completions {
		api = record.Chat
	}
	if supports.CacheControl, err = c.probeCacheControl(ctx, api); err != nil {
		return err
	}
	if c.dialect.saltsChat && !supports.CacheControl && (c.continued == nil || c.continued.Supports.ChatCacheControl) {
		if supports.ChatCacheControl, err = c.probeCacheControl(ctx, record.Chat); err != nil {
			return err
		}
	}
	if supports.Chat && !c.dialect.tellsOfImages {
		if supports.Images, err = c.probeImages(ctx); err != nil {
			return err
		}
	}
	families, _ := c.metrics(ctx) // a server without metrics refuses
	supports.Metrics = len(families) > 0
	return nil
}

func (c *Client) probeTokenIDs(ctx context.Context, promptTokens *int) error {
	supports := &c.server.Supports
	call := probeCall(record.Completions, probePrompt, 1)
	ids, err := c.Tokenize(ctx, call)
	supports.Tokenize = err == nil && (promptTokens == nil || *promptTokens == len(ids))
	if err != nil {
		ids = []int32{100, 101, 102} // any will do to see whether it takes ids
	}
	call.Request.Prompt, call.Request.PromptIDs = "", ids
	r, err := c.try(ctx, call)
	if r.Error.Refused() && c.dialect.idsRoute != "" && (c.continued == nil || c.continued.Supports.TokenIDPrompts) {
		supports.IDsOnOwnRoute = true
		r, err = c.try(ctx, call)
		supports.IDsOnOwnRoute = r.Error == nil
	}
	supports.TokenIDPrompts = r.Error == nil && r.PromptTokens != nil && *r.PromptTokens == len(ids)
	if supports.TokenIDPrompts && supports.CompletionsLogprobs > 0 && len(ids) > 1 {
		call := Call{Request: record.Request{PromptIDs: ids}, TopLogprobs: supports.CompletionsLogprobs}
		call.CacheSalt = rand.Text()
		supports.PromptScoring = mostAlternatives(c.Score(ctx, call, 1)) > 0
	}
	switch {
	case err != nil || !supports.TokenIDPrompts || !supports.Tokenize || supports.CompletionsLogprobs == 0:
	case supports.TokenIDs:
		supports.ForcedDecoding, err = c.probeForcing(ctx, ids)
	default:
		supports.NativeTokenIDs, err = c.probeNativeIDs(ctx, ids)
	}
	return err
}

// probeIgnoreEOS gets the model to stop, and then asks it not to. If it never stops,
// all that can be seen is whether the server knows the field.
func (c *Client) probeIgnoreEOS(ctx context.Context) (bool, error) {
	if c.dialect.alwaysEnds {
		return false, nil
	}
	call := probeCall(record.Completions, endingPrompt, endingTokens)
	if c.server.Supports.Chat {
		call.API = record.Chat
	}
	free, err := c.try(ctx, call)
	if err != nil {
		return false, err
	}
	if call.FixedLength = true; free.Finish != "stop" {
		call.Request.MaxTokens = 1
	}
	forced, err := c.try(ctx, call)
	if err != nil || forced.Error != nil || forced.Finish == "stop" {
		return false, err
	}
	if _, listed := c.server.Settings["ignore_eos"]; listed || free.Finish == "stop" {
		return true, nil
	}
	return c.knowsField(ctx, call, "ignore_eos")
}

// probeCacheControl sends one cold prompt twice, and looks for a cache hit.
func (c *Client) probeCacheControl(ctx context.Context, api record.API) (bool, error) {
	if c.dialect.cacheField == "" {
		return false, nil
	}
	c.server.Supports.CacheControl = true // so that the field is sent
	defer func() { c.server.Supports.CacheControl = false }()
	const phrase = "one two three "
	repeats := min(50, cmp.Or(c.server.ContextLimit, 1024)/2/len(phrase)) // 150 tokens fill a cache block
	if c.dialect == llamaCpp {
		repeats = 1 // it caches by the token
	}
	var again record.Response
	for range 2 {
		var err error
		again, err = c.try(ctx, probeCall(api, strings.Repeat(phrase, repeats)+"four", 1))
		if err != nil || again.Error != nil {
			return false, err
		}
	}
	if again.CachedTokens != nil {
		return *again.CachedTokens == 0, nil
	}
	return c.knowsField(ctx, probeCall(api, probePrompt, 1), c.dialect.cacheField)
}

// knowsField gives a field a value of the wrong type, which only a server that reads the field refuses.
func (c *Client) knowsField(ctx context.Context, call Call, name string) (bool, error) {
	call.Request.Extra = fields{}.set(name, []int{}).encode()
	r, err := c.try(ctx, call)
	invalid := []int{http.StatusBadRequest, http.StatusUnprocessableEntity}
	return r.Error != nil && slices.Contains(invalid, r.Error.Status), err
}
