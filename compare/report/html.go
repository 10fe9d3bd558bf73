package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"regexp"
	"sync"

	"github.com/inferpair/inferpair/compare/gate"
)

const htmlLimit = 5_000_000 // bytes

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("page").Funcs(template.FuncMap{"unbroken": unbroken}).Parse(pageSource))
	})
)

var flagOrExponent = regexp.MustCompile(`--[a-z-]{2,26}|\d[\d.]{0,8}e-\d{1,3}`)

// unbroken escapes a sentence, and keeps a browser from wrapping it inside --max-runs or 2e-5.
func unbroken(sentence string) template.HTML {
	return template.HTML(flagOrExponent.ReplaceAllString(template.HTMLEscapeString(sentence), `<span class="whole">$0</span>`))
}

// statusSigns tell the verdicts apart without colour.
var statusSigns = map[gate.Status]string{gate.Pass: "✓", gate.Inconclusive: "?", gate.Fail: "✕"}

type page struct {
	document
	Style     template.CSS
	Sign      string
	Tone      tone
	Decisive  []section
	Tables    []section
	Caveats   []section
	Folded    []section
	Galleries []gallery
	Diffs     []tokenDiff
	OpenDiff  bool // the first diff is unfolded
}

func htmlOfOne(v Variant, options Options) ([]byte, error) {
	return renderHTML(v.document(options), v.galleries(), v.tokenDiffs(options.Redact))
}

func htmlOfSeveral(all several, _ Options) ([]byte, error) {
	return renderHTML(all.document, all.galleries(), nil)
}

// renderHTML writes one page that needs no script and no network.
func renderHTML(full document, galleries []gallery, diffs []tokenDiff) ([]byte, error) {
	return fitted(htmlLimit, budget{entries: 1000, characters: 4000}, func(limit budget) ([]byte, error) {
		doc := full.within(limit)
		open, folded := doc.openAndFolded()
		shown := document{Sections: open}
		var out bytes.Buffer
		err := pageTemplate().Execute(&out, page{
			document: doc, Style: template.CSS(pageStyle), Sign: statusSigns[doc.Status], Tone: statusTones[doc.Status],
			Decisive: shown.ranked(decisive), Tables: shown.ranked(overview, figures), Caveats: shown.ranked(caveat), Folded: folded,
			Galleries: galleries, Diffs: diffs, OpenDiff: doc.Status == gate.Fail,
		})
		if err != nil {
			return nil, fmt.Errorf("render the HTML report: %w", err)
		}
		return out.Bytes(), nil
	})
}

// Unfolded reports whether a section under Details starts open: a page has room for the short ones.
func (s section) Unfolded() bool {
	const longTable = 40
	return s.Rank != detail && len(orZero(s.Table).Rows) <= longTable || len(s.Lines) > 0
}
