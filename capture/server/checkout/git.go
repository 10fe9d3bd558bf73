package checkout

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// repository is a git repository or a submodule, as git finds it from a folder.
type repository struct {
	dir string
	// variables send git to another index, object store or working tree.
	variables []string
}

func (r repository) with(variables ...string) repository {
	return repository{r.dir, slices.Concat(r.variables, variables)}
}

// plainGit turns off the settings with which git would run the user's hooks, write beside the user's index, or leave
// files unread.
var plainGit = []string{
	"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=", "-c", "core.splitIndex=false",
	"-c", "core.sparseCheckout=false", "-c", "core.ignoreStat=false", "-c", "submodule.recurse=false",
}

// ofAHook matches the variables that a git hook passes on. They would send every git to the user's repository.
var ofAHook = regexp.MustCompile(`^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|PREFIX)=`)

func environment() []string { return slices.DeleteFunc(os.Environ(), ofAHook.MatchString) }

// git gives a command's output without its last line end.
func (r repository) git(ctx context.Context, input string, arguments ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", slices.Concat(plainGit, arguments)...)
	cmd.Dir, cmd.Env = r.dir, append(environment(), r.variables...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", arguments[0], err, bytes.TrimSpace(complaint.Bytes()))
	}
	return strings.TrimSuffix(string(output), "\n"), nil
}

// list gives the entries of a command that ends each with a zero byte.
func (r repository) list(ctx context.Context, arguments ...string) ([]string, error) {
	output, err := r.git(ctx, "", arguments...)
	return strings.FieldsFunc(output, func(letter rune) bool { return letter == 0 }), err
}

// commit finds what a ref names. The ref goes to git's input, where nothing can be taken for an option.
func (r repository) commit(ctx context.Context, ref string) (string, error) {
	found, err := r.git(ctx, ref+"^{commit}\n", "cat-file", "--batch-check=%(objecttype) %(objectname)")
	if id := commitLine.FindStringSubmatch(found); id != nil {
		return id[1], nil
	}
	return "", cmp.Or(err, fmt.Errorf("--git: %s has no commit %q; check the name, or fetch it first", r.dir, ref))
}

var commitLine = regexp.MustCompile(`^commit ([0-9a-f]+)$`)
