package main

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

// staged is little but the behaviour stage.
var staged = with("--count", "2", "--max-tokens", "2", "--concurrency", "1", "--runs", "1", "--warmup", "0",
	timedOnly, noSensors)

// stageOf captures an engine that does not wait to fill its batches.
func stageOf(t *testing.T, config engine.Config, flags ...any) string {
	t.Helper()
	config.Gather, config.Size = -1, 1
	return stageAt(t, startEngine(t, config), flags...)
}

func stageAt(t *testing.T, url string, flags ...any) string {
	t.Helper()
	dir := t.TempDir()
	invoke(t, exitPass, "capture", "--url", url, "--out", dir, staged, with(flags...))
	return dir
}

func kindsOf(findings []result.Finding) (kinds []string) {
	for _, finding := range findings {
		kinds = append(kinds, finding.Kind)
	}
	return kinds
}

func TestTheStageNamesEachFaultAndSparesAnotherRightSampler(t *testing.T) {
	long(t)
	stocks := map[engine.Config]string{}
	for _, patch := range engine.Patches() {
		if !patch.Behaviour {
			continue
		}
		// The experiments of one stock have the same server. A wider one is still at work when a stream is dropped.
		stock := engine.Config{Patch: cmp.Or(map[string]string{"dense": "sum-order"}[patch.Stock], patch.Name)}
		if patch.Name == "after-cancel" {
			stock.Width = 256
		}
		if stocks[stock] == "" {
			stocks[stock] = stageOf(t, stock)
		}
		patched := stageOf(t, engine.Config{Patch: patch.Name, Patched: true, Width: stock.Width})
		encoded := reportOf(t, "compare", noSpeed, stocks[stock], patched, "--format", "json")
		validReport(t, encoded)
		report := parseReport(t, string(encoded))
		want := map[bool]result.Status{true: result.Fail, false: result.Pass}[patch.Faulty]
		named := !patch.Faulty || slices.Contains(kindsOf(report.Findings), patch.Triggers[0])
		if verdict := report.Verdict; verdict.Status != want || verdict.Numerics != result.Identical || !named {
			t.Errorf("%s: %s with %s numerics, named %q: %q",
				patch.Name, verdict.Status, verdict.Numerics, kindsOf(report.Findings), verdict.Reasons)
		}
	}
}

// rewriting puts a proxy before an engine that replaces pairs of texts in its requests, and in its answers.
func rewriting(t *testing.T, inRequests, inAnswers []string) string {
	t.Helper()
	return rewritingFor(t, engine.Config{Patch: "sum-order"}, inRequests, inAnswers)
}

func rewritingFor(t *testing.T, config engine.Config, inRequests, inAnswers []string) string {
	t.Helper()
	config.Gather, config.Size = -1, 1
	address, _ := url.Parse(startEngine(t, config))
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(address)
			if r.In.Method == http.MethodPost {
				body, _ := io.ReadAll(r.In.Body)
				text := strings.NewReplacer(inRequests...).Replace(string(body))
				r.Out.Body, r.Out.ContentLength = io.NopCloser(strings.NewReader(text)), int64(len(text))
			}
		},
		ModifyResponse: func(r *http.Response) error {
			body, err := io.ReadAll(r.Body)
			r.Body = io.NopCloser(strings.NewReader(strings.NewReplacer(inAnswers...).Replace(string(body))))
			r.Header.Del("Content-Length")
			return err
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.URL
}

func TestTheStageOnFaultsOfAFrontEnd(t *testing.T) {
	long(t)
	stock := stageAt(t, rewriting(t, nil, nil))
	for name, test := range map[string]struct {
		requests, answers []string
		kind              string
	}{
		"calls without ids":       {nil, []string{`"id":"call-1",`, ""}, "tool_calls"},
		"other whole arguments":   {nil, []string{`{\"city\":\"a`, `{\"city\":\"b`}, "tool_calls"},
		"min_p left out":          {[]string{`"min_p":0.9`, `"min_p":0`}, nil, "sampler_filters"},
		"another template":        {[]string{`"role":"user"`, `"role":"human"`}, nil, "chat_route"},
		"tools left out":          {[]string{`"tools"`, `"unread"`}, nil, "tool_calls"},
		"spaces lost in chat":     {nil, []string{`"content":" `, `"content":"`}, "wrong_text"},
		"a call that just stops":  {nil, []string{`_reason":"tool_calls"`, `_reason":"stop"`}, "finish_reason"},
		"one seed for everything": {[]string{`"seed":`, `"seed":7,"unread":`}, nil, "sampler"},
		"stop strings refused":    {[]string{`"stop":[`, `"prompt":7,"messages":7,"stop":[`}, nil, "request_errors"},
	} {
		patched := stageAt(t, rewriting(t, test.requests, test.answers))
		report := parseReport(t, string(reportOf(t, "compare", noSpeed, stock, patched, "--format", "json")))
		if kinds := kindsOf(report.Findings); report.Verdict.Status != result.Fail || !slices.Contains(kinds, test.kind) {
			t.Errorf("%s is named %q", name, kinds)
		}
		if name == "spaces lost in chat" {
			shown, _ := invoke(t, exitFail, "compare", noSpeed, stock, patched)
			redacted, _ := invoke(t, exitFail, "compare", noSpeed, stock, patched, "--redact", "--format", "json")
			if !strings.Contains(shown, "harbour") || strings.Contains(redacted, "harbour") {
				t.Errorf("the prompt must be shown unless it is redacted:\n%s", shown)
			}
		}
	}
}

func TestWhatStockDoesWrongTooIsNotCovered(t *testing.T) {
	long(t)
	flawed := func() string {
		return stageAt(t, rewriting(t, []string{`"stop":`, `"unread":`, `"top_p":`, `"unused":`}, nil))
	}
	stock := flawed()
	stdout, _ := invoke(t, exitPass, "compare", noSpeed, stock, flawed())
	wantText(t, stdout, "stop strings (stock fails that too)", "stock's draws do not follow its logprobs there")
	invoke(t, exitPass, "compare", noSpeed, stock, stageAt(t, rewriting(t, nil, nil))) // a patch may mend it
}

func TestAFilterThatBothSidesIgnoreIsNoFaultAndHidesNone(t *testing.T) {
	long(t)
	// Under this seed the two samplers' numbers of stray draws are unusually far apart.
	capture := func(patched bool, replaced ...string) string {
		config := engine.Config{Patch: "gumbel-sampler", Patched: patched}
		return stageAt(t, rewritingFor(t, config, replaced, nil), "--seed", "50")
	}
	stdout, _ := invoke(t, exitPass, "compare", noSpeed, capture(false, `"min_p":`, `"unread":`),
		capture(true, `"min_p":`, `"unread":`))
	wantText(t, stdout, "min_p without logprobs (stock ignores it)")

	stdout, _ = invoke(t, exitFail, "compare", noSpeed, capture(false, `"top_k":`, `"unread":`),
		capture(true, `"top_k":`, `"unread":`, `"min_p":0.9`, `"min_p":0`))
	wantText(t, stdout, "leaves the greedy answer at temperature 2 with min_p 0.9")
}

func TestABaselineWithoutTheStageStillCompares(t *testing.T) {
	t.Parallel()
	baseline := stageOf(t, engine.Config{Patch: "never-ends"}, noStage)
	patched := stageOf(t, engine.Config{Patch: "never-ends", Patched: true}, "--baseline", baseline)
	if opened(t, patched).Behaviour != "" {
		t.Error("the stage ran with nothing to compare it with")
	}
	stdout, _ := invoke(t, exitPass, "compare", noSpeed, baseline, patched)
	wantText(t, stdout, "Stopping, sampling, tool calls and answers without logprobs were not checked")
}

const usersRequests = `
{"id":"tool","messages":[{"role":"user","content":"Rain?"}],"tools":[{"function":{"name":"forecast"}}]}
{"id":"json","prompt":"A bird:","response_format":{"type":"json_schema","json_schema":{"schema":` +
	`{"required":["a"],"properties":{"a":{"type":"boolean"}}}}}}
{"id":"stop","prompt":"It began","stop":["e"],"max_tokens":64}
{"id":"chat","system":"Be brief.","prompt":"Why?","ignore_eos":false,"max_tokens":12}
`

func TestUsersRequestsEndByThemselvesAndAreChecked(t *testing.T) {
	long(t)
	own := []string{"--requests", writeFile(t, "own.jsonl", usersRequests), "--count", "4", "--max-tokens", "40"}
	own = append(own, noStage)
	stock := stageOf(t, engine.Config{Patch: "reasoning-as-content"}, own)
	capture, finishes := opened(t, stock), map[string]string{}
	err := capture.EachResponse(&capture.Passes[0], func(r *record.Response) error {
		finishes[r.Request] = r.Finish
		return nil
	})
	if err != nil || finishes["tool"] != "tool_calls" || finishes["json"] != "stop" || finishes["stop"] != "stop" {
		t.Errorf("got %v, %v", finishes, err)
	}
	stdout, _ := invoke(t, exitPass, "show", stock)
	wantText(t, stdout, "time to first visible token", "reasoning tokens 4 ")

	dense := stageOf(t, engine.Config{Patch: "sum-order"}, own)
	for patch, saying := range map[string]string{
		"tools-as-content": "got the same tokens in other fields", "ignores-stop": "ran past a stop string",
		"ignores-schema": "under another grammar",
	} {
		patched := stageOf(t, engine.Config{Patch: patch, Patched: true}, own)
		encoded := string(reportOf(t, "compare", noSpeed, dense, patched, "--format", "json"))
		verdict := parseReport(t, encoded).Verdict
		if verdict.Status != result.Fail || !strings.Contains(strings.Join(verdict.Reasons, " "), saying) {
			t.Errorf("%s: %s: %q", patch, verdict.Status, verdict.Reasons)
		}
		if malformed := strings.Contains(encoded, "malformed_output"); malformed != (patch == "ignores-schema") {
			t.Errorf("%s: malformed output is reported: %t", patch, malformed)
		}
	}
	unparsed := stageOf(t, engine.Config{Patch: "reasoning-as-content", Patched: true}, own)
	stdout, _ = invoke(t, exitFail, "compare", noSpeed, stock, unparsed)
	wantText(t, stdout, "got the same tokens in other fields")
}

// The engine solves no task, so these expect what stock happens to say.
func TestTaskScoresGateAPatch(t *testing.T) {
	long(t)
	flags := []string{"--count", "40", "--max-tokens", "6", noStage}
	stockConfig := engine.Config{Patch: "attention-scale"}
	first := opened(t, stageOf(t, stockConfig, flags, "--prompt-tokens", "8"))
	requests, err := first.ReadRequests()
	said := map[string]string{}
	err = cmp.Or(err, first.EachResponse(&first.Passes[0], func(r *record.Response) error {
		said[r.Request] = r.Text
		return nil
	}))
	for i := range requests {
		category := []string{"even", "odd"}[i%2]
		requests[i].Task = &record.Task{Expected: said[requests[i].ID], Check: record.CheckExact, Category: category}
	}
	path := filepath.Join(t.TempDir(), "tasks.jsonl")
	file, createErr := os.Create(path)
	if err = cmp.Or(err, createErr, workload.Write(file, requests), file.Close()); err != nil {
		t.Fatal(err)
	}
	flags = append(flags, "--requests", path)
	stock, again := stageOf(t, stockConfig, flags), stageOf(t, stockConfig, flags)
	stdout, _ := invoke(t, exitPass, "compare", noSpeed, stock, again, "--max-accuracy-drop", "1")
	wantText(t, stdout, "Tasks: 100.0% → 100.0% of 40 right", "even 20")

	patched := stageOf(t, engine.Config{Patch: "attention-scale", Patched: true}, flags)
	stdout, _ = invoke(t, exitFail, "compare", noSpeed, stock, patched, "--tolerance", "100", "--format", "json")
	validReport(t, []byte(stdout))
	report := parseReport(t, stdout)
	tasks := report.Comparisons["1"].Tasks
	if tasks.Lost < 10 || tasks.Gained > 0 || len(tasks.Flipped) != tasks.Lost || len(tasks.Categories) != 2 ||
		tasks.PatchedPercent != 100*float64(40-tasks.Lost)/40 ||
		!strings.Contains(report.Verdict.Reasons[0], "a proven drop") {
		t.Errorf("got %+v: %q", tasks, report.Verdict.Reasons)
	}
	stdout, _ = invoke(t, exitFail, "compare", noSpeed, stock, patched, "--redact", "--format", "json")
	if flipped := parseReport(t, stdout).Comparisons["1"].Tasks.Flipped[0]; flipped.Expected != flipped.PatchedAnswer {
		t.Errorf("%+v is not redacted", flipped)
	}
	refused(t, "needs requests whose answers are known", "run",
		"--stock", loopback.FreeAddress(t), "--patched", loopback.FreeAddress(t),
		"--out", t.TempDir(), "--max-accuracy-drop", "1")
}
