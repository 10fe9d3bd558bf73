package behaviour

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

// texts holds the distinct answers of each side to each request.
type texts map[sideRequest][]string

func (t texts) add(side *source.Source, request *source.Request, response *record.Response) {
	if key := (sideRequest{side, request}); !slices.Contains(t[key], response.Text) {
		t[key] = append(t[key], response.Text)
	}
}

// compareTimedTexts checks the runs that were timed without logprobs. A server may take another path for those, so
// their text is set against that of the untimed runs, which must have been read. It counts the prompts with a patched
// answer that was seen nowhere else, and those whose answers vary anyway.
func (in *Inspection) compareTimedTexts() {
	timed := texts{}
	for _, side := range []*source.Source{in.stock, in.patched} {
		for run := 1; run <= side.RunsOf(record.Timed, in.key); run++ {
			key := record.PassKey{View: record.Timed, Phase: in.key.Phase, Level: in.key.Level, Run: run}
			for request, response := range in.Usable(side, key) {
				timed.add(side, request, response)
			}
		}
	}
	anyNew := func(answers, known []string) bool {
		return slices.ContainsFunc(answers, func(text string) bool { return !slices.Contains(known, text) })
	}
	novelPrompts, varyingPrompts := source.PromptSet{}, source.PromptSet{}
	for _, request := range in.stock.Sent.All {
		stock, patched := sideRequest{in.stock, request}, sideRequest{in.patched, request}
		if anyNew(timed[patched], slices.Concat(in.untimedTexts[patched], timed[stock])) {
			novelPrompts[request.PromptIndex] = true
		}
		if anyNew(timed[stock], in.untimedTexts[stock]) || len(in.untimedTexts[patched]) > 1 {
			varyingPrompts[request.PromptIndex] = true
		}
	}
	in.evidence.TimedText = &result.TimedText{Novel: len(novelPrompts), Varying: len(varyingPrompts)}
}
