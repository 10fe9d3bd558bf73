package record

import "slices"

// FullBatch is the most that a supplement's concurrency can be. A server with fewer slots gets that many.
const FullBatch = 256

// Supplement is a phase that a suite has gained since its release. It has a level and a fingerprint of its own, so
// two captures compare whether or not both have it. It is there for the numerics, and its speed is not judged.
type Supplement struct {
	Phase       string `json:"phase"`
	Level       int    `json:"level"`
	Fingerprint string `json:"fingerprint"`
	// ScoresCached says that its prompts are scored after their beginnings have been cached.
	ScoresCached bool `json:"scores_cached,omitempty"`
}

// Supplement is nil for a phase that is none.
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

// RunsOf is likewise how many runs it has. A supplement has a second for its noise, and needs no more.
func (w *Workload) RunsOf(phase string, usual int) int {
	if w.Supplement(phase) != nil {
		return min(usual, 2)
	}
	return usual
}
