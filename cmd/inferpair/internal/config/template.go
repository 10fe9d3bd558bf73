package config

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// examples stand in the template for settings whose default is empty.
var examples = map[string]string{
	"git": `"main"`, "build": `"cmake -B build && cmake --build build -t llama-server"`, "env": `["OMP_NUM_THREADS=8"]`,
	"title": `"Fuse the norm"`, "note": `"Only the CUDA kernel changes."`,
	"url": `"http://localhost:8082"`, "label": `"my-label"`,
	"cmd": `"llama-server -m model.gguf --port {port} --parallel 8"`, "stop_cmd": `"docker rm -f gate-{port}"`,
	"model": `"my-model"`, "dialect": `"vllm"`, "api_key_env": `"OPENAI_API_KEY"`, "header": `["X-Team: kernels"]`,
	"extra_body": `'{"priority": 0}'`, "ca_file": `"ca.pem"`, "proxy": `"http://localhost:3128"`,
	"gpu": `["0000:03:00.0"]`, "metrics_url": `"http://localhost:9400/metrics"`, "location": `"local"`,
	"suite": `["thorough"]`, "requests": `["prompts.jsonl"]`, "prompt_field": `"question"`,
	"prompt_template": `"{context}\n\n{question}"`, "encoding": `"windows-1251"`, "prompt_tokens": "[512, 4096]",
	"count": "32", "max_tokens": "128", "max_context": "8192", "concurrency": "[1, 3, 8]", "api": `"chat"`,
	"rate": "[2, 8]", "burstiness": "1", "trace": `"trace.jsonl"`, "trace_speed": "1", "duration": `"30s"`,
	"patience": `"30s"`, "max_gap": `"p99=250ms"`, "slo": `"ttft=500ms,tpot=50ms"`, "min_slo_attainment": `"95@rate-2"`,
	"runs": "4", "budget": `"25m"`, "speed": "true",
	"max_runs": "16", "starts": "2", "follow": "true", "prompt_scoring": "true",
	"patched_expect": `"my kernel is active"`, "sysfs_root": `"/host"`, "sample_interval": `"200ms"`,
	"cool_down": "50.0", "min_throughput_gain": `"3,10@8"`, "max_throughput_drop": "2", "max_latency_increase": "5",
	"max_ttft": `"p95=200ms"`, "max_tpot": `"p99=+10%"`, "max_vram_increase": "1", "max_error_rate": "0.5",
	"output": `"report.txt"`,
}

// UsualURLs are the keys of a template that knows nothing of the servers.
var UsualURLs = map[string]string{"stock.url": "http://localhost:8080", "patched.url": "http://localhost:8081"}

// remarks stand under the names of some tables.
var remarks = map[string]string{
	"reference": "# Optional: a more precise server, such as the same model in F32. It is never timed.\n",
	"servers":   "# These hold for all servers. Each may also stand under [stock], [patched] or [reference].\n",
}

const exampleCases = `
## A matrix: with cases, one run compares each of them and gives one verdict. A case overrides any key above.
## Cases go last, since the keys after [[case]] belong to it.
# [[case]]
# name = "small"
# servers.model = "my-small-model"
#
# [[case]]
# name = "large-batched"
# servers.model = "my-large-model"
# workload.concurrency = [8, 32]
# gate.tolerance = "quant"
`

// Template is a config file that lists every key, commented out apart from those given as "table.key".
func Template(given map[string]string) string {
	var text strings.Builder
	text.WriteString("# Settings for `inferpair run`. Each key has a flag of the same name, which overrides it.\n")
	defaults := Defaults()
	for field, section := range reflect.ValueOf(&defaults).Elem().Fields() {
		table := field.Tag.Get("toml")
		fmt.Fprintf(&text, "\n[%s]\n", table)
		text.WriteString(remarks[table])
		for setting := range settingsOf(section.Addr().Interface()) {
			own, side := setting.tag.Get("own"), defaults.Sides()[table] != nil
			if side && own == "" || !side && own == "true" {
				continue
			}
			fmt.Fprintf(&text, "## %s\n", setting.help())
			if value, isGiven := given[table+"."+setting.key()]; isGiven {
				line, _ := toml.Marshal(map[string]string{setting.key(): value}) // a string always can be
				text.Write(line)
			} else {
				fmt.Fprintf(&text, "# %s = %s\n", setting.key(), setting.example())
			}
		}
	}
	return text.String() + exampleCases
}

func (s setting) example() string {
	if example, ok := examples[s.key()]; ok {
		return example
	}
	if s.value.Kind() == reflect.Int || s.isBool() {
		return fmt.Sprint(s.value.Interface())
	}
	return fmt.Sprintf("%q", s.value.Interface())
}
