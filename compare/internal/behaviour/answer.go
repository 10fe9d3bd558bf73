package behaviour

import (
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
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
	}
	if side.Workload.TopLogprobs == 0 || response.View == record.Timed && !side.Schedule.TimingLogprobs {
		return true
	}
	if free {
		checkLogprobCount(log, request, response)
	}
	if len(response.IDs) == 0 {
		return free && response.Text == "" // an empty answer is an answer
	}
	return checkEntries(side, log, request, response)
}

func checkLength(side *source.Source, log faultLog, request *source.Request, response *record.Response) {
	// Further body fields, such as stop strings, may rightly end an answer even at a fixed length.
	mustFill := response.Finish == "length" || side.Workload.FixedLength && len(request.Extra) == 0
	if generated := response.OutputTokens; mustFill && generated != nil && *generated < request.MaxTokens {
		log.add(Short, request, response, "ended after %d of %d tokens", *generated, request.MaxTokens)
	}
}
