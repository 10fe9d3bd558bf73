package compare

import (
	"cmp"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// texts holds the distinct answers of each side to each request.
type texts map[textKey][]string

type textKey struct {
	side    *source
	request *request
}

func (t texts) add(side *source, request *request, response *record.Response) {
	if key := (textKey{side, request}); !slices.Contains(t[key], response.Text) {
		t[key] = append(t[key], response.Text)
	}
}

// compareTimedTexts checks the runs that were timed without logprobs. A server may take another path for
// those, so their text is set against that of the runs that were judged.
func (c *cellTally) compareTimedTexts() error {
	timed := texts{}
	for run := 1; run <= max(c.stock.Schedule.Runs, c.patched.Schedule.Runs); run++ {
		read := func(side *source) error {
			return c.eachUsable(side, c.passKey(record.Timed, run), func(request *request, response *record.Response) error {
				timed.add(side, request, response)
				return nil
			})
		}
		if err := cmp.Or(read(c.stock), read(c.patched)); err != nil {
			return err
		}
	}
	novel := func(answers, known []string) bool {
		return slices.ContainsFunc(answers, func(text string) bool { return !slices.Contains(known, text) })
	}
	patchedNovel, varying := promptSet{}, promptSet{}
	for _, request := range c.requests.all {
		stock, patched := textKey{c.stock, request}, textKey{c.patched, request}
		if novel(timed[patched], slices.Concat(c.untimedTexts[patched], timed[stock])) {
			patchedNovel[request.prompt] = true
		}
		if novel(timed[stock], c.untimedTexts[stock]) || len(c.untimedTexts[patched]) > 1 {
			varying[request.prompt] = true
		}
	}
	c.evidence.TimedText = &TimedText{Novel: len(patchedNovel), Varying: len(varying)}
	return nil
}
