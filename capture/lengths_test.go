package capture

import (
	"errors"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/capture/workload"
)

func TestSuitesAreSizedToTheSmallestLimit(t *testing.T) {
	for name, test := range map[string]struct {
		server          record.Server
		asked, expected int
	}{
		"no limit is stated":         {record.Server{}, 0, 2048 + 128},
		"the user's is smaller":      {record.Server{ContextLimit: 4096}, 512, 512},
		"the answer covers a margin": {record.Server{ContextLimit: 4096, PromptLimit: 4090}, 0, 4095},
		"prompts are much shorter":   {record.Server{ContextLimit: 4096, PromptLimit: 1024}, 0, 1024 + 128 + 2},
	} {
		if got := maxContext(workload.Source{MaxTokens: 128, MaxContext: test.asked}, []record.Server{test.server}); got != test.expected {
			t.Errorf("%s: got %d, want %d", name, got, test.expected)
		}
	}
}

func TestALaterServerWithASmallerContextHasOnlyASuiteSizedAgain(t *testing.T) {
	for _, test := range []struct {
		source     workload.Source
		startsOver bool
	}{
		{workload.Source{Suites: []string{"thorough"}, MaxTokens: 8}, true},
		{workload.Source{PromptTokens: []int{300}, MaxTokens: 8}, false},
	} {
		stock := &record.Capture{Manifest: record.Manifest{Server: record.Server{ContextLimit: 512}}}
		draft := &Draft{Plan: Plan{Source: test.source}, build: workload.Prepare(test.source)}
		patched := &Side{
			session: &Session{Draft: draft, stock: stock}, server: &server.Server{Info: &record.Server{ContextLimit: 256}},
		}
		patched.session.requests = []record.Request{{PromptIDs: make([]int32, 300), MaxTokens: 8}}
		err := patched.checkLengths(t.Context())
		if _, lesser := errors.AsType[*lesserServerError](err); err == nil || lesser != test.startsOver {
			t.Errorf("%+v: got %v", test.source, err)
		}
	}
}
