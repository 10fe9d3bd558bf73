package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
)

// prLimit is what a maintainer reads in half a minute, with what is folded.
const prLimit = 3000

// prBlock is some lines of which the last may be left out.
type prBlock struct {
	heading string // stands only over some lines
	lines   []string
	// weight multiplies the block's size when one must be chosen to lose a line.
	weight, cut int
}

func headed(title string, weight int) *prBlock {
	return &prBlock{heading: "\n<b>" + title + "</b>\n\n", weight: weight}
}

func (b *prBlock) String() string {
	text := strings.Join(b.lines, "")
	if b.cut > 0 {
		text += fmt.Sprintf("\n<sub>%d more in the full report.</sub>\n", b.cut)
	} else if len(b.lines) == 0 {
		return ""
	}
	return b.heading + text
}

// renderPR writes the part of a report that a reviewer needs, as a comment on a pull request.
func renderPR(full document) ([]byte, error) {
	limit := budget{entries: 50, characters: 400}
	doc := full.within(limit)
	// The weights say what goes first: the outcome and the command last, and the hardware never.
	summary, note, hardware := &prBlock{weight: 1}, &prBlock{weight: 2}, &prBlock{}
	why, notCovered, repeat := headed("Why", 3), headed("Not covered", 2), headed("To repeat it", 1)
	warnings, files, folded := headed("Warnings", 4), headed(changedFilesTitle, 10), headed("More", 20)
	byTopic := map[string]*prBlock{
		"Note": note, "Servers": note, "Hardware": hardware, "Compared": folded, "Distance": folded, "Gains": folded,
	}
	for _, line := range slices.Concat(factsOn("Note", doc.Banner), doc.Summary, []fact{doc.hardware()}) {
		if block := cmp.Or(byTopic[line.Topic], summary); line.Text != "" {
			block.lines = append(block.lines, markdownFact(line))
		}
	}
	for _, part := range full.Sections {
		block := map[string]*prBlock{"Not covered": notCovered, "Warnings": warnings, changedFilesTitle: files}[part.Title]
		if part.rank == decisive {
			block = why
		}
		if block != nil {
			first := each(firstOf(part.Items, limit.entries), limit.line)
			block.lines, block.cut = append(block.lines, each(first, markdownItem)...), block.cut+len(part.Items)-len(first)
		}
	}
	if doc.options.Reproduce != "" {
		lines := each(strings.Split(doc.options.Reproduce, "\n"), Plain)
		repeat.lines = []string{markdownCode(lines)}
	}
	open := []*prBlock{summary, note, hardware, why, prTable(doc), notCovered}
	closed := []*prBlock{repeat, warnings, files, folded}
	for {
		text := fmt.Sprintf("## %s%s\n\n%s\n<details><summary>Details, and the command to repeat it</summary>\n%s"+
			"\n</details>\n\n<sub>%s</sub>\n", statusMarks[doc.Status], markdownText(doc.Title),
			strings.Join(each(open, (*prBlock).String), ""), strings.Join(each(closed, (*prBlock).String), ""),
			markdownText(doc.Footer))
		cost := func(block *prBlock) int { return block.weight * len(strings.Join(block.lines, "")) }
		largest := slices.MaxFunc(slices.Concat(open, closed), func(a, b *prBlock) int { return cost(a) - cost(b) })
		if len(text) < prLimit || cost(largest) == 0 {
			return []byte(text), nil
		}
		largest.lines, largest.cut = largest.lines[:len(largest.lines)-1], largest.cut+1
	}
}

// prTable is the document's shortest table of its results.
func prTable(doc document) *prBlock {
	block := &prBlock{weight: 2}
	if tables := doc.ranked(terminalOverview, figures); len(tables) > 0 && tables[0].Table != nil {
		grid := tables[0].Table.Parts()[0]
		block.heading, block.lines = "\n"+markdownHead(grid), each(grid.Rows, markdownRow)
	}
	return block
}

// hardware names the machines that the patched servers ran on.
func (s subject) hardware() fact {
	var machines []string
	for _, entry := range where(s.entries, func(entry Entry) bool { return entry.Result != nil }) {
		hardware := orZero(cmp.Or(entry.Result.Patched, entry.Result.Stock).Hardware)
		var parts []string
		for _, same := range grouped(hardware.GPUs, func(gpu record.GPU) string { return gpu.Name }) {
			cards := strings.TrimPrefix(fmt.Sprintf("%d × %s", len(same), cmp.Or(same[0].Name, "GPU")), "1 × ")
			parts = append(parts, joinKnown(", ", cards, named("driver", same[0].Driver)))
		}
		if hardware.CPU != "" {
			parts = append(parts, hardware.CPU+", "+prose.Plural(hardware.Cores, "thread"))
			if len(hardware.GPUs) == 0 {
				parts = append(parts, "no GPU was found")
			}
		}
		machines = append(machines, strings.Join(parts, "; "))
	}
	const longest = 200
	return fact{"Hardware", Plain(clip(cmp.Or(joinKnown(". ", machines...), "Not known"), longest)) + "."}
}
