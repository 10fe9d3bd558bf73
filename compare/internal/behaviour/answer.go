package behaviour

import (
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

// inspectAnswer logs what is wrong with a response on its own, and says whether it can be compared.
func inspectAnswer(side *source.Source, log faultLog, request *source.Request, response *record.Response) bool {
	if response.Error != nil {
		log.addError(request, response)
		return false
	}
	free := response.View == record.Timed || response.View == record.Untimed
	if free {
		checkLength(side, log, request, response)
		checkRequested(side, log, request, response)
	}
	if side.Workload.TopLogprobs == 0 || response.View == record.Timed && !side.Schedule.TimingLogprobs {
		return true
	}
	if free {
		checkLogprobCount(side, log, request, response)
	}
	if len(response.IDs) == 0 {
		return free && response.Text == "" // an empty answer is an answer
	}
	return checkEntries(side, log, request, response)
}

func checkLength(side *source.Source, log faultLog, request *source.Request, response *record.Response) {
	// Further body fields, such as stop strings, may rightly end an answer even at a fixed length.
	mustFill := response.Finish == "length" ||
		side.Workload.FixedLength && !request.MayEnd && len(request.Extra)+len(request.Stop) == 0
	if generated := response.OutputTokens; mustFill && generated != nil && *generated < request.MaxTokens {
		log.add(result.FaultShort, request, response, "ended after %d of %d tokens", *generated, request.MaxTokens)
	}
}

// checkRequested logs an answer that does not keep to its request's stop strings, schema or tools.
func checkRequested(side *source.Source, log faultLog, request *source.Request, response *record.Response) {
	if !side.HasParts {
		return
	}
	content := response.Divided().Content
	if slices.ContainsFunc(request.Stop, func(stop string) bool { return strings.Contains(content, stop) }) {
		log.add(result.FaultStop, request, response, "has a stop string in its text")
	}
	// At a fixed length, as an older baseline may have it, an answer goes on after its form is complete.
	if _, flaw := formFlaw(request.Extra, response); flaw != "" && request.MayEnd {
		log.add(result.FaultMalformed, request, response, "%s", flaw)
	}
}
