package gate

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

// reason is a ruling in words.
type reason struct {
	cell   *result.Cell // nil for the comparison as a whole
	status result.Status
	topic  string
	weight float64
	text   string
}

// decisive is the worst status among a cell's rulings, with the reasons for it: one for each topic.
func decisive(cell *result.Cell, rulings []ruling) (result.Status, []reason) {
	status := result.Pass
	for _, ruling := range rulings {
		status = worseStatus(status, ruling.status)
	}
	explained := slices.ContainsFunc(rulings, func(r ruling) bool { return r.status == result.Fail && !r.secondary })
	var reasons []reason
	for _, ruling := range rulings {
		if ruling.status == status && (!ruling.secondary || !explained) {
			reasons = append(reasons, reason{cell, status, ruling.topic, ruling.weight, ruling.why.String()})
		}
	}
	return status, weightiest(reasons)
}

// weightiest keeps one reason for each topic, in the order in which the topics first appear.
func weightiest(reasons []reason) (kept []reason) {
	for _, candidate := range reasons {
		switch i := slices.IndexFunc(kept, func(k reason) bool { return k.topic == candidate.topic }); {
		case i < 0:
			kept = append(kept, candidate)
		case candidate.weight > kept[i].weight:
			kept[i] = candidate
		}
	}
	return kept
}

// sentences gives each topic one sentence, with the figures of its worst cell and the names of the others.
func sentences(all []reason, status result.Status) (sentences []string) {
	reasons := slices.DeleteFunc(slices.Clone(all), func(r reason) bool { return r.status != status })
	for _, lead := range weightiest(reasons) {
		if lead.cell == nil {
			sentences = append(sentences, lead.text)
			continue
		}
		var same, alike []*result.Cell
		for _, other := range reasons {
			if other.text == lead.text {
				same = append(same, other.cell)
			} else if other.topic == lead.topic {
				alike = append(alike, other.cell)
			}
		}
		sentence := "At " + result.Names(same) + ", " + lead.text
		if len(alike) > 0 {
			sentence += " Likewise at " + result.Names(alike) + "."
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}

// placeOf names a part of a view, in words that follow "KL".
func placeOf(view *result.View, slice *result.Slice) string {
	if slice.Kind == result.SliceAll {
		return view.Name.How()
	}
	return "over " + slice.Name + " (" + view.Name.How() + ")"
}

func natsInterval(interval *result.Interval) string {
	return fmt.Sprintf("(95%% interval %s to %s)", prose.Nats(interval[0]), prose.Nats(interval[1]))
}
