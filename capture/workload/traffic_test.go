package workload

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

func replayed(t *testing.T, traffic Traffic, source Source, tokenize Tokenizer) Set {
	t.Helper()
	parts, err := traffic.Prepare(source)(Set{}, tokenize)
	if err != nil {
		t.Fatal(err)
	}
	return parts[0]
}

type arrival struct {
	atS            float64
	prompt, output int
	reuses         bool
}

func arrivalsOf(set Set) (all []arrival) {
	for _, r := range set.Requests {
		all = append(all, arrival{r.AtS, len(r.PromptIDs), r.MaxTokens, r.ReuseCache})
	}
	return all
}

func traceFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

const mooncake, azure = "../../fixtures/traces/lengths-trace.jsonl", "../../fixtures/traces/lengths-trace.csv"

func TestTracesGiveTheirTimesAndLengths(t *testing.T) {
	for name, test := range map[string]struct {
		traffic Traffic
		source  Source
		want    []arrival
	}{
		"Mooncake": {Traffic{Trace: mooncake}, Source{}, []arrival{{0, 900, 40, false}, {0.25, 1300, 25, true}}},
		"Azure":    {Traffic{Trace: azure}, Source{}, []arrival{{0, 700, 30, false}, {0.8, 1500, 12, false}}},
		"twice as fast": {Traffic{Trace: azure, TraceSpeed: 2}, Source{},
			[]arrival{{0, 700, 30, false}, {0.4, 1500, 12, false}}},
		"its beginning": {Traffic{Trace: azure, Duration: time.Second / 2}, Source{}, []arrival{{0, 700, 30, false}}},
		"counted":       {Traffic{Trace: azure}, Source{Count: 1}, []arrival{{0, 700, 30, false}}},
		"cut to context": {Traffic{Trace: azure}, Source{MaxContext: 1000},
			[]arrival{{0, 700, 30, false}, {0.8, 988, 12, false}}},
		"BurstGPT, out of order": {
			Traffic{Trace: traceFile(t, "Timestamp,Model,Request tokens,Response tokens\n45,a,2E1,0\n5.5,b,30,7\n")},
			Source{}, []arrival{{0, 30, 7, false}, {39.5, 20, 1, false}},
		},
	} {
		set := replayed(t, test.traffic, test.source, byteTokens)
		if got := arrivalsOf(set); !slices.Equal(got, test.want) ||
			strings.Contains(set.Notes[0], "left out the rest") != (len(got) == 1) {
			t.Errorf("%s: got %v, want %v; %q", name, got, test.want, set.Notes)
		}
	}
}

func TestPromptsOfATraceShareJustTheirCommonBlocks(t *testing.T) {
	shared := replayed(t, Traffic{Trace: mooncake}, Source{}, byteTokens).Requests
	if !slices.Equal(shared[0].PromptIDs, shared[1].PromptIDs[:900]) ||
		slices.Contains(shared[1].PromptIDs[1:], testBOS) {
		t.Error("the first prompt does not begin the second, or that begins a sequence twice")
	}
	if texts := replayed(t, Traffic{Trace: mooncake}, Source{}, nil).Requests; len(texts[0].Prompt) < 3000 ||
		!strings.HasPrefix(texts[1].Prompt, texts[0].Prompt) {
		t.Errorf("as text they are %q and %q", texts[0].Prompt, texts[1].Prompt)
	}
	small := replayed(t, Traffic{Trace: traceFile(t, `
		{"timestamp": 0, "input_length": 40, "output_length": 1, "hash_ids": [7, 8, 9]}
		{"timestamp": 1, "input_length": 48, "output_length": 1, "hash_ids": [7, 3, 4]}`)}, Source{}, byteTokens)
	a, b := small.Requests[0].PromptIDs, small.Requests[1].PromptIDs
	if !slices.Equal(a[:16], b[:16]) || a[16] == b[16] || !strings.Contains(small.Notes[0], "blocks of 16 tokens") {
		t.Errorf("got %v and %v: %q", a, b, small.Notes)
	}
}

func TestBadTrafficIsRefusedWithItsCause(t *testing.T) {
	const header = "TIMESTAMP,ContextTokens,GeneratedTokens\n"
	for want, traffic := range map[string]Traffic{
		"--rate is -1":                    {Rates: []float64{-1}},
		"shorten --duration":              {Rates: []float64{100_000}},
		"--burstiness shapes":             {Burstiness: 2},
		"give --rate or --trace":          {Duration: time.Second},
		"cannot open the trace nowhere":   {Trace: "nowhere"},
		"it holds no trace":               {Trace: traceFile(t, header)},
		"line 1: it has no timestamp":     {Trace: traceFile(t, `{"prompt": "a"}`)},
		`line 2: the length "1.500"`:      {Trace: traceFile(t, header+"1,1.500,3\n")},
		`line 3: the timestamp "1/2/25"`:  {Trace: traceFile(t, header+"1,2,3\n1/2/25,2,3\n")},
		"line 3: its timestamp is of":     {Trace: traceFile(t, header+"1,2,3\n2025-02-01 09:00:00,2,3\n")},
		"line 1: it has no output length": {Trace: traceFile(t, `{"timestamp": 1, "input_length": 5}`)},
		"more hash ids": {
			Trace: traceFile(t, `{"timestamp": 1, "input_length": 5, "output_length": 5, "hash_ids": [1, 2]}`),
		},
	} {
		own := Set{Requests: []record.Request{{ID: "a"}}}
		if _, err := traffic.Prepare(Source{})(own, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARateGoesRoundTheWorkloadForItsDuration(t *testing.T) {
	own := Set{Requests: []record.Request{{ID: "a", Stage: 1, ReuseCache: true}, {ID: "b"}, {ID: "c"}, {ID: "d"}}}
	for _, test := range []struct {
		traffic Traffic
		count   int
		want    string
	}{
		{Traffic{Rates: []float64{0.2}}, 0, "1/a 1/b 1/c 1/d 2/a 2/b"},
		{Traffic{Rates: []float64{0.2}}, 4, "1/a 1/b 1/c 1/d"},
		{Traffic{Rates: []float64{0.2}, Duration: 10 * time.Second}, 0, "1/a 1/c"},
	} {
		parts, err := test.traffic.Prepare(Source{Count: test.count})(own, nil)
		if err != nil {
			t.Fatal(err)
		}
		var ids []string
		for _, request := range parts[0].Requests {
			ids = append(ids, strings.TrimPrefix(request.ID, "rate-0.2/"))
			if request.Stage != 0 || request.ID == "rate-0.2/2/a" &&
				request.CacheGroup == parts[0].Requests[0].CacheGroup {
				t.Errorf("%+v waits for a stage, or would find itself in the cache", request)
			}
		}
		if strings.Join(ids, " ") != test.want {
			t.Errorf("got %q, want %s", ids, test.want)
		}
	}
}

func FuzzTrace(f *testing.F) {
	for _, path := range []string{mooncake, azure} {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := readTrace(strings.NewReader(text), "", func(int, time.Duration) bool { return false })
		if err != nil {
			return
		}
		set, _ := trace{rows: rows}.replay(Source{MaxContext: 2000}, byteTokens)
		for i, request := range set.Requests {
			if len(request.PromptIDs) == 0 || request.MaxTokens < 1 || request.AtS < set.Requests[max(i-1, 0)].AtS {
				t.Errorf("row %+v became %+v", rows[i], request)
			}
		}
	})
}
