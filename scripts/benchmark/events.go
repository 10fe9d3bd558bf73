//go:build linux

package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

const (
	topLogprobs = 10
	vocabulary  = 50000
	// poolSize makes events repeat too far apart for a capture's compression to gain from it.
	poolSize = 1 << 16
)

// shape is how a server writes its events.
type shape string

const (
	vLLMShape     shape = "vllm"
	llamaCppShape shape = "llamacpp"
)

func word(id int) string {
	letters := []byte{' '}
	for ; id > 0; id /= 26 {
		letters = append(letters, byte('a'+id%26))
	}
	return string(letters)
}

// chunk wraps the members of a choice as the server would, with the same bulk of other fields.
func (s shape) chunk(text, logprobs, finish string) string {
	if s == llamaCppShape {
		return fmt.Sprintf(`data: {"choices":[{"text":%q,"index":0,"logprobs":%s,"finish_reason":%s}],`+
			`"created":1800000000,"model":"model","system_fingerprint":"b1-0000000","object":"text_completion",`+
			`"id":"chatcmpl-00000000000000000000000000000000"}`+"\n\n", text, logprobs, finish)
	}
	return fmt.Sprintf(`data: {"id":"cmpl-0000000000000000","object":"text_completion","created":1800000000,`+
		`"model":"model","choices":[{"index":0,"text":%q,"logprobs":%s,"finish_reason":%s,`+
		`"stop_reason":null,"prompt_token_ids":null,"token_ids":null}]}`+"\n\n", text, logprobs, finish)
}

// logprobEvents makes events whose alternatives are those of any other call, but for noise of the given size in the
// logits.
func (s shape) logprobEvents(noise float64) [][]byte {
	common, own := rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(2, 2))
	events := make([][]byte, poolSize)
	for i := range events {
		var logits [topLogprobs]float64
		total, logit := 0.0, 0.0
		for rank := range logits {
			logits[rank] = logit + noise*own.NormFloat64()
			total += math.Exp(logits[rank])
			logit -= 0.05 + common.ExpFloat64()
		}
		ids, items := make([]int, topLogprobs), make([]string, topLogprobs)
		var best float64
		for rank := range items {
			ids[rank] = common.IntN(vocabulary/topLogprobs)*topLogprobs + (rank+i)%topLogprobs // distinct within an event
			logprob := float64(float32(logits[rank] - math.Log(1.02*total)))
			if items[rank] = s.alternative(ids[rank], logprob); rank == 0 {
				best = logprob
			}
		}
		logprobs := fmt.Sprintf(
			`{"text_offset":[0],"token_logprobs":[%v],"tokens":["token_id:%d"],"top_logprobs":[{%s}]}`,
			best, ids[0], strings.Join(items, ","))
		if s == llamaCppShape {
			logprobs = fmt.Sprintf(`{"content":[%s,"top_logprobs":[%s]}]}`, strings.TrimSuffix(items[0], "}"),
				strings.Join(items, ","))
		}
		events[i] = []byte(s.chunk(word(ids[0]), logprobs, "null"))
	}
	return events
}

func (s shape) alternative(id int, logprob float64) string {
	if s == llamaCppShape {
		bytes := strings.ReplaceAll(fmt.Sprintf("%d", []byte(word(id))), " ", ",")
		return fmt.Sprintf(`{"id":%d,"token":%q,"bytes":%s,"logprob":%v}`, id, word(id), bytes, logprob)
	}
	return fmt.Sprintf(`"token_id:%d":%v`, id, logprob)
}

func (s shape) textEvents() [][]byte {
	events := make([][]byte, poolSize)
	for i := range events {
		events[i] = []byte(s.chunk(word(1+i*7919%vocabulary), "null", "null"))
	}
	return events
}
