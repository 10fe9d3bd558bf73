package telemetry

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/inferpair/inferpair/fixtures/loopback"
	"github.com/inferpair/inferpair/fixtures/sysfs"
)

func fixturePage(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("../fixtures/exporters/" + name + ".prom")
	must(t, err)
	return string(text)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func servePage(t *testing.T, text string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
}

func openPage(t *testing.T, text string) *Monitor {
	return open(t, Options{MetricsURL: servePage(t, text), Remote: true})
}

func TestAMDExporter(t *testing.T) {
	plain := fixturePage(t, "amd")
	for _, text := range []string{plain, strings.NewReplacer("\ngpu_", "\namd_gpu_", "TYPE gpu_",
		"TYPE amd_gpu_").Replace(plain)} {
		monitor := openPage(t, text)
		equal(t, "MI300X", awaitReading(t, monitor, "gpu0", nil).Values, values{
			junctionTemp: 76e3, memoryTemp: 59e3, powerInput: 702e6, coreClock: 2100e6, memoryClock: 1300e6,
			coreBusy: 97, memoryBusy: 55,
			vramUsed: 170 * gibi, vramTotal: 196592 * mebi, gttUsed: 256 * mebi,
		})
		equal(t, "MI210", awaitReading(t, monitor, "gpu1", nil).Values,
			values{edgeTemp: 44e3, powerAverage: 180e6, coreClock: 1700e6, vramUsed: gibi})
		gpu := monitor.Inventory().GPUs[0]
		equal(t, "description", []string{gpu.Name, gpu.Driver}, []string{"MI300X", "amdgpu 6.12.12"})
	}
}

func TestDCGMExporter(t *testing.T) {
	monitor := openPage(t, fixturePage(t, "dcgm"))
	reading := awaitReading(t, monitor, "0000:3b:00.0", nil)
	equal(t, "shared card", reading.Values, values{
		edgeTemp: 67e3, coreClock: 2520e6, memoryClock: 9001e6, powerAverage: 312.457e6, coreBusy: 98, memoryBusy: 63,
		vramUsed: 40 * gibi, vramTotal: 46068 * mebi,
	})
	equal(t, "throttle", reading.States[throttle], "power")
	equal(t, "MIG card", awaitReading(t, monitor, "gpu1", nil).Values,
		values{edgeTemp: 41e3, powerAverage: 90e6, vramUsed: 3 * gibi, vramTotal: 8 * gibi})
	used, _ := totalVRAM(t, monitor)
	equal(t, "VRAM", used, 43*gibi)
}

// sameAsDirect checks an exporter against the tree that it reads, apart from the files that it lacks.
func sameAsDirect(t *testing.T, monitor *Monitor, root string, lacks ...string) {
	t.Helper()
	want := awaitReading(t, open(t, Options{SysfsRoot: root}), first, nil)
	got := awaitReading(t, monitor, first, nil)
	for _, name := range append(lacks, memoryBusy) {
		if !has(name)(got) {
			delete(want.Values, name)
		}
	}
	equal(t, "GPUs", addresses(monitor.Inventory()), []string{first})
	equal(t, "values", got.Values, want.Values)
	equal(t, "level", got.States[performanceLevel], want.States[performanceLevel])
	t.Logf("%d values agree", len(want.Values))
}

func TestRecordedNodeExporter(t *testing.T) {
	const clocks = `node_hwmon_freq_freq_mhz{chip="0000:00:01_1_0000:03:00_0",sensor="sclk"} 3190
node_hwmon_freq_freq_mhz{chip="0000:00:01_1_0000:03:00_0",sensor="mclk"} 1258
` // as later versions add them
	sameAsDirect(t, openPage(t, fixturePage(t, "node")+clocks), sysfs.New(t, "rdna").Root)
}

// TestRealNodeExporter is run by scripts/telemetry-check.sh.
func TestRealNodeExporter(t *testing.T) {
	program := os.Getenv("INFERPAIR_NODE_EXPORTER")
	if program == "" {
		t.Skip("set INFERPAIR_NODE_EXPORTER to a node_exporter binary")
	}
	for _, family := range []string{"rdna", "mi250", "mi300", "apu"} {
		t.Run(family, func(t *testing.T) {
			tree := sysfs.New(t, family, "display")
			address := loopback.FreeAddress(t)
			cmd := exec.CommandContext(t.Context(), program, "--web.listen-address="+address,
				"--path.sysfs="+tree.Root+"/sys",
				"--collector.disable-defaults", "--collector.hwmon", "--collector.drm",
				"--web.disable-exporter-metrics")
			must(t, cmd.Start())
			t.Cleanup(func() { _ = cmd.Wait() }) // it is killed
			var monitor *Monitor
			eventually(t, "node_exporter answers", func() bool {
				var err error
				monitor, err = Open(t.Context(), Options{MetricsURL: address, Remote: true})
				return err == nil
			})
			defer func() { must(t, monitor.Close()) }()
			sameAsDirect(t, monitor, tree.Root, coreClock, memoryClock) // older versions have no clocks
			tree.Set(first, vramUsed, 12345678)
			used, _ := totalVRAM(t, monitor)
			equal(t, "VRAM after a change", used, 12345678)
		})
	}
}

func TestNodeExporterWithSeveralCards(t *testing.T) {
	page := func(chipLabel string) (text string) {
		for card := range 2 {
			chip := fmt.Sprintf(`chip="pci0000:00_0000:0%d:00_0"`, card+3)
			text += fmt.Sprintf("node_hwmon_chip_names{%s,chip_name=\"amdgpu\"} "+
				"1\nnode_hwmon_power_watt{%[1]s,sensor=\"power1\"} 10%d\n", chip, card)
			text += fmt.Sprintf("node_drm_card_info{card=\"card%d\",%s%s} "+
				"1\nnode_drm_memory_vram_used_bytes{card=\"card%[1]d\"} 5%[1]d\n", 1-card, chipLabel, chip)
		}
		return text + "node_hwmon_chip_names{chip=\"cpu\",chip_name=\"k10temp\"} " +
			"1\nnode_hwmon_temp_celsius{chip=\"cpu\",sensor=\"temp1\"} 50\n"
	}
	monitor := openPage(t, page(""))
	equal(t, "GPUs", addresses(monitor.Inventory()), []string{first, second})
	equal(t, "values", awaitReading(t, monitor, first, nil).Values, values{powerInput: 100e6, vramUsed: 51})

	// Card order is not address order, so without the label the two must not be paired by guess.
	inventory := openPage(t, page("no_")).Inventory()
	equal(t, "GPUs", addresses(inventory), []string{first, second, "card0", "card1"})
	equal(t, "notes", len(inventory.Notes), 1)
}

func TestExporterCredentials(t *testing.T) {
	text := fixturePage(t, "dcgm")
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if user != "SECRET1" || password != "SECRET2" || r.URL.String() != "/metrics?key=SECRET3" {
			http.Error(w, r.URL.String(), http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, text)
	})
	inventory := open(t, Options{MetricsURL: "SECRET1:SECRET2@" + strings.TrimPrefix(url, "http://") + "?key=SECRET3",
		Remote: true}).Inventory()
	if len(inventory.GPUs) != 2 || strings.Contains(fmt.Sprint(inventory), "SECRET") {
		t.Errorf("got %+v", inventory)
	}
}

func TestExporterErrors(t *testing.T) {
	closed := httptest.NewServer(nil)
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	urls := map[string]string{
		"refused":              closed.URL,
		"404 Not Found":        serve(t, http.NotFound),
		"302 Found":            serve(t, http.RedirectHandler(elsewhere, http.StatusFound).ServeHTTP),
		"not Prometheus text":  servePage(t, "SECRET SECRET\n"),
		"no GPU metrics":       servePage(t, "llamacpp:prompt_tokens_total 5\n"),
		"describes 2 machines": servePage(t, strings.Replace(fixturePage(t, "dcgm"), "box", "other", 1)),
		"is not an HTTP URL":   strings.Replace(closed.URL, "http", "ftp", 1),
		"percent-encoded":      closed.URL + "/SECRET@host",
	}
	closed.Close() // only now, or one of the other servers could be given its port
	for want, url := range urls {
		_, err := Open(t.Context(), Options{MetricsURL: strings.Replace(url, "://", "://SECRET:SECRET@", 1) +
			"?key=SECRET", Remote: true})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFailedScrapeIsAMissingSample(t *testing.T) {
	text := fixturePage(t, "dcgm")
	var scrapes atomic.Int32
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch scrapes.Add(1) {
		case 1, 4:
			_, _ = io.WriteString(w, text)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3: // an empty page
		default:
			<-r.Context().Done()
		}
	})
	counts := map[string]int{}
	stop := open(t, Options{MetricsURL: url, Remote: true,
		Interval: time.Millisecond}).Sample(func(reading Reading) { counts[reading.Device]++ })
	eventually(t, "a scrape hangs", func() bool { return scrapes.Load() == 5 })
	stop()
	equal(t, "readings", counts, map[string]int{"0000:3b:00.0": 1, "gpu1": 1})
}

func FuzzExporterPage(f *testing.F) {
	for _, name := range []string{"amd", "dcgm", "node"} {
		f.Add(fixturePage(f, name))
	}
	f.Add("DCGM_FI_DEV_FB_USED NaN\nDCGM_FI_DEV_POWER_USAGE +Inf\n")
	f.Fuzz(func(t *testing.T, text string) {
		metrics, err := parsePage([]byte(text))
		if err != nil {
			return
		}
		for _, found := range []*scrape{translateAMD(metrics), translateDCGM(metrics), translateNode(metrics)} {
			if found == nil {
				continue
			}
			for reading := range maps.Values(found.readings) {
				for name, value := range reading.Values {
					if !(value > -1e6 && value < 1e18) {
						t.Errorf("%s is %v", name, value)
					}
				}
			}
		}
	})
}
