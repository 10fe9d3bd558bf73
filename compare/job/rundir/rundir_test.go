package rundir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// wantError wants an error that says something, or no error if that is empty.
func wantError(t *testing.T, err error, saying string) {
	t.Helper()
	if (err == nil) != (saying == "") || err != nil && !strings.Contains(err.Error(), saying) {
		t.Errorf("got the error %v, want %q", err, saying)
	}
}

func put(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666))
}

// putCapture stores a capture with that ID, in place of what was there.
func putCapture(t *testing.T, dir, id string) *record.Capture {
	t.Helper()
	made := synthetic.Write(t, synthetic.Spec{Runs: 1, Finish: func(manifest *record.Manifest) { manifest.ID = id }})
	must(t, os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(made.Dir)))
	return made
}

// finishedRun is a folder with two captures and a policy.
func finishedRun(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	putCapture(t, OwnCaptures(dir).Stock, "stock")
	putCapture(t, OwnCaptures(dir).Patched, "patched")
	put(t, PolicyFile(dir), PolicyHeading)
	return dir
}

func TestAUsersFileIsInTheWayOfARunAndIsNeverRemoved(t *testing.T) {
	for name, saying := range map[string]string{
		"report.md": "is in the way", "report.json": "is in the way", "report.xml": "is in the way",
		"report.html": "is in the way", "gate.toml": "is in the way", "stock/runs/mine": "is in the way",
		"patched/main.c": "is in the way", "main.c": "", "reference/notes": "",
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, name)
		put(t, path, "My notes on inferpair\n")
		wantError(t, CheckRun(dir, false), saying)
		wantError(t, write(path, nil), "is in the way")
		if removed, err := RemoveReports(dir); removed || err != nil || !exists(path) {
			t.Errorf("%s was removed: %v", name, err)
		}
	}
}

func TestAFileIsOwnByItsContent(t *testing.T) {
	dir := t.TempDir()
	must(t, (&Matrix{Cases: []string{"a"}, Chosen: map[string]Attempt{}}).Save(dir), Membership{"a", 1}.Save(dir),
		write(PolicyFile(dir), []byte(PolicyHeading)))
	for _, path := range []string{matrixFile(dir), membershipFile(dir), PolicyFile(dir)} {
		link := filepath.Join(t.TempDir(), filepath.Base(path))
		if must(t, os.Symlink(path, link)); !isOwn(path) || isOwn(link) {
			t.Errorf("%s is own: %t, and a link to it: %t", path, isOwn(path), isOwn(link))
		}
		if put(t, path, "{\n  \"cases\": 2\n}\n"); isOwn(path) {
			t.Errorf("a user's %s is taken for inferpair's", filepath.Base(path))
		}
	}
}

func TestARememberedBaselineIsFoundUntilItChanges(t *testing.T) {
	root := resolved(t.TempDir())
	dir, baseline := filepath.Join(root, "gate"), filepath.Join(root, "baseline")
	putCapture(t, baseline, "first")
	putCapture(t, OwnCaptures(dir).Patched, "patched")
	if _, err := Find(dir); !errors.Is(err, ErrNoRun) {
		t.Errorf("before any comparison: %v", err)
	}
	must(t, Remember(dir, Captures{Stock: baseline, Patched: OwnCaptures(dir).Patched}, []byte(PolicyHeading)))

	moved := filepath.Join(t.TempDir(), "artifact")
	must(t, os.Rename(dir, moved))
	if got, err := Find(moved); err != nil || got != (Captures{Stock: baseline, Patched: OwnCaptures(moved).Patched}) {
		t.Errorf("found %+v: %v", got, err)
	}
	putCapture(t, baseline, "second")
	_, err := Find(moved)
	wantError(t, err, "has been replaced by another")
	must(t, os.RemoveAll(baseline))
	_, err = Find(moved)
	wantError(t, err, "is not there")
	put(t, sourcesFile(moved), "{")
	_, err = Find(moved)
	wantError(t, err, "captures.json is damaged")
}

func TestARunsFolderStaysAboutThatRun(t *testing.T) {
	dir := finishedRun(t)
	must(t, Remember(dir, OwnCaptures(finishedRun(t)), []byte(PolicyHeading+" --tolerance=quant")))
	policy, _ := os.ReadFile(PolicyFile(dir))
	if got, err := Find(dir); err != nil || got != OwnCaptures(dir) || string(policy) != PolicyHeading {
		t.Errorf("found %+v under the policy %q: %v", got, policy, err)
	}
}

func TestWhatWasLocatedGoesWithItsCaptures(t *testing.T) {
	dir := t.TempDir()
	own := OwnCaptures(dir)
	must(t, SaveLocated(dir, putCapture(t, own.Stock, "stock"), putCapture(t, own.Patched, "patched"),
		Located{Command: "run.sh"}))
	if got, err := LoadLocated(dir, own); err != nil || got == nil || got.Command != "run.sh" {
		t.Errorf("got %+v: %v", got, err)
	}
	putCapture(t, own.Patched, "taken again")
	if got, err := LoadLocated(dir, own); err != nil || got != nil {
		t.Errorf("a new capture kept %+v: %v", got, err)
	}
}

func TestCaseNames(t *testing.T) {
	for names, saying := range map[string]string{
		"a,q4_0.long-b":         "",
		"a,":                    "case number 2 has no name",
		"first,First":           `two cases are named "First"`,
		"a/b":                   "cannot name a folder",
		"..":                    "cannot name a folder",
		strings.Repeat("a", 65): "cannot name a folder",
		"Report.json":           "is one that inferpair uses",
		"stock":                 "is one that inferpair uses",
	} {
		wantError(t, CheckCaseNames(strings.Split(names, ",")), saying)
	}
}

func TestACaseCountsOnlyAsItsAttemptLeftIt(t *testing.T) {
	finished := Attempt{Status: result.Pass, Captures: [2]string{"stock", "patched"}}
	for saying, damage := range map[string]func(dir string){
		"":                        func(string) {},
		"gate.toml: no such file": func(dir string) { must(t, os.Remove(PolicyFile(dir))) },
		"holds other captures":    func(dir string) { putCapture(t, OwnCaptures(dir).Patched, "other") },
		"is a link":               func(dir string) { must(t, os.RemoveAll(dir), os.Symlink(finishedRun(t), dir)) },
	} {
		dir := finishedRun(t)
		damage(dir)
		wantError(t, finished.Check(dir), saying)
	}
	wantError(t, Attempt{}.Check(finishedRun(t)), "did not finish")
}

func TestAResumedMatrixKeepsTheCasesWhoseSettingsAreUnchanged(t *testing.T) {
	dir, passed := t.TempDir(), Attempt{Status: result.Pass, Settings: "old"}
	matrix := Matrix{Digest: "old", Cases: []string{"kept", "edited"},
		Chosen: map[string]Attempt{"kept": passed, "edited": passed}}
	must(t, matrix.Save(dir))
	for _, test := range []struct {
		digest string
		resume bool
		kept   int
	}{{"old", true, 2}, {"new", true, 1}, {"old", false, 0}} {
		matrix.Digest = test.digest
		must(t, matrix.Begin(dir, test.resume, map[string]string{"kept": "old", "edited": "new"}))
		if len(matrix.Chosen) != test.kept || test.resume && matrix.Chosen["kept"] != passed {
			t.Errorf("%+v: kept %+v", test, matrix.Chosen)
		}
	}
}
