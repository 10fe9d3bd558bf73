package locate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

const (
	shownAlternatives = 5
	// longestBlock keeps the page, which has six blocks, within GitHub's 65,536 characters for an issue.
	longestBlock = 8000
)

// bugReport is a Markdown page about a confirmed case, for the server's maintainers. Whatever a user or a server
// wrote goes inside a code block, where no forge reads it as markup, a mention or a link.
type bugReport struct {
	replayed replay
	narrowed result.Narrowed
	bodies   []record.Body
	redact   bool
}

func (b bugReport) String() string {
	var page strings.Builder
	section := func(title, lead, quoted string) {
		fmt.Fprintf(&page, "### %s\n\n", title)
		if lead != "" {
			fmt.Fprintf(&page, "%s\n\n", lead)
		}
		if quoted != "" {
			fmt.Fprintf(&page, "%s\n\n", codeBlock(quoted))
		}
	}
	// A search's findings are all in inferpair's own words.
	var found result.Verdict
	found.Narrow(b.narrowed)
	summary := "inferpair sent the same requests to two servers, stock and patched, and the patched one failed.\n"
	for _, finding := range found.Findings {
		summary += "\n- " + finding.Summary
	}
	measured, screen := b.replayed.Result, new(record.Screen)
	servers := b.server(screen, "stock", measured.Stock) + "\n" + b.server(screen, "patched", measured.Patched)
	section("What goes wrong", summary, report.ScreenQuotation(b.replayed.Verdict.Reasons[0], screen.Echoes(), b.redact))
	section("Servers", "", servers)
	section("Hardware", "", describeHardware(measured))

	request, diff := b.worst()
	if b.redact {
		section("Prompt", "The prompt and the tokens are redacted.", "")
	} else {
		lead, text := b.prompt(request)
		section("Prompt", lead, text)
	}
	if diff != nil {
		lead := fmt.Sprintf("The best candidates for generated token %d, where the KL divergence is %.3g nats. "+
			"Both servers had the same context.", diff.Position+1, diff.KL)
		section("Expected and actual logprobs", lead, b.logprobs(diff))
	}
	lead := "`curl.sh URL` sends the whole case to one server, and `run.sh` compares both with inferpair."
	at := slices.IndexFunc(b.bodies, func(body record.Body) bool { return body.ID == request.ID })
	if at < 0 || b.redact || len(b.bodies[at].Body) > longestBlock/2 {
		section("To reproduce", lead, "")
	} else {
		section("To reproduce", lead+" This is the request above:",
			fmt.Sprintf("POST %s\n%s", b.bodies[at].Route, screen.Echoes()(string(b.bodies[at].Body))))
	}
	return strings.TrimSuffix(page.String(), "\n")
}

// worst is the request that shows the fault best. The diff is nil if the fault left no logprobs to compare.
func (b bugReport) worst() (request record.Request, diff *result.TokenDiff) {
	ids := worstRequests(b.replayed.cell())
	if diffs := b.replayed.cell().Comparison.Evidence.Worst; len(diffs) > 0 {
		diff, ids = &diffs[0], []string{diffs[0].Request}
	}
	sent, _ := b.replayed.patched.ReadRequests() // it was read a moment ago, and names the copies that fill a level
	for _, other := range sent {
		if len(ids) > 0 && other.ID == ids[0] {
			return other, diff
		}
	}
	return b.replayed.requests[0], diff
}

func (b bugReport) server(screen *record.Screen, role string, side *result.Side) string {
	probed := *side.Server
	probed.Settings = maps.Clone(probed.Settings)
	probed.Screen(screen)
	var text strings.Builder
	line := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&text, "  %-9s %s\n", name, value)
		}
	}
	fmt.Fprintln(&text, role)
	line("version", strings.TrimSpace(probed.Dialect+" "+probed.Version))
	line("model", probed.Model)
	// The stored invocation has the command with its credentials removed.
	command, invocation := "not known: the server was already running", b.replayed.patched.Invocation
	if at := slices.Index(invocation, "--"+role+"-cmd"); at >= 0 {
		command = screen.Command(server.WithPort(invocation[at+1], probed.URL))
	}
	line("command", command)
	var settings []string
	for _, name := range slices.Sorted(maps.Keys(probed.Settings)) {
		settings = append(settings, name+"="+probed.Settings[name])
	}
	line("settings", strings.Join(settings, " "))
	return text.String()
}

func describeHardware(measured *result.Result) string {
	stock, patched := describeMachine(measured.Stock.Hardware), describeMachine(measured.Patched.Hardware)
	if stock == patched {
		return stock
	}
	return "stock\n" + stock + "\npatched\n" + patched
}

func describeMachine(hardware *record.Hardware) string {
	var text strings.Builder
	for _, gpu := range hardware.GPUs {
		fmt.Fprintf(&text, "GPU     %s", strings.TrimSpace(gpu.Vendor+" "+gpu.Name))
		if gpu.Driver != "" {
			fmt.Fprintf(&text, ", driver %s", gpu.Driver)
		}
		text.WriteString("\n")
	}
	if hardware.Remote {
		return text.String() + "The server is on another machine, of which no more is known.\n"
	} else if len(hardware.GPUs) == 0 {
		text.WriteString("GPU     none was found\n")
	}
	if hardware.CPU != "" {
		fmt.Fprintf(&text, "CPU     %s, %d cores\n", hardware.CPU, hardware.Cores)
	}
	if hardware.MemoryBytes > 0 {
		fmt.Fprintf(&text, "memory  %s\n", humanize.IBytes(uint64(hardware.MemoryBytes)))
	}
	if hardware.Kernel != "" {
		fmt.Fprintf(&text, "kernel  %s\n", hardware.Kernel)
	}
	return text.String()
}

func (b bugReport) prompt(request record.Request) (lead, text string) {
	if len(b.replayed.requests) > 1 {
		lead = fmt.Sprintf("Of the %d requests, this one shows it best. ", len(b.replayed.requests))
	}
	spelt := b.replayed.spelt[cmp.Or(request.Repeats, request.ID)]
	switch count := len(request.PromptIDs); {
	case len(request.Messages) > 0:
		return lead + "It is sent as these chat messages:", request.Text()
	case count == 0:
		return lead + "It is sent as this text:", request.Prompt
	case spelt == "":
		return lead + fmt.Sprintf("It is sent as %d token ids, which the server did not spell:", count),
			fmt.Sprint(request.PromptIDs)
	default:
		return lead + fmt.Sprintf("It is sent as %d token ids, which the server spells as:", count), spelt
	}
}

func (b bugReport) logprobs(diff *result.TokenDiff) string {
	var text strings.Builder
	if len(diff.Before) > 0 && !b.redact {
		fmt.Fprintf(&text, "the answer up to there ends in %q\n\n", strings.Join(diff.Before, ""))
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "token\texpected (stock)\tactual (patched)")
	stock, patched := diff.Stock.Alternatives, diff.Patched.Alternatives
	listed := map[int32]bool{}
	for _, token := range slices.Concat(stock[:min(len(stock), shownAlternatives)],
		patched[:min(len(patched), shownAlternatives)]) {
		name := tokenName(token)
		if listed[token.ID] {
			continue
		} else if listed[token.ID] = true; b.redact {
			name = "(redacted)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", name, logprobOf(token.ID, stock), logprobOf(token.ID, patched))
	}
	_ = table.Flush() // a builder takes every write
	return text.String()
}

func logprobOf(id int32, alternatives []result.Alternative) string {
	for _, alternative := range alternatives {
		if alternative.ID == id {
			return fmt.Sprintf("%.4f", alternative.Logprob)
		}
	}
	return fmt.Sprintf("not in the top %d", len(alternatives))
}

func tokenName(token result.Alternative) string {
	if token.ID < 0 {
		return strconv.Quote(token.Text)
	}
	return fmt.Sprintf("%q (id %d)", token.Text, token.ID)
}

// codeBlock fences text so that nothing in it can end the block. It spells out what cannot be seen, and cuts the
// middle out of a long text.
func codeBlock(text string) string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	for i := range lines {
		lines[i] = report.Plain(lines[i])
	}
	text = strings.Join(lines, "\n")
	if runes := []rune(text); len(runes) > longestBlock {
		text = fmt.Sprintf("%s\n[%d characters left out]\n%s", string(runes[:longestBlock/2]), len(runes)-longestBlock,
			string(runes[len(runes)-longestBlock/2:]))
	}
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + "text\n" + text + "\n" + fence
}
