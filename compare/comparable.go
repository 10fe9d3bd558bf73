package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
)

// checkComparable refuses two captures whose comparison would mislead.
func checkComparable(stock, patched, reference *source.Source, selfCheck bool) error {
	if err := cmp.Or(checkHasRuns(stock), checkHasRuns(patched)); err != nil {
		return err
	}
	if stock.ID == patched.ID && !selfCheck {
		return fmt.Errorf("%s and %s are the same capture, which would look perfect; add --self-check if that is meant",
			stock.Name, patched.Name)
	}
	if swapped(stock, patched) {
		return fmt.Errorf("%s was captured as the patched side and %s as stock, so a loss would read as a gain; "+
			"give stock first. To use a patched capture as the next baseline, "+
			"take the new one with capture --baseline", stock.Name, patched.Name)
	}
	if conflict := record.LogprobsConflict(&stock.Server, &patched.Server); conflict != "" {
		return fmt.Errorf("%s cannot be compared with %s: %s", stock.Name, patched.Name, conflict)
	}
	if difference := workloadDifference(stock, patched); difference != "" {
		return fmt.Errorf("the captures are of different workloads (%s); capture the patched server with --baseline %s",
			difference, stock.Name)
	}
	return checkReference(stock, patched, reference)
}

func checkHasRuns(capture *source.Source) error {
	if capture.Role == record.Reference {
		return fmt.Errorf("%s is a reference, which has no runs of its own; give it to compare --reference",
			capture.Name)
	}
	return nil
}

func checkReference(stock, patched, reference *source.Source) error {
	switch {
	case reference == nil:
		return nil
	case reference.ID == patched.ID:
		return fmt.Errorf("the reference %s is the patched capture, which would look perfect", reference.Name)
	case reference.Schedule.Baseline != stock.ID:
		return fmt.Errorf("the reference %s did not score the tokens of %s; take one with "+
			"capture --side reference --baseline %[2]s", reference.Name, stock.Name)
	case !slices.Contains(reference.Schedule.Forced, record.Followed):
		return fmt.Errorf("the reference %s holds no scores of stock's tokens; its server must take token ids as a "+
			"prompt, and have stock's tokenizer", reference.Name)
	case !reference.Complete:
		return fmt.Errorf("the reference %s is incomplete; finish it with --resume, or remove it to do without",
			reference.Name)
	}
	return nil
}

// sharedPhases lists the phases that both captures have, and apart from them the supplements that only one has.
func sharedPhases(stock, patched *record.Workload) (shared, unshared []string) {
	for _, phase := range slices.Concat(stock.Phases, patched.Phases) {
		ours, theirs := stock.Supplement(phase), patched.Supplement(phase)
		switch {
		case slices.Contains(shared, phase) || slices.Contains(unshared, phase):
		case ours == nil && theirs == nil || ours != nil && theirs != nil && *ours == *theirs:
			shared = append(shared, phase)
		default:
			unshared = append(unshared, phase)
		}
	}
	return shared, unshared
}

// swapped says that the first capture is the patched one and the second is stock. Which was taken against which
// outranks their recorded roles, because last release's patched capture may well be this release's stock.
func swapped(first, second *source.Source) bool {
	switch {
	case second.Schedule.Baseline == first.ID:
		return false
	case first.Schedule.Baseline == second.ID:
		return true
	}
	if first.Role == "" && first.Schedule.Pairing != "" && first.Schedule.Pairing == second.Schedule.Pairing {
		// The first release recorded no roles. Its labels tell only within one run, since a capture that was
		// taken alone is labelled "stock" by default.
		return first.Label == string(record.Patched) && second.Label == string(record.Stock)
	}
	return first.Role == record.Patched && second.Role == record.Stock
}

// workloadDifference names the first thing in which two captures were not asked the same, or is empty.
func workloadDifference(stock, patched *source.Source) string {
	a, b := stock.Workload, patched.Workload
	differ := func(what string, stockHas, patchedHas any) string {
		if stockText, patchedText := fmt.Sprint(stockHas), fmt.Sprint(patchedHas); stockText != patchedText {
			return fmt.Sprintf("%s %s against %s", what, stockText, patchedText)
		}
		return ""
	}
	difference := cmp.Or(
		differ("API", a.API, b.API), differ("top logprobs", a.TopLogprobs, b.TopLogprobs),
		differ("seed", a.Seed, b.Seed), differ("fixed length", a.FixedLength, b.FixedLength),
		differ("phases", a.OwnPhases(), b.OwnPhases()),
		differ("concurrency", stock.Schedule.Levels, patched.Schedule.Levels),
		differ("traffic", trafficIn(a), trafficIn(b)),
		differ("waves", stock.Schedule.Wave, patched.Schedule.Wave),
		differ("timing logprobs", stock.Schedule.TimingLogprobs, patched.Schedule.TimingLogprobs),
	)
	if len(a.Supplements)+len(b.Supplements) == 0 {
		difference = cmp.Or(difference, differ("request count", stock.Requests.Lines, patched.Requests.Lines))
	}
	if difference == "" && (a.Fingerprint != b.Fingerprint || !slices.Equal(a.Traffic(), b.Traffic())) {
		difference = "their prompts or --max-tokens differ"
		if a.Fingerprint == b.Fingerprint {
			difference = "their trace, --duration, --burstiness or --patience differs"
		}
	}
	return difference
}

func trafficIn(workload record.Workload) (phases []string) {
	for _, traffic := range workload.Traffic() {
		phases = append(phases, traffic.Phase)
	}
	return phases
}
