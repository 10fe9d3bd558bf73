package digest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

var (
	modelFlags = []string{"-m", "--model", "--model-path"}
	firstShard = regexp.MustCompile(`^(.*)-00001-of-(\d{5})\.gguf$`)
	weights    = regexp.MustCompile(`\.(safetensors|gguf|bin|pt|pth)$`)
	// companion matches a configuration, a tokenizer or a chat template, which change the answers as weights do.
	companion = regexp.MustCompile(`\.(json|jinja|model|tiktoken|py)$|^(merges|vocab)\.txt$`)
)

// modelFiles lists the files of the model, or none if there is any doubt which they are.
func modelFiles(processes []process, said string) []string {
	path, loader := findModel(processes, said)
	if path == "" {
		return nil
	}
	files := filesAt(path)
	loaded := loader.loadedBy()
	if slices.ContainsFunc(append(files, path), func(file string) bool { return changedSince(file, loaded) }) {
		return nil
	}
	return files
}

// findModel takes the path that the server names only if a local process has it as an argument or has mapped it, since
// the listener may be a tunnel to another machine. Otherwise it takes the only model in the processes' flags.
func findModel(processes []process, said string) (path string, loader process) {
	flagged := map[string]process{}
	for _, each := range processes {
		if said != "" && slices.Contains(each.mapped, each.resolved(said)) {
			return each.absolute(said), each
		}
		flag := ""
		for _, argument := range each.arguments {
			if name, value, joined := strings.Cut(argument, "="); joined && strings.HasPrefix(name, "-") {
				flag, argument = name, value
			}
			if said != "" && argument == said {
				return each.absolute(said), each
			}
			// To Python, -m names a module.
			if slices.Contains(modelFlags, flag) && (flag != "-m" || weights.MatchString(argument)) {
				flagged[each.absolute(argument)] = each
			}
			flag = argument
		}
	}
	for path, loader := range flagged {
		if len(flagged) == 1 {
			return path, loader
		}
	}
	return "", process{}
}

func (p process) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.dir, path)
}

// resolved spells a path as the kernel lists it among those mapped.
func (p process) resolved(path string) string {
	if target, err := filepath.EvalSymlinks(p.absolute(path)); err == nil {
		return target
	}
	return p.absolute(path)
}

// filesAt lists a file, the shards that it is the first of, or a folder's weights with their companions.
func filesAt(path string) (files []string) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		entries, _ := os.ReadDir(path) // a folder that cannot be read has no weights
		for _, entry := range entries {
			if name := entry.Name(); weights.MatchString(name) || companion.MatchString(name) {
				files = append(files, filepath.Join(path, name))
			}
		}
		if !slices.ContainsFunc(files, weights.MatchString) {
			return nil
		}
		return files
	}
	files = []string{path}
	if split := firstShard.FindStringSubmatch(path); split != nil {
		shards, _ := strconv.Atoi(split[2])
		for shard := 2; shard <= shards; shard++ {
			files = append(files, fmt.Sprintf("%s-%05d-of-%s.gguf", split[1], shard, split[2]))
		}
	}
	return files
}

// changedSince says that a file, or the link to it, may not be what was loaded. It goes by the inode's time, which
// also tells of an old file that was moved into place.
func changedSince(path string, loaded time.Time) bool {
	var link, target unix.Stat_t
	if unix.Lstat(path, &link) != nil || unix.Stat(path, &target) != nil {
		return true
	}
	return time.Unix(link.Ctim.Unix()).After(loaded) || time.Unix(target.Ctim.Unix()).After(loaded)
}
