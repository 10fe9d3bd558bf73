package gate

import (
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// What a level needs before it can pass.
const (
	leastUsableShare = 0.95
	leastTop         = 5
	leastPrompts     = 16
	leastUncertain   = 256
)

func (j *judge) judgeNumerics(cell *compare.Cell, level *Level) {
	r := &ruling{cell: cell}
	passing := Identical
	switch {
	case cell.Comparison == nil:
		r.object(NumericsUndecided, "evidence", 0, "only one side was measured. Measure both at the same levels.")
	case cell.Comparison.Evidence == nil:
		j.ruleOnSummary(r)
	default:
		j.ruleOnFaults(r)
		j.ruleOnLoad(r)
		j.ruleOnTimedText(r)
		if j.result.TextOnly {
			passing = SameText
			j.ruleOnText(r)
		} else {
			passing = j.ruleOnLogprobs(r, level)
		}
	}
	label, reasons := r.outcome()
	level.Numerics = worse(label, passing)
	var texts []string
	for _, reason := range reasons {
		texts = append(texts, reason.text)
	}
	if len(reasons) == 0 {
		texts = []string{passingReason(cell, level)}
	}
	j.record(cell, Check{Gate: "numerics", Status: statusOf(level.Numerics), Reason: strings.Join(texts, " Also, ")}, reasons...)
}

// ruleOnSummary judges another tool's file, which has no positions to compare.
func (j *judge) ruleOnSummary(r *ruling) {
	comparison, stock, patched := r.cell.Comparison, r.cell.Stock, r.cell.Patched
	if patched.Errors != nil && *patched.Errors > 0 && stock.Errors != nil && *stock.Errors == 0 && !j.allowsErrors(r.cell, 0) {
		r.object(Different, "errors", 0, "%s failed on the patched server and none on stock.", plural(*patched.Errors, "request"))
	}
	identical, prefixes := comparison.IdenticalRequests, comparison.CommonPrefixTokens
	if j.policy.Tolerance.name == "exact" && identical != nil && prefixes != nil && *identical < prefixes.N {
		r.object(Different, "exact", 0, "%d of %d requests are identical, and --tolerance exact needs all.", *identical, prefixes.N)
	}
	r.object(NumericsUndecided, "evidence", 0, "the numerics were not measured: the file has no top-k logprobs. `inferpair run` would settle it.")
}

// ruleOnLoad makes sure that the level was really tested.
func (j *judge) ruleOnLoad(r *ruling) {
	evidence, level := r.cell.Comparison.Evidence, r.cell.Level
	if evidence.Pairs == 0 || float64(evidence.UsablePairs) < leastUsableShare*float64(evidence.Pairs) {
		r.object(NumericsUndecided, "pairs", 0, "only %d of %d pairs of answers are usable, and 95%% are needed. "+
			"Remove the cause of the failed or missing requests and capture again.", evidence.UsablePairs, evidence.Pairs)
		return
	}
	for i, side := range []*compare.Side{j.result.Stock, j.result.Patched} {
		setting, slots := []*compare.Setting{r.cell.Stock, r.cell.Patched}[i], 0
		if side.Server != nil {
			slots = side.Server.Slots
		}
		switch {
		case slots > 0 && slots < level:
			r.object(NumericsUndecided, "load", 0, "the %s server has only %s, so that concurrency was not reached. "+
				"Give it more, or lower --concurrency.", side.Label, plural(slots, "slot"))
		case setting.FallsShortOf(level):
			r.object(NumericsUndecided, "load", 0, "the %s server generated for at most %s at once, so that concurrency was not reached. "+
				"Let it batch more, raise --max-tokens or lower --concurrency.", side.Label, plural(*setting.PeakConcurrency, "request"))
		}
	}
}

func (j *judge) ruleOnText(r *ruling) {
	evidence := r.cell.Comparison.Evidence
	if differing := evidence.UsablePairs - evidence.SameTextPairs; differing > 0 {
		label, advice := NumericsUndecided, "Rounding alone can do that; only logprobs can tell it from a fault."
		if j.policy.Tolerance.name == "exact" {
			label, advice = Different, "--tolerance exact allows none."
		}
		r.object(label, "text", 0, "the text differs in %d of %d pairs. %s", differing, evidence.UsablePairs, advice)
	}
}

// ruleOnTimedText objects when the runs that were timed did not compute what the judged ones did.
func (j *judge) ruleOnTimedText(r *ruling) {
	evidence := r.cell.Comparison.Evidence
	timed, label := evidence.TimedText, NumericsUndecided
	switch {
	case timed == nil || timed.Novel == 0:
		return
	case j.policy.Tolerance.name == "exact":
		label = Different
	case timed.Varying > 0 && stat.FisherGreater(timed.Novel, timed.Varying, evidence.Prompts) >= fisherLevel:
		return
	}
	r.object(label, "timed text", float64(timed.Novel), "the patched server answers %s differently without logprobs, "+
		"so the runs that were timed are not the ones that were judged. Leave --timing-logprobs on, or read those answers.", plural(timed.Novel, "prompt"))
}

// ruleOnLogprobs judges every view, and returns the label that the level has if nothing objects.
func (j *judge) ruleOnLogprobs(r *ruling, level *Level) Numerics {
	evidence := r.cell.Comparison.Evidence
	passing := Identical
	for _, view := range evidence.Views {
		// A teacher-forced view that reached no position says nothing either way.
		if !view.Identical && (len(view.Traces) > 0 || view == evidence.Views[0]) {
			passing = WithinNoise
		}
	}
	for _, view := range evidence.Views {
		if label := j.ruleOnSlices(r, view, level); passing != Identical {
			passing = worse(passing, label)
		}
		j.ruleOnGrossEvents(r, view)
	}
	if !slices.ContainsFunc(r.objections, func(o reason) bool { return o.label == Different }) { // else it would only say the same again
		j.ruleOnStretches(r)
	}
	if main := mainView(r.cell); main != nil {
		margin, _ := j.policy.Tolerance.margins(main.Slices[0].All.Noise)
		level.Margin = &margin
	}
	if passing == Identical || evidence.UsablePairs == 0 {
		return passing
	}
	if j.policy.Tolerance.name == "exact" {
		r.object(Different, "exact", 0, "not every token and logprob is equal (%d of %d requests are identical), as --tolerance exact needs.",
			*r.cell.Comparison.IdenticalRequests, evidence.UsablePairs)
	}
	ruleOnAmount(r)
	return passing
}

// ruleOnAmount objects unless some view holds enough evidence for a pass.
func ruleOnAmount(r *ruling) {
	var top, prompts, uncertain int
	for _, view := range views(r.cell) {
		// Prompt scoring never runs the decode kernels, so it cannot stand in for the other views.
		if len(view.Slices) == 0 || view.Name == record.Scored {
			continue
		}
		whole := view.Slices[0]
		top, prompts = max(top, view.Alternatives), max(prompts, whole.All.ObservedKL.Units)
		if whole.Uncertain != nil {
			uncertain = max(uncertain, whole.Uncertain.ObservedKL.Positions)
		}
	}
	switch {
	case prompts < leastPrompts:
		r.object(NumericsUndecided, "amount", 0, "only %s could be compared, and %d are needed. Add prompts.", plural(prompts, "distinct prompt"), leastPrompts)
	case top < leastTop:
		r.object(NumericsUndecided, "amount", 0, "there are only %s a token, and %d are needed. Raise --top-logprobs.", plural(top, "alternative"), leastTop)
	case uncertain < leastUncertain:
		r.object(NumericsUndecided, "amount", 0, "stock was uncertain at only %s that could be compared, and %d are needed. "+
			"Raise --max-tokens or add open-ended prompts.", plural(uncertain, "position"), leastUncertain)
	}
}
