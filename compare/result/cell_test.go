package result

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestCellsAreNamedTogether(t *testing.T) {
	for want, cells := range map[string][]*Cell{
		"concurrency 1 and 4":                  {{Level: 1}, {Level: 4}},
		"concurrency 4 (chat and code)":        {{Level: 4, Phase: "chat"}, {Level: 4, Phase: "code"}},
		"concurrency 1 (chat) and 4 (code)":    {{Level: 1, Phase: "chat"}, {Level: 4, Phase: "code"}},
		"concurrency 1, and at 2.5 requests/s": {{Level: 1}, {OpenLoop: true, Rate: 2.5}},
		"the trace's load":                     {{OpenLoop: true}},
	} {
		if got := Names(cells); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestViewsAreFoundByWhatTheyHold(t *testing.T) {
	view := func(name record.View, positions int, repeats *Signed) *View {
		return &View{Name: name, Slices: []*Slice{{All: Divergence{ObservedKL: ObservedKL{Positions: positions}, Systematic: repeats}}}}
	}
	views := []*View{
		view(record.Timed, 10, nil), view(record.Followed, 20, nil), {Name: record.Scored},
		view(record.Twin, 30, &Signed{Mean: 1}), view(record.TwinScored, 30, &Signed{Mean: 2}),
	}
	cell := &Cell{Comparison: &Comparison{Evidence: &Evidence{Views: views}}}
	if cell.MainView() != views[1] || cell.SystematicView() != views[4] || len(cell.Twins()) != 2 {
		t.Errorf("the main view is %s, and most repeats in %s", cell.MainView().Name, cell.SystematicView().Name)
	}
	if oneSided := (&Cell{}); oneSided.MainView() != nil || oneSided.SystematicView() != nil || oneSided.Tasks() != nil {
		t.Error("a cell without a comparison has views or tasks")
	}
}
