package resources

import (
	"fmt"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// cachingExporters are the sources that answer with their last reading until it is some seconds old, and do not say
// how old it is. The first answer in a run may therefore be of an idle card, or of the other side's run.
var cachingExporters = map[string]struct {
	defaultS int
	remedy   string
}{
	"AMD Device Metrics Exporter": {15, "start the exporter with AMD_GPU_GET_CACHE_TTL=0s (older versions lack it)"},
	"DCGM exporter":               {30, "start the exporter with --collect-interval 200"},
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
	renewedAt, last := map[float64]bool{}, map[string]record.Sample{} // the samples of a scrape share their time
	var latestS float64
	for _, sample := range r.Samples {
		if sample.Device != record.HostDevice && differs(last[sample.Device], sample) {
			renewedAt[sample.AtS] = true
			r.renewals.longestS, latestS = max(r.renewals.longestS, sample.AtS-latestS), sample.AtS
		}
		last[sample.Device] = sample
	}
	r.renewals.count, r.renewals.longestS = len(renewedAt), max(r.renewals.longestS, r.Pass.WallS-latestS)
	var kept []record.Sample
	for _, sample := range r.Samples {
		if sample.Device == record.HostDevice || renewedAt[sample.AtS] {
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
	for _, run := range runs {
		if run.unseen() {
			unseen++
		}
		if run.tooFewRenewals() {
			tooFew++
		}
	}
	if tooFew == 0 {
		return nil
	}
	lack := fmt.Sprintf("It gave only one new reading during %d of %d runs, so their energy is not measured",
		tooFew, len(runs))
	if unseen > 0 {
		lack = fmt.Sprintf("It gave no new reading during %d of %d runs, so their power, energy, temperature and "+
			"peak VRAM are not measured", unseen, len(runs))
	}
	name := runs[0].renewals.exporter
	exporter := cachingExporters[name]
	return []string{fmt.Sprintf("the GPU was read through %s, which by default repeats a stale reading for %d s. %s. "+
		"Make each run last over %d s, with more requests or a higher --max-tokens; or %s; or run inferpair on the "+
		"GPU's machine without --metrics-url.", name, exporter.defaultS, lack, 2*exporter.defaultS+5, exporter.remedy)}
}
