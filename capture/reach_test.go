package capture

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestMostAtOnceCountsABatchAndNotItsQueue(t *testing.T) {
	waves := func(slots int, stepUS int64) (answers []record.Response) {
		for i := range 64 {
			answer := record.Response{SentS: float64(i) / 1e4}
			for token := range int64(8) {
				answer.ArrivalsUS = append(answer.ArrivalsUS, (int64(i/slots)*7+token+1)*stepUS) // a wave ends as the next begins
			}
			answers = append(answers, answer)
		}
		return answers
	}
	if queued, whole, fast := mostAtOnce(waves(16, 20_000)), mostAtOnce(waves(64, 20_000)), mostAtOnce(waves(16, 100)); queued != 16 || whole != 64 || fast != 0 {
		t.Errorf("got %d, %d and %d", queued, whole, fast)
	}
}
