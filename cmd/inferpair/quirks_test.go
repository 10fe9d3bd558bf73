package main

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/engine"
)

// These tests put the quirks of other servers, as their source has them, in front of the reference engine.

type object = map[string]any

// front answers some routes with fixed JSON, and hands a POST to any other to answer.
func front(t *testing.T, routes map[string]string, answer func(route string, body object) (int, []byte)) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body object
		text, _ := io.ReadAll(r.Body) // a body that is cut does not parse
		if fixed, found := routes[r.URL.Path]; found {
			fmt.Fprint(w, fixed)
		} else if json.Unmarshal(text, &body) != nil {
			http.NotFound(w, r)
		} else {
			status, answered := answer(r.URL.Path, body)
			w.WriteHeader(status)
			_, _ = w.Write(answered) // the client may have hung up
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// forward sends a body on without the model's name, which the engine would not know.
func forward(url string, body object) (status int, answer []byte) {
	delete(body, "model")
	encoded, _ := json.Marshal(body) // it was parsed from JSON
	response, err := http.Post(url, "application/json", bytes.NewReader(encoded))
	if err != nil {
		return http.StatusBadGateway, nil
	}
	defer response.Body.Close()
	answer, _ = io.ReadAll(response.Body) // an answer that is cut fails where it is parsed
	return response.StatusCode, answer
}

// briefly is a workload that is just large enough for a verdict on the numerics.
var briefly = with(noSpeed, "--concurrency", "1", "--runs", "2", "--warmup", "0", "--max-tokens", "16", "--count", "24",
	noSensors)

// sglangWithAdapter serves the base model "qwen:7b" and the adapter "sql". It reads their names as
// entrypoints/openai/serving_base.py of SGLang 1.0.1 does.
func sglangWithAdapter(t *testing.T, owner string, adapter engine.Config) string {
	const served = "qwen:7b"
	weights := map[string]string{"": fakeSGLang{}.start(t), "sql": fakeSGLang{Config: adapter}.start(t)}
	listing := fmt.Sprintf(`{"data":[{"id":%[1]q,"root":%[1]q,"owned_by":%[2]q,"max_model_len":1024},`+
		`{"id":"sql","root":"/sql","parent":%[1]q,"owned_by":%[2]q,"max_model_len":null}]}`, served, owner)
	return front(t, map[string]string{"/v1/models": listing}, func(route string, body object) (int, []byte) {
		chosen, _ := body["lora_path"].(string)
		if model, _ := body["model"].(string); route != "/generate" && model != served {
			if _, named, found := strings.Cut(strings.TrimPrefix(model, served), ":"); found {
				chosen = named
			}
		}
		if weights[chosen] == "" {
			return http.StatusBadRequest, []byte(`{"error":"Got LoRA adapter that has never been loaded"}`)
		}
		delete(body, "return_tokens_as_token_ids") // or it would be taken for vLLM
		return forward(weights[chosen]+route, body)
	})
}

func TestAFaultyAdapterOnSGLangFailsUnderEveryName(t *testing.T) {
	long(t)
	right := engine.Config{Patch: "logit-scale", Patched: true, Size: 1}
	faulty := engine.Config{Patch: "attention-scale", Patched: true, Size: 1}
	stock, patched := sglangWithAdapter(t, "sglang", right), sglangWithAdapter(t, "sglang", faulty)
	both := func(flag, value string) []string {
		return []string{"--stock-" + flag, value, "--patched-" + flag, value}
	}
	for name, test := range map[string]struct {
		patched string
		flags   []string
		want    result.Status
	}{
		"as it is listed": {patched, both("model", "sql"), result.Fail},
		"after its base":  {patched, both("model", "qwen:7b:sql"), result.Fail},
		"in the body":     {patched, with(both("model", "qwen:7b"), both("extra-body", `{"model":"sql"}`)), result.Fail},
		"a right adapter": {sglangWithAdapter(t, "sglang", right), both("model", "sql"), result.Pass},
		"the base alone":  {patched, both("model", "qwen:7b"), result.Pass},
	} {
		dir := t.TempDir()
		report := parseReport(t, string(reportOf(t, with("run", "--stock", stock, "--patched", test.patched, "--out",
			dir, "--format", "json", "--prompt-tokens", "24", briefly, "--runs", "1", "--count", "16",
			"--max-tokens", "6", "--top-logprobs", "5", "--rounding-probe=false", noStage, test.flags)...)))
		if report.Verdict.Status != test.want {
			t.Errorf("%s: %s: %q", name, report.Verdict.Status, report.Verdict.Reasons)
		}
		if server := opened(t, dir, "patched").Server; !server.Supports.NativeTokenIDs ||
			!server.Supports.PromptScoring || server.ContextLimit != 1024 {
			t.Errorf("%s: /generate or the context limit was lost: %+v", name, server)
		}
	}
	refused(t, `has no model "qwen:7b:law"`, "probe", "--url", stock, "--model", "qwen:7b:law")

	hidden := sglangWithAdapter(t, "gateway", right)
	refused(t, "the adapter would go untested", "probe", "--url", hidden, "--model", "sql")
	invoke(t, exitPass, "probe", "--url", hidden, "--model", "sql", "--dialect", "sglang")
	invoke(t, exitPass, "probe", "--url", hidden, "--model", "sql", "--extra-body", `{"lora_path":"sql"}`)
}

// llamaLike says that it is llama.cpp, and answers chats.
type llamaLike struct {
	engine.Config
	// divisor is what it divides all probabilities by, given how much of them the alternatives hold.
	divisor func(listed float64) float64
	// dropsEnd removes end-of-sequence from the logits under ignore_eos. The third best token stands in for it.
	dropsEnd bool
}

func tailTwice(listed float64) float64 { return 2 - listed }

var listedEntries = regexp.MustCompile(`"logprobs":\{"content":(\[.*\]\}\])\}`)

func (l llamaLike) start(t *testing.T) string {
	l.Gather = -1
	url := startEngine(t, l.Config)
	routes := map[string]string{"/v1/models": `{"data":[{"id":"m","owned_by":"llamacpp"}]}`}
	return front(t, routes, func(route string, body object) (int, []byte) {
		if route != "/v1/chat/completions" {
			return http.StatusNotFound, nil
		}
		k, _ := body["top_logprobs"].(float64)
		drops := l.dropsEnd && body["ignore_eos"] == true && k > 2
		if drops {
			body["top_logprobs"] = k + 1
		}
		status, answer := forward(url+route, body)
		return status, listedEntries.ReplaceAllFunc(answer, func(found []byte) []byte {
			var entries []chatEntry
			if err := json.Unmarshal(listedEntries.FindSubmatch(found)[1], &entries); err != nil {
				t.Error(err)
			}
			for i := range entries {
				l.distort(&entries[i], drops)
			}
			encoded, _ := json.Marshal(entries) // the logprobs are finite
			return fmt.Appendf(nil, `"logprobs":{"content":%s}`, encoded)
		})
	})
}

func (l llamaLike) distort(entry *chatEntry, dropsEnd bool) {
	divide := func(divisor float64) {
		entry.Logprob -= math.Log(divisor)
		for i := range entry.Top {
			entry.Top[i].Logprob -= math.Log(divisor)
		}
	}
	if dropsEnd {
		divide(1 - math.Exp(entry.Top[2].Logprob))
		entry.Top = slices.Delete(entry.Top, 2, 3)
	}
	if l.divisor != nil {
		listed := 0.0
		for _, alternative := range entry.Top {
			listed += math.Exp(alternative.Logprob)
		}
		divide(l.divisor(listed))
	}
}

func TestEqualLogitsPassHoweverIkLlamaReportsThem(t *testing.T) {
	long(t)
	mainline, fault := llamaLike{}, engine.Config{Patch: "logit-scale", Patched: true, Size: 1}
	ik := llamaLike{divisor: tailTwice, dropsEnd: true}
	for name, test := range map[string]struct {
		stock, patched llamaLike
		want           int
		saying         string
	}{
		"the tail twice":     {mainline, llamaLike{divisor: tailTwice}, exitPass, "counts the unlisted tokens twice"},
		"the end dropped":    {mainline, llamaLike{dropsEnd: true}, exitPass, "not held to a fixed length"},
		"both, and as stock": {ik, mainline, exitPass, "counts the unlisted tokens twice"},
		"with other logits":  {mainline, llamaLike{fault, tailTwice, true}, exitFail, "FAIL"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, _ := invoke(t, test.want, "run", "--stock", test.stock.start(t), "--patched", test.patched.start(t),
				"--out", t.TempDir(), "--prompt-tokens", "24", briefly,
				fmt.Sprint("--behaviour=", name == "the tail twice"))
			wantText(t, stdout, test.saying)
		})
	}
}

func TestLogprobsThatCannotBeRestoredAreComparedOnlyWithTheirLike(t *testing.T) {
	long(t)
	amongListed := llamaLike{divisor: func(listed float64) float64 { return listed }}
	flags := with("--prompt-tokens", "24", briefly, noStage)
	refused(t, "equal logits would look different", "run", "--stock", llamaLike{}.start(t), "--patched",
		amongListed.start(t), "--out", t.TempDir(), flags)
	stdout, _ := invoke(t, exitPass, "run", "--stock", amongListed.start(t), "--patched", amongListed.start(t), "--out",
		t.TempDir(), flags)
	wantText(t, stdout, "only with those of a server that does the same")
	refused(t, "equal logits would look different", "compare", stageAt(t, llamaLike{}.start(t), noStage),
		stageAt(t, amongListed.start(t), noStage))
}

var promptCount = regexp.MustCompile(`"prompt_tokens":\d+`)

// cutting has a context of 256 tokens, of a word each. Like Ollama from 0.30.11, it drops early turns until a chat
// fits, and cuts a last turn that is too long to half of the context.
func cutting(t *testing.T, asOllama bool) string {
	const context = 256
	url, routes := startEngine(t, engine.Config{Gather: -1}), map[string]string{"/v1/models": `{"data":[{"id":"m"}]}`}
	if asOllama {
		routes["/api/version"] = `{"version":"0.30.11"}`
		routes["/api/ps"] = fmt.Sprintf(`{"models":[{"name":"m","context_length":%d}]}`, context)
	}
	return front(t, routes, func(route string, body object) (int, []byte) {
		turns, isChat := body["messages"].([]any)
		if !isChat || route != "/v1/chat/completions" {
			return http.StatusNotFound, nil
		}
		var words []string
		for _, turn := range slices.Backward(turns) {
			own := strings.Fields(fmt.Sprint(turn.(object)["content"]))
			if len(words) > 0 && len(own)+len(words) >= context {
				break
			}
			words = append(own, words...)
		}
		if len(words) >= context {
			words = words[len(words)-context/2:]
		}
		delete(body, "return_tokens_as_token_ids")
		body["messages"] = []object{{"role": "user", "content": strings.Join(words, " ")}}
		status, answer := forward(url+route, body)
		return status, promptCount.ReplaceAll(answer, fmt.Appendf(nil, `"prompt_tokens":%d`, len(words)))
	})
}

func TestAPromptThatTheServerCutsIsRefused(t *testing.T) {
	long(t)
	const cut = "the server cuts it without an error"
	words := func(count int) string { return strings.Repeat("a ", count) }
	for name, test := range map[string]struct {
		asOllama        bool
		request, saying string
	}{
		"to half of the context": {true, fmt.Sprintf(`"prompt":%q`, words(300)), cut},
		"by its early turns": {true, fmt.Sprintf(`"messages":[{"role":"user","content":%q},`+
			`{"role":"assistant","content":%[1]q},{"role":"user","content":"Why?"}]`, words(150)), cut},
		"while it answers":     {true, fmt.Sprintf(`"prompt":%q`, words(250)), "has 250 prompt tokens and asks for 16"},
		"on an unknown server": {false, fmt.Sprintf(`"prompt":%q`, words(300)), cut},
		"a long one that fits": {true, fmt.Sprintf(`"prompt":%q`, words(230)), ""},
	} {
		t.Run(name, func(t *testing.T) {
			requests := fmt.Sprintf(`{"id":"long",%s}`+"\n", test.request)
			for i := range 23 {
				// These have more bytes than the long one and fewer tokens, or they are short.
				requests += fmt.Sprintf(`{"prompt":"%d %s"}`+"\n", i,
					strings.Repeat("the ", map[bool]int{true: 170, false: 9}[test.asOllama && i < 6]))
			}
			command := with("run", "--stock", cutting(t, test.asOllama), "--patched", cutting(t, test.asOllama),
				"--out", t.TempDir(), "--requests", writeFile(t, "own.jsonl", requests), briefly, noStage)
			if test.saying == "" {
				invoke(t, exitPass, command)
			} else {
				refused(t, test.saying, command)
			}
		})
	}
}

func TestWhatAServerRefusesIsFoundBeforeAnyRun(t *testing.T) {
	engineURL := startEngine(t, engine.Config{})
	// refusing turns down the requests that match, as that owner's server does.
	refusing := func(owner string, matches func(body object) bool) []string {
		routes := map[string]string{"/v1/models": `{"data":[{"id":"m","owned_by":"` + owner + `"}]}`}
		if owner == "library" {
			routes["/api/version"] = `{"version":"0.40.4"}`
		}
		url := front(t, routes, func(route string, body object) (int, []byte) {
			if matches(body) {
				return http.StatusBadRequest, []byte(`{"error":"logprobs or another field is not supported"}`)
			}
			return forward(engineURL+route, body)
		})
		return []string{"capture", "--url", url, "--out", t.TempDir()}
	}
	refused(t, "--logprobs-mode raw_logprobs",
		refusing("lmdeploy", func(body object) bool { return body["logprobs"] != nil }))
	tools := writeFile(t, "tools.jsonl", `{"messages":[{"role":"user","content":"a"}],`+
		`"tools":[{"type":"function","function":{"name":"f"}}]}`)
	refused(t, "no logprobs for a request with tools", with(refusing("library", func(body object) bool {
		return body["logprobs"] != nil && body["tools"] != nil
	}), "--requests", tools))
}

func TestTextGoesToTheRouteThatTakesASalt(t *testing.T) {
	engineURL, dir := startEngine(t, engine.Config{}), t.TempDir()
	routes := map[string]string{"/v1/models": `{"data":[{"id":"m","owned_by":"tensorrt_llm"}]}`}
	url := front(t, routes, func(route string, body object) (int, []byte) {
		if body["cache_salt"] != nil && body["messages"] == nil {
			return http.StatusBadRequest, nil
		}
		return forward(engineURL+route, body)
	})
	invoke(t, exitPass, "capture", "--url", url, "--out", dir, "--count", "2", "--max-tokens", "2", "--runs", "1",
		"--concurrency", "1", "--extra-phases=false", noStage, noSensors)
	if stored, err := record.Open(dir); err != nil || stored.Workload.API != record.Chat {
		t.Errorf("got %+v, %v", stored, err)
	}
}
