package report

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/inferpair/inferpair/compare/result"
)

// markdownLimit is GitHub's limit on a comment, which counts characters; there are never more of those than bytes.
const markdownLimit = 65536

var statusMarks = map[result.Status]string{result.Pass: "✅ ", result.Inconclusive: "⚠️ ", result.Fail: "❌ "}

func renderMarkdown(full document) ([]byte, error) {
	return fitted(markdownLimit, budget{entries: 200, characters: 2000}, func(limit budget) ([]byte, error) {
		doc := full.onPage(limit)
		var out bytes.Buffer
		fmt.Fprintf(&out, "## %s%s\n\n", statusMarks[doc.Status], markdownText(doc.Title))
		if doc.Banner != "" {
			fmt.Fprintf(&out, "> %s\n\n", markdownBlock(doc.Banner))
		}
		for _, line := range doc.Summary {
			out.WriteString(markdownFact(line))
		}
		out.WriteString("\n")
		open, folded := doc.openAndFolded()
		for _, part := range open {
			fmt.Fprintf(&out, "### %s\n\n", markdownText(part.Title))
			writeMarkdownSection(&out, part)
		}
		for _, part := range folded {
			// Markdown is not read on a line that starts with this tag, but titles are all our own words.
			fmt.Fprintf(&out, "<details><summary>%s</summary>\n\n", part.Title)
			writeMarkdownSection(&out, part)
			out.WriteString("</details>\n\n")
		}
		fmt.Fprintf(&out, "<sub>%s</sub>\n", markdownText(doc.Footer))
		return out.Bytes(), nil
	})
}

func markdownFact(line fact) string {
	return fmt.Sprintf("- <b>%s:</b> %s\n", line.Topic, markdownText(line.Text))
}

func markdownItem(item string) string { return "- " + markdownBlock(item) + "\n" }

func writeMarkdownSection(out *bytes.Buffer, part section) {
	if len(part.Items) > 0 {
		fmt.Fprintln(out, strings.Join(each(part.Items, markdownItem), ""))
	}
	if part.Table != nil {
		for _, grid := range part.Table.Parts() {
			fmt.Fprintln(out, markdownHead(grid)+strings.Join(each(grid.Rows, markdownRow), ""))
		}
	}
	for _, note := range part.Notes {
		fmt.Fprintf(out, "%s\n\n", markdownBlock(note))
	}
	if len(part.Lines) > 0 {
		fmt.Fprintln(out, markdownCode(part.Lines))
	}
}

func markdownCode(lines []string) string {
	text := strings.Join(lines, "\n")
	fence := backticksBeyond(text, 3)
	return fence + "text\n" + text + "\n" + fence + "\n"
}

func markdownHead(grid *table) string {
	return markdownRow(row{Cells: cellsOf(grid.Head)}) + strings.Repeat("|:--", len(grid.Head)) + "|\n"
}

func markdownRow(current row) (text string) {
	for _, value := range current.Cells {
		// A table is cut at its pipes before anything else is read, even inside code.
		escaped := each(value.Lines, func(line string) string { return strings.ReplaceAll(markdownText(line), "|", `\|`) })
		strong := current.Heading || value.Tone == bad || value.Tone == bold
		if last := len(escaped) - 1; last >= 0 && escaped[last] != "" && strong {
			escaped[last] = "<b>" + escaped[last] + "</b>"
		}
		text += "| " + strings.Join(escaped, "<br>") + " "
	}
	return text + "|\n"
}

// activeWord matches what GitHub or GitLab turn into a mention, reference, link, emoji or formula.
// They do so after reading backslash escapes, so only a code span stops them.
var activeWord = regexp.MustCompile(`(?i)[@#$|]|://|www\.|\bGH-\d|:[\w+-]+:|[!~%&^][\w"]|(^|[^\w.])[0-9a-f]{7,40}\b`)

var markupCharacter = regexp.MustCompile("[\\\\`*_\\[\\]<>&~{}]")

// commandPattern is how the verdict's sentences quote a command, which is Markdown's way too.
const commandPattern = "`(inferpair [a-z]+)`"

var (
	wholeCommand = regexp.MustCompile("^" + commandPattern + "$")
	markdownWord = regexp.MustCompile(commandPattern + `[,.;:)]*\B|\S+`)
	endsInFlag   = regexp.MustCompile("(^|`)--[a-z-]+`$")
	// After a flag, most words go on with the sentence. These are the ones that a report gives as a value.
	flagValue = regexp.MustCompile(`^\d|^\w+=|^(thorough|tasks|default|exact|noise|standard|quant|reference)$`)
	// A flag or a path reads better as code, which also needs no backslashes.
	flagOrPath = regexp.MustCompile(`^--?[a-z]|^[.~…]*/\w|\w/[\w.-]+/\w|\w\.(gguf|safetensors|so|jsonl?|toml)$`)
)

// markdownText escapes one plain line for use inside a line of Markdown.
func markdownText(text string) string {
	parts := markdownWord.FindAllString(text, -1)
	lastSpan := -1 // the latest word that ends in the single backtick of its code span
	for i, word := range parts {
		// A comma or bracket around a word belongs to the sentence, so it stays out of a code span.
		opened := strings.TrimLeft(word, `("«`)
		core := strings.TrimRight(opened, `,.;:)"»`)
		before, after := word[:len(word)-len(opened)], opened[len(core):]
		switch {
		case wholeCommand.MatchString(core):
		case core != "" && (activeWord.MatchString(word) || flagOrPath.MatchString(core)),
			i > 0 && lastSpan == i-1 && endsInFlag.MatchString(parts[i-1]) && flagValue.MatchString(core):
			fence := backticksBeyond(core, 1)
			if len(fence) > 1 {
				core = " " + core + " "
			}
			parts[i] = before + fence + core + fence + after
			if len(fence) == 1 && before == "" && i > 0 && lastSpan == i-1 { // a flag and its path share one span
				parts[i-1], parts[i] = strings.TrimSuffix(parts[i-1], fence), parts[i][1:]
			}
			if len(fence) == 1 && after == "" {
				lastSpan = i
			}
		default:
			parts[i] = markupCharacter.ReplaceAllString(word, `\$0`)
		}
	}
	return strings.Join(parts, " ")
}

var blockMarker = regexp.MustCompile(`^([-+=/:])|^(\d+)([.)])`)

// markdownBlock also keeps text at the start of a block from opening a list, a rule or a slash command.
func markdownBlock(text string) string {
	return blockMarker.ReplaceAllString(markdownText(text), `${2}\${1}${3}`)
}

var backtickRun = regexp.MustCompile("`+")

// backticksBeyond is a run of backticks that nothing in text can close.
func backticksBeyond(text string, atLeast int) string {
	for _, run := range backtickRun.FindAllString(text, -1) {
		atLeast = max(atLeast, len(run)+1)
	}
	return strings.Repeat("`", atLeast)
}
