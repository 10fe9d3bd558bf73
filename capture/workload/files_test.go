package workload

import (
	"slices"
	"strings"
	"testing"
)

func TestEachOfSeveralFilesIsAPhase(t *testing.T) {
	long := strings.Repeat("x", maxPhaseLength)
	var paths []string
	for _, name := range []string{
		"test.txt", "Test.txt.gz", "code.txt", "trace", "a, b.txt", "問.txt", long + "1", long + "2",
	} {
		paths = append(paths, writeFile(t, name, "Once\nTwice"))
	}
	staged := writeFile(t, "own", `{"id":"a","phase":"test","prompt":"p"}
		{"phase":"test","prompt":"p","stage":1,"repeats":"a","note":1}`)
	set := mustBuild(t, Source{Suites: []string{"code"}, File: paths[0], MoreFiles: append(paths[1:], staged)}, nil)

	want := []string{"code", "test", "Test-2", "file-code", "file-trace", "a-b", "requests", long, long[2:] + "-2",
		"test-3"}
	if !slices.Equal(set.Phases, want) {
		t.Errorf("the phases are %q, want %q", set.Phases, want)
	}
	ids := map[string]bool{}
	for _, request := range set.Requests {
		ids[request.ID] = true
	}
	if canary := set.Requests[len(set.Requests)-1]; len(ids) != len(set.Requests) || !ids["Test-2/request-2"] ||
		canary.Repeats != "test-3/a" || !ids[canary.Repeats] {
		t.Errorf("the ids are %v, and the canary repeats %q", ids, canary.Repeats)
	}
	if len(set.FileNotes) != 1 || !strings.HasPrefix(set.FileNotes[0], `own (phase test-3): ignored "note"`) {
		t.Errorf("the notes are %q", set.FileNotes)
	}
}

func TestASingleFileKeepsItsPhaseAndIDs(t *testing.T) {
	path := writeFile(t, "test.txt", "Once")
	for _, source := range []Source{{File: path}, {MoreFiles: []string{path}}} {
		if first := mustBuild(t, source, nil).Requests[0]; first.ID != "request-1" || first.Phase != "requests" {
			t.Errorf("%+v gave %+v", source, first)
		}
	}
}

func TestTheLimitOnPhasesHoldsForAllFilesTogether(t *testing.T) {
	_, err := Build(Source{MoreFiles: slices.Repeat([]string{fixture("prompts.txt")}, maxPhases+1)}, nil)
	wantError(t, err, "64 phases together")
}
