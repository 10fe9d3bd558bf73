package main

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// browserTab is a headless Chromium that notes every request and console message.
type browserTab struct {
	t   *testing.T
	ctx context.Context

	mu       sync.Mutex
	requests []string
	messages []string
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("INFERPAIR_REQUIRE_BROWSER") == "1" {
		t.Fatal("INFERPAIR_REQUIRE_BROWSER is set, but chromium is not on PATH")
	}
	t.Skip("chromium is not on PATH, so the HTML report was not loaded in a browser")
	return ""
}

func newBrowserTab(t *testing.T) *browserTab {
	const patience = 3 * time.Minute // only a hang should reach it
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(patience))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium will not start as root with it
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	tab := &browserTab{t: t}
	tab.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(tab.note))
	t.Cleanup(cancel)
	return tab
}

func (b *browserTab) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(event.Request.URL, "data:") {
			b.requests = append(b.requests, event.Request.URL)
		}
	case *cdplog.EventEntryAdded:
		b.messages = append(b.messages, event.Entry.Text)
	case *runtime.EventExceptionThrown:
		b.messages = append(b.messages, event.ExceptionDetails.Text)
	case *runtime.EventConsoleAPICalled:
		b.messages = append(b.messages, "console."+string(event.Type))
	}
}

// seen returns and forgets what was noted.
func (b *browserTab) seen() (requests, messages []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests, messages, b.requests, b.messages = b.requests, b.messages, nil, nil
	return requests, messages
}

func (b *browserTab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browserTab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate((&url.URL{Scheme: "file", Path: path}).String()))
}

func (b *browserTab) want(claim, expression string) {
	b.t.Helper()
	if holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression)); err != nil || !holds {
		b.t.Errorf("want that %s (%v)", claim, err)
	}
}

func (b *browserTab) emulate(media, scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Media: media, Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	if err != nil {
		b.t.Fatal(err)
	}
}

const labelsFit = `[...document.querySelectorAll("svg")].every(svg => {
	const frame = svg.getBoundingClientRect();
	const boxes = [...svg.querySelectorAll("text")].map(text => text.getBoundingClientRect());
	const inside = a => a.left >= frame.left && a.right <= frame.right && a.top >= frame.top && a.bottom <= frame.bottom;
	const apart = (a, b) => a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top;
	return boxes.every(a => inside(a) && boxes.every(b => a === b || apart(a, b)));
})`

// checkReportInBrowser loads the page of a failed comparison.
func checkReportInBrowser(t *testing.T, page string) {
	tab := newBrowserTab(t)
	tab.do(chromedp.EmulateViewport(1200, 800))
	tab.open(page)
	tab.want("the verdict comes first", `document.querySelector("h1").innerText.includes("FAIL")`)
	tab.want("every chart is drawn", `(all => all.length > 8 && all.every(svg => svg.getBBox().height > 50))([...document.querySelectorAll("svg")])`)
	tab.want("no label of a chart sticks out of it or covers another", labelsFit)

	const lastDiff = `details.diff:last-of-type`
	const alternativesShown = `document.querySelector("` + lastDiff + ` .patched .token").checkVisibility()`
	tab.want("a token diff starts folded", "!"+alternativesShown)
	tab.do(chromedp.EmulateViewport(700, 1000))
	tab.emulate("print", "dark")
	tab.want("print fits the paper", `document.documentElement.scrollWidth <= innerWidth`)
	tab.want("print unfolds it", alternativesShown)
	tab.want("print is on white", `getComputedStyle(document.body).backgroundColor == "rgb(255, 255, 255)"`)
	tab.emulate("screen", "dark")
	tab.want("dark mode is not on white", `getComputedStyle(document.body).backgroundColor != "rgb(255, 255, 255)"`)
	tab.do(chromedp.Click(chromedp.CSS(lastDiff + " summary")))
	tab.want("a click opens it", alternativesShown)

	tab.do(chromedp.EmulateViewport(360, 640))
	tab.want("a phone need not scroll sideways", `document.documentElement.scrollWidth <= innerWidth`)
	if requests, messages := tab.seen(); len(requests) != 1 || len(messages) > 0 {
		t.Errorf("want a request for the page alone and a silent console, got %q and %q", requests, messages)
	}

	// The same watch must notice a page that does both.
	noisy := t.TempDir() + "/noisy.html"
	if err := os.WriteFile(noisy, []byte(`<img src="absent.png"><script>absent()</script>`), 0o600); err != nil {
		t.Fatal(err)
	}
	tab.open(noisy)
	if requests, messages := tab.seen(); len(requests) < 2 || len(messages) == 0 {
		t.Errorf("a noisy page went unnoticed: %q, %q", requests, messages)
	}
}
