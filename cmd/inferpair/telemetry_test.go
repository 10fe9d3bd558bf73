package main

import (
	"bytes"
	"context"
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
	"strings"
	"sync"
	"testing"
	"time"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/sysfs"
)

const fixtureGPU = "0000:03:00.0"

// sensorsRun runs a command and wants one of some exit codes.
func sensorsRun(t *testing.T, codes string, args ...string) (output string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if code := run(t.Context(), args, &stdout, &stderr); !strings.ContainsRune(codes, rune('0'+code)) {
		t.Fatalf("%q: exit %d\n%s%s", args, code, &stdout, &stderr)
	}
	if codes == "2" {
		return stderr.String()
	}
	return stdout.String()
}

func TestSensorsText(t *testing.T) {
	t.Setenv("PCIDB_PATH", "")
	tree := sysfs.New(t, "rdna", "mi300")
	tree.Write("proc/sys/kernel/osrelease", "6.14.0\n")
	tree.Set("0000:04:00.0", "product_name", "MI300X\x1b[2J\nNote: forged")
	const want = `Machine: kernel 6.14.0

GPU 0000:03:00.0: AMD 1002:7551 (driver amdgpu, read from amdgpu)
  Temperature        edge 58 °C, junction 84 °C, mem 74 °C
  Clock              core 3190 MHz, memory 1258 MHz
  Power              average 299.0 W, cap 300 W
  VRAM               used 20.00 GiB, total 32.00 GiB
  GTT                used 0.06 GiB, total 16.00 GiB
  Busy               core 99%, memory 61%
  Fan                2100 RPM
  Voltage            1.050 V
  Performance level  auto
  Throttled by       power

GPU 0000:04:00.0: AMD MI300X\x1b[2J\nNote: forged (driver amdgpu, read from amdgpu)
  Temperature        junction 76 °C, mem 59 °C
  Clock              core 2100 MHz, memory 1300 MHz
  Power              now 702.0 W, cap 750 W
  VRAM               used 170.00 GiB, total 191.98 GiB
  GTT                used 0.25 GiB, total 1024.00 GiB
  Busy               core 97%, memory 55%
  Performance level  auto
`
	if got := sensorsRun(t, "0", "sensors", "--sysfs-root", tree.Root); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	got := sensorsRun(t, "0", "sensors", "--watch", "--sysfs-root", sysfs.New(t).Root)
	if !strings.Contains(got, "no GPU telemetry") {
		t.Errorf("without a GPU: %s", got)
	}
}

func TestSensorsBadInput(t *testing.T) {
	root := sysfs.New(t, "rdna").Root
	for want, args := range map[string][]string{
		fixtureGPU:          {"--gpu", "0000:99:00.0"},
		"text or json":      {"--format", "html"},
		"--sample-interval": {"--sample-interval", "0s"},
		"no arguments":      {"card0"},
		"--metrics-url":     {"--metrics-url", "ftp://127.0.0.1"},
	} {
		got := sensorsRun(t, "2", append([]string{"sensors", "--sysfs-root", root}, args...)...)
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", args, got, want)
		}
	}
}

func TestSensorsWatchFollowsAChange(t *testing.T) {
	tree := sysfs.New(t, "apu")
	ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
	defer interrupt()
	reader, writer := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		defer writer.Close()
		exit <- run(ctx, []string{"sensors", "--watch", "--format", "json", "--sysfs-root", tree.Root}, writer,
			io.Discard)
	}()
	decoder := json.NewDecoder(reader)
	for changed := false; !changed; tree.Set(fixtureGPU, "temp1_input", 90000) {
		var view sensorsView
		if err := decoder.Decode(&view); err != nil {
			t.Fatal(err)
		}
		changed = len(view.Readings) == 1 && view.Readings[0].Values["temp1_input"] == 90000
	}
	interrupt()
	_, _ = io.Copy(io.Discard, reader)
	if code := <-exit; code != 130 {
		t.Errorf("exit %d", code)
	}
}

const meteredPrompt = "count the joules"

// meteredServer is the reference engine, with during called in each request of meteredCapture.
func meteredServer(t *testing.T, during func()) string {
	server, err := engine.Start(engine.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	target, _ := url.Parse(server.URL())
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte(meteredPrompt)) && bytes.Contains(body, []byte(`"stream":true`)) {
			during()
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return front.URL
}

// meteredCapture captures runs of one request of 8 tokens.
func meteredCapture(t *testing.T, server, label string, flags ...string) (dir string) {
	t.Helper()
	requests, dir := filepath.Join(t.TempDir(), "requests.jsonl"), filepath.Join(t.TempDir(), label)
	if err := os.WriteFile(requests, []byte(`{"id":"a","prompt":"`+meteredPrompt+`"}`+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	sensorsRun(t, "0", append([]string{
		"capture", "--url", server, "--label", label, "--out", dir, "--requests", requests,
		"--concurrency", "1", "--warmup", "0", "--max-tokens", "8", "--sample-interval", "10ms", noStage,
	}, flags...)...)
	return dir
}

type meteredReport struct {
	Settings map[string]result.Resources `json:"settings"`
	Warnings []string                    `json:"warnings"`
	Verdict  result.Verdict              `json:"verdict"`
}

func readMeteredReport(t *testing.T, codes string, args ...string) (report meteredReport) {
	t.Helper()
	if err := json.Unmarshal([]byte(sensorsRun(t, codes, append(args, "--format", "json")...)), &report); err != nil {
		t.Fatal(err)
	}
	return report
}

// The card draws 100 W until the middle of the only request, and 300 W from then on.
func TestEnergyOfAChangingTree(t *testing.T) {
	tree := sysfs.New(t, "rdna")
	tree.Set(fixtureGPU, "power1_average", 100_000_000)
	var mu sync.Mutex
	var changed time.Time
	// Untimed passes send the prompt again later, and must not move the moment of the change.
	server := meteredServer(t, sync.OnceFunc(func() {
		mu.Lock()
		defer mu.Unlock()
		time.Sleep(400 * time.Millisecond)
		tree.Set(fixtureGPU, "power1_average", 300_000_000)
		changed = time.Now()
		time.Sleep(400 * time.Millisecond)
	}))
	dir := meteredCapture(t, server, "stock", "--runs", "1", "--sysfs-root", tree.Root)

	capture, err := record.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	pass := &capture.Passes[0]
	samples, err := capture.ReadSamples(pass)
	lastLow, firstHigh := math.Inf(-1), math.Inf(1)
	for _, sample := range samples {
		switch power := sample.Values["power1_average"]; power {
		case 100e6:
			lastLow = max(lastLow, sample.AtS)
		case 300e6:
			firstHigh = min(firstHigh, sample.AtS)
		default:
			err = errors.Join(err, errors.New("a sample has another power"))
		}
	}
	mu.Lock()
	defer mu.Unlock()
	changeS := changed.Sub(pass.Began).Seconds()
	if err != nil || lastLow < 0 || lastLow > changeS || max(changeS, firstHigh) > pass.WallS {
		t.Fatalf("the change at %v s was seen between %v and %v s: %v", changeS, lastLow, firstHigh, err)
	}

	got := readMeteredReport(t, "0", "show", dir).Settings["stock-c1"]
	if got.EnergyJ == nil || got.EnergyJPerOutputToken == nil {
		t.Fatalf("no energy in %+v", got)
	}
	// Sampling can place the change only to within the two samples around it.
	want, slack := 100*changeS+300*(pass.WallS-changeS), 200*(max(firstHigh, changeS)-lastLow)
	t.Logf("%.2f J measured, %.2f J by hand, slack %.2f J", *got.EnergyJ, want, slack)
	if math.Abs(*got.EnergyJ-want) > slack || math.Abs(*got.EnergyJPerOutputToken-want/8) > slack/8 {
		t.Errorf("got %v J and %v J a token, want %v J ± %v for 8 tokens", *got.EnergyJ, *got.EnergyJPerOutputToken,
			want, slack)
	}
}

func TestUnfairConditionsAndALeakReachTheReport(t *testing.T) {
	tree := sysfs.New(t, "rdna")
	var mu sync.Mutex
	var leak, used int64 = 0, 20 << 30
	server := meteredServer(t, func() {
		mu.Lock()
		defer mu.Unlock()
		used += leak
		tree.Set(fixtureGPU, "mem_info_vram_used", used)
		time.Sleep(50 * time.Millisecond)
	})
	stock := meteredCapture(t, server, "stock", "--runs", "4", "--sysfs-root", tree.Root)
	mu.Lock()
	leak = 1 << 30
	mu.Unlock()
	tree.Set(fixtureGPU, "freq1_input", int64(3509e6))
	patched := meteredCapture(t, server, "patched", "--runs", "4", "--sysfs-root", tree.Root)

	warnings := strings.Join(readMeteredReport(t, "013", "compare", stock, patched).Warnings, "\n")
	for _, want := range []string{"3190 MHz for stock and 3509 MHz for patched (+10.0%)", "possible leak"} {
		if strings.Count(warnings, want) != 1 {
			t.Errorf("want one %q in\n%s", want, warnings)
		}
	}
}

func TestCaptureFromAnExporter(t *testing.T) {
	page, err := os.ReadFile("../../fixtures/exporters/dcgm.prom")
	if err != nil {
		t.Fatal(err)
	}
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		// The energy counter grows, which shows that each answer is a new reading.
		_, _ = fmt.Fprintf(w, "%sDCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION{gpu=\"1\"} %d\n", page, time.Now().UnixMilli())
	}))
	defer exporter.Close()
	metrics := strings.Replace(exporter.URL, "://", "://user:hunter2@", 1) + "/metrics?token=hunter2"
	server := meteredServer(t, func() { time.Sleep(500 * time.Millisecond) })
	dir := meteredCapture(t, server, "stock", "--runs", "1", "--metrics-url", metrics)
	if got := readMeteredReport(t, "0", "show", dir).Settings["stock-c1"].PeakVRAMBytes; got == nil || *got != 43<<30 {
		t.Errorf("peak VRAM is %v", got)
	}
	manifest, err := os.ReadFile(filepath.Join(dir, "manifest.json"))
	if err != nil || bytes.Contains(manifest, []byte("hunter2")) {
		t.Errorf("%v\n%s", err, manifest)
	}
}

// The exporter never renews, so all that it says is from before the runs.
func TestStaleExporterGivesNoFiguresAndPassesNoLimit(t *testing.T) {
	exporter := httptest.NewServer(http.FileServer(http.Dir("../../fixtures/exporters")))
	defer exporter.Close()
	server := meteredServer(t, func() { time.Sleep(50 * time.Millisecond) })
	for _, page := range []string{"/amd.prom", "/dcgm.prom"} {
		stock := meteredCapture(t, server, "stock", "--runs", "2", "--metrics-url", exporter.URL+page)
		patched := meteredCapture(t, server, "patched", "--runs", "2", "--metrics-url", exporter.URL+page)
		report := readMeteredReport(t, "13", "compare", stock, patched, "--max-vram-increase", "5")
		got := report.Settings["patched-c1"]
		if got.PeakVRAMBytes != nil || got.EnergyJ != nil || len(got.Telemetry) > 0 {
			t.Errorf("%s: got %+v", page, got)
		}
		warnings := strings.Join(report.Warnings, "\n")
		if strings.Count(warnings, "no new reading during 2 of 2") != 2 {
			t.Errorf("%s: want a warning for each side in\n%s", page, warnings)
		}
		at := slices.IndexFunc(report.Verdict.Checks, func(c result.Check) bool { return c.Gate == gate.MaxVRAMIncrease })
		if at < 0 || report.Verdict.Checks[at].Status != result.Inconclusive {
			t.Errorf("%s: want the limit undecided in %+v", page, report.Verdict.Checks)
		}
	}
}
