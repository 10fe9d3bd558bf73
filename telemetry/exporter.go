package telemetry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	scrapeTimeout = 10 * time.Second
	scrapeLimit   = 32 * mebi
)

// exporter scrapes a Prometheus exporter on the server's machine.
type exporter struct {
	url       string // may hold credentials
	shown     string // does not
	client    *http.Client
	translate func(page) *scrape
	caches    bool // it answers with its last reading until that has reached some age
}

// page holds an exporter's gauges and counters by name.
type page map[string][]series

type series struct {
	labels map[string]string
	value  float64
}

// scrape is a page in this package's terms.
type scrape struct {
	gpus     map[string]record.GPU
	readings map[string]Reading
	machine  record.Hardware // without its GPUs
	hosts    map[string]bool
	caches   bool
}

func newScrape() *scrape {
	return &scrape{gpus: map[string]record.GPU{}, readings: map[string]Reading{}, hosts: map[string]bool{}}
}

// reading is that of a GPU, which is added if it is new.
func (s *scrape) reading(gpu record.GPU) Reading {
	if _, known := s.gpus[gpu.Address]; !known {
		s.gpus[gpu.Address], s.readings[gpu.Address] = gpu, newReading(gpu.Address)
	}
	return s.readings[gpu.Address]
}

func (m *Monitor) addExporter(ctx context.Context, rawURL string) error {
	e, err := newExporter(rawURL)
	if err != nil {
		return err
	}
	context.AfterFunc(m.life, e.client.CloseIdleConnections)
	first, err := e.fetch(ctx)
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the wrapper repeats the URL, which has the user name and the query in it
	}
	if err != nil {
		return fmt.Errorf("cannot read the exporter at %s: %w; check --metrics-url", e.shown, err)
	}
	var found *scrape
	for _, translate := range []func(page) *scrape{translateAMD, translateDCGM, translateNode} {
		if found = translate(first); found != nil {
			e.translate, e.caches = translate, found.caches
			break
		}
	}
	if found == nil {
		return fmt.Errorf("%s has no GPU metrics that inferpair knows; point --metrics-url at "+
			"AMD Device Metrics Exporter, DCGM exporter or node_exporter, not at the inference server", e.shown)
	}
	if delete(found.hosts, ""); len(found.hosts) > 1 {
		return fmt.Errorf("%s describes %d machines; point --metrics-url at the exporter on the server's own",
			e.shown, len(found.hosts))
	}
	for _, gpu := range found.gpus {
		m.add(gpu, e)
	}
	m.inventory.Notes = append(m.inventory.Notes, found.machine.Notes...)
	if m.inventory.Remote {
		m.inventory.Kernel, m.inventory.MemoryBytes = found.machine.Kernel, found.machine.MemoryBytes
		m.inventory.Cores = found.machine.Cores
	}
	return nil
}

func newExporter(rawURL string) (*exporter, error) {
	if !strings.Contains(rawURL, "://") {
		rawURL = "http://" + rawURL
	}
	target, err := url.Parse(rawURL)
	// The text is not repeated: an unescaped / ? or # in a password would put it anywhere in the URL.
	if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" ||
		strings.Contains(target.Path+target.RawQuery+target.Fragment, "@") {
		return nil, errors.New("--metrics-url is not an HTTP URL; give one such as " +
			"http://gpu-host:9400/metrics, with any password percent-encoded")
	}
	if target.Path == "" || target.Path == "/" {
		target.Path = "/metrics"
	}
	return &exporter{
		url:   target.String(),
		shown: target.Scheme + "://" + target.Host + target.EscapedPath(),
		client: &http.Client{
			Transport:     &http.Transport{Proxy: nil, MaxIdleConnsPerHost: 1},
			Timeout:       scrapeTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

func (e *exporter) read(ctx context.Context) []Reading {
	current, _ := e.fetch(ctx) // a failure leaves no page, in which nothing is found
	if found := e.translate(current); found != nil {
		return slices.Collect(maps.Values(found.readings))
	}
	return nil
}

// awaitRenewal returns once a caching exporter has taken a new reading, so that what it says next is of the present.
// An idle card may read the same every time, so the wait ends after the longest time that any caches by default.
func (e *exporter) awaitRenewal(ctx context.Context, interval time.Duration) {
	const longestCache = 31 * time.Second
	ctx, cancel := context.WithTimeout(ctx, longestCache)
	defer cancel()
	earlier := map[string]Reading{}
	for e.caches && ctx.Err() == nil {
		for _, reading := range e.read(ctx) {
			if before, seen := earlier[reading.Device]; seen && !maps.Equal(before.Values, reading.Values) {
				return
			}
			earlier[reading.Device] = reading
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
		}
	}
}

func (e *exporter) fetch(ctx context.Context) (page, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "text/plain; version=0.0.4")
	response, err := e.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // nothing was written
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, scrapeLimit+1))
	if err != nil {
		return nil, err
	}
	if len(body) > scrapeLimit {
		return nil, fmt.Errorf("its answer is over %d MiB", scrapeLimit/mebi)
	}
	return parsePage(body)
}

func parsePage(body []byte) (page, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
	if err != nil {
		// The parser's message quotes the page, and an error page may quote the request.
		if position, ok := errors.AsType[expfmt.ParseError](err); ok {
			return nil, fmt.Errorf("line %d of its answer is not Prometheus text", position.Line)
		}
		return nil, errors.New("its answer is not Prometheus text")
	}
	parsed := page{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			if metric.Gauge == nil && metric.Counter == nil && metric.Untyped == nil {
				continue
			}
			// A metric has one of these types, and the other two read as 0.
			value := metric.GetGauge().GetValue() + metric.GetCounter().GetValue() + metric.GetUntyped().GetValue()
			row := series{map[string]string{}, value}
			for _, label := range metric.GetLabel() {
				row.labels[label.GetName()] = label.GetValue()
			}
			parsed[name] = append(parsed[name], row)
		}
	}
	return parsed, nil
}
