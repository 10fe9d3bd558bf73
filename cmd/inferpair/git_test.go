package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

// beBuilt has the test binary serve as a project's build would: with the flags that the build or $KERNEL has chosen.
const beBuilt = "serve-as-built"

func serveAsBuilt(port string) {
	flags, _ := os.ReadFile("build/flags")
	os.Args = with("inferpair", "demo", "serve", "--listen", "127.0.0.1:"+port, "--patch", "long-context",
		strings.Fields(string(flags)+" "+os.Getenv("KERNEL")))
	main()
}

// workspace is a user's shell in a folder, with a cache of its own.
type workspace struct {
	*testing.T
	home, dir string
}

func newWorkspace(t *testing.T) workspace {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil || runtime.GOOS != "linux" {
		t.Skip("it needs git, and Linux to see a server's files")
	}
	w := workspace{T: t, home: t.TempDir()}
	w.dir = w.home
	w.sh(0, `ln -s "$SELF" inferpair`)
	w.sh(0, `git config --global user.name n; git config --global user.email n@example.org; git init -qb main server`)
	w.dir = filepath.Join(w.home, "server")
	return w
}

// sh runs a script in which `inferpair` is the program, and gives all that it prints.
func (w workspace) sh(want int, script string) string {
	w.Helper()
	shell := exec.CommandContext(w.Context(), "sh", "-ec", script)
	shell.Dir, shell.Env = w.dir, append(os.Environ(), "HOME="+w.home, "XDG_CACHE_HOME=", "SELF="+self(w.T),
		"PATH="+w.home+":"+os.Getenv("PATH"))
	output, _ := shell.CombinedOutput()
	if code := shell.ProcessState.ExitCode(); code != want {
		w.Fatalf("%s: exit %d, want %d\n%s", script, code, want, output)
	}
	return string(output)
}

// The build makes a program whose bytes depend on the sources, as a compiler does.
const (
	buildCommand = `mkdir -p build && cp kernel build/flags && cat "$SELF" kernel notes >build/server && chmod +x build/server`
	builtCommand = "build/server " + beBuilt + " {port} -m model.gguf"
)

var fewFlags = record.CommandLine(with("--prompt-tokens", "24", "--count", "4", "--max-tokens", "4", "--top-logprobs", "5",
	"--concurrency", "1", noStage, noSpeed, "--extra-phases=false")...)

func TestFromACommitToAComment(t *testing.T) {
	long(t)
	w := newWorkspace(t)
	w.sh(0, `: >kernel; echo 1 >notes; echo '*.gguf' >.gitignore; echo weights >model.gguf; git add .; git commit -qm 1
		git switch -qc topic`)
	job := "inferpair run --git main " + record.CommandLine("--build", buildCommand, "--cmd", builtCommand) + " " + fewFlags
	run := func(want int, more string, stockStarts int) string {
		t.Helper()
		const checkout = "find . -type f -exec cksum {} + | sort"
		before := w.sh(0, checkout)
		output := w.sh(want, job+more)
		if got := strings.Count(output, "stock: starting the server"); got != stockStarts || w.sh(0, checkout) != before {
			t.Fatalf("stock was started %d times, want %d; or the checkout has changed\n%s", got, stockStarts, output)
		}
		return output
	}
	wantText(t, run(exitSetUp, "", 0), "there is no patch to test")

	w.sh(0, "echo 2 >notes; git commit -qam 2")
	wantText(t, run(exitPass, " --dry-run", 0), "If both servers can be up")
	output := run(exitPass, " --title 'Say @all more' --note 'A note'", 1)
	commits := strings.Fields(w.sh(0, "git rev-parse main topic"))
	wantText(t, output, "Title: Say @all more", "Note: A note", commits[0][:10]+" (main) → "+commits[1][:10]+"; 1 changed file: notes.",
		"kept for the next run", "inferpair cache --clear")
	dir := filepath.Dir(regexp.MustCompile(`reports are in (\S+)`).FindStringSubmatch(output)[1])
	wantText(t, readFile(t, dir, "report.pr.md"), "Say `@all` more", "<b>Hardware:</b>", "<b>Not covered</b>",
		fmt.Sprintf("--git %.12s..%.12s --build 'mkdir -p build", commits[0], commits[1]))
	wantText(t, w.sh(exitPass, "inferpair compare --format json "+dir), `"title": "Say @all more"`, `"changed_files": [ "notes" ]`)

	w.sh(0, "echo --patched --threshold 2 >kernel")
	output = run(exitFail, " --count 4 --out ../faulty", 0)
	if wantText(t, output, "with uncommitted changes; 2 changed files"); strings.Contains(output, "stock: building") {
		t.Error("stock was built again")
	}
	wantText(t, w.sh(exitSetUp, "inferpair locate ../faulty"), builtCommand, "were not run")
	wantText(t, w.sh(exitPass, "inferpair locate ../faulty --yes"), "It failed again when replayed")
	w.sh(exitFail, "cd /; sh "+w.home+"/faulty/case/run.sh")

	w.sh(0, ": >kernel")
	w.sh(exitPass, "sh ../faulty/case/run.sh --tolerance exact")
	wantText(t, w.sh(exitSetUp, "inferpair locate ../faulty --yes"), "builds have been replaced")
	wantText(t, run(exitSetUp, " --out ../faulty --resume", 0), "its sources have changed")
	wantText(t, w.sh(exitPass, "inferpair run --again --out ../faulty"), "1 changed file")
	run(exitPass, "", 0)

	// Each of these could change stock's answers.
	run(exitPass, " --seed 2", 1)
	w.sh(0, "echo Weights >model.gguf")
	run(exitPass, "", 1)
	job = "OMP_NUM_THREADS=3; export OMP_NUM_THREADS; " + job
	run(exitPass, "", 1)
	w.sh(0, "git branch -f main topic; echo 3 >notes")
	wantText(t, w.sh(exitSetUp, "inferpair run --again --out ../faulty"), "its sources have changed")
	run(exitPass, "", 1)

	w.sh(0, "rm notes")
	wantText(t, run(exitSetUp, "", 0), "the patched side does not build", "cat: notes: No such file")
	wantText(t, w.sh(0, "inferpair cache"), "MB", "/kept/server-")
	wantText(t, w.sh(0, "inferpair cache --clear; inferpair cache; cat model.gguf"), "Nothing is kept", "Weights")
}

func TestAServerFromOutsideTheTreeDoesNotPass(t *testing.T) {
	long(t)
	w := newWorkspace(t)
	w.sh(0, `echo 1 >kernel; git add .; git commit -qm 1; echo 2 >kernel`)
	job := "inferpair run --git main " + fewFlags
	wantText(t, w.sh(exitSetUp, job+` --patched-env NEW=1 --cmd '"$SELF" `+beBuilt+` {port}'`), "nothing from its own tree")
	wantText(t, w.sh(exitSetUp, job+" --stock 127.0.0.1:1 --patched 127.0.0.1:2"), "--git needs --cmd")
}

func TestWhatAScriptReadsCountsAndARunsOwnFilesDoNot(t *testing.T) {
	long(t)
	w := newWorkspace(t)
	w.sh(0, fmt.Sprintf(`: >kernel; echo 1 >notes; echo '*.gguf' >.gitignore; echo weights >model.gguf; : >../settings
		echo '. ~/settings; exec %s' >serve; git add .; git commit -qm 1; echo 2 >notes
		printf '[workload]\nseed = 5\n' >inferpair.toml`, strings.Replace(builtCommand, "{port}", "$1", 1)))
	job := "inferpair run --git main --cmd 'sh serve {port} model.gguf' " + record.CommandLine("--build", buildCommand) + " " + fewFlags
	w.sh(exitPass, job+" --out .")
	wantText(t, readFile(t, w.dir, "report.pr.md"), "--seed=5", "chmod +x")
	w.sh(0, "mkdir web; echo {} >web/manifest.json; echo 1 >web/new.cu")
	wantText(t, w.sh(exitPass, job), "nothing has changed", "3 changed files: notes, web/manifest.json and web/new.cu.")
	w.sh(0, "echo export KERNEL=--size=2 >../settings")
	wantText(t, w.sh(exitPass, job), "stock: starting the server")
}

func TestVariablesTellTwoSidesApart(t *testing.T) {
	t.Parallel()
	command := record.CommandLine(self(t), beBuilt) + " {port}"
	job := with("run", "--cmd", command, smallWorkload, noSpeed)
	refused(t, "both sides are the same server", job)
	refused(t, "NAME=VALUE", job, "--patched-env", "KERNEL")
	refused(t, "would not pass KERNEL on", "run", "--cmd", "docker run -p {port}:80 image", "--patched-env", "KERNEL=1")
	dir := t.TempDir()
	stdout, _ := invoke(t, exitFail, job, "--env", "OMP_A=1,2", "--patched-env", "KERNEL=--patched --threshold 2", "--out", dir)
	wantText(t, stdout, "They differ in command")
	if got := opened(t, dir, "patched").Server.Command; got != "export OMP_A=1,2 'KERNEL=--patched --threshold 2'\n"+command {
		t.Errorf("got %q", got)
	}
}

func TestInitKnowsTheServersCheckouts(t *testing.T) {
	t.Parallel()
	for _, project := range projects {
		w := newWorkspace(t)
		w.sh(0, fmt.Sprintf("mkdir -p %s; echo 1 >%s; git add .; git commit -qm 1", filepath.Dir(project.mark), project.mark))
		wantText(t, w.sh(0, "inferpair init --model 'my model'; inferpair run --dry-run"),
			"This is "+project.name+", so it tests your working tree against main", " 'my model' ", "If both servers can be up")
		wantText(t, w.sh(exitSetUp, "inferpair run"), "there is no patch to test")
		wantText(t, w.sh(0, "inferpair init --output -"), `"$MODEL"`)
	}
	refused(t, "this is none", "init", "--model", "x", "--output", "-")
}

func TestTheShortHelpLeadsToTheRest(t *testing.T) {
	short, _ := invoke(t, exitPass, "run", "--help")
	all, _ := invoke(t, exitPass, "run", "--help-all")
	if flags := strings.Count(short, "\n  --"); flags != len(usualFlags) || strings.Count(short, "  inferpair run ") != 3 {
		t.Errorf("%d flags in:\n%s", flags, short)
	}
	wantText(t, short, "--help-all")
	for _, flag := range (&app{}).runCommand().VisibleFlags() {
		wantText(t, all, "--"+flag.Names()[0])
	}
}
