package source

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
)

// filledShelf has room in memory for only the first of its responses. The last request has none.
func filledShelf(t *testing.T) (*Shelf, *Requests, []*record.Response) {
	t.Helper()
	requests := NewRequests([]record.Request{{ID: "a"}, {ID: "b"}, {ID: "c"}, {ID: "d"}, {ID: "e"}, {ID: "f"}})
	responses := []*record.Response{{Text: "a"}, {Text: "b\xff", Aligned: 2, Finish: "stop"}, {Text: "c"}, {}, {}, nil}
	responses[0].Append(1, -1, []int32{1, 2}, []float32{-1, -2})
	responses[1].Append(record.HiddenID, record.Null(), nil, nil)
	responses[1].Append(7, float32(math.NaN()), []int32{-9, 8}, []float32{-1e-42, float32(math.Inf(-1))})
	responses[4].Append(3, float32(math.Copysign(0, -1)), nil, nil)
	shelf := (&Source{Sent: requests, failure: new(error)}).NewShelf()
	shelf.room = 30
	for _, i := range []int{0, 4, 1, 3, 2} {
		shelf.Keep(requests.All[i], responses[i])
	}
	return shelf, requests, responses
}

func TestAShelfGivesBackWhatItWasGiven(t *testing.T) {
	folder := t.TempDir()
	for temporary, wantFile := range map[string]bool{folder: true, filepath.Join(folder, "missing"): false} {
		t.Setenv("TMPDIR", temporary)
		shelf, requests, responses := filledShelf(t)
		if inFile := shelf.places[1].response.IDs == nil; inFile != wantFile {
			t.Errorf("in %s, the tokens left memory: %t", temporary, inFile)
		}
		for i, request := range requests.All {
			response, err := shelf.Get(request), *shelf.failure
			got, _ := json.Marshal(response) // the stored form tells null, NaN and -0 apart
			want, _ := json.Marshal(responses[i])
			if err != nil || string(got) != string(want) || response != nil && response.Text != responses[i].Text {
				t.Errorf("in %s, got %s, %v; want %s", temporary, got, err, want)
			}
		}
	}
	if left, err := os.ReadDir(folder); len(left) > 0 || err != nil {
		t.Errorf("left behind %v, %v", left, err)
	}
}

func TestTokensThatAreLostAreAnError(t *testing.T) {
	shelf, requests, _ := filledShelf(t)
	if err := shelf.file.Truncate(shelf.size - 1); err != nil {
		t.Fatal(err)
	}
	if response := shelf.Get(requests.All[2]); response != nil || *shelf.failure == nil {
		t.Errorf("got %+v from a file that was cut short", response)
	}
}
