//go:build linux

package main

import (
	"math"
	"testing"
	"time"
)

func TestTimingErrorsAreAgainstEachRequestsOwnTruth(t *testing.T) {
	at := func(milliseconds int64) time.Time { return time.UnixMilli(milliseconds) }
	server := &replay{load: load{requests: 2, tokens: 2}, log: []*served{
		{received: at(0), written: []time.Time{at(100), at(120)}},
		{clientID: "second", received: at(500), written: []time.Time{at(800), at(850)}},
	}}
	requests := []observed{
		{clientID: "second", ttft: 0.310, gaps: []float64{0.046}},
		{text: " #0 word", ttft: 0.100, gaps: []float64{0.020}},
	}
	ttft, gap, err := timingErrors(requests, server)
	if err != nil || math.Abs(ttft-9.9) > 1e-6 || math.Abs(gap-3.96) > 1e-6 {
		t.Errorf("got %v ms, %v ms, %v; want 9.9 and 3.96, 99%% of the way from 0 to 10 and to 4", ttft, gap, err)
	}

	requests[0].gaps, requests[1].gaps = nil, nil
	if _, gap, _ := timingErrors(requests, server); !math.IsNaN(gap) {
		t.Errorf("a tool without gaps has a gap error of %v", gap)
	}
	if _, _, err := timingErrors(requests[:1], server); err == nil {
		t.Error("a lost request went unnoticed")
	}
}
