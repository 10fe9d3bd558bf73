package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
)

// renamedEngine is behind a gateway that gives it another name, passes only OpenAI's routes and states no context.
func renamedEngine(t *testing.T) string {
	address, _ := url.Parse(startEngine(t, engine.Config{}))
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // the client has hung up
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch r.Body = io.NopCloser(bytes.NewReader(body)); {
		case r.URL.Path == "/v1/models":
			fmt.Fprint(w, `{"data":[{"id":"inferpair-reference","owned_by":"someone"}]}`)
		case strings.HasPrefix(r.URL.Path, "/v1/"):
			proxy.ServeHTTP(w, r)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestRepeatedRunsBehindAGatewayMissTheCacheOrSaySo(t *testing.T) {
	url := renamedEngine(t)
	workload := with("--prompt-tokens", "64", "--count", "2", "--max-tokens", "2", "--concurrency", "1", "--runs", "2")
	capture := func(wantDialect string, wantHits bool, flags ...any) string {
		t.Helper()
		dir, hits := t.TempDir(), false
		invoke(t, exitPass, "capture", "--url", url, "--out", dir, noStage, with(flags...))
		stored := opened(t, dir)
		second := stored.Pass(record.PassKey{View: record.Timed, Phase: "synthetic", Level: 1, Run: 2})
		err := stored.EachResponse(second, func(r *record.Response) error {
			hits = hits || *r.CachedTokens > 0
			return nil
		})
		said := strings.Contains(strings.Join(stored.Notes, " "), "took repeated prompts from its prefix cache")
		if err != nil || stored.Server.Dialect != wantDialect || hits != wantHits || said != wantHits {
			t.Errorf("%q: dialect %s, hits %t, notes %q, %v", flags, stored.Server.Dialect, hits, stored.Notes, err)
		}
		return dir
	}
	capture("vllm", false, workload)
	// The first release took the gateway for a generic server. What is compared with that must hit the cache too.
	old := capture("openai", true, workload, "--dialect", "openai")
	report := passesWhereLoaded(t, "compare", old, capture("openai", true, "--baseline", old), "--tolerance", "exact")
	wantText(t, strings.Join(report.Warnings, " "), "Most of the prompts came from the server's prefix cache")
}

func TestALimitThatIsNotStatedIsFoundBeforeAnyRun(t *testing.T) {
	_, log := invoke(t, exitSetUp, "run", "--stock", renamedEngine(t), "--patched", renamedEngine(t), "--out",
		t.TempDir(),
		"--prompt-tokens", "8,3000", "--count", "2", "--max-tokens", "2")
	if wantText(t, log, "does not fit the stock server's context"); strings.Contains(log, "warming up") {
		t.Errorf("the runs had begun:\n%s", log)
	}
}
