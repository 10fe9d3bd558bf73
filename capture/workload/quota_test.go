package workload

import (
	"runtime"
	"strings"
	"testing"
)

func TestTooManyRequestsAreRefusedBeforeAnyIsKept(t *testing.T) {
	path := writeFile(t, "prompts.txt", strings.Repeat("a\n", maxRequests+1))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Build(Source{File: path}, nil)
	runtime.ReadMemStats(&after)
	wantError(t, err, "line 1000001: the file has over 1000000 requests")
	if each := (after.TotalAlloc - before.TotalAlloc) / maxRequests; each > 200 { // a request alone takes more
		t.Errorf("allocated %d bytes a request", each)
	}
}

func TestOnlyWhatWouldBeKeptCountsTowardsTheLimit(t *testing.T) {
	const count = maxRequests / 2
	unphased := `{"prompt":"a"}` + strings.Repeat(`"a"`, maxRequests-1)
	for name, c := range map[string]struct {
		file        string
		count, want int
	}{
		"exactly the limit":     {unphased + `{"conversations":[{"from":"gpt","value":"a"}]}`, 0, maxRequests},
		"cut by a count":        {unphased + unphased, count, count},
		"cut phase by phase":    {`{"phase":"p","prompt":"a"}` + unphased, count, count + 1},
		"rows that are none":    {"id,prompt\n,\nID,Prompt\n\na,b\n", 0, 1},
		"an empty human turn":   {`{"conversation":[{"from":"user","value":" "},{"from":"user","value":"b"}]}`, 0, 0},
		"a prompt beside turns": {`{"conversations":[],"prompt":"a"}`, 0, 1},
	} {
		if got, err := countRequests(strings.NewReader(c.file), Source{Count: c.count}); got != c.want || err != nil {
			t.Errorf("%s: counted %d, %v; want %d", name, got, err, c.want)
		}
	}
}
