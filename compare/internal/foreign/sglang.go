package foreign

import (
	"cmp"
	"fmt"
	"strconv"

	json "github.com/goccy/go-json"
)

// sglangArguments are those of bench_serving that its results state.
var sglangArguments = map[string]string{
	"tag": settingTag, "backend": "backend", "dataset_name": "dataset", "max_concurrency": "max_concurrency",
	"random_input_len": "input_len", "random_output_len": "output_len", "random_range_ratio": "range_ratio",
	"sharegpt_output_len": "sharegpt_output_len",
}

// sglangServerOptions are the entries of server_info that bear on speed. It also holds the API key, and values that
// change with every start, so the rest are not read.
var sglangServerOptions = []string{
	settingVersion, "tp_size", "dp_size", "pp_size", "ep_size", "dtype", "quantization", "kv_cache_dtype",
	"attention_backend", "speculative_algorithm", "speculative_num_steps", "chunked_prefill_size", "page_size",
	"max_running_requests", "schedule_policy", "disable_cuda_graph", "disable_radix_cache", "enable_torch_compile",
}

// sglangRun is one line of a file. bench_serving always appends, so a file may hold any mix of benchmarks.
type sglangRun struct {
	*servingRun
	traced   bool // requests came at the times of a trace
	settings testSettings
}

func readSGLang(documents []*document) (*parsedFile, error) {
	var runs []sglangRun
	for _, d := range documents {
		run, err := decodeSGLang(d)
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	side := &fileSide{}
	side.note("SGLang's bench_serving spreads the time of an event with several tokens evenly over them on its own " +
		"route, and may count it as one gap on the others, so times between tokens are approximate.")
	setup := func(r sglangRun) string {
		return fmt.Sprint(r.traced, *cmp.Or(r.rate.value, new(0.0)), r.settings.key())
	}
	for _, repeats := range groupBy(runs, setup) {
		side.levels = append(side.levels, sglangLevel(repeats, side))
	}
	side.nameModel()
	return oneSide(side), nil
}

func decodeSGLang(d *document) (sglangRun, error) {
	serving, err := decodeServing(d, "e2e_latency")
	if err != nil {
		return sglangRun{}, err
	}
	run := sglangRun{serving, scalarText(d.fields["request_rate"]) == "trace", testSettings{}}
	// Only the lists of --output-details show how many requests were sent.
	run.Prompts = count{}
	if len(run.TTFTs) > 0 {
		run.Prompts = count{new(len(run.TTFTs))}
	}
	run.settings["requests"] = strconv.Itoa(run.Prompts.or(run.Completed.or(0)))
	for key, name := range sglangArguments {
		if text, stated := d.fields[key]; stated {
			run.settings[name] = scalarText(text)
		}
	}
	var server map[string]json.RawMessage
	if json.Unmarshal(d.fields["server_info"], &server) != nil { // other servers have none, or one of another shape
		return run, nil
	}
	for _, name := range sglangServerOptions {
		if text, stated := server[name]; stated {
			run.settings[name] = scalarText(text)
		}
	}
	if model := cmp.Or(scalarText(server["model_path"]), scalarText(server["served_model_name"])); model != "" {
		run.settings[settingModel] = model
	}
	return run, nil
}

func sglangLevel(repeats []sglangRun, side *fileSide) *loadLevel {
	var runs []*servingRun
	for _, repeat := range repeats {
		runs = append(runs, repeat.servingRun)
	}
	if len(runs) > 1 {
		side.note("Lines of the file with the same settings are taken for repeated runs of one server. " +
			"If the server was changed between them, give each an --output-file or a --tag of its own.")
	}
	level, first := poolServing(runs, side), repeats[0]
	if level.Errors == nil {
		side.note("Without --output-details the results do not show failed requests.")
	}
	sent := max(first.Prompts.or(first.Completed.or(0)), 1)
	level.concurrency = cmp.Or(first.MaxConcurrency.or(0), sent)
	if first.traced {
		side.openLoop(level, "trace", nil)
	} else if first.rate.value != nil {
		side.openLoop(level, "rate", first.rate.value)
	}
	level.test, level.settings = level.phase, first.settings
	return level.derive()
}
