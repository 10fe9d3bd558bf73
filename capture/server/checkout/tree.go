package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
)

// tree is one side's files. It is a git repository too, since builds ask git for their version.
type tree struct {
	*record.Source
	side, home string
	foreign    func(path string) bool

	files map[string]string // by path from the root: each one's mode and the id of its content
	state state
}

// state is what is kept beside a tree.
type state struct {
	Whole bool     // no run was cut off while it changed the tree's files
	Built string   // covers what went into the last build, if that ended well and nothing has changed since
	Lent  []string // the links to the user's files, and the copies of them
	// Serves is the digest of the sources from which a server could be started now, or is empty.
	Serves string
}

func (t *tree) stateFile() string { return t.home + ".json" }

// load reads the state, and reports whether the tree can be trusted to be as that says.
func (t *tree) load() bool {
	content, _ := os.ReadFile(t.stateFile()) // a new tree has none
	return json.Unmarshal(content, &t.state) == nil && t.state.Whole
}

func (t *tree) save() error {
	content, _ := json.Marshal(t.state) // it has only strings and a boolean
	return os.WriteFile(t.stateFile(), content, 0o666)
}

// place rewrites only the files that differ, so that the build has little to do.
func (t *tree) place(ctx context.Context, from repository) error {
	if !t.load() {
		t.state = state{}
		if err := os.RemoveAll(t.home); err != nil {
			return err
		}
	}
	for _, lent := range t.state.Lent { // or the build could write through a link
		_ = os.Remove(lent)
	}
	t.files, t.state.Lent, t.state.Serves = map[string]string{}, nil, ""
	if err := t.save(); err != nil {
		return err
	}
	if err := t.placeRepository(ctx, from, "", t.Commit, t.Ref == ""); err != nil {
		return err
	}
	t.Digest, t.state.Whole = sum(t.files), true
	return t.save()
}

// placeRepository lays out a commit of the repository or of a submodule, or else its working tree as that now is.
// The user's own git does the reading, with its filters and settings, into an index and a store that are the tree's.
func (t *tree) placeRepository(ctx context.Context, from repository, path, commit string, working bool) error {
	root := filepath.Join(t.Root, path)
	store := filepath.Join(root, ".git")
	if err := borrowHistory(ctx, from, root, commit); err != nil {
		return err
	}
	from = from.with("GIT_OBJECT_DIRECTORY=" + filepath.Join(store, "objects"))
	committed, err := from.git(ctx, "", "rev-parse", commit+"^{tree}")
	content := committed
	if err == nil && working {
		content, err = t.snapshot(ctx, from, commit, filepath.Join(store, "snapshot"))
	}
	if err != nil {
		return err
	}
	t.Uncommitted = t.Uncommitted || content != committed
	into := from.with("GIT_INDEX_FILE="+filepath.Join(store, "index"), "GIT_WORK_TREE="+root)
	if _, err := into.git(ctx, "", "diff-index", "--quiet", "--ignore-submodules", content, "--"); err != nil {
		t.state.Whole, t.state.Built = false, ""
		if err := t.save(); err != nil {
			return err
		}
	}
	if _, err := into.git(ctx, "", "read-tree", "--reset", "-u", content); err != nil {
		return err
	}
	entries, err := from.list(ctx, "ls-tree", "-r", "-z", content)
	for _, entry := range entries {
		about, name, _ := strings.Cut(entry, "\t")
		t.files[filepath.Join(path, name)] = about
		// A submodule that the checkout lacks stays empty here too.
		id, isSubmodule := strings.CutPrefix(about, "160000 commit ")
		if inner := filepath.Join(from.dir, name); err == nil && isSubmodule && exists(filepath.Join(inner, ".git")) {
			if _, err = (repository{dir: inner}).commit(ctx, id); err == nil {
				err = t.placeRepository(ctx, repository{dir: inner}, filepath.Join(path, name), id, working)
			}
		}
	}
	return err
}

// borrowHistory makes a repository that stands at a commit, and reads its objects from the user's.
func borrowHistory(ctx context.Context, from repository, root, commit string) error {
	found, err := from.git(ctx, "", "rev-parse", "--path-format=absolute", "--git-common-dir", "--show-object-format")
	if err != nil {
		return err
	}
	theirs, format, _ := strings.Cut(found, "\n")
	if _, err := from.git(ctx, "", "init", "--quiet", "--template=", "--object-format="+format, root); err != nil {
		return err
	}
	tags, err := from.git(ctx, "", "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
	shallow, _ := os.ReadFile(filepath.Join(theirs, "shallow")) // few repositories have one
	for name, content := range map[string]string{
		"objects/info/alternates": filepath.Join(theirs, "objects"), "HEAD": commit, "packed-refs": tags,
		"shallow": strings.TrimSpace(string(shallow)),
	} {
		path := filepath.Join(root, ".git", name)
		if was, _ := os.ReadFile(path); content == "" {
			_ = os.Remove(path)
		} else if string(was) != content+"\n" { // a build may go by the times of these
			err = errors.Join(err, os.WriteFile(path, []byte(content+"\n"), 0o666))
		}
	}
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
