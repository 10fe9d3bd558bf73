package capture

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

// levelsOf are the concurrencies of one phase of the settled workload.
func (s *Session) levelsOf(phase string) []int { return s.workload.LevelsOf(phase, s.Schedule.Levels) }

// fullBatch is the most requests that a supplement may have in flight. None goes above a concurrency that the user has
// named.
func (d *Draft) fullBatch(servers []record.Server) int {
	most := min(record.FullBatch, mostConnections())
	if d.namedLevels {
		most = slices.Max(d.Plan.Levels)
	}
	for _, server := range servers {
		if server.Slots > 0 {
			most = min(most, server.Slots)
		}
	}
	return most
}

// splitSupplements takes the supplements' requests out of a set, and returns those of each that the servers and the
// plan allow.
func (d *Draft) splitSupplements(set *workload.Set, servers []record.Server) (allowed []workload.Set) {
	most := d.fullBatch(servers)
	scores := d.Plan.PromptScoring && allCan(servers, func(c record.Capabilities) bool { return c.PromptScoring })
	for _, supplement := range set.Supplements {
		outside := func(request record.Request) bool { return request.Phase != supplement.Phase }
		part := workload.Set{Requests: slices.DeleteFunc(slices.Clone(set.Requests), outside),
			Phases: []string{supplement.Phase}}
		set.Requests = slices.DeleteFunc(slices.Clone(set.Requests), func(r record.Request) bool { return !outside(r) })
		set.Phases = slices.DeleteFunc(slices.Clone(set.Phases), func(p string) bool { return p == supplement.Phase })

		batchedAlready := supplement.Level == record.FullBatch && most <= slices.Max(d.Plan.Levels)
		if supplement.Level = min(supplement.Level, most); !batchedAlready && (scores || !supplement.ScoresCached) {
			part.Supplements = []record.Supplement{supplement}
			allowed = append(allowed, part)
		}
	}
	return allowed
}

// asStored keeps a capture that is being continued to the supplements that it was begun with.
func (s *Session) asStored(parts []workload.Set) []workload.Set {
	if !s.Sides[0].begun() {
		return parts
	}
	stored := &s.Sides[0].writer.Workload
	parts = slices.DeleteFunc(parts, func(part workload.Set) bool { return stored.Supplement(part.Phases[0]) == nil })
	for _, part := range parts {
		part.Supplements[0].Level = stored.Supplement(part.Phases[0]).Level
	}
	return parts
}

// add puts a supplement after all that the workload has.
func (w *settled) add(part workload.Set) {
	supplement := part.Supplements[0]
	supplement.Fingerprint = workload.Fingerprint(part.Requests, w.workload)
	w.workload.Phases = append(w.workload.Phases, supplement.Phase)
	w.workload.Supplements = append(w.workload.Supplements, supplement)
	if !supplement.OpenLoop() {
		part.Requests = WithFillers(part.Requests, part.Phases, supplement.Level)
	}
	w.requests, w.notes = append(w.requests, part.Requests...), slices.Concat(w.notes, part.Notes)
}
