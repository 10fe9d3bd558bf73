package capture

import (
	"fmt"
	"slices"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestTwinsMeetEveryLengthOfPromptAndOfContext(t *testing.T) {
	var requests []*record.Request
	for i := range 64 {
		requests = append(requests, &record.Request{ID: fmt.Sprint(i), PromptIDs: make([]int32, 12+188*(i%2))})
	}
	chosen := twinSpans(slices.Clone(requests), record.Follow, func(*record.Request) (int, int) { return 1, 128 })
	var long, positions int
	var met [128]bool
	for i, request := range requests {
		if span, found := chosen[request.ID]; found {
			long, positions = long+i%2, positions+span.to-span.from
			copy(met[span.from:], slices.Repeat([]bool{true}, span.to-span.from))
		}
	}
	if len(chosen) != 32 || long != 16 || positions != twinPositions || slices.Contains(met[:], false) {
		t.Errorf("%d of %d prompts are long, with %d positions: %v", long, len(chosen), positions, chosen)
	}
}

func TestALeadGoesAfterBOSAndBeforeATemplate(t *testing.T) {
	for _, test := range []struct {
		lead         twinLead
		prompt, want []int32
	}{
		{twinLead{[]int32{1, 17, 9}, 1}, []int32{1, 50, 51}, []int32{1, 17, 9, 50, 51}},
		{twinLead{[]int32{17, 9}, 0}, []int32{17, 51}, []int32{17, 9, 17, 51}},
		{twinLead{}, []int32{1, 50}, nil},
	} {
		if got := test.lead.before(test.prompt); !slices.Equal(got, test.want) {
			t.Errorf("%v before %v is %v", test.lead, test.prompt, got)
		}
	}
}

func TestLeadsAreStoredFormatAndNeverComeTwice(t *testing.T) {
	seen := map[string]bool{}
	for run := 1; run <= mostLooks*record.TwinsPerLook; run++ {
		seen[leadText(run)] = true
	}
	if len(seen) != mostLooks*record.TwinsPerLook || leadText(1) != "17.\n\n" || leadText(4) != "50.\n\n" {
		t.Errorf("%d distinct leads, from %q and %q", len(seen), leadText(1), leadText(4))
	}
}
