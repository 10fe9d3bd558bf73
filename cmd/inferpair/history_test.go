package main

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// release is the capture of a server that has lost 2% of its speed so many times, on that day of January.
func release(t *testing.T, number int, label string) string {
	return synthetic.Write(t, synthetic.Spec{
		Label: label, Runs: 4, Sensors: synthetic.Machine(2000, 0),
		SecondsPerToken: func(_, run int) float64 {
			return 0.01 / math.Pow(0.98, float64(number)) * (1 + 0.0005*float64(run%2))
		},
		Finish: func(manifest *record.Manifest) {
			manifest.Created, manifest.Schedule.Pairing = time.Date(2026, 1, 1+number, 0, 0, 0, 0, time.UTC), ""
		},
	}).Dir
}

func TestSmallLossesAddUpInAHistory(t *testing.T) {
	long(t)
	dirs, out := []string{release(t, 0, "v0")}, t.TempDir()
	for number := 1; number <= 10; number++ {
		dirs = append(dirs, release(t, number, fmt.Sprint("v", number)))
		invoke(t, exitPass, "compare", dirs[number-1:])
	}
	stdout, _ := invoke(t, exitFail, "compare", "--history", dirs, "--out", out)
	wantText(t, stdout, "FAIL: v3 is the first release that does not pass; the last, v10, fails",
		"2. v2 2026-01-03 pass identical", "3. v3 2026-01-04 fail", "-18.3% [", "Not captured with --baseline")
	validReport(t, []byte(readFile(t, out, "report.json")))
	wantText(t, readFile(t, out, "report.json"), `"name": "v10", "status": "fail", "created": "2026-01-11T00:00:00Z"`)
	wantText(t, readFile(t, out, "report.html"), "Drift from the baseline", "<svg")
	wantText(t, readFile(t, out, "report.xml"), `<testsuite name="v10 against v0"`)

	stdout, _ = invoke(t, exitFail, "compare", "--history", dirs, "--max-throughput-drop", "10")
	wantText(t, stdout, "v6 is the first release")
	invoke(t, exitPass, "compare", "--history", dirs, "--max-throughput-drop", "20")
	stdout, _ = invoke(t, exitFail, "compare", "--history", dirs[0], dirs[5], dirs[1])
	wantText(t, stdout, "the last, v1, passes", "not that of their captures' dates")
}

func TestHistoryNamesAndMistakes(t *testing.T) {
	t.Parallel()
	baseline, first, second := release(t, 0, "stock"), release(t, 1, "patched"), release(t, 2, "patched")
	stdout, _ := invoke(t, exitPass, "compare", "--history", baseline, first, second, "--format", "json")
	wantText(t, stdout, `"baseline": { "name": "stock"`, `"name": "`+first, `"name": "`+second)
	refused(t, "and then each release's", "compare", "--history", baseline)
	refused(t, "--history takes captures", "compare", "--history", baseline, filepath.Dir(first))
	refused(t, "has no benchfmt form", "compare", "--history", baseline, first, "--format", "benchfmt")
	other := synthetic.Write(t, synthetic.Spec{Label: "v3", Levels: []int{2}})
	refused(t, "release v3: the captures are of different workloads", "compare", "--history", baseline, other.Dir)
}
