package capture

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

// This file adds the supplements that depend on the servers: the mixed phase, images and adapters.

// A fitting settles those parts of a workload for which stock has to be tried.
type fitting struct {
	*Session
	servers  []record.Server
	tokenize workload.Tokenizer
	// live is stock if it is up and has no passes yet. Otherwise the sizes are the stored ones, or those of a dry run.
	live   *Side
	stored *record.Capture
}

// supplements lists those that the servers allow, beside the set's own phases.
func (f fitting) supplements(ctx context.Context, set workload.Set, top int) (parts []workload.Set, err error) {
	source, most := f.Plan.Source, f.fullBatch(f.servers)
	if source.Supplements && f.tokenize != nil && top > 0 && allMedia(set.Requests, "") {
		parts = append(parts, workload.PlainText(source))
	}
	if set.WantsFitted {
		level, mix := f.mix(ctx)
		pictures := f.pictures(ctx, top)
		if f.live != nil && ctx.Err() == nil {
			if account := f.live.server.Outage(ctx); account != "" {
				return nil, fmt.Errorf("the %s server went down when it was tried with a full batch, long prompts and "+
					"pictures: %s\n%s", f.live.Label(), account, fittedCrashHint)
			}
		}
		if mix.Steps > 0 {
			mixed, err := workload.Mixed(source, level, mix, f.tokenize)
			if err != nil {
				return nil, err
			}
			parts = append(parts, mixed)
		}
		if pictures > 0 {
			parts = append(parts, workload.Pictures(source, pictures))
		}
		if adapters := commonAdapters(f.servers); len(adapters) > 0 {
			parts = append(parts, workload.Adapters(source, adapters))
		}
	}
	// A file may have a phase of such a name, and then keeps it.
	parts = slices.DeleteFunc(parts, func(part workload.Set) bool { return slices.Contains(set.Phases, part.Phases[0]) })
	for _, part := range parts {
		part.Supplements[0].Level = min(part.Supplements[0].Level, most)
	}
	return parts, nil
}

// fittedShare is how much of stock's context is used. Servers fit theirs to the memory that is free, so the patched one
// may have a little less.
func fittedShare(context int) int { return context - context/10 }

// mix has no steps if there is to be no mixed phase.
func (f fitting) mix(ctx context.Context) (level int, mix record.Mix) {
	if f.stored != nil {
		if stored := f.stored.Workload.Supplement(record.MixedPhase); stored != nil {
			return stored.Level, stored.Mix
		}
		return 0, mix
	}
	context := fittedShare(maxContext(f.Plan.Source, f.servers))
	if f.tokenize == nil {
		context -= min(templateTokens, context/4)
	}
	reach := workload.Reach{
		Level: f.fullBatch(f.servers), Context: context, Room: context,
		Steps: workload.MostSteps, Prefill: workload.MostPrefill, Caches: true, Shares: f.servers[0].Slots == 0,
	}
	if slices.Contains(f.Plan.Source.Suites, "thorough") {
		reach.CacheTokens = f.servers[0].CacheTokens
	}
	if f.live != nil && context >= leastRoom {
		reach = f.live.measure(ctx, reach, f.tokenize)
	}
	if reach.Room < leastRoom {
		return 0, mix
	}
	return reach.Level, reach.Fit()
}

// pictures is how many requests the phase of images has. They grow, so the largest that stock takes ends it.
func (f fitting) pictures(ctx context.Context, top int) (count int) {
	switch {
	case f.stored != nil:
		for _, stored := range f.stored.Workload.Supplements {
			count = max(count, stored.Pictures)
		}
		return count
	case !allCan(f.servers, func(c record.Capabilities) bool { return c.Images && c.ChatLogprobs >= top }):
		return 0
	}
	requests := workload.Pictures(f.Plan.Source, workload.PictureRequests).Requests
	for count = len(requests); count > 0 && f.live != nil; count-- {
		answer := f.live.server.SendAside(ctx, requests[count-1], 0, "")
		fits := answer.PromptTokens == nil || f.servers[0].ContextLimit == 0 ||
			*answer.PromptTokens+requests[count-1].MaxTokens < maxContext(workload.Source{}, f.servers)
		if answer.Error == nil && fits {
			break
		}
	}
	return count
}

func allCan(servers []record.Server, can func(record.Capabilities) bool) bool {
	return !slices.ContainsFunc(servers, func(server record.Server) bool { return !can(server.Supports) })
}

// allMedia says that every request of a phase, or of all of them, has a picture or the like.
func allMedia(requests []record.Request, phase string) bool {
	return !slices.ContainsFunc(requests, func(r record.Request) bool {
		return (phase == "" || r.Phase == phase) && r.Media() == 0
	})
}

// lendNoise names the probe for each phase that can have none, or whose own would cost more than the phase does. How
// much rounding moves a model hardly depends on the prompt.
func (w *settled) lendNoise() {
	var lender string
	var borrowers []string
	for _, phase := range w.workload.Phases {
		builtIn := w.workload.Supplement(phase) != nil && (phase == record.MixedPhase || phase == workload.AdaptersPhase)
		if builtIn || allMedia(w.requests, phase) {
			borrowers = append(borrowers, phase)
		} else if lender == "" {
			lender = phase
		}
	}
	if lender != "" && len(borrowers) > 0 {
		w.workload.NoiseFrom = map[string]string{}
		for _, phase := range borrowers {
			w.workload.NoiseFrom[phase] = lender
		}
	}
}

// fittedCrashHint follows the crash of a stock server that could take all but a fitted phase.
const fittedCrashHint = "Lower --max-context or the server's own limits, or leave such phases out with " +
	"--extra-phases=false"

// lackFor says why the server cannot take a request, or is empty.
func (s *Side) lackFor(request *record.Request) string {
	info, stock := s.server.Info, s.session.stock.Server
	switch model := request.Model; {
	case model != "" && model != record.BaseModel && !slices.Contains(info.Adapters, model):
		return fmt.Sprintf("has no adapter %.60q", model)
	case !info.Supports.Images && request.Media() > 0 && strings.Contains(request.Text(), `"image_url"`):
		return "takes no images" // some would drop them, and answer
	case !s.session.workload.Fitted(request.Phase) || s.foreseen:
	case info.LongestPrompt() < fittedShare(stock.LongestPrompt()) &&
		promptTokens(request)+request.MaxTokens > info.LongestPrompt():
		return "has too short a context for the phase " + request.Phase
	}
	return ""
}

// leaveOut drops the fitted phases of a baseline that are not wanted, or that the server cannot take. The two then
// compare on the others.
func (s *Side) leaveOut() {
	session, dropped := s.session, map[string]bool{}
	for i := range session.requests {
		request := &session.requests[i]
		if session.workload.Fitted(request.Phase) && (!session.Plan.Source.Supplements || s.lackFor(request) != "") {
			dropped[request.Phase] = true
		}
	}
	if len(dropped) == 0 {
		return
	}
	shared := &session.workload
	session.requests = slices.DeleteFunc(slices.Clone(session.requests),
		func(r record.Request) bool { return dropped[r.Phase] })
	shared.Phases = slices.DeleteFunc(slices.Clone(shared.Phases), func(phase string) bool { return dropped[phase] })
	shared.Supplements = slices.DeleteFunc(slices.Clone(shared.Supplements),
		func(supplement record.Supplement) bool { return dropped[supplement.Phase] })
	s.server.Workload = *shared
}
