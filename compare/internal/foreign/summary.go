package foreign

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// An A/B summary holds both sides, in the definitions and keys of inferpair's own report.
type abSummary struct {
	Settings    map[string]abSetting `json:"settings"`
	Comparisons map[string]struct {
		GainPercent       *float64 `json:"throughput_gain_percent"`
		CommonPrefix      summary  `json:"common_generated_prefix_tokens"`
		LogprobDifference summary  `json:"common_prefix_logprob_abs_difference"`
		Identical         count    `json:"identical_tokens_and_logprobs_requests"`
	} `json:"comparisons"`
}

type abSetting struct {
	RunThroughput    []amount           `json:"run_output_tokens_s"`
	Throughput       amount             `json:"aggregate_output_tokens_s"`
	RequestRate      amount             `json:"completed_requests_s"`
	Requests         count              `json:"requests"`
	Errors           count              `json:"errors"`
	InputTokens      count              `json:"input_tokens"`
	OutputTokens     count              `json:"output_tokens"`
	VRAMBytes        amount             `json:"peak_sampled_vram_bytes"`
	E2E              summary            `json:"e2e_s"`
	TTFT             summary            `json:"ttft_s"`
	TPOT             summary            `json:"tpot_s"`
	OutputRate       summary            `json:"output_tokens_s"`
	DecodeRate       summary            `json:"decode_tokens_s"`
	TelemetrySamples count              `json:"telemetry_samples"`
	Telemetry        map[string]summary `json:"telemetry"`
}

var settingKey = regexp.MustCompile(`^(.+)-c([1-9][0-9]{0,8})$`)

func readSummary(d *document) (*parsedFile, error) {
	var in abSummary
	if err := d.decode(&in); err != nil {
		return nil, err
	}
	sides := map[string]*fileSide{}
	for _, key := range slices.Sorted(maps.Keys(in.Settings)) {
		parts := settingKey.FindStringSubmatch(key)
		if parts == nil {
			return nil, fmt.Errorf("setting %.60q is not named LABEL-cCONCURRENCY; rename it", key)
		}
		label := parts[1]
		concurrency, _ := strconv.Atoi(parts[2]) // the pattern has at most nine digits
		sides[label] = cmp.Or(sides[label], &fileSide{label: label})
		sides[label].levels = append(sides[label].levels, in.Settings[key].level(concurrency))
	}
	if len(sides) != 2 {
		return nil, fmt.Errorf("its settings have %d labels; keep those of one stock and one patched server",
			len(sides))
	}
	file := &parsedFile{sides: slices.Collect(maps.Values(sides)), comparisons: map[int]result.Comparison{}}
	for key, comparison := range in.Comparisons {
		concurrency, err := strconv.Atoi(key)
		if err != nil || strconv.Itoa(concurrency) != key {
			return nil, fmt.Errorf("comparison %.60q is not named by a concurrency; rename it", key)
		}
		file.comparisons[concurrency] = result.Comparison{
			CommonPrefixTokens: comparison.CommonPrefix.scaled(1), IdenticalRequests: comparison.Identical.value,
			CommonPrefixLogprobAbsDif: comparison.LogprobDifference.scaled(1),
		}
	}
	// The stated gains say which side is stock, since a tool that sorts keys loses their order.
	guess := func(side *fileSide) int {
		if strings.HasPrefix(side.label, "stock") {
			return -2
		}
		return bytes.Index(d.fields["settings"], []byte(`"`+side.label+"-c"))
	}
	slices.SortFunc(file.sides, func(a, b *fileSide) int {
		return cmp.Or(cmp.Compare(in.gainError(a, b), in.gainError(b, a)), guess(a)-guess(b),
			strings.Compare(a.label, b.label))
	})
	const roundingPoints = 0.5
	if in.gainError(file.sides[0], file.sides[1]) > roundingPoints {
		file.sides[1].note("The throughput gains that the file states do not follow from its rates; " +
			"those shown are computed from the rates.")
	}
	return file, nil
}

// gainError is how far, in percentage points, a stated gain lies from the one that these roles give.
func (in *abSummary) gainError(stock, patched *fileSide) (worst float64) {
	for key, comparison := range in.Comparisons {
		speedUp := ratio(in.Settings[patched.label+"-c"+key].Throughput.value,
			in.Settings[stock.label+"-c"+key].Throughput.value)
		if speedUp != nil && comparison.GainPercent != nil {
			worst = max(worst, math.Abs((*speedUp-1)*100-*comparison.GainPercent))
		}
	}
	return worst
}

func (s abSetting) level(concurrency int) *loadLevel {
	level := &loadLevel{
		concurrency: concurrency, completed: s.Requests.value, runs: samples{throughput: known(s.RunThroughput, 1)},
		Setting: result.Setting{
			Errors: s.Errors.value, InputTokens: s.InputTokens.value, OutputTokens: s.OutputTokens.value,
			WallS: ratio(s.OutputTokens.value, s.Throughput.value), AggregateOutputTokensS: s.Throughput.value,
			CompletedRequestsS: s.RequestRate.value, E2ES: s.E2E.latency(1), TTFTS: s.TTFT.latency(1),
			TPOTS: s.TPOT.latency(1), OutputTokensS: s.OutputRate.scaled(1), DecodeTokensS: s.DecodeRate.scaled(1),
			Resources: result.Resources{
				PeakVRAMBytes: s.VRAMBytes.value, TelemetrySamples: s.TelemetrySamples.or(0),
				Telemetry: map[string]*stat.Distribution{},
			},
		},
	}
	if s.Requests.value != nil {
		level.completed = new(max(*s.Requests.value-s.Errors.or(0), 0))
	}
	for sensor, readings := range s.Telemetry {
		if values := readings.scaled(1); values != nil {
			level.Telemetry[sensor] = values
		}
	}
	return level.derive()
}
