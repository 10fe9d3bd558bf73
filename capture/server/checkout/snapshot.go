package checkout

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// largestSource is GitHub's limit on a file. An untracked one beyond it is a model or a trace, and no part of a patch.
const largestSource = 100 << 20

// builtFile matches what a build leaves. A copy of one would look newer than its source, or lead back to the checkout.
var builtFile = regexp.MustCompile(`\.(o|a|so|dylib|cubin|fatbin|hsaco)$|(^|/)(CMakeCache\.txt|pyvenv\.cfg)$`)

// snapshot stores the working tree, and gives its id. It has an index of its own and reads every file, since the user's
// index can be told to overlook an edit.
func (t *tree) snapshot(ctx context.Context, from repository, commit, index string) (string, error) {
	entries, err := from.list(ctx, "ls-files", "-z", "-t", "--cached", "--with-tree="+commit, "--others",
		"--exclude-standard")
	if err != nil {
		return "", err
	}
	var names []string
	for _, entry := range entries {
		tag, name, _ := strings.Cut(entry, " ")
		switch path := filepath.Join(from.dir, name); {
		case tag == "S" && !exists(path): // a sparse checkout leaves it out, and has not deleted it
		case tag == "?" && (isNoSource(path) || t.foreign(path)):
		case tag == "?" && builtFile.MatchString(name):
			return "", fmt.Errorf("%s comes from a build, which could keep an edit from being compiled; have git "+
				"ignore that build's files, or `git add` this one if it is part of the patch", path)
		default:
			names = append(names, name)
		}
	}
	_ = os.Remove(index + ".lock") // of a git that was killed; this run has the tree to itself
	own := from.with("GIT_INDEX_FILE=" + index)
	if _, err := own.git(ctx, "", "read-tree", commit); err != nil { // for the modes, where a disk does not keep them
		return "", err
	}
	if _, err := own.git(ctx, strings.Join(names, "\x00"), "update-index", "--add", "--remove", "--replace", "-z",
		"--stdin"); err != nil {
		return "", err
	}
	return own.git(ctx, "", "write-tree")
}

// isNoSource reports whether an untracked path is a model or a folder. git lists a folder only if it is another
// repository, or a link through which a build would write to the user's files.
func isNoSource(path string) bool {
	info, err := os.Stat(path)
	own, _ := os.Lstat(path)
	return err != nil || info.IsDir() || info.Size() > largestSource ||
		own != nil && own.Mode()&fs.ModeSymlink != 0 && weights.MatchString(path)
}
