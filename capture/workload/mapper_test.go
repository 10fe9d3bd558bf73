package workload

import (
	"io"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestAFileMayHaveAMillionRequests(t *testing.T) {
	m := mapper{indexes: map[string]int{}, perPhase: map[string]int{}}
	m.requests = make([]record.Request, maxRequests-1, maxRequests)
	read := func(file string) error { return entryReader{}.read(strings.NewReader(file), m.addAll) }
	if err := read(`{"prompt":"a"}{"conversations":[{"from":"gpt","value":"a"}]}`); err != nil {
		t.Fatal(err)
	}
	wantError(t, read("\n"+`{"prompt":"a"}`), "line 2: the file has over 1000000 requests")
}

func TestOnlyRequestsThatAreKeptCount(t *testing.T) {
	const unphased = `{"prompt":"a"}"a""a""a"`
	for name, c := range map[string]struct {
		file        string
		count, want int
	}{
		"no human turn":         {unphased + `{"conversations":[{"from":"gpt","value":"a"}]}`, 0, 4},
		"cut by a count":        {unphased + unphased, 2, 2},
		"cut phase by phase":    {`{"phase":"p","prompt":"a"}` + unphased, 2, 3},
		"rows that are none":    {"id,prompt\n,\nID,Prompt\n\na,b\n", 0, 1},
		"an empty human turn":   {`{"conversation":[{"from":"user","value":" "},{"from":"user","value":"b"}]}"a"`, 0, 1},
		"a prompt beside turns": {`{"conversations":[],"prompt":"a"}`, 0, 1},
	} {
		if set, err := readRequests(strings.NewReader(c.file), Source{Count: c.count}); len(set.Requests) != c.want || err != nil {
			t.Errorf("%s: got %d requests, %v; want %d", name, len(set.Requests), err, c.want)
		}
	}
}

func TestRoomIsMadeForAWholeFileEarly(t *testing.T) {
	const requests = 4000
	file := strings.Repeat(strings.Repeat("a", 1023)+"\n", requests)
	m := mapper{file: io.NewSectionReader(strings.NewReader(file), 0, int64(len(file)))}
	m.requests = make([]record.Request, requests/2)
	if _, err := m.file.Seek(m.file.Size()/2, io.SeekStart); err != nil {
		t.Fatal(err)
	}
	if m.makeRoom(); cap(m.requests) < requests || cap(m.requests) > requests*5/4 {
		t.Errorf("made room for %d requests", cap(m.requests))
	}
}
