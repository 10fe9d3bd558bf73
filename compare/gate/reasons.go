package gate

import (
	"slices"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
)

// reason is a ruling in words.
type reason struct {
	cell   *compare.Cell // nil for the comparison as a whole
	status Status
	topic  string
	weight float64
	text   string
}

// decisive is the worst status among a cell's rulings, with the reasons for it: one for each topic.
func decisive(cell *compare.Cell, rulings []ruling) (Status, []reason) {
	status := Pass
	for _, ruling := range rulings {
		status = worseStatus(status, ruling.status)
	}
	explained := slices.ContainsFunc(rulings, func(r ruling) bool { return r.status == Fail && !r.echo })
	var reasons []reason
	for _, ruling := range rulings {
		if ruling.status == status && (!ruling.echo || !explained) {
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
func sentences(all []reason, status Status) (sentences []string) {
	reasons := slices.DeleteFunc(slices.Clone(all), func(r reason) bool { return r.status != status })
	for _, lead := range weightiest(reasons) {
		if lead.cell == nil {
			sentences = append(sentences, lead.text)
			continue
		}
		var same, alike []*compare.Cell
		for _, other := range reasons {
			if other.text == lead.text {
				same = append(same, other.cell)
			} else if other.topic == lead.topic {
				alike = append(alike, other.cell)
			}
		}
		sentence := "At " + lookup.Names(same) + ", " + lead.text
		if len(alike) > 0 {
			sentence += " Likewise at " + lookup.Names(alike) + "."
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}
