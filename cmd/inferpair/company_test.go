package main

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/sysfs"
)

const beTenant = "tenant"

// serveAsTenant is a server of some habits. It logs its start as its name, and a sleep as that in small letters.
func serveAsTenant(name, port, log, vram string, habits []string) {
	has := func(habit string) bool { return slices.Contains(habits, habit) }
	note := func(text string) {
		file, _ := os.OpenFile(log, os.O_APPEND|os.O_WRONLY, 0)
		_, _ = file.WriteString(text)
		file.Close()
	}
	hold := func(gibibytes int) {
		if has("large") {
			_ = os.WriteFile(vram+name, fmt.Appendln(nil, gibibytes<<30), 0o666)
			_ = os.Rename(vram+name, vram)
		}
	}
	marked := func(mark string) bool { _, err := os.Stat(log + "." + mark); return err == nil }
	crowded := func() bool { return marked("A") && name != "A" }
	if note(name); has("shy") && crowded() {
		os.Exit(1)
	}
	var backend atomic.Pointer[httputil.ReverseProxy]
	load := func(seed int64) {
		server, _ := engine.Start(engine.Config{Patch: "attention-scale", Patched: has("faulty"), Size: 1, Seed: seed})
		address, _ := url.Parse(server.URL())
		backend.Store(httputil.NewSingleHostReverseProxy(address))
	}
	load(0)
	hold(20)
	_ = os.WriteFile(log+"."+name, nil, 0o666)
	var asleep atomic.Bool
	var requests, pollsUntil atomic.Int64
	go func() {
		for polling := func() bool { return time.Now().UnixNano() < pollsUntil.Load() }; has("polls"); time.Sleep(time.Millisecond) {
			if polling() {
				for _ = os.WriteFile(log+".polling", nil, 0o666); polling(); {
				}
				_ = os.Remove(log + ".polling")
			}
		}
	}()
	go http.ListenAndServe("127.0.0.1:"+port, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck
		switch path := r.URL.Path; {
		case path == "/is_sleeping" && has("sleeps"):
			fmt.Fprintf(w, `{"is_sleeping":%t}`, asleep.Load())
		case path == "/sleep" && has("sleeps"):
			asleep.Store(true)
			note(strings.ToLower(name))
			hold(1)
		case path == "/wake_up" && has("sleeps"):
			if asleep.Store(false); has("forgets") {
				load(7)
			}
			hold(20)
		case path == "/v1/completions" && asleep.Load():
			http.Error(w, "asleep", http.StatusInternalServerError)
		case path == "/v1/completions" && (has("greedy") && crowded() && requests.Add(1) > 20 || has("leaks") && requests.Add(1) > 36):
			fmt.Println("CUDA error: out of memory")
			os.Exit(1)
		case path == "/v1/completions" && name == "A" && marked("frail") && requests.Add(1) > 12:
			os.Exit(1)
		default:
			if has("minds") && marked("polling") {
				note("!")
			}
			if backend.Load().ServeHTTP(w, r); has("polls") {
				pollsUntil.Store(time.Now().Add(300 * time.Millisecond).UnixNano())
			}
		}
	}))
	stop := make(chan os.Signal, 1)
	for signal.Notify(stop, syscall.SIGTERM); has("spins") && len(stop) == 0; {
	}
	if <-stop; !asleep.Load() {
		hold(1)
	}
	_ = os.Remove(log + "." + name)
	os.Exit(0)
}

// tenants are two managed servers on a card of 32 GiB.
type tenants struct {
	t        *testing.T
	log, dir string
	tree     *sysfs.Tree
}

func newTenants(t *testing.T) tenants {
	needsProc(t)
	tree := sysfs.New(t, "rdna")
	tree.Set(fixtureGPU, "mem_info_vram_used", 1<<30)
	return tenants{t, writeFile(t, "log", ""), t.TempDir(), tree}
}

func (ts tenants) sensors() []string { return with("--sysfs-root", ts.tree.Root) }

// command hides the files that change from being taken for the server's settings.
func (ts tenants) command(name, habits string) string {
	vram := ts.tree.Path(fixtureGPU, "mem_info_vram_used")
	return "exec " + record.CommandLine(self(ts.t), beTenant, name) + " {port} " + record.CommandLine(with("@"+ts.log, "@"+vram, strings.Fields(habits))...)
}

func (ts tenants) run(stock, patched string) []string {
	return with("run", "--stock-cmd", ts.command("A", stock), "--patched-cmd", ts.command("B", patched), "--out", ts.dir, ts.sensors())
}

// course is what the servers have logged since it was last called.
func (ts tenants) course() string {
	defer os.Truncate(ts.log, 0) //nolint:errcheck
	return readFile(ts.t, ts.log)
}

func TestBothServersStayUpWhereThatIsFairToEach(t *testing.T) {
	long(t)
	for name, test := range map[string]struct{ stock, patched, course, saying string }{
		"both fit":             {"", "", "AB", ""},
		"one fits":             {"large", "large", "ABA", "both do not fit in the GPU's memory"},
		"they sleep":           {"large sleeps", "large sleeps", "AaB(ba){3,}b?", ""},
		"only stock can sleep": {"large sleeps", "large", "AaBABA", "not started in a way that lets it sleep"},
		"one wakes up damaged": {"large sleeps", "large sleeps forgets", "AaB[ab]+ABA", "answers differently after a sleep"},
		"stock spins":          {"spins", "", "ABA", "the stock server keeps the machine busy"},
		"the patch spins":      {"", "spins", "ABBA", "the patched server keeps the machine busy"},
		"it starts only alone": {"", "shy", "ABBA", "did not come up beside the other"},
		"it runs out of room":  {"", "greedy", "ABBA", "ran out of memory beside the other"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ts := newTenants(t)
			stdout, stderr := invoke(t, exitPass, ts.run(test.stock, test.patched), smallWorkload, "--count", "16", anySpeed,
				"--budget", "1h", "--format", "json")
			inRounds := strings.Contains(stdout, `"unit": "round"`)
			if course := ts.course(); !regexp.MustCompile("^"+test.course+"$").MatchString(course) || inRounds != (test.saying == "") {
				t.Errorf("it went %s, want %s; in rounds: %t", course, test.course, inRounds)
			}
			if wantText(t, stderr, test.saying, "results: Identical"); listening(strings.TrimPrefix(opened(t, ts.dir, "stock").Server.URL, "http://")) {
				t.Error("stock is still up")
			}
		})
	}
}

func TestAPatchThatLeaksMemoryIsNotExcusedByItsCompany(t *testing.T) {
	long(t)
	ts := newTenants(t)
	// No one level is enough work to kill it.
	stdout, _ := invoke(t, exitFail, ts.run("", "leaks"), smallWorkload, "--count", "16", "--concurrency", "1,2", anySpeed, "--verbose")
	wantText(t, stdout, "out of memory", "beside the other")
}

func TestARoundWaitsUntilTheOtherServerHasStoppedPolling(t *testing.T) {
	if testing.Short() { // it is not parallel, since a server that gets no core cannot be seen to poll
		t.Skip("it takes long, and -short is set")
	}
	ts := newTenants(t)
	invoke(t, exitPass, ts.run("minds", "polls"), smallWorkload, "--count", "16", "--concurrency", "1", "--runs", "1", "--warmup", "0", anySpeed)
	if course := ts.course(); strings.Count(course, "!") > 6 || strings.Trim(course, "!") != "AB" {
		t.Errorf("it went %s, with a mark for each of stock's requests that met the polling", course)
	}
}

func TestAgainKnowsWhenStockIsAnother(t *testing.T) {
	long(t)
	ts, settings := newTenants(t), writeFile(t, "settings", "old")
	stock := with("--stock-cmd", ts.command("A", settings))
	invoke(t, exitPass, ts.run("", ""), stock, smallWorkload, noSpeed)
	if err := os.WriteFile(settings, []byte("new"), 0o666); err != nil {
		t.Fatal(err)
	}
	refused(t, settings+" has changed", "run", "--again", "--out", ts.dir)
	// A baseline is the user's choice, so it counts. But nothing that the changed server says may be added to it.
	baseline := opened(t, ts.dir, "stock")
	// Another clock leaves speed in doubt, however quiet the machine that runs this test.
	ts.tree.Set(fixtureGPU, "freq1_input", int64(9000e6))
	_, stderr := invoke(t, exitInconclusive, ts.run("", ""), stock, "--out", t.TempDir(), "--baseline", baseline.Dir, timedOnly,
		"--min-throughput-gain", "10000")
	wantText(t, stderr, "stock cannot settle the doubt", "a file that its command names has changed")
}

func TestOneCommandWithAPortToChooseIsOneServer(t *testing.T) {
	t.Parallel()
	refused(t, "both sides are the same server", "run", "--stock-cmd", "serve {port}", "--patched-cmd", "serve {port}", "--out", t.TempDir())
	refused(t, "no command has", "run", "--stock", ":{port}", "--stock-cmd", "serve", "--patched", ":1", "--out", t.TempDir())
}

// afternoon is a workload that can pass and fail.
var afternoon = with("--prompt-tokens", "12,20", "--max-tokens", "24", "--concurrency", "1,2", noStage, noSpeed)

func TestTheAfternoonsLoopStartsStockOnce(t *testing.T) {
	long(t)
	ts := newTenants(t)
	build := writeFile(t, "build.sh", ts.command("B", "faulty")+"\n")
	rebuild := func(script string) {
		if err := os.WriteFile(build, []byte(strings.ReplaceAll(script, "{port}", "$1")), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	again := func(want int, course string, flags ...string) string {
		t.Helper()
		_, stderr := invoke(t, want, "run", "--again", "--out", ts.dir, flags)
		if got := ts.course(); got != course {
			t.Errorf("it went %s, want %s:\n%s", got, course, stderr)
		}
		return stderr
	}
	refused(t, "needs the folder of an earlier run", "run", "--again", "--out", ts.dir)
	rebuild(ts.command("B", "faulty"))
	invoke(t, exitFail, ts.run("", ""), "--patched-cmd", "sh "+build+" {port}", afternoon)
	stock := opened(t, ts.dir, "stock")
	if course := ts.course(); course != "AB" || !stock.Complete {
		t.Fatalf("it went %s, and stock is complete: %t", course, stock.Complete)
	}

	again(exitFail, "B")
	if passes := opened(t, ts.dir, "patched").Passes; len(passes) != 1 || passes[0].Level != 2 {
		t.Errorf("a fault that is still there took %+v, want the quickest pass that showed it", passes)
	}
	// Neither a build that does not start nor a wrong flag loses anything.
	rebuild("exit 1")
	again(exitSetUp, "")
	wantText(t, again(exitSetUp, "", "--max-tokens", "8"), "cannot change the workload by --max-tokens")
	invoke(t, exitFail, "compare", ts.dir)

	rebuild(ts.command("B", ""))
	again(exitPass, "B")
	again(exitFail, "B", "--patched-cmd", ts.command("B", "faulty"))
	wantText(t, again(exitFail, "B"), "as in the last run:", "faulty") // the new command is kept
	// So it is if its server does not start.
	rebuild("exit 1")
	again(exitSetUp, "", "--patched-cmd", "sh "+build+" {port}")
	rebuild(ts.command("B", ""))
	again(exitPass, "B", "--resume")
	if now := opened(t, ts.dir, "stock"); now.Checksum != stock.Checksum {
		t.Error("stock's capture has changed")
	}

	// A copy may have come from anyone, so it names no command.
	copied := filepath.Join(t.TempDir(), "copy")
	if err := os.CopyFS(copied, os.DirFS(ts.dir)); err != nil {
		t.Fatal(err)
	}
	refused(t, "its flags are not used", "run", "--again", "--out", copied)
	invoke(t, exitPass, "run", "--again", "--out", copied, "--patched-cmd", ts.command("B", ""), ts.sensors())
	if course := ts.course(); course != "B" {
		t.Errorf("in a copy it went %s", course)
	}
}

func TestABaselinesStockIsStartedOnlyToSettleADoubt(t *testing.T) {
	long(t)
	ts, baseline := newTenants(t), t.TempDir()
	invoke(t, exitPass, "capture", "--cmd", ts.command("A", ""), "--out", baseline, smallWorkload, "--starts", "1", ts.sensors())
	stored := opened(t, baseline).Checksum
	against := func(want int, course string, parts ...any) (stdout, stderr string) {
		t.Helper()
		ts.course()
		stdout, stderr = invoke(t, want, "run", "--baseline", baseline, "--patched-cmd", ts.command("B", ""), "--out", t.TempDir(),
			timedOnly, ts.sensors(), "--format", "json", with(parts...))
		if got := ts.course(); got != course {
			t.Errorf("%q: it went %s, want %s", with(parts...), got, course)
		}
		return stdout, stderr
	}
	stock, claim := with("--stock-cmd", ts.command("A", "")), with("--min-throughput-gain", "10000")
	against(exitPass, "B", noSpeed)
	against(exitPass, "B", noSpeed, stock)
	stdout, _ := against(exitInconclusive, "B", claim)
	wantText(t, stdout, `"speed": "unproven"`)
	stdout, _ = against(exitFail, "BA", claim, stock, "--budget", "1h")
	wantText(t, stdout, `"unit": "round"`)
	_, stderr := against(exitInconclusive, "B", claim, "--stock", "127.0.0.1:1")
	wantText(t, stderr, "stock cannot settle the doubt")
	if err := os.WriteFile(ts.log+".frail", nil, 0o666); err != nil {
		t.Fatal(err)
	}
	stdout, stderr = against(exitInconclusive, "BA", claim, stock, "--budget", "1h")
	if wantText(t, stderr, "stock cannot settle the doubt"); strings.Contains(stdout, `"crash"`) {
		t.Error("a crash of stock stays in its stored capture")
	}
	refused(t, "(--stock-cmd) was", "run", "--baseline", baseline, "--stock-cmd", ts.command("A", "other"),
		"--patched-cmd", ts.command("B", ""), "--out", t.TempDir())
	if opened(t, baseline).Checksum != stored {
		t.Error("the baseline has changed")
	}
}

func TestAQuickLookCanFailAndSaysHowLittleItsPassCovers(t *testing.T) {
	long(t)
	quick := func(want int, patch string) string {
		stock := startEngine(t, engine.Config{Patch: patch})
		patched := startEngine(t, engine.Config{Patch: patch, Patched: true, Size: 1})
		stdout, _ := invoke(t, want, "run", "--quick", "--stock", stock, "--patched", patched, "--out", t.TempDir(), noSpeed, noSensors)
		return stdout
	}
	quick(exitFail, "attention-scale")
	wantText(t, quick(exitPass, "sum-order"), "PASS, but a quick look is too little to merge on", "on 16 prompts", "Run it without --quick")
}
