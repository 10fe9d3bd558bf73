//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	json "github.com/goccy/go-json"
)

// peer is another load tool.
type peer struct {
	name, program string
	prepare       func(dir, url, tokenizer string, l load) (arguments []string, err error)
	read          func(dir string) ([]observed, error)
}

func (b *bench) addPeer(option string) error {
	name, program, _ := strings.Cut(option, "=")
	known, ok := map[string]peer{
		"vllm":     {"vllm bench serve", program, prepareVLLM, readVLLM},
		"aiperf":   {"aiperf", program, prepareAiperf, readAiperf},
		"guidellm": {"guidellm", program, prepareGuidellm, readGuidellm},
	}[name]
	if !ok {
		return fmt.Errorf("unknown peer %q", name)
	}
	b.peers = append(b.peers, known)
	return nil
}

func (b *bench) peerProcess(tool peer, url string, l load) (*process, error) {
	p, err := b.newProcess(filepath.Base(tool.program))
	if err != nil {
		return nil, err
	}
	arguments, err := tool.prepare(p.dir, url, b.tokenizer, l)
	p.arguments = append([]string{tool.program}, arguments...)
	return p, err
}

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// prepareVLLM writes the prompts as ShareGPT, the one format that vLLM reads without further packages.
func prepareVLLM(dir, url, tokenizer string, l load) ([]string, error) {
	items := make([]string, l.requests)
	for i := range items {
		items[i] = fmt.Sprintf(`{"conversations":[{"value":%q},{"value":"unused"}]}`, prompt(i))
	}
	arguments := words(`bench serve --backend openai --base-url %s --model model --dataset-name sharegpt
		--dataset-path prompts.json --sharegpt-output-len %d --num-prompts %d --max-concurrency %d --ignore-eos
		--temperature 0 --extra-body {"cache_prompt":false} --ready-check-timeout-sec 0 --disable-tqdm
		--save-result --save-detailed --result-filename result.json`, url, l.tokens, l.requests, l.concurrency)
	return append(arguments, "--tokenizer", tokenizer),
		os.WriteFile(filepath.Join(dir, "prompts.json"), []byte("["+strings.Join(items, ",")+"]"), 0o600)
}

type vLLMResult struct {
	Completed  int         `json:"completed"`
	Throughput float64     `json:"output_throughput"`
	Texts      []string    `json:"generated_texts"`
	TTFTs      []float64   `json:"ttfts"`
	Gaps       [][]float64 `json:"itls"`
}

func readVLLM(dir string) (requests []observed, err error) {
	var result vLLMResult
	err = readJSON(filepath.Join(dir, "result.json"), &result)
	for i := range min(len(result.Texts), len(result.TTFTs), len(result.Gaps)) {
		requests = append(requests, observed{text: result.Texts[i], ttft: result.TTFTs[i], gaps: result.Gaps[i]})
	}
	return requests, err
}

// prepareAiperf lays the tokenizer out as a hub cache, the only place where aiperf looks when offline.
// It also turns off aiperf's search for GPU exporters.
func prepareAiperf(dir, url, tokenizer string, l load) ([]string, error) {
	repository := filepath.Join(dir, hubCache, "models--local--tokenizer")
	revision, pacing := strings.Repeat("0", 40), fmt.Sprintf("--concurrency %d", l.concurrency)
	if l.rate > 0 {
		pacing = fmt.Sprintf("--request-rate %v --arrival-pattern poisson", l.rate)
	}
	return words(`profile --url %s --model model --endpoint-type completions --streaming --input-file %s
		--custom-dataset-type single_turn --extra-inputs max_tokens:%d --request-count %d %s --use-server-token-count
		--workers-max 1 --record-processors 1 --no-gpu-telemetry --no-server-metrics --ui-type none
		--artifact-dir artifacts --tokenizer local/tokenizer`,
			url, promptFile, l.tokens, l.requests, pacing),
		errors.Join(
			os.MkdirAll(filepath.Join(repository, "refs"), 0o700),
			os.MkdirAll(filepath.Join(repository, "snapshots"), 0o700),
			os.WriteFile(filepath.Join(repository, "refs", "main"), []byte(revision), 0o600),
			os.Symlink(tokenizer, filepath.Join(repository, "snapshots", revision)),
			writePrompts(dir, "text", l.requests),
		)
}

func readAiperf(dir string) (requests []observed, err error) {
	lines, err := os.ReadFile(filepath.Join(dir, "artifacts", "profile_export.jsonl"))
	for line := range bytes.Lines(lines) {
		var item struct {
			Metadata struct {
				ID string `json:"x_request_id"`
			} `json:"metadata"`
			Metrics struct { // in milliseconds
				TTFT struct{ Value float64 }   `json:"time_to_first_token"`
				Gaps struct{ Value []float64 } `json:"inter_chunk_latency"`
			} `json:"metrics"`
		}
		if err := json.Unmarshal(line, &item); err != nil {
			return nil, err
		}
		request := observed{clientID: item.Metadata.ID, ttft: item.Metrics.TTFT.Value / 1e3}
		for _, gap := range item.Metrics.Gaps.Value {
			request.gaps = append(request.gaps, gap/1e3)
		}
		requests = append(requests, request)
	}
	return requests, err
}

// prepareGuidellm raises the connect timeout, which guidellm otherwise runs into when it has one core.
func prepareGuidellm(dir, url, tokenizer string, l load) ([]string, error) {
	return append(words(`run
		--backend kind=openai_http,target=%s,model=model,request_format=/v1/completions,max_tokens=%d,timeout_connect=60
		--data kind=json_file,path=%s --profile kind=concurrent,streams=%d --constraint kind=max_requests,count=%d
		--output kind=json,path=result.json --disable-console-interactive`,
			url, l.tokens, promptFile, l.concurrency, l.requests), "--tokenizer", "kind=huggingface_auto,model="+tokenizer),
		writePrompts(dir, "prompt", l.requests)
}

// readGuidellm gives no gaps, as guidellm keeps only each request's mean.
func readGuidellm(dir string) (requests []observed, err error) {
	var result struct {
		Benchmarks []struct {
			Requests struct {
				Successful []struct {
					Output string  `json:"output"`
					TTFT   float64 `json:"time_to_first_token_ms"`
				} `json:"successful"`
			} `json:"requests"`
		} `json:"benchmarks"`
	}
	err = readJSON(filepath.Join(dir, "result.json"), &result)
	for _, benchmark := range result.Benchmarks {
		for _, request := range benchmark.Requests.Successful {
			requests = append(requests, observed{text: request.Output, ttft: request.TTFT / 1e3})
		}
	}
	return requests, err
}
