package workload

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/inferpair/inferpair/capture/record"
)

// Write writes requests as JSON Lines. Build reads those of a Set back unchanged.
func Write(w io.Writer, requests []record.Request) error {
	out := bufio.NewWriter(w)
	for _, request := range requests {
		line := encodeRequest(request)
		if endsWithAssistant(request.Messages) { // Without the mark, reading the line would drop that turn.
			line = append(line[:len(line)-1], `,"`+prefillField+`":true}`...)
		}
		_, _ = out.Write(append(line, '\n')) // Flush reports the first error.
	}
	return out.Flush()
}

// Fingerprint identifies the requests, in their order, and the settings that shape their answers.
// How a file spaced or escaped its JSON does not change it.
func Fingerprint(requests []record.Request, w record.Workload) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "api=%q top_logprobs=%d seed=%d fixed_length=%t\n", w.API, w.TopLogprobs, w.Seed, w.FixedLength)
	for _, request := range requests {
		hash.Write(append(encodeRequest(request), '\n'))
	}
	for _, request := range requests {
		if request.AtS != 0 {
			fmt.Fprintf(hash, "%q at %v\n", request.ID, request.AtS)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// encodeRequest spells the line out, since stored fingerprints depend on its every byte.
func encodeRequest(request record.Request) []byte {
	line := object{{"id", quote(request.ID)}}
	add := func(present bool, name string, value []byte) {
		if present {
			line = append(line, field{name, value})
		}
	}
	add(request.Phase != "", "phase", quote(request.Phase))
	add(request.Prompt != "", "prompt", quote(request.Prompt))
	ids, _ := json.Marshal(request.PromptIDs) // Numbers can always be encoded.
	add(len(request.PromptIDs) > 0, "prompt", ids)
	add(len(request.Messages) > 0, "messages", canonical(request.Messages))
	add(request.Model != "", "model", quote(request.Model))
	add(request.MaxTokens != 0, "max_tokens", []byte(strconv.Itoa(request.MaxTokens)))
	if s := request.Sampling; s != nil {
		add(true, "sampling", encodeSampling(s))
	}
	var stop [][]byte
	for _, text := range request.Stop {
		stop = append(stop, quote(text))
	}
	add(len(stop) > 0, "stop", encodeArray(stop))
	add(request.MayEnd || len(stop) > 0, "ignore_eos", strconv.AppendBool(nil, !request.MayEnd))
	if task := request.Task; task != nil {
		add(true, "expected", quote(task.Expected))
		add(true, "check", quote(string(task.Check)))
		add(task.Category != "", "category", quote(task.Category))
	}
	add(len(request.Extra) > 0, "extra", canonical(request.Extra))
	add(request.Stage != 0, "stage", []byte(strconv.Itoa(request.Stage)))
	add(request.CacheGroup != "", "cache_group", quote(request.CacheGroup))
	add(request.ReuseCache, "reuse_cache", []byte("true"))
	add(request.Repeats != "", "repeats", quote(request.Repeats))
	add(request.FromLevel != 0, "from_level", []byte(strconv.Itoa(request.FromLevel)))
	return line.encode()
}

func encodeSampling(s *record.Sampling) []byte {
	out := fmt.Appendf(nil, `{"temperature":%v,"top_p":%v,"seed":%d`, s.Temperature, s.TopP, s.Seed)
	if s.TopK != 0 {
		out = fmt.Appendf(out, `,"top_k":%d`, s.TopK)
	}
	if s.MinP != 0 {
		out = fmt.Appendf(out, `,"min_p":%v`, s.MinP)
	}
	return append(out, '}')
}
