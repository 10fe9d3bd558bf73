package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"sync"

	"github.com/inferpair/inferpair/compare/result"
)

const htmlLimit = 5_000_000 // bytes

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("page").Funcs(template.FuncMap{"typeset": typeset}).Parse(pageSource))
	})
)

var (
	flagOrExponent = regexp.MustCompile(`--[a-z-]{2,26}|\d[\d.]{0,8}e-\d{1,3}`)
	quotedCommand  = regexp.MustCompile(commandPattern)
	folderInPath   = regexp.MustCompile(`[\w.-]{3}/`)
)

// typeset escapes a sentence. A browser may then wrap it after a folder of a path, and not inside --max-runs or 2e-5.
func typeset(sentence string) template.HTML {
	text := template.HTMLEscapeString(sentence)
	if !strings.ContainsAny(text, "/-`") { // most cells have nothing to match, and matching is slow
		return template.HTML(text)
	}
	if widestWord(sentence) > widestColumn {
		text = folderInPath.ReplaceAllString(text, "$0<wbr>")
	}
	text = flagOrExponent.ReplaceAllString(text, `<span class="whole">$0</span>`)
	return template.HTML(quotedCommand.ReplaceAllString(text, "<code>$1</code>"))
}

// statusSigns tell the verdicts apart without colour.
var statusSigns = map[result.Status]string{result.Pass: "✓", result.Inconclusive: "?", result.Fail: "✕"}

type page struct {
	document
	Style     template.CSS
	Sign      string
	Tone      tone
	Open      []section
	Terms     []section
	Folded    []section
	Galleries []gallery
	Diffs     []tokenDiff
	OpenDiff  bool // the first diff is unfolded
}

// renderHTML writes one page that needs no script and no network.
func renderHTML(full document) ([]byte, error) {
	var galleries []gallery
	var diffs []tokenDiff
	if full.pictures != nil {
		galleries, diffs = full.pictures()
	}
	galleries = where(galleries, func(g gallery) bool { return len(g.Shelves) > 0 })
	return fitted(htmlLimit, budget{entries: 1000, characters: 4000}, func(limit budget) ([]byte, error) {
		doc := full.onPage(limit, textsOf(galleries, diffs)...)
		open, folded := doc.openAndFolded()
		terms := doc.ranked(glossary) // which come first among the folded, and here before the charts
		var out bytes.Buffer
		err := pageTemplate().Execute(&out, page{
			document: doc, Style: template.CSS(pageStyle), Sign: statusSigns[doc.Status], Tone: statusTones[doc.Status],
			Open: open, Terms: terms, Folded: folded[len(terms):],
			Galleries: galleries, Diffs: diffs, OpenDiff: doc.Status == result.Fail,
		})
		if err != nil {
			return nil, fmt.Errorf("render the HTML report: %w", err)
		}
		return out.Bytes(), nil
	})
}

// textsOf gives our own words around the charts and token diffs, whose terms need explaining like any others.
func textsOf(galleries []gallery, diffs []tokenDiff) (texts []string) {
	for _, charts := range galleries {
		texts = append(texts, charts.Note)
	}
	for _, diff := range diffs {
		texts = append(texts, diff.Facts, "logprob")
	}
	return texts
}

// Unfolded reports whether a section under Details starts open: a page has room for the short ones.
func (s section) Unfolded() bool {
	const longTable = 40
	return s.rank != detail && len(orZero(s.Table).Rows) <= longTable || len(s.Lines) > 0
}
