package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/fixtures/engine"
)

func TestForcedDecodingScoresEveryPositionAtItsTrueDepth(t *testing.T) {
	long(t)
	flipping := engine.Config{Patch: "attention-scale", Size: 2, TraceReplay: true}
	report, dir := runEngines(t, exitFail, flipping, "--concurrency", "1,2", "--follow-budget", "1")
	for level, comparison := range report.Comparisons {
		if view := comparison.Evidence.Views[1]; !view.Forced || view.Coverage != 1 || view.LongestDecode != 24 {
			t.Errorf("at concurrency %s: %+v", level, view)
		}
	}
	if !opened(t, dir, "patched").Schedule.OneScript ||
		slices.ContainsFunc(report.Findings, func(f gate.Finding) bool { return f.Kind == "not_greedy" }) {
		t.Errorf("the levels followed different tokens, or forced tokens were taken for chosen ones: %+v", report.Findings)
	}
	// Forcing may take other code than a free answer does, so the end of a long one is still scored again.
	report, _ = runEngines(t, exitFail, flipping, "--max-tokens", "64")
	if views := report.Comparisons["1"].Evidence.Views; len(views) != 3 || views[2].Name != record.Rescored {
		t.Errorf("views: %+v", views)
	}
	flipping.Size = 0
	runEngines(t, exitPass, flipping, "--concurrency", "1,2", "--tolerance", "exact")
}

func TestGarbageDeepInAnAnswerFailsAlthoughFollowingRestarts(t *testing.T) {
	long(t)
	// The rounding beneath flips a token every few dozen, so no request of following gets as deep as the fault.
	deep := engine.Config{Patch: "deep-decode", Parameter: 256, Size: 8, Beneath: "bf16-cache", Quantised: true}
	report, _ := runEngines(t, exitFail, deep, "--max-tokens", "384", "--count", "16", "--follow-budget", "64")
	views := report.Comparisons["1"].Evidence.Views
	if len(views) != 3 || views[1].LongestDecode >= 256 || views[2].Name != record.Rescored ||
		views[2].LongestDecode != 384 {
		t.Errorf("views: %+v", views)
	}
	if len(report.Findings) == 0 || report.Findings[0].Kind != "decode_depth" {
		t.Errorf("findings: %+v", report.Findings)
	}
	wantText(t, strings.Join(report.Verdict.NotCovered, " "),
		fmt.Sprintf("Past token %d, only the end", max(views[0].LongestDecode, views[1].LongestDecode)))
	deep.Size = 0
	runEngines(t, exitPass, deep, "--max-tokens", "96")
}

func TestTheLongestContextsAreComparedAlthoughFollowingRunsOut(t *testing.T) {
	long(t)
	// Such a fault is the same in a free answer and in its rescoring, so only stock can show it.
	late := engine.Config{Patch: "long-context", Parameter: 400, Size: 1, Beneath: "bf16-cache", Quantised: true}
	flags := []any{"--prompt-tokens", "16", "--max-tokens", "448", "--count", "16", "--follow-budget", "2",
		"--prompt-scoring=false"}
	report, _ := runEngines(t, exitFail, late, flags...)
	if views := report.Comparisons["1"].Evidence.Views; views[1].LongestContext < 450 || views[1].Coverage > 0.7 {
		t.Errorf("the followed view: %+v", views[1])
	}
}

func TestAStockWhosePrefillAndDecodeDisagreeDrawsOnlyAWarning(t *testing.T) {
	long(t)
	side := engine.Config{Patch: "decode-position", Patched: true, Size: 0.5, TraceReplay: true}
	stock := startEngine(t, side)
	side.Beneath = "online-softmax"
	stdout, _ := invoke(t, exitPass, "run", noSpeed, "--stock", stock, "--patched", startEngine(t, side), "--out", t.TempDir(),
		enough, "--max-tokens", "64")
	wantText(t, stdout, "own prefill and decode disagree")
}

// likeSGLang serves an engine as SGLang would: completions name tokens by text, and only /generate gives their ids.
func likeSGLang(t *testing.T, config engine.Config) string {
	target := startEngine(t, config)
	address, _ := url.Parse(target)
	mux := http.NewServeMux()
	mux.Handle("/", httputil.NewSingleHostReverseProxy(address))
	mux.HandleFunc("/v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"id":"inferpair-reference","owned_by":"sglang"}]}`)
	})
	mux.HandleFunc("/generate", func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			InputIDs []int32 `json:"input_ids"`
			Top      int     `json:"top_logprobs_num"`
			Stream   bool
			Sampling struct {
				Tokens    int  `json:"max_new_tokens"`
				IgnoreEOS bool `json:"ignore_eos"`
			} `json:"sampling_params"`
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil || !request.Stream {
			http.Error(w, "only streams are mocked", http.StatusBadRequest)
			return
		}
		body, _ := json.Marshal(map[string]any{
			"prompt": request.InputIDs, "max_tokens": request.Sampling.Tokens, "ignore_eos": request.Sampling.IgnoreEOS,
			"temperature": 0, "logprobs": request.Top, "return_tokens_as_token_ids": true,
			"cache_salt": r.RemoteAddr + fmt.Sprint(&request),
		})
		answer, err := http.Post(target+"/v1/completions", "application/json", bytes.NewReader(body))
		if err != nil {
			return
		}
		defer answer.Body.Close()
		var whole struct {
			Choices []struct {
				Logprobs struct {
					Tokens []string
					Top    []map[string]float64 `json:"top_logprobs"`
				}
			}
		}
		_ = json.NewDecoder(answer.Body).Decode(&whole)
		triple := func(name string, logprob float64) []any {
			id, _ := strconv.Atoi(strings.TrimPrefix(name, "token_id:"))
			return []any{logprob, id, name}
		}
		var chosen, tops []any
		for i, name := range whole.Choices[0].Logprobs.Tokens {
			listed, top, finish := whole.Choices[0].Logprobs.Top[i], []any{}, any(nil)
			for other, logprob := range listed {
				top = append(top, triple(other, logprob))
			}
			if chosen, tops = append(chosen, triple(name, listed[name])), append(tops, top); i == request.Sampling.Tokens-1 {
				finish = map[string]string{"type": "length"}
			}
			event, _ := json.Marshal(map[string]any{"meta_info": map[string]any{
				"prompt_tokens": len(request.InputIDs), "completion_tokens": i + 1, "finish_reason": finish,
				"output_token_logprobs": chosen, "output_top_logprobs": tops,
			}})
			fmt.Fprintf(w, "data: %s\n\n", event)
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestSGLangIsFollowedThroughItsOwnRoute(t *testing.T) {
	long(t)
	for patch, want := range map[string]int{"bf16-cache": exitPass, "decode-position": exitFail} {
		config := engine.Config{Patch: patch, Patched: true, Size: 1, Quantised: true}
		if want == exitFail {
			config.Size = 0.3
		}
		stock := likeSGLang(t, engine.Config{Patch: patch, Quantised: true})
		stdout, _ := invoke(t, want, "run", noSpeed, "--stock", stock, "--patched", likeSGLang(t, config), "--out", t.TempDir(),
			enough, fmt.Sprint("--behaviour=", want == exitPass))
		comparison := parseReport(t, stdout).Comparisons["1"]
		if views := comparison.Evidence.Views; len(views) != 2 || views[1].Coverage < 0.99 ||
			comparison.RoundingNoise == nil {
			t.Errorf("%s: %+v", patch, comparison)
		}
	}
}
