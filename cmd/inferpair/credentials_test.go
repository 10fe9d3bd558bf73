package main

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

// planted matches the credentials of these tests. Each is named after its place, so that a leak shows its source.
var planted = regexp.MustCompile(`planted-\w+`)

// wantNothingPlanted searches some output and every file under a folder, and returns all that it searched.
func wantNothingPlanted(t *testing.T, output, dir string) string {
	t.Helper()
	if leaks := planted.FindAllString(output, -1); leaks != nil {
		t.Errorf("the output shows %q", leaks)
	}
	decoder, _ := zstd.NewReader(nil)
	defer decoder.Close()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if err == nil && strings.HasSuffix(path, ".zst") {
			data, err = decoder.DecodeAll(data, nil)
		}
		if leaks := planted.FindAll(data, -1); leaks != nil {
			t.Errorf("%s holds %q", path, leaks)
		}
		output += string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// gateway stands before an engine and keeps all that it is sent. It refuses a request with the word "refuse"
// in it, and quotes the credentials that came with it.
type gateway struct {
	url  string
	mu   sync.Mutex
	sent strings.Builder
}

func startGateway(t *testing.T, config engine.Config) *gateway {
	address, _ := url.Parse(startEngine(t, config))
	g, proxy := &gateway{}, httputil.NewSingleHostReverseProxy(address)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		request := fmt.Sprintln(r.URL, r.Header, string(body))
		g.mu.Lock()
		g.sent.WriteString(request)
		g.mu.Unlock()
		if strings.Contains(request, "refuse") {
			quoted := planted.FindAllString(request, -1)
			http.Error(w, fmt.Sprint("cannot serve ", quoted), http.StatusInternalServerError)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

// wantSent checks that these values, and no mark in place of one, were sent since the last check.
func (g *gateway) wantSent(t *testing.T, values ...string) {
	t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, value := range values {
		if !strings.Contains(g.sent.String(), value) {
			t.Errorf("%s was not sent", value)
		}
	}
	if strings.Contains(g.sent.String(), "redacted") {
		t.Error("a mark was sent in place of a credential")
	}
	g.sent.Reset()
}

// keyedRequests is a request file with a key in each request.
func keyedRequests(t *testing.T, key string, prompts ...string) string {
	var lines strings.Builder
	for _, prompt := range prompts {
		fmt.Fprintf(&lines, `{"prompt":%q,"extra":{"api_key":%q,"eos_token":"</s>",`+
			`"metadata":{"properties":{"password":{"type":"string"}}}}}`+"\n", prompt, key)
	}
	return writeFile(t, "requests.jsonl", lines.String())
}

func TestPlantedCredentialsReachTheServersAndNoOutput(t *testing.T) {
	t.Setenv("OPAQUE", "planted-keyenv")
	t.Setenv("INHERITED_AUTHTOKEN", "planted-inherited")
	address, dir, received := loopback.FreeAddress(t), t.TempDir(), writeFile(t, "received", "")
	const readable = "--max-tokens 4096 --tokenizer some/tokenizer --max-num-batched-tokens 8192 --cache-type-k q8_0"
	// Like many a server, it prints its environment and arguments when it starts.
	stock := `PGPASSWORD=planted-pg AUTHTOKEN='planted-auth' API_KEYS=planted-first,planted-second ` +
		`X_TOKEN=${UNSET:-planted-default} sh -c 'env | grep planted; printf "%s\n" "$@"' sh ` +
		`--accessToken planted-flag -H 'X-Api-Key: planted-cmdheader' '` + address + `/m?v=1&sig=planted-cmdsig' ` +
		`--config '{"clientSecret":"planted-cmdjson"}' ` + readable + ` | tee ` + received + `; ` +
		serveCommand(t, address)
	patched := startGateway(t, engine.Config{})
	stdout, stderr := invoke(t, exitFail, "run", "--out", dir, "--runs", "2", "--concurrency", "1", "--max-tokens", "4",
		"--requests", keyedRequests(t, "planted-file", "Once upon", "Please refuse"), "--starts", "1", anySpeed,
		"--stock", address, "--stock-cmd", stock, "--stock-stop-cmd", "DB_PASS=planted-stop env",
		"--patched", patched.url+"?sig=planted-sig", "--api-key-env", "OPAQUE", "--header", "X-Api-Key: planted-header",
		"--extra-body", `{"accessToken":"planted-body","nested":{"apiKeys":["planted-nested"]}}`)

	searched := wantNothingPlanted(t, stdout+stderr, dir)
	for _, text := range []string{readable, `"eos_token":"`, `"password":{"type":"string"}`, `"max_tokens":4`} {
		if !strings.Contains(searched, text) {
			t.Errorf("%s is not readable", text)
		}
	}
	wantText(t, stdout, "cannot serve [[redacted]")
	wantText(t, readFile(t, dir, "stock", "logs", "start-1.log"), "PGPASSWORD=[redacted]", "some/tokenizer")
	wantText(t, readFile(t, received), "PGPASSWORD=planted-pg", "X_TOKEN=planted-default", "--accessToken planted-flag")
	patched.wantSent(t, "planted-file", "planted-sig", "planted-keyenv", "planted-header",
		"planted-body", "planted-nested")
}

func TestARemovedCredentialIsNeverReplayed(t *testing.T) {
	long(t)
	server, dir := startGateway(t, engine.Config{}), t.TempDir()
	capture := func(name string) []string {
		return with("capture", "--url", server.url, "--out", filepath.Join(dir, name),
			"--runs", "2", "--concurrency", "3", "--max-tokens", "4", noStage, noSensors)
	}
	first, rotated := keyedRequests(t, "planted-old", "Once", "Twice"), keyedRequests(t, "planted-new", "Once", "Twice")
	invoke(t, exitPass, capture("stock"), "--requests", first, "--follow")
	server.wantSent(t, "planted-old")

	baseline := with("--baseline", filepath.Join(dir, "stock"))
	refused(t, `has [redacted] in its field "api_key"`, capture("lacking"), baseline)
	refused(t, "put the real value back", capture("copied"), "--extra-body", `{"api_key":"[redacted]"}`)
	refused(t, "put the real value back", capture("copied"), "--cmd", "X_TOKEN=[redacted] true")
	invoke(t, exitPass, capture("by-file"), baseline, "--requests", rotated)
	server.wantSent(t, "planted-new")
	invoke(t, exitPass, capture("by-body"), baseline, "--extra-body", `{"api_key":"planted-body"}`)
	server.wantSent(t, "planted-body")
	invoke(t, exitPass, capture("fresh"), "--requests", first)
	for _, name := range []string{"by-file", "by-body", "fresh"} {
		got, want := opened(t, dir, name).Workload, opened(t, dir, "stock").Workload
		if got.Fingerprint != want.Fingerprint {
			t.Errorf("%s has the workload %+v, want %+v", name, got, want)
		}
	}
	wantNothingPlanted(t, "", dir)
}

func TestABrokenRequestFileIsQuotedWithoutCredentials(t *testing.T) {
	t.Parallel()
	for _, line := range []string{
		`{"prompt":"a","extra":"{\"api_key\":\"planted-text\"}"}`,
		`{"prompt":"a"}` + "\n" + `x{"api_key":"planted-line"}`,
	} {
		stdout, stderr := invoke(t, exitSetUp, "requests", "--requests", writeFile(t, "broken.jsonl", line))
		wantText(t, wantNothingPlanted(t, stdout+stderr, t.TempDir()), "api_key")
	}
}

func TestLocateAsksForARemovedCredential(t *testing.T) {
	long(t)
	stock := startGateway(t, engine.Config{Patch: "zero-logprobs"})
	patched := startGateway(t, engine.Config{Patch: "zero-logprobs", Patched: true, Size: 1})
	dir := t.TempDir()
	invoke(t, exitFail, "run", "--stock", stock.url, "--patched", patched.url, "--out", dir, "--runs", "2", anySpeed,
		"--concurrency", "1", "--max-tokens", "4", "--requests", keyedRequests(t, "planted-file", "Once", "Twice"),
		noStage, noSensors, timedOnly)
	refused(t, "give the field in --extra-body", "locate", dir)
	stdout, stderr := invoke(t, exitPass, "locate", dir, "--extra-body", `{"api_key":"planted-again"}`)
	patched.wantSent(t, "planted-file", "planted-again")
	wantNothingPlanted(t, stdout+stderr, dir)
}

func TestABaselineReplaysOrdinaryFieldsAndRefusesAnyMark(t *testing.T) {
	long(t)
	server := startGateway(t, engine.Config{})
	capture := with("capture", "--url", server.url, "--runs", "2", "--concurrency", "1", "--max-tokens", "2", noStage,
		noSensors)
	replayOf := func(extra string) []string {
		stock, file := t.TempDir(), writeFile(t, "requests.jsonl", `{"prompt":"Once","extra":{`+extra+`}}`)
		invoke(t, exitPass, capture, "--out", stock, "--requests", file)
		server.wantSent(t)
		return with(capture, "--out", t.TempDir(), "--baseline", stock)
	}
	ordinary := []string{
		`"metadata":{"description":"Basic calculator"}`, `"preserved_tokens":["[TOOL_CALLS]"]`, `"extra_key":"tenant"`,
	}
	invoke(t, exitPass, replayOf(strings.Join(ordinary, ",")))
	server.wantSent(t, ordinary...)
	refused(t, `has [redacted] in its field "upstream"`, replayOf(`"upstream":"Bearer SEKabcdef123"`))
	server.wantSent(t)
}

func TestAReportShowsOnlyHarmlessValues(t *testing.T) {
	long(t)
	address, dir := loopback.FreeAddress(t), t.TempDir()
	// The values named "planted" must be stored nowhere. Nothing gives the "private" ones away, so captures keep them.
	command := func(kernel string, flags ...string) string {
		return "TOKEN_PROD=planted-env MY_KERNEL=private-" + kernel + " " +
			serveCommand(t, address, with("--patch", "zero-logprobs", flags)...) +
			" # curl -u me:planted-short --user me:planted-long -k planted-k --pin private-pin --ctx-size 4096"
	}
	args := with("run", "--stock", address, "--stock-cmd", command("old"), "--patched", address,
		"--patched-cmd", command("new", "--patched"), "--out", dir, fewRequests, anySpeed, "--starts", "1",
		"--requests", writeFile(t, "r.jsonl", `{"q":"Once"}`), "--prompt-template", "private-template {q}",
		"--extra-body", `{"tenant":"private-body","top_k":1}`, "--redact")
	invoke(t, exitFail, args)
	invoke(t, exitFail, args, "--resume")
	stdout, _ := invoke(t, exitPass, "locate", dir, "--stock-cmd", command("old"), "--patched-cmd", command("new", "--patched"))
	wantNothingPlanted(t, stdout, dir)
	for _, name := range []string{"report.md", "report.json", "report.html", "report.xml", "case/bug-report.md"} {
		if report := readFile(t, dir, name); strings.Contains(report, "private-") {
			t.Errorf("%s shows %.40s", name, report[strings.Index(report, "private-"):])
		}
	}
	stdout, _ = invoke(t, exitFail, "compare", dir, "--verbose")
	wantText(t, stdout, "MY_KERNEL=[redacted]#2", "MY_KERNEL=[redacted]#4", "--ctx-size 4096", "--patch zero-logprobs")
}

func TestATokenInAURLsPathIsSentAndNotKept(t *testing.T) {
	long(t)
	behind := func(prefix string) string {
		address, _ := url.Parse(startEngine(t, engine.Config{}))
		server := httptest.NewServer(http.StripPrefix(prefix, httputil.NewSingleHostReverseProxy(address)))
		t.Cleanup(server.Close)
		return server.URL + prefix
	}
	dir := t.TempDir()
	args := with("run", "--stock", behind("/token/planted-named"), "--patched", behind("/private-team/planted-x7Kq29fLm3"),
		"--out", dir, small, "--resume", "--format", "json")
	for range 2 {
		stdout, stderr := invoke(t, exitPass, args)
		if wantNothingPlanted(t, stdout+stderr, dir); strings.Contains(stdout, "private-") {
			t.Errorf("the report shows a path:\n%s", stdout)
		}
	}
}
