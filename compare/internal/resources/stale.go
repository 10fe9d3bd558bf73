package resources

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// cachingExporters are the sources that answer with their last reading until it is some seconds old, and do not say
// how old it is. The first answer in a run may therefore be of an idle card, or of the other side's run.
var cachingExporters = map[string]struct {
	defaultS int
	// doubtful is the number of a run's first new readings that may still be from before it. Up to version 3, DCGM
	// exporter copies DCGM's own cache on a timer, so a reading can be a whole interval old when it first appears.
	doubtful int
	remedy   string
}{
	"AMD Device Metrics Exporter": {15, 0, "start the exporter with AMD_GPU_GET_CACHE_TTL=0s (older versions lack it)"},
	"DCGM exporter":               {30, 1, "start the exporter with --collect-interval 200"},
}

// renewals says how often a caching exporter took a new reading during a run.
type renewals struct {
	exporter string
	count    int
	longestS float64 // the longest stretch of the run without one
}

// dropRepeats keeps only the scrapes that differ from the one before, since the exporter must have taken that
// reading in between. It reads all its GPUs at once, so a change on any shows that the whole scrape is new.
func (r *Run) dropRepeats(exporter string) {
	r.renewals = &renewals{exporter: exporter}
	var changes []float64 // the samples of a scrape share their time
	last := map[string]record.Sample{}
	for _, sample := range r.Samples {
		// What changed between two rounds was read during the other side's.
		if before := last[sample.Device]; sample.Device != record.HostDevice && before.Round == sample.Round &&
			differs(before, sample) {
			changes = append(changes, sample.AtS)
		}
		last[sample.Device] = sample
	}
	changes = slices.Compact(slices.Sorted(slices.Values(changes)))
	var latestS float64
	for _, atS := range append(changes, r.Pass.WallS) {
		r.renewals.longestS, latestS = max(r.renewals.longestS, atS-latestS), atS
	}
	changes = changes[min(cachingExporters[exporter].doubtful, len(changes)):]
	if len(r.Pass.RoundsS) > 0 && cachingExporters[exporter].doubtful > 0 &&
		r.renewals.longestS > threshold.PromptRenewalS {
		changes = nil // each is some rounds old, and so may be of either side
	}
	r.renewals.count = len(changes)
	var kept []record.Sample
	for _, sample := range r.Samples {
		if _, renewed := slices.BinarySearch(changes, sample.AtS); renewed || sample.Device == record.HostDevice {
			kept = append(kept, sample)
		}
	}
	r.Samples = kept
}

// differs ignores a sensor that only one of the samples has, since that shows nothing of the other sensors' age.
func differs(before, after record.Sample) bool {
	for name, value := range after.Values {
		if was, had := before.Values[name]; had && was != value {
			return true
		}
	}
	return false
}

// unseen says that no reading of the GPUs is known to be of this run.
func (r Run) unseen() bool { return r.renewals != nil && r.renewals.count == 0 }

// tooFewRenewals says that the run has no energy figure: one reading is the power of a moment, not of a run.
func (r Run) tooFewRenewals() bool { return r.renewals != nil && r.renewals.count < 2 }

func (r Run) slowToRenew() bool {
	return r.unseen() || r.renewals != nil && r.renewals.longestS > threshold.PromptRenewalS
}

// Staleness warns if a caching exporter left some of a side's runs without figures.
func Staleness(runs []Run) []string {
	var unseen, tooFew int
	gpus := poweredGPUs(runs)
	for _, run := range runs {
		if run.unseen() {
			unseen++
		}
		_, hasEnergy := run.energy(gpus)
		if run.tooFewRenewals() || run.renewals != nil && len(gpus) > 0 && !hasEnergy {
			tooFew++
		}
	}
	if tooFew == 0 {
		return nil
	}
	lack := fmt.Sprintf("It gave too few new readings during %d of %d runs, so their energy is not measured",
		tooFew, len(runs))
	if unseen > 0 {
		lack = fmt.Sprintf("It gave no new reading during %d of %d runs, so their power, energy, temperature and "+
			"peak VRAM are not measured", unseen, len(runs))
	}
	name := runs[0].renewals.exporter
	exporter := cachingExporters[name]
	const spareS = 5
	enoughS := (2+exporter.doubtful)*exporter.defaultS + spareS
	return []string{fmt.Sprintf("the GPU was read through %s, which by default repeats a stale reading for %d s. %s. "+
		"Make each run last %d s or more, with more requests or a higher --max-tokens; or %s; or run inferpair on "+
		"the GPU's machine without --metrics-url.", name, exporter.defaultS, lack, enoughS, exporter.remedy)}
}
