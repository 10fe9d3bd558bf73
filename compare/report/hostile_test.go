package report

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"

	"github.com/inferpair/inferpair/capture/record"
)

var hostileTexts = []string{
	"<script>evil()</script> </details> <!-- <img src=x onerror=evil()> \"'> ]]> &amp;",
	"a|b \\| c \\\\| `|` ``` \n| x |\n# h\n\n*e* _e_ ~~s~~ [l](u) ![i](u) $x$ \\",
	"`inferpair run``@a `inferpair run`#1 (`inferpair run`) `inferpair run`:x: (\"@a\"). --a|b /`x`/y, \"\\ a_*/b/c*",
	"@team #12 o/r#3 GH-4 !5 :tada: http://e.test www.e.test a@e.test",
	"\x1b]0;t\a\x1b[2J\r\u009b1m\u202egnp\u2028\x00\xff\uffff\x7f ##[error]x [[ATTACHMENT|/x]]\nBenchmarkEvil 1 1 ns/op",
	strings.Repeat("界", 70) + " " + strings.Repeat("::error::x", 30),
}

// hostileOutputs renders every kind of report with the text added to each of its strings.
func hostileOutputs(t *testing.T, format Format, hostile string) []string {
	infect := func(sample Variant) Variant {
		sample.Result.Cells = sample.Result.Cells[len(sample.Result.Cells)-1:]
		sample.Result.Cells[0].Phase = "phase"
		sample.Result.Cells[0].Stock.Counters[hostile] = 1
		sample.Result.Cells[0].Stock.Telemetry[hostile] = spread(1)
		sample.Result.Stock.Server.Source = &record.Source{Ref: "main", Commit: "1a"}
		if patched := sample.Result.Patched; patched != nil {
			patched.Server.Source = &record.Source{Commit: "2b", Changed: []string{"a", "b", "c", "d"}}
		}
		sample.Result.Stock.ScalingFlattensAt = map[string]int{hostile: 1, "other": 2}
		return rewrite(sample, reflect.String, func(value reflect.Value) {
			if value.Type().Name() == "string" || value.Type().Name() == "FailureKind" || value.Type().Name() == "View" {
				value.SetString(hostile + value.String() + hostile)
			}
		})
	}
	options := Options{Banner: hostile, Reproduce: hostile, ToolVersion: hostile, Title: hostile, Note: hostile, Verbose: true}
	outputs := []string{written(t, format, infect(failedSample()), options)}
	if format != JUnit {
		outputs = append(outputs, written(t, format, infect(serverSample()), options))
	}
	infected := infect(failedSample())
	entries := []Entry{{Name: hostile, Variant: infected}, {Name: "plain", Variant: infected}}
	if format != Benchfmt {
		history := History{Baseline: Entry{Name: hostile}, Releases: entries, Warnings: []string{hostile}}
		outputs = append(outputs, ranked(t, format, []Variant{infect(failedSample()), failedSample()}, options),
			historyText(t, format, history, options))
	}
	matrix := Matrix{append(entries, Entry{Name: hostile, Error: hostile}), []string{hostile}, []string{hostile}}
	return append(outputs, matrixText(t, format, matrix, options))
}

func TestHostileTextStaysText(t *testing.T) {
	for format, check := range map[Format]func(*testing.T, string){
		Text: checkText, JSON: checkJSON, Markdown: checkMarkdown, PR: checkPR, HTML: checkHTML, JUnit: checkJUnit, Benchfmt: checkBenchfmt,
	} {
		t.Run(string(format), func(t *testing.T) {
			for _, hostile := range hostileTexts {
				for _, output := range hostileOutputs(t, format, hostile) {
					checkVisible(t, output)
					check(t, output)
				}
			}
		})
	}
}

func checkVisible(t *testing.T, output string) {
	if at := strings.IndexFunc(output, func(char rune) bool { return char != '\n' && char != '\t' && !unicode.IsGraphic(char) }); at >= 0 {
		t.Fatalf("invisible character: %q", clip(output[at:], 20))
	}
	if !utf8.ValidString(output) {
		t.Fatal("invalid UTF-8")
	}
}

func checkText(t *testing.T, output string) {
	for line := range strings.SplitSeq(output, "\n") {
		if widths.StringWidth(line) > 100 || strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") {
			t.Fatalf("too wide, or a command to a CI runner: %q", line)
		}
	}
}

func checkJSON(t *testing.T, output string) {
	if !json.Valid([]byte(output)) || strings.Contains(output, "##[") {
		t.Fatal("invalid JSON, or a command to a CI runner")
	}
}

func checkJUnit(t *testing.T, output string) {
	var parsed junitSuites
	err := xml.Unmarshal([]byte(output), &parsed)
	isWhole := func(suite junitSuite) bool { return len(suite.Cases) == 5 }
	if err != nil || !slices.ContainsFunc(parsed.Suites, isWhole) || strings.Contains(output, "[[ATTACHMENT|") {
		t.Fatalf("broken (%v), or attaches a file:\n%s", err, output)
	}
}

var benchfmtLine = regexp.MustCompile(`^(|Unit \S+ better=\w+|(side|case|# title|# note): .*|BenchmarkServe/concurrency=\d+/phase=[\pL\d_]+ 1( [\d.e+-]+ \S+)+)$`)

func checkBenchfmt(t *testing.T, output string) {
	for line := range strings.SplitSeq(output, "\n") {
		if !benchfmtLine.MatchString(line) {
			t.Fatalf("stray line %q", line)
		}
	}
}

func checkHTML(t *testing.T, output string) {
	if found := regexp.MustCompile(`<script|<img|<!--|"'>`).FindString(output); found != "" {
		t.Fatalf("markup got through: %s", found)
	}
	if strings.Count(output, "<details") != strings.Count(output, "</details>") {
		t.Fatal("a fold was closed early")
	}
}

var (
	ownTag = regexp.MustCompile(`^(</?(b|br|sub|details)>|<details><summary>[\w ,]+</summary>)\s*$`)
	// What GitHub acts on in text outside code, after it has read the Markdown.
	liveText = regexp.MustCompile(`@\w|#\d|GH-\d|!\d|:\w+:|://|www\.|\$`)
)

func checkPR(t *testing.T, output string) {
	if checkMarkdown(t, output); len(output) >= 3000 || !Wrote([]byte(output)) {
		t.Errorf("%d bytes, or not known for a report:\n%s", len(output), output)
	}
}

// checkMarkdown reads the output with a GitHub-flavoured parser and allows only our own structure.
func checkMarkdown(t *testing.T, output string) {
	source := []byte(output)
	root := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	var prose bytes.Buffer
	_ = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.CodeSpan, *ast.FencedCodeBlock:
			prose.WriteString(" ")
			return ast.WalkSkipChildren, nil
		case *ast.Text:
			prose.Write(bytes.ReplaceAll(node.Value(source), []byte(`\`), nil))
		case *ast.RawHTML:
			if tag := node.Segments.Value(source); !ownTag.Match(tag) {
				t.Errorf("foreign tag %q", tag)
			}
		case *ast.HTMLBlock:
			if tag := node.Lines().Value(source); !ownTag.Match(tag) {
				t.Errorf("foreign block %q", tag)
			}
		case *ast.Heading:
			if node.Level == 1 {
				t.Error("foreign heading")
			}
		case *ast.Document, *ast.Paragraph, *ast.TextBlock, *ast.List, *ast.ListItem, *ast.Blockquote,
			*gfm.Table, *gfm.TableHeader, *gfm.TableRow, *gfm.TableCell:
			prose.WriteString(" ")
		default:
			t.Errorf("foreign markup: %s", node.Kind())
		}
		return ast.WalkContinue, nil
	})
	if live := liveText.FindString(prose.String()); live != "" {
		t.Errorf("GitHub would act on %q", live)
	}
	// A parser drops surplus cells silently, so count them in the source.
	cells, fenced := 0, ""
	for line := range strings.SplitSeq(output, "\n") {
		count := strings.Count(line, "|") - strings.Count(line, `\|`)
		switch {
		case fenced != "":
			if line == fenced {
				fenced = ""
			}
		case strings.HasPrefix(line, "```") && strings.HasSuffix(line, "`text"):
			fenced = strings.TrimSuffix(line, "text")
		case !strings.HasPrefix(line, "|"):
			cells = 0
		case cells != 0 && count != cells:
			t.Errorf("a row has %d pipes, its table %d: %s", count, cells, line)
		default:
			cells = count
		}
	}
}

func TestMarkdownEscapes(t *testing.T) {
	for input, want := range map[string]string{
		"KL is 0.0000123 (at 95%), +2.1%.":  "KL is 0.0000123 (at 95%), +2.1%.",
		"ask @team about a_b":               "ask `@team` about a\\_b",
		"`@x`":                              "`` `@x` ``",
		"1. first":                          `1\. first`,
		"- item":                            `\- item`,
		"/merge":                            "`/merge`",
		"/ merge":                           `\/ merge`,
		"meets --max-ttft p95=1s@8, so":     "meets `--max-ttft p95=1s@8`, so",
		"(see `inferpair locate`.)":         "(see `inferpair locate`.)",
		"`inferpair run` would, `rm` not":   "`inferpair run` would, \\`rm\\` not",
		"in (/models/q4_0/a_b.gguf).":       "in (`/models/q4_0/a_b.gguf`).",
		"Using --runs 4 --starts 4, 5 more": "Using `--runs 4 --starts 4`, 5 more",
		"9 tok/s and/or 3 requests/s":       "9 tok/s and/or 3 requests/s",
	} {
		if got := markdownBlock(input); got != want {
			t.Errorf("markdownBlock(%q) = %q, want %q", input, got, want)
		}
	}
}

func TestPlain(t *testing.T) {
	for input, want := range map[string]string{
		"naïve 界 😀 \ufffd":  "naïve 界 😀 \ufffd",
		"a\r\nb\tc":         "a b c",
		"\x1b[31m\u009b":    `\x1b[31m\u009b`,
		"\u202eevil\xff":    `\u202eevil\xff`,
		"\U000e0041 ##[x]y": `\U000e0041 ##\[x]y`,
	} {
		if got := Plain(input); got != want {
			t.Errorf("Plain(%q) = %q, want %q", input, got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, hostile := range hostileTexts {
		f.Add(hostile)
	}
	f.Fuzz(func(t *testing.T, hostile string) {
		grid := &table{Head: []string{hostile, "b", "c"}, keys: 1}
		grid.under(hostile)
		grid.add(hostile, hostile, hostile)
		doc := document{Banner: hostile, Title: hostile, Summary: factsOn("Topic", hostile), Footer: hostile,
			Sections: []section{{Title: "Title", Items: []string{hostile}, Table: grid, Notes: []string{hostile}, Lines: []string{hostile}}}}
		checkVisible(t, doc.text())
		checkText(t, doc.text())
		markdown, err := renderMarkdown(doc)
		if err != nil {
			t.Fatal(err)
		}
		checkMarkdown(t, string(markdown))
	})
}
