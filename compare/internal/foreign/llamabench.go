package foreign

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

const llamaBench = "llama-bench"

// llamaRow is one test as any of llama-bench's output forms gives it: the text of each field, by its name in JSON.
type llamaRow struct {
	line   int
	fields map[string]string
	rates  []float64 // of each repetition; only JSON has them
	table  bool      // it is from Markdown, which leaves out the settings that are at their default
}

// llamaResults are the fields that are not settings. Any other is one, so that a parameter of a later version keeps
// its tests apart. The deviation of the time is not read, since llama-bench's sum of squares overflows from about 2 s.
var llamaResults = []string{
	"n_prompt", "n_gen", "n_depth", "test_time", "avg_ns", "stddev_ns", "avg_ts", "stddev_ts", "samples_ns",
	"samples_ts", "build_number", "model_n_params", "params",
}

// llamaShortNames are those of the Markdown table's headings, which mostly are the command's flags.
var llamaShortNames = map[string]string{
	"build_commit": settingVersion, "cpu_info": settingCPU, "gpu_info": settingGPU, "model_type": settingModel,
	"model_size": settingModelSize, "model_filename": settingModelFile, "backends": "backend", "n_gpu_layers": "ngl",
	"split_mode": "sm", "n_threads": "threads", "no_kv_offload": "nkvo", "flash_attn": "fa", "use_mmap": "mmap",
	"use_direct_io": "dio", "load_mode": "lm", "embeddings": "embd", "no_op_offload": "nopo", "no_host": "noh",
	"repack": "rpk", "devices": "dev", "tensor_split": "ts", "tensor_buft_overrides": "ot", "fit_target": "fitt",
	"fit_min_ctx": "fitc",
}

// llamaRepetitions is the default of -r, which no output form states.
const llamaRepetitions = 5

// llamaTest is a row that has been checked.
type llamaTest struct {
	llamaRow
	prompt, generated, depth int
	rate, deviation          float64 // in prompt and generated tokens a second, over the repetitions
	meanS                    float64
	settings                 testSettings
}

func readLlamaRows(rows []llamaRow) (*parsedFile, error) {
	var tests []llamaTest
	for _, row := range rows {
		test, err := row.check()
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", row.line, err)
		}
		tests = append(tests, test)
	}
	side := &fileSide{}
	side.note("llama-bench runs the model in its own process, with no server, tokenizer or sampling. A test named " +
		"pp512 processes a prompt of 512 tokens, tg128 generates 128, and d1024 means after 1024 tokens of context.")
	for _, repeats := range groupBy(tests, func(t llamaTest) string { return t.name() + t.settings.key() }) {
		side.levels = append(side.levels, llamaLevel(repeats, side))
	}
	side.nameModel()
	return oneSide(side), nil
}

func (r llamaRow) check() (test llamaTest, err error) {
	number := func(name, fallback string) float64 {
		var value amount
		text, stated := r.fields[name]
		if !stated {
			text = fallback
		}
		if problem := value.UnmarshalJSON([]byte(text)); problem != nil || value.value == nil {
			err = cmp.Or(err, fmt.Errorf("%s is %.40q, where a number of 0 or more, such as 1234.5, belongs; "+
				"give the file as the tool wrote it", name, text))
			return 0
		}
		return *value.value
	}
	tokens := func(name, fallback string) int {
		value := number(name, fallback)
		if value != math.Trunc(value) || value > math.MaxInt32 {
			err = cmp.Or(err, fmt.Errorf("%s is %v, where a count of tokens belongs", name, value))
		}
		return int(value)
	}
	test = llamaTest{
		llamaRow: r, prompt: tokens("n_prompt", ""), generated: tokens("n_gen", ""), depth: tokens("n_depth", "0"),
		rate: number("avg_ts", ""), deviation: number("stddev_ts", "0"), meanS: number("avg_ns", "0") / 1e9,
		settings: testSettings{},
	}
	const slowestRate = 1e-6 // the least that the tool's six decimals can state
	if slowest := slices.Min(append([]float64{test.rate}, r.rates...)); slowest < slowestRate || test.tokens() == 0 {
		err = cmp.Or(err, fmt.Errorf("the test %s has no tokens or a speed of 0; run it again", test.name()))
	}
	if model, stated := r.fields["model_type"]; stated && model == "" {
		err = cmp.Or(err, errors.New("it names no model, so it is not a test; remove it if it is a row of totals"))
	}
	if test.deviation > 1e3*test.rate { // n positive values cannot deviate by over √n times their mean
		err = cmp.Or(err, fmt.Errorf("the deviation %v is too large for the speed %v; "+
			"give the file as the tool wrote it", test.deviation, test.rate))
	}
	// Markdown has no times. The mean of 1/rate exceeds 1/mean by about the rates' relative variance.
	variance := test.relativeVariance() * (llamaRepetitions - 1) / llamaRepetitions
	test.meanS = cmp.Or(test.meanS, test.tokens()/test.rate*(1+variance))
	for name, value := range r.fields {
		if !slices.Contains(llamaResults, name) {
			test.settings[cmp.Or(llamaShortNames[name], name)] = llamaSetting(name, value)
		}
	}
	return test, err
}

// llamaSetting spells a value as the Markdown table does, so that files in different forms can be compared.
func llamaSetting(name, value string) string {
	var bytes amount
	switch {
	case value == "true":
		return "1"
	case value == "false":
		return "0"
	case name != "model_size" || bytes.UnmarshalJSON([]byte(value)) != nil || bytes.value == nil:
		return value
	case *bytes.value < 1<<30:
		return fmt.Sprintf("%.2f MiB", *bytes.value/(1<<20))
	}
	return fmt.Sprintf("%.2f GiB", *bytes.value/(1<<30))
}

func (t llamaTest) tokens() float64 { return float64(t.prompt) + float64(t.generated) }

func (t llamaTest) relativeVariance() float64 { return t.deviation * t.deviation / (t.rate * t.rate) }

func (t llamaTest) name() string {
	var parts []string
	if t.prompt > 0 {
		parts = append(parts, fmt.Sprint("pp", t.prompt))
	}
	if t.generated > 0 {
		parts = append(parts, fmt.Sprint("tg", t.generated))
	}
	if t.depth > 0 {
		return fmt.Sprint(strings.Join(parts, "+"), "-d", t.depth)
	}
	return strings.Join(parts, "+")
}

// repetitions are the test's rates. Where the form has none, they are stand-ins with the stated mean and deviation,
// which give the interval that the real ones would. A deviation of 0 is what a single repetition gives.
func (t llamaTest) repetitions() []float64 {
	if len(t.rates) > 0 {
		return t.rates
	}
	if t.deviation == 0 {
		return []float64{t.rate}
	}
	// Intervals are computed from logarithms, and this is their deviation in a log-normal distribution.
	sigma := math.Sqrt(math.Log1p(t.relativeVariance()))
	deviationOfSteps := math.Sqrt(llamaRepetitions * (llamaRepetitions + 1) / 12.0)
	var rates []float64
	for i := range llamaRepetitions {
		step := float64(i) - (llamaRepetitions-1)/2.0
		rates = append(rates, t.rate*math.Exp(sigma*step/deviationOfSteps-sigma*sigma/2))
	}
	return rates
}

// llamaLevel takes each repetition for a run of one request.
func llamaLevel(repeats []llamaTest, side *fileSide) *loadLevel {
	test := repeats[0]
	var rates, times, requestRates, outputRates, tokenTimes []float64
	var rate, meanS float64
	sampled := true
	for _, repeat := range repeats {
		own := repeat.repetitions()
		rates, sampled = append(rates, own...), sampled && len(repeat.rates) > 0
		rate, meanS = rate+repeat.rate*float64(len(own)), meanS+repeat.meanS*float64(len(own))
	}
	rate, meanS = rate/float64(len(rates)), meanS/float64(len(rates))
	generated := float64(test.generated)
	for _, one := range rates {
		seconds := test.tokens() / one
		times, requestRates = append(times, seconds), append(requestRates, 1/seconds)
		outputRates, tokenTimes = append(outputRates, generated/seconds), append(tokenTimes, seconds/max(generated, 1))
	}
	describe := func(values []float64, mean float64) *stat.Distribution {
		if sampled {
			return stat.Describe(slices.Clone(values))
		}
		return &stat.Distribution{Mean: &mean}
	}
	level := &loadLevel{
		concurrency: 1, runs: samples{requestRate: requestRates, e2e: times}, runsStandIn: !sampled,
		test: test.name(), settings: test.settings, omitsDefaults: test.table,
		Setting: result.Setting{
			CompletedRequestsS: new(rate / test.tokens()), E2ES: describe(times, meanS),
		},
	}
	if test.generated > 0 {
		level.AggregateOutputTokensS, level.runs.throughput = new(rate*generated/test.tokens()), outputRates
	}
	switch {
	case test.generated == 0:
		level.PrefillTokensS, level.TTFTS, level.runs.ttft = &rate, level.E2ES, times
	case test.prompt == 0:
		level.DecodeTokensS, level.DecodeS = describe(rates, rate), level.E2ES
		level.TPOTS, level.runs.tpot = describe(tokenTimes, meanS/generated), tokenTimes
	default:
		side.note("A test such as pp512+tg128 is timed as a whole. Its throughput here counts only the generated " +
			"tokens, while llama-bench's t/s counts the prompt too.")
	}
	if sampled {
		level.raw = samples{e2e: times, ttft: level.runs.ttft, tpot: level.runs.tpot}
	} else {
		side.note(fmt.Sprintf("This output form has only a mean and a deviation, so intervals assume llama-bench's "+
			"default of %d repetitions, and are too narrow if -r was lower. -o json and -o jsonl have each repetition.",
			llamaRepetitions))
	}
	return level
}
