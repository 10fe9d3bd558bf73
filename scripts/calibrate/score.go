package main

import (
	"bytes"
	"context"
	"fmt"
	"io"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/fixtures/engine"
)

// report is the part of inferpair's JSON report that is scored.
type report struct {
	Verdict struct {
		Numerics  string   `json:"numerics"`
		Behaviour string   `json:"behaviour"`
		Reasons   []string `json:"reasons"`
	} `json:"verdict"`
	Comparisons map[string]struct {
		Margin float64 `json:"margin"`
	} `json:"comparisons"`
	Findings []finding `json:"findings"`
}

type finding struct {
	Kind             string `json:"kind"`
	MinConcurrency   int    `json:"min_concurrency"`
	MinContextTokens int    `json:"min_context_tokens"`
}

// outcome is one comparison beside its truth.
type outcome struct {
	truth
	report
	patch engine.Patch
	dir   string
}

func (r outcome) failed() bool       { return r.Verdict.Numerics == "different" }
func (r outcome) inconclusive() bool { return r.Verdict.Numerics == "inconclusive" }
func (r outcome) ofExperts() bool    { return r.patch.Stock == "experts" }
func (r outcome) identical() bool    { return r.Verdict.Numerics == "identical" }
func (r outcome) passed() bool       { return !r.failed() && !r.inconclusive() }

// multiple is the true KL in margins; NaN if the fault never fired.
func (r outcome) multiple() float64 {
	margin := floorMargin
	for _, comparison := range r.Comparisons {
		margin = max(margin, comparison.Margin)
	}
	return meanKL(r.Divergence) / margin
}

func (r outcome) inBand() bool { return r.patch.Faulty && !r.patch.NoKL && band.holds(r.multiple()) }

func (r outcome) firedWithoutKL() bool {
	return r.patch.NoKL && !r.patch.Behaviour && r.Divergence.Positions > 0
}

func (r outcome) naming() naming {
	var kinds []string
	for _, finding := range r.Findings {
		kinds = append(kinds, finding.Kind)
	}
	return naming{kinds, r.patch.Triggers}
}

func (f *folder) score(ctx context.Context, warnings io.Writer) ([]outcome, error) {
	var results []outcome
	missing := 0
	for _, t := range f.trials {
		truths, err := f.truths(t)
		if err != nil {
			return nil, err
		}
		if truths == nil {
			missing++
		}
		for _, truth := range truths {
			results = append(results, outcome{truth: truth, patch: t.patch, dir: f.path(t, truth.Capture)})
		}
	}
	if len(results) == 0 {
		return nil, fmt.Errorf("%s holds no capture of this set; run the capture step first", f.dir)
	}
	if missing > 0 {
		fmt.Fprintf(warnings, "%d of the set's %d patches are not captured yet, and are left out.\n", missing,
			len(f.trials))
	}
	return results, inParallel(ctx, f.jobs, results, func(i int, _ outcome) error {
		r := &results[i]
		var problem bytes.Buffer
		command := f.command(ctx, "compare", r.dir, "--format", "json")
		command.Stderr = &problem
		// The exit code also reflects speed, so a report is all that is asked for.
		output, err := command.Output()
		if json.Unmarshal(output, &r.report) != nil || r.Verdict.Numerics == "" {
			//nolint:errorlint // err may be nil
			return fmt.Errorf("%s compare %s gave no verdict (%v): %s", f.binary, r.dir, err, problem.String())
		}
		return nil
	})
}
