package gate

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare"
)

// reason is one rule's objection to one cell, or to the whole comparison if cell is nil.
type reason struct {
	cell   *compare.Cell
	status Status
	label  Numerics
	rule   string
	weight float64 // within a rule
	text   string  // follows "At concurrency 4"
}

// ruling collects what the numerics rules say of one cell.
type ruling struct {
	cell       *compare.Cell
	objections []reason
}

func (r *ruling) object(label Numerics, rule string, weight float64, format string, args ...any) {
	r.objections = append(r.objections, reason{label: label, rule: rule, weight: weight, text: fmt.Sprintf(format, args...)})
}

// outcome is the worst objection's label, with each rule's weightiest reason for it.
func (r *ruling) outcome() (Numerics, []reason) {
	label := Identical
	for _, objection := range r.objections {
		label = worse(label, objection.label)
	}
	return label, weightiest(slices.DeleteFunc(r.objections, func(o reason) bool { return o.label != label }))
}

// weightiest keeps one reason per rule, in the order in which the rules first spoke.
func weightiest(reasons []reason) (kept []reason) {
	for _, candidate := range reasons {
		switch i := slices.IndexFunc(kept, func(k reason) bool { return k.rule == candidate.rule }); {
		case i < 0:
			kept = append(kept, candidate)
		case candidate.weight > kept[i].weight:
			kept[i] = candidate
		}
	}
	return kept
}

// sentences gives each rule one sentence, with the figures of its worst cell and the names of the others.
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
			} else if other.rule == lead.rule {
				alike = append(alike, other.cell)
			}
		}
		sentence := "At " + nameCells(same) + ", " + lead.text
		if len(alike) > 0 {
			sentence += " Likewise at " + nameCells(alike) + "."
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}

func nameCells(cells []*compare.Cell) string {
	const lead = "concurrency "
	var names []string
	for _, cell := range cells {
		names = append(names, cell.Name()[len(lead):])
	}
	return lead + list(names)
}
