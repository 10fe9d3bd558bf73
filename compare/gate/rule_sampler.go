package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/gate/internal/diagnosis"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// samplerWrong fails a patch whose draws do not follow its own logprobs, in a way in which stock's do.
func samplerWrong(s subject) []ruling {
	if wrong := wrongDraws(s); wrong != nil {
		return []ruling{{topic: behaviourGate, status: wrong.status, why: wrong}}
	}
	return nil
}

// misdrawn is the strongest evidence against a sampler, with the other settings under which it fails too.
type misdrawn struct {
	fit    result.SamplerFit
	lean   result.Lean
	others int
	status result.Status
}

// wrongDraws is nil if the patch passes. A slight fault of both sides can show in the draws of only one, so the patch
// fails only if stock's draws clearly speak against it. If they do so only faintly, that is inconclusive.
func wrongDraws(s subject) *misdrawn {
	return cmp.Or(worstDraws(s, math.Log(threshold.Chance), result.Fail), worstDraws(s, 0, result.Inconclusive))
}

// worstDraws takes stock to be without a fault if its evidence for it is under stockLimit.
func worstDraws(s subject, stockLimit float64, status result.Status) (worst *misdrawn) {
	settings, stockIsOff := 0, slices.ContainsFunc(s.result.Behaviour.Sampler, stockMisdraws)
	for _, fit := range s.result.Behaviour.Sampler {
		failing := slices.DeleteFunc(slices.Clone(fit.Leans), func(lean result.Lean) bool {
			// If stock is off under any setting, it may be so under all with too little evidence to show it. The sides
			// must then also be shown to differ from each other.
			onlyPatched := lean.StockAtSize < stockLimit && !stockIsOff
			return lean.Patched < threshold.SamplerEvidence || !onlyPatched && lean.Apart < threshold.SamplersApart
		})
		if len(failing) == 0 || !drawsCount(fit) {
			continue
		}
		lean := slices.MaxFunc(failing, func(a, b result.Lean) int { return cmp.Compare(a.Patched, b.Patched) })
		if fit.Setting != "" {
			settings++
		}
		// The fit of all settings together comes last. It is named only if no single setting fails, as it says less.
		if worst == nil || fit.Setting != "" && lean.Patched > worst.lean.Patched {
			worst = &misdrawn{fit: fit, lean: lean, status: status}
		}
	}
	if worst != nil {
		worst.others = max(settings-1, 0)
	}
	return worst
}

func stockMisdraws(fit result.SamplerFit) bool {
	return slices.ContainsFunc(fit.Leans, func(lean result.Lean) bool {
		return lean.Stock >= threshold.SamplerEvidence
	})
}

// drawsCount is false where stock gives all seeds the same numbers, since its draws are then no sample.
func drawsCount(fit result.SamplerFit) bool {
	return fit.PatchedDraws > 0 && !slices.ContainsFunc(fit.Leans, func(lean result.Lean) bool {
		return lean.Kind == result.LeanOtherSeed && lean.Stock >= threshold.SamplerEvidence
	})
}

func (m *misdrawn) where() string {
	if m.fit.Setting == "" {
		return "over all settings"
	}
	return "at " + m.fit.Setting
}

func (m *misdrawn) String() string {
	text := fmt.Sprintf(
		"The patched server's sampler does not follow its own logprobs as stock's does: in %s %s, it %s.",
		prose.Plural(m.fit.PatchedDraws, "draw"), m.where(), diagnosis.LeanPhrase(m.lean))
	if m.status == result.Inconclusive {
		return text + " Stock's draws do not rule out that it does the same: run again with another --seed."
	} else if m.others > 0 {
		text += " It also fails " + prose.Plural(m.others, "other setting") + "."
	}
	return text
}

// samplerGaps name the settings that could not be held to the logprobs.
func samplerGaps(stage *result.Behaviour) []string {
	if !slices.ContainsFunc(stage.Sampler, drawsCount) {
		return []string{"the sampler (a server gave no logprobs, or the same draws for every seed)"}
	}
	var gaps, off, thin []string
	for _, fit := range stage.Sampler {
		if fit.Setting != "" && stockMisdraws(fit) {
			off = append(off, fit.Setting)
		} else if fit.Setting != "" && 2*fit.PatchedDraws < fit.StockDraws {
			thin = append(thin, fit.Setting)
		}
	}
	say := func(settings []string, why string) {
		if len(settings) > 0 {
			gaps = append(gaps, fmt.Sprintf("the sampler under %s, such as %s (%s)",
				prose.Plural(len(settings), "setting"), settings[0], why))
		}
	}
	say(off, "stock's draws do not follow its logprobs there, so the patch is only compared with them")
	say(thin, "most of the patched server's draws could not be read")
	return gaps
}
