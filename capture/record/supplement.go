package record

import (
	"cmp"
	"slices"
	"strconv"
)

// FullBatch is the most that a supplement's concurrency can be. A server with fewer slots gets that many.
const FullBatch = 256

// Supplement is a phase with a level and a fingerprint of its own, which leaves those of the other phases as they are.
//
// Most are phases that a suite has gained since its release. Two captures compare whether or not both have one. It is
// there for the numerics, and its speed is not judged. The others are open-loop traffic.
type Supplement struct {
	Phase       string `json:"phase"`
	Level       int    `json:"level"`
	Fingerprint string `json:"fingerprint"`
	// ScoresCached says that its prompts are scored after their beginnings have been cached.
	ScoresCached bool `json:"scores_cached,omitempty"`
	// Mix is set in the mixed phase.
	Mix Mix `json:"mix,omitzero"`
	// Pictures is set in the phase of images, to how many of its requests fitted the server.
	Pictures int `json:"pictures,omitempty"`

	// PatienceS is set in an open loop, where requests are sent at set times however slow the server is. One that has
	// waited so long for its first token is given up. Level is then only for the passes that have no such times.
	PatienceS float64 `json:"patience_s,omitempty"`
	// Rate is in requests a second, with gaps from a gamma distribution whose shape is Burstiness. Both are 0 for a
	// trace, whose requests have their own times.
	Rate       float64 `json:"rate,omitempty"`
	Burstiness float64 `json:"burstiness,omitempty"`
}

// OpenLoop reports whether the phase is traffic at a rate or from a trace. S may be nil.
func (s *Supplement) OpenLoop() bool { return s != nil && s.PatienceS > 0 }

// TrafficPhase names the open-loop phase of a rate, or for 0 that of a trace. It is also its key in reports.
func TrafficPhase(rate float64) string {
	if rate == 0 {
		return "trace"
	}
	return "rate-" + strconv.FormatFloat(rate, 'f', -1, 64)
}

// Traffic lists the open-loop phases.
func (w *Workload) Traffic() []Supplement {
	return slices.DeleteFunc(slices.Clone(w.Supplements), func(s Supplement) bool { return !s.OpenLoop() })
}

// Supplement describes the phase if it is a supplement, and is otherwise nil.
func (w *Workload) Supplement(phase string) *Supplement {
	if i := slices.IndexFunc(w.Supplements, func(s Supplement) bool { return s.Phase == phase }); i >= 0 {
		return &w.Supplements[i]
	}
	return nil
}

// OwnPhases leaves out the supplements.
func (w *Workload) OwnPhases() []string {
	return slices.DeleteFunc(slices.Clone(w.Phases), func(phase string) bool { return w.Supplement(phase) != nil })
}

// LevelsOf gives the concurrencies of a phase, where the schedule has the usual ones.
func (w *Workload) LevelsOf(phase string, usual []int) []int {
	if supplement := w.Supplement(phase); supplement != nil {
		return []int{supplement.Level}
	}
	return usual
}

// OnlyForNumerics reports whether a phase is a supplement whose speed is not judged.
func (w *Workload) OnlyForNumerics(phase string) bool {
	supplement := w.Supplement(phase)
	return supplement != nil && !supplement.OpenLoop()
}

// Fitted reports whether a phase is one of the supplements that were fitted to stock.
func (w *Workload) Fitted(phase string) bool {
	return w.OnlyForNumerics(phase) && w.NoiseFrom[phase] != ""
}

// IsMixed reports whether a phase is the built-in mixed one. A user's file may have a phase of that name.
func (w *Workload) IsMixed(phase string) bool {
	return phase == MixedPhase && w.Supplement(phase) != nil
}

// NoiseOf is the phase whose rounding probe speaks for the given one.
func (w *Workload) NoiseOf(phase string) string { return cmp.Or(w.NoiseFrom[phase], phase) }
