package citest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	json "github.com/goccy/go-json"
)

const (
	token  = "sesame"
	bot    = "github-actions[bot]"
	marker = "<!-- inferpair comment: gate -->\n"
	lead   = marker + "Gate `gate` on commit abc, in [this run](https://git.test/o/r/actions/runs/9).\n\n"
)

type user struct {
	Login string `json:"login"`
}

type comment struct {
	ID   int    `json:"id"`
	User user   `json:"user"`
	Body string `json:"body"`
}

// pullRequest is a mock of GitHub's API for one pull request. Like the real one, it lets a token that can write edit
// anyone's comment.
type pullRequest struct {
	url string

	mu       sync.Mutex
	comments []comment // each one's ID is its index
	requests int
	readOnly bool
}

func newPullRequest(t *testing.T) *pullRequest {
	t.Helper()
	for _, program := range []string{"curl", "jq"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("the comment needs", program)
		}
	}
	pull, routes := &pullRequest{}, http.NewServeMux()
	routes.HandleFunc("POST /api/graphql", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data": {"viewer": {"login": %q}}}`, bot)
	})
	routes.HandleFunc("GET /api/v3/repos/o/r/pulls/7", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"head": {"sha": "abc"}}`)
	})
	routes.HandleFunc("GET /api/v3/repos/o/r/issues/7/comments", pull.list)
	routes.HandleFunc("POST /api/v3/repos/o/r/issues/7/comments", pull.write)
	routes.HandleFunc("PATCH /api/v3/repos/o/r/issues/comments/{id}", pull.write)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pull.mu.Lock()
		defer pull.mu.Unlock()
		if pull.requests++; r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	pull.url = server.URL + "/api/v3"
	return pull
}

func (p *pullRequest) list(w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.Atoi(r.FormValue("per_page"))
	page, _ := strconv.Atoi(r.FormValue("page"))
	listed := p.comments[min((page-1)*size, len(p.comments)):min(page*size, len(p.comments))]
	_ = json.NewEncoder(w).Encode(append([]comment{}, listed...))
}

func (p *pullRequest) write(w http.ResponseWriter, r *http.Request) {
	var sent comment
	err := json.NewDecoder(r.Body).Decode(&sent)
	switch id, _ := strconv.Atoi(r.PathValue("id")); {
	case p.readOnly:
		http.Error(w, `{"message": "Resource not accessible by integration"}`, http.StatusForbidden)
	case err != nil || utf8.RuneCountInString(sent.Body) > 65536:
		http.Error(w, `{"message": "Validation Failed"}`, http.StatusUnprocessableEntity)
	case r.Method == http.MethodPatch:
		p.comments[id].Body = sent.Body
	default:
		p.comments = append(p.comments, comment{len(p.comments), user{bot}, sent.Body})
		w.WriteHeader(http.StatusCreated)
	}
}

func (p *pullRequest) add(author, body string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.comments = append(p.comments, comment{len(p.comments), user{author}, body})
}

func (p *pullRequest) bodies() (bodies []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, each := range p.comments {
		bodies = append(bodies, each.Body)
	}
	return bodies
}

// comment runs the script, which must exit 0 and show the token neither in its output nor to curl's process.
func (p *pullRequest) comment(t *testing.T, verdict, report string, env ...string) (output string) {
	t.Helper()
	s := newSandbox(t)
	curl, _ := exec.LookPath("curl")
	spy := fmt.Sprintf("#!/bin/sh\n{ echo \"$@\"; env; } >>seen\nexec '%s' \"$@\"\n", curl)
	for name, text := range map[string]string{"report.pr.md": report, "curl": spy} {
		if err := os.WriteFile(filepath.Join(string(s), name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	code, output := s.run(t, ".github/actions/inferpair/comment.sh", append([]string{
		"PATH=" + string(s) + ":" + os.Getenv("PATH"), "RUNNER_TEMP=.", "GITHUB_API_URL=" + p.url,
		"GITHUB_SERVER_URL=https://git.test", "GITHUB_REPOSITORY=o/r", "GITHUB_RUN_ID=9", "PULL_NUMBER=7",
		"PULL_HEAD=abc", "INPUT_TOKEN=" + token, "INPUT_COMMENT_KEY=gate", "OUT=.", "VERDICT=" + verdict,
	}, env...))
	if code != 0 || strings.Contains(output+s.read("seen"), token) {
		t.Fatalf("exit %d, or the token got out:\n%s%s", code, output, s.read("seen"))
	}
	return output
}

func TestCommentFollowsTheVerdict(t *testing.T) {
	pull := newPullRequest(t)
	for _, step := range []struct {
		verdict string
		want    []string
	}{
		{"running", nil},
		{"pass", []string{lead + "\"pass\" \\ ✅\n"}},
		{"running", []string{lead + "**inferpair has no verdict on this commit yet.**\n"}},
		{"fail", []string{lead + "\"fail\" \\ ✅\n"}},
		{"error", []string{lead + "**inferpair judged nothing.** The run's log gives the reason.\n"}},
		{"", []string{lead + "**inferpair judged nothing.** The run's log gives the reason.\n"}},
	} {
		output := pull.comment(t, step.verdict, fmt.Sprintf("%q \\ ✅\n", step.verdict))
		if got := pull.bodies(); !slices.Equal(got, step.want) || output != "" {
			t.Errorf("after %q the comments are %q, want %q\n%s", step.verdict, got, step.want, output)
		}
	}
}

func TestCommentEditsOnlyItsOwnOnAnyPage(t *testing.T) {
	pull := newPullRequest(t)
	pull.add(bot, "Another workflow quotes "+marker)
	for range 199 {
		pull.add("someone", marker+"quoted")
	}
	pull.add(bot, marker+"PASS")
	want := append(pull.bodies()[:200], lead+"FAIL")
	pull.comment(t, "fail", "FAIL")
	pull.comment(t, "pass", "PASS", "INPUT_COMMENT_KEY=gate --> 2")
	got := pull.bodies()
	if len(got) != 202 || !slices.Equal(got[:201], want) ||
		!strings.HasPrefix(got[201], "<!-- inferpair comment: gate%20--%3E%202 -->\n") {
		t.Errorf("%d comments, from %q to %q", len(got), got[:2], got[200:])
	}
}

func TestCommentThatCannotOrShouldNotBeMade(t *testing.T) {
	for env, want := range map[string]string{
		"READ_ONLY=1": "::warning", "INPUT_TOKEN=": "::warning", "OUT=absent": "::warning",
		"PULL_HEAD=older": "newer commit", "PULL_NUMBER=": "",
	} {
		pull := newPullRequest(t)
		pull.readOnly = env == "READ_ONLY=1"
		pull.add(bot, marker+"FAIL")
		output := pull.comment(t, "pass", "PASS", env)
		if got := pull.bodies(); !slices.Equal(got, []string{marker + "FAIL"}) || !strings.Contains(output, want) ||
			want == "" && (output != "" || pull.requests > 0) {
			t.Errorf("%s: the comments are %q\n%s", env, got, output)
		}
	}
}
