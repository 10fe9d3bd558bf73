package foreign

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// vllmSetup is what the results of vllm bench serve share when they repeat one benchmark.
type vllmSetup struct {
	backend, label, model             string
	prompts, concurrency, inputTokens int
	rate                              float64
}

func vllmSetupOf(run *servingRun) vllmSetup {
	return vllmSetup{
		run.Backend, run.Label, run.Model, run.Prompts.or(0), run.MaxConcurrency.or(0), run.InputTokens.or(0),
		*cmp.Or(run.rate.value, new(0.0)),
	}
}

// readVLLM reads one result, or the several that --append-result gives.
func readVLLM(documents []*document) (*parsedFile, error) {
	var runs []*servingRun
	for _, d := range documents {
		run, err := decodeServing(d, "e2el")
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	side := &fileSide{model: runs[0].Model}
	for _, repeats := range groupBy(runs, vllmSetupOf) {
		setup := vllmSetupOf(repeats[0])
		if setup.model != side.model {
			return nil, errors.New("its results are of different models; keep one model's in each file")
		}
		if strings.Contains(setup.backend, "chat") {
			side.note("On chat, vllm bench serve times the first event even if it has no token, " +
				"so first-token times may be too short.")
		}
		if slices.ContainsFunc(repeats, (*servingRun).lacksDetail) {
			side.note("Without --save-detailed, times between tokens are those between events, " +
				"which may hold no token or several.")
		}
		level := poolServing(repeats, side)
		level.concurrency = min(cmp.Or(setup.concurrency, setup.prompts), setup.prompts)
		if setup.rate > 0 {
			side.openLoop(level, "rate", &setup.rate)
		}
		side.levels = append(side.levels, level.derive())
	}
	return oneSide(side), nil
}
