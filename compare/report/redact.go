package report

import "github.com/inferpair/inferpair/compare/result"

const redactedText = "(redacted)"

// redactTexts removes, in place, every prompt and output, and what the servers wrote about them.
func (v Variant) redactTexts() {
	v.eachServerText(redact)
	for _, tally := range orZero(v.Result.Behaviour).Checks {
		for _, off := range [][]result.WrongAnswer{tally.Stock.Off, tally.Patched.Off} {
			for i := range off {
				off[i].Prompt, off[i].Expected, off[i].Got = "", "", redactedText
			}
		}
	}
	for _, level := range v.Result.Cells {
		flipped := orZero(orZero(level.Comparison).Tasks).Flipped
		for i := range flipped {
			item := &flipped[i]
			item.Expected, item.StockAnswer, item.PatchedAnswer = redactedText, redactedText, redactedText
		}
		evidence := evidenceOf(level)
		for i := range evidence.Faults {
			redact(&evidence.Faults[i].Example)
		}
		for i := range evidence.Worst {
			diff := &evidence.Worst[i]
			diff.Prompt, diff.Before = "", nil
			redactTokens(&diff.Stock)
			redactTokens(&diff.Patched)
		}
	}
}

func redact(text *string) {
	if *text != "" {
		*text = redactedText
	}
}

// redactTokens drops ids as well as texts: with the vocabulary, one gives the other.
func redactTokens(continuation *result.Continuation) {
	continuation.Tokens = nil
	for i, alternative := range continuation.Alternatives {
		continuation.Alternatives[i] = result.Alternative{Text: redactedText, Logprob: alternative.Logprob}
	}
}
