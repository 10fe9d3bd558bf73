package report

import (
	"fmt"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

// The samples are made up to fill every field. They test layout and are no measurement.

func spread(mean float64) *result.Distribution {
	return &result.Distribution{N: 64, Mean: &mean, P50: &mean, P90: new(mean * 1.125), P95: new(mean * 1.25),
		P99: new(mean * 1.5), Min: new(mean / 2), Max: new(mean * 2), Stdev: new(mean / 8)}
}

func observed(mean float64) result.ObservedKL {
	return result.ObservedKL{Estimate: result.Estimate{Mean: mean, CI95: &result.Interval{mean / 2, mean * 2}, Units: 32}, Positions: 4096}
}

func sampleDigest(digit string, sampled bool, paths ...string) *record.Digest {
	digest := &record.Digest{Sum: strings.Repeat("a"+digit, 32), Sampled: sampled}
	for _, path := range paths {
		file := record.FileDigest{Path: path, Bytes: 1 << 28, Sum: digest.Sum, Sampled: sampled}
		digest.Files = append(digest.Files, file)
	}
	return digest
}

func sampleSide(label, version string) *result.Side {
	return &result.Side{
		Label: label, Source: "inferpair", Complete: true, LoadS: spread(12), Invocation: []string{"inferpair", "run"},
		Origin: result.Origin{Captured: "2026-01-02T03:04:05Z", ToolVersion: "v0.0.0-old", Dir: "out/" + label},
		Server: &record.Server{URL: "http://127.0.0.1:8000", Command: "serve --port 8000", Dialect: "vllm", Version: version,
			ProgramDigest: sampleDigest(version[2:], false, "/opt/serve", "/opt/libkernels.so"),
			ModelDigest:   sampleDigest("e", true, "/models/small.gguf"),
			Model:         "small-model", ContextLimit: 4096, Slots: 8,
			Settings: map[string]string{"dtype": "bfloat16"}},
		Hardware: &record.Hardware{CPU: "Some CPU", Cores: 16, MemoryBytes: 64 << 30, Kernel: "6.12", Notes: []string{"The fan was not sampled."},
			GPUs: []record.GPU{{Address: "0000:03:00.0", Vendor: "AMD", Name: "Some GPU", Driver: "amdgpu", Source: "amdgpu", Labels: map[string]string{"temp2_input": "junction"}}}},
		Workload: &record.Workload{Fingerprint: "0123456789abcdef0123", API: record.Completions, TopLogprobs: 10, FixedLength: true, Phases: []string{"default"}},
		Schedule: &record.Schedule{Levels: []int{1, 3, 8}, Runs: 2, Looks: 1, TimingLogprobs: true, SampleIntervalS: 0.5},
		Memory:   result.Memory{IdleVRAMBytes: new(256.0 * (1 << 20)), LoadedVRAMBytes: new(19.0 * (1 << 30)), PeakVRAMBytes: new(20.0 * (1 << 30))},
	}
}

func sampleSetting(level int, rate float64) *result.Setting {
	e2e := 128 * float64(level) / rate
	setting := &result.Setting{
		RunOutputTokensS: []float64{rate - 1, rate + 1}, AggregateOutputTokensS: &rate, CompletedRequestsS: new(rate / 128),
		SummedDecodeTokensS: new(rate * 1.125), PrefillTokensS: new(2000.0), WallS: new(8192 / rate),
		Requests: new(64), Errors: new(0), ErrorRate: new(0.0), InputTokens: new(7524), OutputTokens: new(8192), CachedTokens: new(0), PeakConcurrency: &level,
		E2ES: spread(e2e), TTFTS: spread(0.0625), DecodeS: spread(e2e - 0.0625), TPOTS: spread(e2e / 128), ITLS: spread(e2e / 128),
		OutputTokensS: spread(rate / float64(level)), DecodeTokensS: spread(rate / float64(level)), DistinctOutputs: spread(1),
		TimeToTokenS: map[string]*result.Distribution{"50": spread(e2e / 2)}, Counters: map[string]float64{record.CounterPreemptions: 0},
		Latencies: map[string][]float64{}, Percentiles: map[string]*result.Estimate{},
		PerRun: map[string][]float64{result.MetricE2E: {e2e * 1.125, e2e * 0.875}},
		Resources: result.Resources{
			PeakVRAMBytes: new(20.0 * (1 << 30)), EnergyJ: new(300 * 8192 / rate), EnergyJPerOutputToken: new(300 / rate), TelemetrySamples: 64,
			Telemetry: map[string]*result.Distribution{"power1_average": spread(300e6), "temp2_input": spread(42e3)},
		},
	}
	for metric, median := range map[string]float64{"e2e": e2e, "ttft": 0.0625, "tpot": e2e / 128} {
		for percent := range 101 {
			setting.Latencies[metric] = append(setting.Latencies[metric], median*(0.5+float64(percent)/100))
		}
		setting.Percentiles[metric+"_p50"] = &result.Estimate{Mean: median, CI95: &result.Interval{median * 0.9, median * 1.1}, Units: 2}
	}
	for _, quantity := range []result.Series{{Name: "VRAM", Unit: "GiB"}, {Name: "Power", Unit: "W"}, {Name: "Core clock", Unit: "MHz"}, {Name: "Temperature", Unit: "°C"}} {
		for at := range 40 {
			quantity.AtS, quantity.Values = append(quantity.AtS, float64(at)), append(quantity.Values, rate+float64(at%7))
		}
		setting.Timeline = append(setting.Timeline, quantity)
	}
	return setting
}

func sampleView(name record.View, coverage, kl float64) *result.View {
	divergence := func(mean float64) result.Divergence {
		return result.Divergence{ObservedKL: observed(mean), Noise: new(2e-5), PatchedNoise: new(3e-5)}
	}
	return &result.View{
		Name: name, Identical: kl == 0, Coverage: coverage, LongestContext: 900, LongestDecode: 128,
		Alternatives: 10, MassCovered: new(0.97),
		Top1Agreement: new(1 - kl), FlipMarginNats: spread(0.25), DominantRequest: "story", DominantShare: 0.125, DominantMeanKL: kl * 4,
		Gross:      result.Gross{Requests: []string{"story"}, WorstNats: 1.5, MatchedPrompts: 1, StockPrompts: new(0)},
		ByPosition: []result.Bin{{From: 0, To: 0, Mean: 0, Noise: new(0.0)}, {From: 1, To: 63, Mean: kl, Noise: new(2e-5)}, {From: 64, To: 127, Mean: kl * 2}},
		Slices: []*result.Slice{
			{Kind: result.SliceAll, Name: "all positions", All: divergence(kl), Uncertain: new(divergence(kl * 2))},
			{Kind: result.SliceContext, Name: "contexts of 256 to 511 tokens", FromContext: 256, ToContext: 511, All: divergence(kl / 64)},
			{Kind: result.SliceContext, Name: "contexts of 512 to 1023 tokens", FromContext: 512, ToContext: 1023, All: divergence(kl * 4)},
		},
	}
}

func sampleCell(level int, stock, patched, kl float64) *result.Cell {
	gain, latency := (patched/stock-1)*100, (stock/patched-1)*100
	around := func(percent float64) *result.Change {
		return &result.Change{Percent: percent, CI95: &result.Interval{percent - 2, percent + 2}, Units: 2}
	}
	identical, prefix := 0, spread(40)
	if kl == 0 {
		identical, prefix = 64, &result.Distribution{N: 64, Mean: new(128.0), Min: new(128.0), Max: new(128.0)}
	}
	return &result.Cell{Level: level, Stock: sampleSetting(level, stock), Patched: sampleSetting(level, patched), Comparison: &result.Comparison{
		ThroughputGainPercent: &gain, ThroughputGainPercentCI95: around(gain).CI95, MeanLatencyChangePercent: &latency,
		Changes: map[string]*result.Change{result.MetricThroughput: around(gain), result.MetricE2E: around(latency),
			result.MetricTTFT: around(0), result.MetricTPOT: around(latency), result.MetricVRAM: {}},
		CommonPrefixTokens: prefix, CommonPrefixLogprobAbsDif: spread(kl * 8), IdenticalRequests: &identical,
		ObservedKL: new(observed(kl)), Scope: "The top 10 logprobs were compared, not the whole vocabulary.",
		Evidence: &result.Evidence{
			Pairs: 64, UsablePairs: 64, SameTextPairs: identical,
			Views:          []*result.View{sampleView(record.Followed, 1, kl), sampleView(record.Timed, 0.3125, kl/2)},
			StillIdentical: []float64{1, 0.75, 0.5, 0.25}, StockStillIdentical: []float64{1, 1, 1, 0.875},
		},
	}}
}

// failedSample has one level that is identical, one within noise and one that differs.
func failedSample() Variant {
	measured := &result.Result{
		Stock: sampleSide("stock", "1.0"), Patched: sampleSide("patched", "1.1"),
		Cells:       []*result.Cell{sampleCell(1, 100, 125, 0), sampleCell(3, 256, 258, 1.0/32768), sampleCell(8, 512, 400, 1.0/64)},
		Design:      result.Design{Paired: true, Unit: "start", Looks: 1},
		Differences: []result.Difference{{Name: "version", Stock: "1.0", Patched: "1.1"}, {Name: "block size", Patched: "32"}},
		Warnings:    []string{"The patched side ran 9 °C warmer."},
	}
	measured.Patched.Crashes, measured.Patched.Notes = []string{"exit status 1\nkernel fault after SECRET"}, []string{"A restart said «SECRET»."}
	worst := measured.Cells[2]
	worst.Patched.Errors, worst.Patched.ErrorRate = new(2), new(2.0/64)
	worst.Patched.Failures = []result.FailureRow{{Kind: record.FailureHTTP, Count: 2, Request: "story", Message: "500: cannot decode SECRET"}}
	worst.Comparison.Evidence.Faults = []result.Fault{{Kind: result.FaultError, PatchedOnly: []string{"story"}, Example: "500: cannot decode SECRET"}}
	worst.Comparison.Evidence.Worst = []result.TokenDiff{{
		Request: "story", View: record.Followed, Run: 1, Prompt: "Tell a SECRET story.\n", MeanKL: 0.0625, Position: 3, KL: 1.5, Flip: true,
		Before: []string{"Once", " upon", " SECRET"},
		Stock: result.Continuation{Tokens: []string{" time", " SECRET", "\n"},
			Alternatives: []result.Alternative{{ID: 71237, Text: " time", Logprob: -0.125}, {ID: 9, Text: " SECRET", Logprob: -2.5}}},
		Patched: result.Continuation{Tokens: []string{" SECRET", "."},
			Alternatives: []result.Alternative{{ID: 9, Text: " SECRET", Logprob: -0.25}, {ID: 71237, Text: " time", Logprob: -1.75}}},
	}}
	verdict := &result.Verdict{
		Status: result.Fail, Numerics: result.Different, Tolerance: "standard", SpeedEstablished: true, Levels: map[string]*result.Level{},
		Reasons: []string{"At concurrency 8 the observed KL is at least 0.0078 nats, which is above the margin of 0.002 that the standard tolerance allows.",
			"2 requests failed on the patched side alone: «500: cannot decode SECRET»."},
		NotCovered: []string{"Contexts beyond 900 tokens were not tested."},
		Warnings:   []string{"Two starts give wide intervals."},
		Findings:   []result.Finding{{Kind: "concurrency", Summary: "Only at concurrency 8.", MinConcurrency: new(8), MinContextTokens: new(512), RequestIDs: []string{"story", "sql"}}},
		Checks: []result.Check{
			{Gate: "numerics", Level: "1", Status: result.Pass, Reason: "Identical."},
			{Gate: "numerics", Level: "8", Status: result.Fail, Reason: "Requests failed: «SECRET»."},
			{Gate: "throughput", Level: "3", Status: result.Inconclusive, Advisory: true, Reason: "A loss is not excluded."},
			{Gate: "min-throughput-gain", Level: "3", Status: result.Inconclusive, Reason: "About 12 runs would settle it."},
		},
	}
	for i, labels := range []result.Level{{Numerics: result.Identical, Speed: result.Faster}, {Numerics: result.WithinNoise, Speed: result.NoMeasurableChange}, {Numerics: result.Different, Speed: result.Slower}} {
		labels.Margin = new(0.002)
		labels.Slices = []result.SliceResult{{View: "followed", Slice: "all positions", Margin: 0.002, Numerics: labels.Numerics},
			{View: "followed", Slice: "contexts of 256 to 511 tokens", Margin: 0.002}}
		verdict.Levels[measured.Cells[i].Key()] = &labels
	}
	return Variant{measured, verdict}
}

func serverSample() Variant {
	measured := &result.Result{Stock: sampleSide("nightly", "1.0")}
	measured.Stock.ScalingFlattensAt = map[string]int{"default": 4}
	for _, level := range []int{1, 4} {
		setting := sampleSetting(level, 100*float64(level))
		setting.Waves, setting.WaveTokensS = []result.Wave{{WallS: 1.25, OutputTokens: 128, OutputTokensS: 102.4, StreamDecodeTokensS: []float64{104}}}, spread(102.4)
		setting.GPUs = map[string]*result.GPUUse{"0000:03:00.0": {Telemetry: setting.Telemetry}}
		setting.PerRequest = []result.RequestRow{
			{Request: "story", Run: 1, PromptTokens: new(65), OutputTokens: new(128), E2ES: new(1.25), TTFTS: new(0.0625), DecodeTokensS: new(104.0), TimeToTokenS: map[string]float64{"50": 0.5}},
			{Request: "sql", Run: 1, Error: "500: SECRET"},
		}
		measured.Cells = append(measured.Cells, &result.Cell{Level: level, Stock: setting})
	}
	return Variant{Result: measured}
}

func rankingSample() []Variant {
	passed := failedSample()
	passed.Result.Patched.Label, passed.Result.Cells[2] = "tile-64", sampleCell(8, 512, 640, 1.0/4096)
	passed.Verdict.Status, passed.Verdict.Numerics, passed.Verdict.Warnings = result.Pass, result.WithinTolerance, nil
	return []Variant{passed, failedSample()}
}

// withLevels repeats the sample's worst level.
func withLevels(sample Variant, levels int) Variant {
	model := sample.Result.Cells[len(sample.Result.Cells)-1]
	for i := range levels {
		copied := *model
		copied.Level, copied.Phase = 10+i, fmt.Sprint("phase", i%10)
		sample.Result.Cells = append(sample.Result.Cells, &copied)
		if sample.Verdict != nil {
			sample.Verdict.Levels[copied.Key()] = sample.Verdict.Levels[model.Key()]
		}
	}
	return sample
}
