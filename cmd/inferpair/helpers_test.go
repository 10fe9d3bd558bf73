package main

import (
	"bytes"
	"flag"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/engine"
)

const beMain = "INFERPAIR_TEST_AS_MAIN"

// TestMain lets the test binary stand in for inferpair in child processes.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == beTenant {
		serveAsTenant(os.Args[2], os.Args[3], os.Args[4][1:], os.Args[5][1:], os.Args[6:])
	} else if len(os.Args) > 2 && os.Args[1] == beBuilt {
		serveAsBuilt(os.Args[2])
	} else if os.Getenv(beMain) != "" {
		main()
	}
	os.Setenv(beMain, "1")
	cache, err := os.MkdirTemp("", "cache")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(cache)
	os.Setenv("XDG_CACHE_HOME", cache) // for a run without --out
	// Many tests wait for a server to start or to stall, and would leave their core idle. The flag still overrides this.
	if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	// Each command sets the whole process to collect garbage after a quarter of the heap's size. These pages are never
	// touched, and make that seldom.
	ballast := make([]byte, 256<<20)
	m.Run()
	runtime.KeepAlive(ballast)
}

// noStage spares a test the behaviour stage, which takes longer than a small workload.
const noStage = "--behaviour=false"

// noSpeed is for a test of something else, since the speed of a moment's work is the machine's whim.
const noSpeed = "--speed=false"

// noSensors spares the search for a server's process and GPU, which finds none for an engine inside the test.
const noSensors = "--location=remote"

var (
	// fewRequests take a moment in each view.
	fewRequests = []string{
		"--prompt-tokens", "24", "--count", "4", "--max-tokens", "4", "--top-logprobs", "5", "--concurrency", "1",
		"--runs", "2", noStage,
	}
	// timedOnly leaves out the other views, which are most of a small capture's passes.
	timedOnly     = []string{"--follow=false", "--rounding-probe=false"}
	smallWorkload = slices.Concat(fewRequests, timedOnly)
	// anySpeed judges speed, and lets no loss fail.
	anySpeed = []string{"--max-throughput-drop", "100"}
	// small is the least run of two engines inside the test.
	small = with(smallWorkload, anySpeed, noSensors)
)

// with joins words and lists of words.
func with(parts ...any) (args []string) {
	for _, part := range parts {
		if list, isList := part.([]string); isList {
			args = append(args, list...)
		} else {
			args = append(args, part.(string))
		}
	}
	return args
}

// invoke runs a command, wants an exit code, and returns standard output and error.
func invoke(t *testing.T, want int, parts ...any) (stdout, stderr string) {
	t.Helper()
	var out, log bytes.Buffer
	if code := run(t.Context(), with(parts...), &out, &log); code != want {
		t.Fatalf("%q: exit %d, want %d\n%s%s", with(parts...), code, want, &log, &out)
	}
	return out.String(), log.String()
}

// passesWhereLoaded wants a report in which every check passes, unless its level's concurrency was not reached.
// Whether a few answers of a millisecond each are all in flight at one moment is the machine's whim too.
func passesWhereLoaded(t *testing.T, parts ...any) storedReport {
	t.Helper()
	var out, log bytes.Buffer
	if code := run(t.Context(), with(with(parts...), noSpeed, "--format", "json"), &out, &log); code == exitSetUp {
		t.Fatalf("%q: %s", with(parts...), &log)
	}
	report := parseReport(t, out.String())
	for _, check := range report.Verdict.Checks {
		unloaded := strings.Contains(check.Reason, "that concurrency was not reached") &&
			!strings.Contains(check.Reason, "Also,")
		if check.Status != result.Pass && !check.Advisory && !unloaded {
			t.Fatalf("%q: %s: %s", with(parts...), check.Status, check.Reason)
		}
	}
	return report
}

// refused wants a set-up error that says something, and no result.
func refused(t *testing.T, saying string, parts ...any) {
	t.Helper()
	if stdout, stderr := invoke(t, exitSetUp, parts...); !strings.Contains(stderr, saying) || stdout != "" {
		t.Errorf("%q: want only an error with %q, got\n%s%s", with(parts...), saying, stderr, stdout)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	flowing := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		if !strings.Contains(flowing, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func self(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// child is inferpair as a process of its own.
func child(t *testing.T, parts ...any) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), self(t), with(parts...)...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return cmd
}

// quickStock has the faster kernel, which the stock of the default patch lacks.
var quickStock = engine.Config{Patch: "sum-order"}

func startEngine(t *testing.T, config engine.Config) string {
	t.Helper()
	server, err := engine.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return server.URL()
}

// generation is a request of the workload, as a proxy sees it.
type generation struct {
	Prompt    json.RawMessage
	MaxTokens int `json:"max_tokens"`
	Logprobs  *int
	CacheSalt string `json:"cache_salt"`

	PromptLogprobs *int `json:"prompt_logprobs"`
}

// proxied puts intercept before an engine. It sees the requests that have token-id prompts of over
// 23 tokens, as the small workload's do and a probe's do not, and returns true if it has answered.
func proxied(t *testing.T, target string, intercept func(http.ResponseWriter, *http.Request, generation) bool) string {
	t.Helper()
	address, _ := url.Parse(target)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var request generation
		_ = json.Unmarshal(body, &request)
		isWorkload := r.URL.Path == "/v1/completions" && bytes.HasPrefix(request.Prompt, []byte("[")) && bytes.Count(request.Prompt, []byte(",")) > 22
		if !isWorkload || !intercept(w, r, request) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func serveCommand(t *testing.T, address string, flags ...string) string {
	return record.CommandLine(with(self(t), "demo", "serve", "--listen", address, flags)...)
}

func opened(t *testing.T, parts ...string) *record.Capture {
	t.Helper()
	capture, err := record.Open(filepath.Join(parts...))
	if err != nil {
		t.Fatal(err)
	}
	return capture
}

// storedReport is the part of report.json that tests look at.
type storedReport struct {
	Verdict     result.Verdict
	Findings    []result.Finding
	Warnings    []string
	Settings    map[string]struct{ Errors, Requests int }
	Comparisons map[string]struct {
		Numerics      result.Numerics
		RoundingNoise *float64           `json:"rounding_noise"`
		ObservedKL    *result.ObservedKL `json:"observed_kl"`
		SystematicKL  *result.Signed     `json:"systematic_kl"`
		Reference     *result.Reference
		Tasks         *result.Tasks
		Evidence      struct {
			Views []struct {
				Name           record.View
				Coverage       float64
				Forced         bool
				LongestDecode  int `json:"longest_decode_tokens"`
				LongestContext int `json:"longest_context_tokens"`
			}
		}
	}
}

func readFile(t *testing.T, parts ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(parts...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func parseReport(t *testing.T, text string) (report storedReport) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		t.Fatal(err)
	}
	return report
}

// eventually waits for a condition. The limit only keeps a broken test from hanging.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func listening(address string) bool {
	connection, err := net.Dial("tcp", address)
	if err == nil {
		connection.Close()
	}
	return err == nil
}

// long marks a parallel test that the run under the race detector leaves out. It would be slow there, and it does
// nothing concurrently that the other tests do not.
func long(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it takes long, and -short is set")
	}
	t.Parallel()
}

// proxiedAll puts around before every request to an engine.
func proxiedAll(t *testing.T, target string, around func(w http.ResponseWriter, serve func())) string {
	t.Helper()
	address, _ := url.Parse(target)
	proxy := httputil.NewSingleHostReverseProxy(address)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		around(w, func() { proxy.ServeHTTP(w, r) })
	}))
	t.Cleanup(server.Close)
	return server.URL
}
