package compare

import (
	"cmp"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/foreign"
)

// failureUnclassified is the kind of every failure in another tool's file.
const failureUnclassified record.FailureKind = "unclassified"

func importedSetting(level *foreign.Level) *Setting {
	runs := level.Runs
	if level.RunsStandIn {
		runs = foreign.Samples{}
	}
	setting := &Setting{
		RunOutputTokensS: append([]float64{}, runs.Throughput...), AggregateOutputTokensS: level.Throughput,
		CompletedRequestsS: level.RequestRate, SummedDecodeTokensS: level.SummedDecodeRate,
		PrefillTokensS: level.PrefillRate, WallS: level.Wall, Errors: level.Errors,
		InputTokens: level.InputTokens, OutputTokens: level.OutputTokens, CachedTokens: level.CachedTokens,
		E2ES: level.E2E, TTFTS: level.TTFT, DecodeS: level.Decode, TPOTS: level.TPOT, ITLS: level.ITL,
		OutputTokensS: level.OutputRate, DecodeTokensS: level.DecodeRate,
		TimeToTokenS: level.TimeToToken, DistinctOutputs: level.DistinctOutputs,
		Resources: Resources{
			PeakVRAMBytes: level.VRAMBytes, PeakProcessVRAMBytes: level.ProcessVRAMBytes,
			PeakHostMemoryBytes: level.HostMemoryBytes, EnergyJPerOutputToken: level.EnergyJPerOutputToken,
			TelemetrySamples: level.TelemetrySamples, Telemetry: level.Telemetry,
		},
		PerRun: byMetric(runs), Latencies: percentilesOf(byMetric(level.Raw)),
	}
	if setting.Telemetry == nil {
		setting.Telemetry = map[string]*Distribution{}
	}
	setting.estimatePercentiles(nil, 0, false, nil) // no file has percentiles run by run, so these have no interval

	failed := *cmp.Or(level.Errors, new(0))
	if level.Completed != nil {
		setting.Requests = new(*level.Completed + failed)
	}
	if setting.Requests != nil && *setting.Requests > 0 && level.Errors != nil {
		setting.ErrorRate = new(float64(failed) / float64(*setting.Requests))
	}
	if failed > 0 {
		setting.Failures = []FailureRow{{Kind: failureUnclassified, Count: failed, Message: level.FirstError}}
	}
	for _, wave := range level.Waves {
		setting.Waves = append(setting.Waves, Wave(wave))
	}
	setting.describeWaves()
	return setting
}

// importedSamples have only runs, since another tool's file knows nothing of server starts.
func importedSamples(level *foreign.Level) samples {
	all := samples{}
	for metric, values := range byMetric(level.Runs) {
		all[metric] = sample{units: values}
	}
	return all
}

// byMetric copies the samples that are there.
func byMetric(samples foreign.Samples) map[string][]float64 {
	metrics := map[string][]float64{}
	for metric, values := range map[string][]float64{
		MetricThroughput: samples.Throughput, MetricRequestRate: samples.RequestRate,
		MetricE2E: samples.E2E, MetricTTFT: samples.TTFT, MetricTPOT: samples.TPOT,
	} {
		if len(values) > 0 {
			metrics[metric] = append([]float64{}, values...)
		}
	}
	return metrics
}
