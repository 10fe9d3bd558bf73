package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/engine"
)

// fakeSGLang serves an engine as SGLang 1.0.1 would. Its limits follow managers/utils.py and tokenizer_manager.py, and
// its chat stream follows entrypoints/openai/serving_chat.py.
type fakeSGLang struct {
	engine.Config
	context, cache int  // in tokens; the cache is as large as the context by default
	hidesInfo      bool // it is behind a gateway without /server_info
	// These choose tokens of a streamed chat by their text.
	isControl     func(string) bool // they add no text, so their steps get no event
	losesLogprobs func(string) bool // a fault: their text comes without logprobs
	swallows      func(string) bool // a fault: they get no event although they have text

	t      *testing.T
	engine string
}

// sglangRequest has the fields of /generate and of the OpenAI routes.
type sglangRequest struct {
	Prompt    json.RawMessage `json:"prompt,omitempty"`
	Messages  json.RawMessage `json:"messages,omitempty"`
	MaxTokens int             `json:"max_tokens"`
	Stream    bool            `json:"stream"`
	Salt      string          `json:"cache_salt"`

	InputIDs []int32 `json:"input_ids"`
	Top      int     `json:"top_logprobs_num"`
	Sampling struct {
		Tokens    int  `json:"max_new_tokens"`
		IgnoreEOS bool `json:"ignore_eos"`
	} `json:"sampling_params"`
}

func (s fakeSGLang) start(t *testing.T) string {
	s.t, s.engine, s.context = t, startEngine(t, s.Config), cmp.Or(s.context, 1024)
	s.cache = cmp.Or(s.cache, s.context)
	address, _ := url.Parse(s.engine)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // the client has hung up
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var request sglangRequest
		_ = json.Unmarshal(body, &request) // the engine refuses what is malformed
		switch route := r.URL.Path; {
		case route == "/v1/models":
			fmt.Fprintf(w, `{"data":[{"id":"inferpair-reference","owned_by":"sglang","max_model_len":%d}]}`, s.context)
		case route == "/server_info" && !s.hidesInfo:
			fmt.Fprintf(w, `{"max_total_num_tokens":%d,"page_size":1,"max_req_len":%d,"max_req_input_len":%d}`,
				s.cache, s.longestRequest(), s.longestPrompt())
		case (route == "/generate" || strings.HasSuffix(route, "completions")) && s.refuses(w, route, request):
		case route == "/generate":
			s.generate(w, request)
		case route == "/v1/chat/completions" && request.Stream && s.isControl != nil:
			s.streamChat(w, body)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (s fakeSGLang) longestRequest() int { return min(s.context, s.cache) }
func (s fakeSGLang) longestPrompt() int  { return s.longestRequest() - 6 }

func (s fakeSGLang) ask(route string, body []byte) []byte {
	response, err := http.Post(s.engine+route, "application/json", bytes.NewReader(body))
	if err != nil {
		s.t.Error(err)
		return nil
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // an answer that is cut fails where it is parsed
	return answer
}

func (s fakeSGLang) refuses(w http.ResponseWriter, route string, request sglangRequest) bool {
	prompt := struct{ Count int }{len(request.InputIDs)}
	if route != "/generate" {
		body, _ := json.Marshal(request)
		_ = json.Unmarshal(s.ask("/tokenize", body), &prompt)
	}
	var message string
	switch total := prompt.Count + request.MaxTokens + request.Sampling.Tokens; {
	case prompt.Count > s.longestPrompt():
		message = "Input length exceeds the maximum allowed length. This model's maximum context length is shorter."
	case total > s.longestRequest():
		message = "Requested token count exceeds the model's maximum context length."
	default:
		return false
	}
	if refusal := fmt.Sprintf(`{"error":{"message":%q,"code":400}}`, message); route == "/generate" && request.Stream {
		fmt.Fprintf(w, "data: %s\n\ndata: [DONE]\n\n", refusal)
	} else {
		http.Error(w, refusal, http.StatusBadRequest)
	}
	return true
}

// generate is the only route that names tokens by id. Streamed, it decodes; otherwise it scores the prompt.
func (s fakeSGLang) generate(w http.ResponseWriter, request sglangRequest) {
	ids, _ := json.Marshal(request.InputIDs)
	asked := map[bool]string{true: "logprobs", false: "prompt_logprobs"}[request.Stream]
	answer := s.ask("/v1/completions", fmt.Appendf(nil, `{"prompt":%s,"max_tokens":%d,"ignore_eos":%t,%q:%d,`+
		`"cache_salt":%q,"temperature":0,"return_tokens_as_token_ids":true}`,
		ids, request.Sampling.Tokens, request.Sampling.IgnoreEOS, asked, request.Top, request.Salt))
	var whole struct {
		Choices [1]struct {
			Finish   string                                 `json:"finish_reason"`
			Prompt   []map[string]struct{ Logprob float64 } `json:"prompt_logprobs"`
			Logprobs struct {
				Tokens []string
				Top    []map[string]float64 `json:"top_logprobs"`
			}
		}
	}
	_ = json.Unmarshal(answer, &whole)
	var chosen, tops []string
	add := func(name string, listed map[string]float64) {
		triple := func(name string) string {
			return fmt.Sprintf("[%g,%s,%q]", listed[name], strings.TrimPrefix(name, "token_id:"), name)
		}
		var top []string
		for other := range listed {
			top = append(top, triple(other))
		}
		slices.Sort(top)
		chosen, tops = append(chosen, triple(name)), append(tops, "["+strings.Join(top, ",")+"]")
	}
	lists := func(of string) string {
		return fmt.Sprintf(`"%[1]s_token_logprobs":[%s],"%[1]s_top_logprobs":[%[3]s]`,
			of, strings.Join(chosen, ","), strings.Join(tops, ","))
	}
	choice := whole.Choices[0]
	if !request.Stream {
		for i, scores := range choice.Prompt {
			listed := map[string]float64{}
			for id, score := range scores {
				listed[id] = score.Logprob
			}
			add(strconv.Itoa(int(request.InputIDs[i])), listed)
		}
		fmt.Fprintf(w, `{"meta_info":{%s}}`, lists("input"))
		return
	}
	for i, name := range choice.Logprobs.Tokens {
		finish := "null"
		if add(name, choice.Logprobs.Top[i]); i == len(choice.Logprobs.Tokens)-1 {
			finish = fmt.Sprintf(`{"type":%q}`, choice.Finish)
		}
		fmt.Fprintf(w, `data: {"meta_info":{"prompt_tokens":%d,"completion_tokens":%d,"finish_reason":%s,%s}}`+"\n\n",
			len(request.InputIDs), i+1, finish, lists("output"))
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

type chatEntry struct {
	Token   string      `json:"token"`
	Logprob float64     `json:"logprob"`
	Top     []chatEntry `json:"top_logprobs,omitempty"`
}

// streamChat sends an event, with a running count, for each step that has text.
func (s fakeSGLang) streamChat(w http.ResponseWriter, body []byte) {
	var whole struct {
		Usage   json.RawMessage
		Choices [1]struct {
			Finish   string `json:"finish_reason"`
			Logprobs struct{ Content []chatEntry }
		}
	}
	body = bytes.Replace(body, []byte(`"stream":true`), []byte(`"stream":false,"logprobs":true`), 1)
	_ = json.Unmarshal(s.ask("/v1/chat/completions", body), &whole)
	for i, entry := range whole.Choices[0].Logprobs.Content {
		if entry.Token == "" || s.isControl(entry.Token) || s.swallows != nil && s.swallows(entry.Token) {
			continue
		}
		for j, rival := range entry.Top {
			if s.isControl(rival.Token) {
				entry.Top[j].Token = fmt.Sprintf("<|%x|>", rival.Token)
			}
		}
		entries, _ := json.Marshal([]chatEntry{entry})
		if s.losesLogprobs != nil && s.losesLogprobs(entry.Token) {
			entries = []byte("null")
		}
		fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":%q},"logprobs":{"content":%s}}],`+
			`"usage":{"completion_tokens":%d}}`+"\n\n", entry.Token, entries, i+1)
	}
	fmt.Fprintf(w, `data: {"choices":[{"delta":{},"finish_reason":%q}],"usage":%s}`+"\n\ndata: [DONE]\n\n",
		whole.Choices[0].Finish, whole.Usage)
}

func TestSGLangIsFollowedThroughItsOwnRoute(t *testing.T) {
	long(t)
	for patch, want := range map[string]int{"bf16-cache": exitPass, "decode-position": exitFail} {
		config := engine.Config{Patch: patch, Patched: true, Size: 1, Quantised: true}
		if want == exitFail {
			config.Size = 0.3
		}
		stock := fakeSGLang{Config: engine.Config{Patch: patch, Quantised: true}}.start(t)
		stdout, _ := invoke(t, want, "run", noSpeed, "--stock", stock, "--patched", fakeSGLang{Config: config}.start(t),
			"--out", t.TempDir(), enough, fmt.Sprint("--behaviour=", want == exitPass))
		comparison := parseReport(t, stdout).Comparisons["1"]
		if views := comparison.Evidence.Views; len(views) < 2 || views[1].Coverage < 0.99 ||
			comparison.RoundingNoise == nil || want == exitPass && comparison.SystematicKL == nil {
			t.Errorf("%s: %+v", patch, comparison)
		}
	}
}

// briefThorough has the thorough suite's cold prompts, among which are its longest.
var briefThorough = with("--suite", "thorough", "--extra-phases=false", "--max-tokens", "8", "--concurrency", "1",
	"--count", "32", "--runs", "1", "--warmup", "0", "--rounding-probe=false", noStage, noSensors)

// extents are the longest prompt of a capture's workload, and the longest context that a view reached.
func extents(t *testing.T, capture *record.Capture, view record.View) (prompt, context int) {
	t.Helper()
	err := capture.EachResponse(capture.Pass(record.PassKey{View: view, Phase: "thorough", Level: 1, Run: 1}),
		func(r *record.Response) error {
			prompt, context = max(prompt, *r.PromptTokens), max(context, *r.PromptTokens+len(r.IDs))
			return nil
		})
	if err != nil {
		t.Fatal(err)
	}
	return prompt, context
}

func TestTheThoroughSuiteKeepsWithinSGLangsLimits(t *testing.T) {
	long(t)
	for name, test := range map[string]struct {
		stock, patched fakeSGLang
		prompt, scored int
	}{
		"the prompts stay as they were": {fakeSGLang{context: 160}, fakeSGLang{context: 160}, 149, 154},
		"a small cache on one side":     {fakeSGLang{context: 256, cache: 140}, fakeSGLang{context: 256}, 129, 134},
		"the limit is not stated": {
			fakeSGLang{context: 160, hidesInfo: true}, fakeSGLang{context: 160, hidesInfo: true}, 149, 153,
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			passesWhereLoaded(t, "run", "--stock", test.stock.start(t), "--patched", test.patched.start(t), "--out",
				dir,
				briefThorough)
			if prompt, scored := extents(t, opened(t, dir, "patched"), record.Scored); prompt != test.prompt ||
				scored != test.scored {
				t.Errorf("the longest prompt has %d tokens, and the longest that was scored %d", prompt, scored)
			}
		})
	}
}

func TestAFlipPastTheLongestPromptEndsFollowingWithoutAFault(t *testing.T) {
	long(t)
	for _, hidesInfo := range []bool{false, true} {
		// Only the first 3 of an answer's 8 tokens fit in a prompt, and this fault flips many of the others.
		stock := fakeSGLang{Config: engine.Config{Patch: "attention-scale"}, context: 32, hidesInfo: hidesInfo}
		patched, dir := stock, t.TempDir()
		patched.Patched, patched.Size = true, 2
		invoke(t, exitFail, "run", noSpeed, "--stock", stock.start(t), "--patched", patched.start(t), "--out", dir,
			noStage,
			"--prompt-tokens", "23", "--max-tokens", "8", "--count", "20", "--concurrency", "1", "--runs", "1",
			"--prompt-scoring=false")
		capture, shortest := opened(t, dir, "patched"), math.MaxInt
		followed := capture.Pass(record.PassKey{View: record.Followed, Phase: "synthetic", Level: 1, Run: 1})
		err := capture.EachResponse(followed, func(r *record.Response) error {
			if shortest = min(shortest, r.Aligned); r.Error != nil {
				return r.Error
			}
			return nil
		})
		if err != nil || shortest < 4 || shortest == 8 {
			t.Errorf("the shortest answer was followed for %d tokens: %v", shortest, err)
		}
		wantText(t, strings.Join(capture.Notes, " "), "the last tokens of the longest answers were not scored")
	}
}

func TestAPromptOverSGLangsLimitIsFoundBeforeAnyRun(t *testing.T) {
	dir := t.TempDir()
	refused(t, "longest prompt of 58 tokens: it has 60", "run", "--stock", fakeSGLang{}.start(t), "--patched",
		fakeSGLang{context: 64}.start(t), "--out", dir, "--prompt-tokens", "8,60", "--max-tokens", "2")
	if runs, err := os.ReadDir(filepath.Join(dir, "stock", "runs")); len(runs) > 0 ||
		err != nil && !errors.Is(err, os.ErrNotExist) {
		t.Errorf("stock has been run: %v, %v", runs, err)
	}
}

func TestSGLangsChatMayOmitOnlyTokensWithoutText(t *testing.T) {
	long(t)
	having := func(letters string) func(string) bool {
		return func(token string) bool { return strings.ContainsAny(token, letters) }
	}
	stock := fakeSGLang{Config: engine.Config{Patch: "bf16-cache", Quantised: true}, isControl: having("ml")}
	for name, test := range map[string]struct {
		change func(*fakeSGLang)
		want   result.Status
	}{
		"harmless":      {func(s *fakeSGLang) { s.Patched, s.Size = true, 1 }, result.Pass},
		"lost logprobs": {func(s *fakeSGLang) { s.losesLogprobs = having("d") }, result.Inconclusive},
		"lost steps":    {func(s *fakeSGLang) { s.swallows = having("d") }, result.Inconclusive},
	} {
		t.Run(name, func(t *testing.T) {
			patched := stock
			test.change(&patched)
			var out, log bytes.Buffer
			run(t.Context(), with("run", noSpeed, "--stock", stock.start(t), "--patched", patched.start(t), "--out",
				t.TempDir(), enough, "--api", "chat"), &out, &log)
			if verdict := parseReport(t, out.String()).Verdict; verdict.Status != test.want {
				t.Errorf("%s: %q\n%s", verdict.Status, verdict.Reasons, &log)
			}
		})
	}
}
