package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// source reads one capture. It keeps the timings of every timed pass that goes by, so that no file is read twice.
type source struct {
	*record.Capture
	requests   *requestSet
	vocabulary map[int32]string
	nthToken   int
	rekey      func(*record.Response) // may be nil
	runs       []*timedRun
}

func newSource(capture *record.Capture, requests *requestSet, options Options) (*source, error) {
	vocabulary, err := capture.ReadVocabulary()
	return &source{Capture: capture, requests: requests, vocabulary: vocabulary, nthToken: cmp.Or(options.NthToken, 50)}, err
}

// scan calls visit, which may be nil, with each response of a pass. A pass that the capture lacks has none.
func (s *source) scan(key record.PassKey, visit func(*request, *record.Response) error) error {
	pass := s.Pass(key)
	if pass == nil {
		return nil
	}
	run := &timedRun{sampledRun: sampledRun{pass: *pass}}
	seen := make([]bool, len(s.requests.all))
	err := s.EachResponse(pass, func(response *record.Response) error {
		request := s.requests.byID[response.Request]
		if request == nil || !request.SentIn(key) || seen[request.index] {
			return fmt.Errorf("request %q does not belong in this pass, or is there twice", response.Request)
		}
		seen[request.index] = true
		if key.View == record.Timed {
			run.add(request, response, s.nthToken)
		}
		if visit == nil {
			return nil
		}
		response.ArrivalsUS, response.EventTokens = nil, nil // visitors may keep the response for long
		if s.rekey != nil {
			s.rekey(response)
		}
		return visit(request, response)
	})
	if err != nil || key.View != record.Timed {
		return err
	}
	slices.SortFunc(run.timings, func(a, b timing) int { return a.request.index - b.request.index })
	run.samples, err = s.ReadSamples(pass)
	s.runs = append(s.runs, run)
	return err
}

func (s *source) runsOf(phase string, level int) (runs []*timedRun) {
	for _, run := range s.runs {
		if run.pass.Phase == phase && run.pass.Level == level {
			runs = append(runs, run)
		}
	}
	return runs
}

// describe is the capture as a side of a report, with its warnings. Its cells must have been measured.
func (s *source) describe(cells []*Cell, settingOf func(*Cell) *Setting) (*Side, []string) {
	side := &Side{
		Label: s.Label, Source: "inferpair", Server: &s.Server, Hardware: &s.Hardware, Workload: &s.Workload,
		Schedule: &s.Schedule, Invocation: s.Invocation, Complete: s.Complete, Notes: s.Notes,
		ScalingFlattensAt: scalingFlattensAt(cells, settingOf),
	}
	var loads []float64
	for _, start := range s.Starts {
		if start.LoadS != nil {
			loads = append(loads, *start.LoadS)
		}
		if start.Crash != "" {
			side.Crashes = append(side.Crashes, start.Crash)
		}
	}
	side.LoadS = stat.Describe(loads)

	runs := sampledRuns(s.runs)
	slices.SortStableFunc(runs, func(a, b sampledRun) int { return a.pass.Began.Compare(b.pass.Began) })
	var warnings []string
	side.Memory, warnings = measureMemory(s.Starts, runs)
	if !s.Complete {
		warnings = append(warnings, "the capture is incomplete; --resume continues it.")
	}
	for i := range warnings {
		warnings[i] = s.Label + ": " + warnings[i]
	}
	return side, warnings
}

// scalingFlattensAt finds, per phase, the level after which throughput rises by less than a tenth.
func scalingFlattensAt(cells []*Cell, settingOf func(*Cell) *Setting) map[string]int {
	flattens := map[string]int{}
	for i := 1; i < len(cells); i++ {
		lower, higher := cells[i-1], cells[i]
		before, after := settingOf(lower).AggregateOutputTokensS, settingOf(higher).AggregateOutputTokensS
		if lower.Phase != higher.Phase || before == nil || after == nil {
			continue
		}
		if *after >= 1.1**before {
			delete(flattens, lower.Phase)
		} else if flattens[lower.Phase] == 0 {
			flattens[lower.Phase] = lower.Level
		}
	}
	return flattens
}
