package checkout

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func sh(t *testing.T, script string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// inRepository moves into a checkout with a submodule, whose branch is a commit ahead of main.
func inRepository(t *testing.T) (home string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("it needs git")
	}
	home, _ = filepath.EvalSymlinks(t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", filepath.Join(home, "cache"))
	t.Chdir(home)
	sh(t, `git config --global user.name n; git config --global user.email n@example.org
		git config --global protocol.file.allow always
		git init -qb main library; cd library; echo 1 >lib.c; git add .; git commit -qm 1; cd ..
		git init -qb main 'my server'; cd 'my server'; mkdir src models
		echo 1 >src/a.c; echo 1 >gone.c; echo 1 >same.c; echo 1 >models/vocab.txt; printf 'build\n*.gguf\n.venv\n' >.gitignore
		git submodule add -q ../library; git add .; git commit -qm 1; git tag -am v1 v1
		git switch -qc topic; echo 2 >src/a.c; git commit -qam 2`)
	t.Chdir("my server")
	return home
}

func placed(t *testing.T, revisions, build string) *Pair {
	t.Helper()
	pair, err := Find(t.Context(), revisions, build)
	if err == nil {
		err = pair.Place(t.Context(), func(path string) bool { return filepath.Base(path) == "inferpair.toml" })
	}
	if pair.Close(); err != nil {
		t.Fatal(err)
	}
	return pair
}

func content(dir, name string) string {
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return "absent"
	}
	return strings.TrimSpace(string(text))
}

// everything has the content of each file under the working folder, git's own included.
func everything(t *testing.T) (all string) {
	t.Helper()
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if all += fmt.Sprintln(path, entry.Type()); path != "trace.dat" {
			all += fmt.Sprintln(path, sum(content(".", path)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestTheWorkingTreeIsPatchedAndIsLeftAsItWas(t *testing.T) {
	inRepository(t)
	sh(t, `rm gone.c; echo new >'new file.c'; echo 2 >library/lib.c; echo new >library/new.c
		mkdir build; echo 1 >build/old; echo 1 >inferpair.toml; echo forced >forced.gguf; git add -f forced.gguf
		git update-index --assume-unchanged same.c; echo hidden >same.c; git init -q stranger; echo 1 >stranger/x
		dd if=/dev/null of=trace.dat bs=1048576 seek=101; git config core.splitIndex true
		printf '#!/bin/sh\ntouch "%s/hooked"\n' "$PWD" >.git/hooks/post-index-change; chmod +x .git/hooks/*`)
	before := everything(t)
	t.Setenv("GIT_INDEX_FILE", ".git/index") // as in a hook
	pair := placed(t, "main", "")
	want := []string{"forced.gguf", "gone.c", "library/lib.c", "library/new.c", "new file.c", "same.c", "src/a.c"}
	if !slices.Equal(pair.Patched.Changed, want) || !pair.Patched.Uncommitted || pair.Stock.Uncommitted {
		t.Errorf("%+v against %+v", pair.Patched, pair.Stock)
	}
	for name, sides := range map[string][2]string{
		"src/a.c": {"1", "2"}, "gone.c": {"1", "absent"}, "new file.c": {"absent", "new"}, "same.c": {"1", "hidden"},
		"library/lib.c": {"1", "2"}, "library/new.c": {"absent", "new"}, "build/old": {"absent", "absent"},
	} {
		if got := [2]string{content(pair.Stock.Dir, name), content(pair.Patched.Dir, name)}; got != sides {
			t.Errorf("%s: %q, want %q", name, got, sides)
		}
	}
	after := everything(t)
	for line := range strings.Lines(before + after) {
		if !strings.Contains(before, line) || !strings.Contains(after, line) {
			t.Error("the checkout has changed in", line)
		}
	}

	committed := placed(t, "main..topic", "")
	if !slices.Equal(committed.Patched.Changed, []string{"src/a.c"}) || committed.Patched.Uncommitted ||
		content(committed.Patched.Dir, "new file.c")+content(committed.Patched.Dir, "library/lib.c") != "absent1" {
		t.Errorf("between two commits: %+v", committed.Patched)
	}
}

func TestNoBuildOfTheUsersReachesATree(t *testing.T) {
	home := inRepository(t)
	sh(t, `mkdir ../scratch; echo m >../scratch/m.gguf; ln -s "$HOME/scratch" out; ln -s ../scratch store; ln -s ../scratch/m.gguf m.bin
		git sparse-checkout set src`)
	pair := placed(t, "main", "mkdir -p out; echo 1 >out/server")
	if err := cmp.Or(pair.Build(t.Context(), func(string) {}), pair.Lend("serve store/m.gguf m.bin")); err != nil {
		t.Fatal(err)
	}
	got := content(pair.Patched.Dir, "store/m.gguf") + content(pair.Patched.Dir, "m.bin") + content(home, "scratch/server")
	if got != "mmabsent" || !slices.Equal(pair.Patched.Changed, []string{"src/a.c"}) {
		t.Errorf("got %s, and %q changed", got, pair.Patched.Changed)
	}
	sh(t, "echo 1 >src/a.o")
	if err := pair.Place(t.Context(), func(string) bool { return false }); err == nil || !strings.Contains(err.Error(), "a.o comes from a build") {
		t.Errorf("got %v", err)
	}
	pair.Close()
}

func TestEachSideHasItsOwnCommitOfASubmodule(t *testing.T) {
	inRepository(t)
	sh(t, `cd library; echo 2 >lib.c; git commit -qam 2`)
	pair := placed(t, "main", "")
	if got := content(pair.Stock.Dir, "library/lib.c") + content(pair.Patched.Dir, "library/lib.c"); got != "12" {
		t.Errorf("got %s", got)
	}
}

func TestThreeDotsStartWhereTheSidesParted(t *testing.T) {
	inRepository(t)
	sh(t, `git switch -q main; echo 2 >same.c; git commit -qam later; git switch -q topic`)
	if pair := placed(t, "main", ""); len(pair.Patched.Changed) != 2 || !pair.IsBehind(t.Context()) {
		t.Errorf("%+v", pair.Patched)
	}
	if pair := placed(t, "main...", ""); len(pair.Patched.Changed) != 1 || pair.IsBehind(t.Context()) {
		t.Errorf("%+v", pair.Patched)
	}
}

func TestARefIsData(t *testing.T) {
	inRepository(t)
	sh(t, `git branch 'a$(touch${IFS}ran);b' main`)
	before := everything(t)
	placed(t, "a$(touch${IFS}ran);b", "")
	for _, ref := range []string{"--output=ran", "-h", "main; touch ran", "main\ntopic", "^main", "..topic", "main..nope", "main:src"} {
		if _, err := Find(t.Context(), ref, ""); err == nil || !strings.Contains(err.Error(), "has no commit") {
			t.Errorf("%q: %v", ref, err)
		}
	}
	if everything(t) != before {
		t.Error("the checkout has changed")
	}
}

func TestOnlyWhatChangedIsBuiltAgain(t *testing.T) {
	home := inRepository(t)
	build := fmt.Sprintf(`git describe --tags --abbrev=0 >version; ! grep broken src/a.c && cat src/a.c >>%s/built.log`, home)
	built := func(want string) *Pair {
		t.Helper()
		pair := placed(t, "main", build)
		if err := pair.Build(t.Context(), func(string) {}); err != nil {
			t.Fatal(err)
		} else if got := strings.ReplaceAll(content(home, "built.log"), "\n", ""); got != want {
			t.Fatalf("the builds were of %s, want %s", got, want)
		}
		return pair
	}
	first := built("21")
	untouched, _ := os.Stat(filepath.Join(first.Patched.Dir, "same.c"))
	built("21")
	sh(t, "echo 3 >src/a.c")
	built("213")
	if now, _ := os.Stat(filepath.Join(first.Patched.Dir, "same.c")); !now.ModTime().Equal(untouched.ModTime()) ||
		content(first.Stock.Dir, "version") != "v1" {
		t.Error("a file that is the same was written again, or the build could not ask git for its version")
	}

	sh(t, "echo broken >src/a.c")
	err := placed(t, "main", build).Build(t.Context(), func(string) {})
	if err == nil || !strings.Contains(err.Error(), "patched side does not build") || !strings.Contains(err.Error(), "\n  broken") {
		t.Errorf("got %v", err)
	}
	sh(t, "echo 3 >src/a.c")
	built("2133")
	sh(t, fmt.Sprintf("echo by hand >'%s/src/a.c'", first.Stock.Dir))
	built("21331")
	t.Setenv("CFLAGS", "-O0")
	built("2133131")
	build += "; sh ~/build.sh"
	sh(t, "echo . ~/options >~/build.sh; : >~/options; rm ~/built.log")
	built("31")
	built("31")
	sh(t, "echo GPU=1 >~/options")
	built("3131")
}

func TestAnInterruptEndsTheBuildAndHoldsNothing(t *testing.T) {
	home := inRepository(t)
	before := everything(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	pair := placed(t, "main", fmt.Sprintf("sleep 600 & echo $! >%s/pid; wait", home))
	go func() {
		for pid := ""; pid == "" || pid == "absent"; pid = content(home, "pid") {
			time.Sleep(time.Millisecond)
		}
		interrupt()
	}()
	if err := pair.Build(ctx, func(string) {}); err == nil || everything(t) != before {
		t.Errorf("got %v, or the checkout has changed", err)
	}
	if left := sh(t, "ps -o stat= -p "+content(home, "pid")+" | grep -v Z || true"); left != "" {
		t.Error("the build goes on:", left)
	}
}

func TestTwoRunsDoNotShareATree(t *testing.T) {
	inRepository(t)
	pair, _ := Find(t.Context(), "main", "")
	other, _ := Find(t.Context(), "main", "")
	if err := pair.Place(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	if other.Place(t.Context(), nil) == nil || Remove(pair.Dir) == nil {
		t.Error("a tree that is in use was changed")
	}
	if pair.Close(); Size(pair.Dir) == 0 || Remove(pair.Dir) != nil || exists(pair.Dir) {
		t.Error("a tree that is free was not removed")
	}
}

func TestModelsAreLentAndCodeIsNot(t *testing.T) {
	inRepository(t)
	sh(t, `mkdir -p build/bin ../models/big .venv/lib; echo m >'models/a b-00001-of-00002.gguf'; echo n >'models/a b-00002-of-00002.gguf'
		echo o >../models/big/x.safetensors; echo t >chat.jinja; echo p >new.py
		echo s >build/bin/server; chmod +x build/bin/server; echo l >build/libx.so; echo v >build/lora.gguf`)
	t.Setenv("LORA", "build/lora.gguf")
	pair := placed(t, "main", "")
	if err := pair.Lend(`LD_PRELOAD=build/libx.so PYTHONPATH=.venv/lib build/bin/server new.py -m 'models/a b-00001-of-00002.gguf'` +
		` --draft=../models/big --template chat.jinja --lora "$LORA",absent.gguf`); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"models/a b-00001-of-00002.gguf": "m", "models/a b-00002-of-00002.gguf": "n", "../models/big/x.safetensors": "o",
		"chat.jinja": "t", "build/lora.gguf": "v", "new.py": "absent", "build/bin/server": "absent", "build/libx.so": "absent",
	} {
		if got := content(pair.Stock.Dir, name); got != want {
			t.Errorf("stock's %s is %s", name, got)
		}
	}
	if sh(t, fmt.Sprintf("echo log >'%s/chat.jinja'", pair.Stock.Dir)); content(".", "chat.jinja") != "t" {
		t.Error("a server could write to a file of the checkout")
	}
	if placed(t, "main", ""); exists(filepath.Join(pair.Stock.Dir, "build/lora.gguf")) || content(".", "build/lora.gguf") != "v" {
		t.Error("the next build could write through a link")
	}
	if Remove(pair.Dir) != nil || content("..", "models/big/x.safetensors") != "o" {
		t.Error("clearing went through a link")
	}
}
