package checkout

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/inferpair/inferpair/capture/internal/credential"
)

// noInput matches logs, and the files that the kernel makes up.
var noInput = regexp.MustCompile(`\.log$|^/(proc|sys|dev)/`)

// namedBy lists the files and programs in a command that runs in a folder. A script or a file of settings may name
// further ones, so each short text among them is read as a command too.
func namedBy(command, dir string) (paths []string) {
	const longestScript = 64 << 10
	for texts := []string{command}; len(texts) > 0; texts = texts[1:] {
		for _, path := range credential.Paths(texts[0]) {
			found := []string{path}
			if !filepath.IsAbs(path) {
				found[0] = filepath.Join(dir, path)
			}
			if program, err := exec.LookPath(path); err == nil && !strings.Contains(path, "/") {
				found = append(found, program)
			}
			for i, file := range found {
				info, err := os.Stat(file)
				if err != nil || !info.Mode().IsRegular() || noInput.MatchString(file) || slices.Contains(paths, file) {
					continue
				}
				if paths = append(paths, file); i == 0 && info.Size() <= longestScript {
					if text, _ := os.ReadFile(file); !bytes.Contains(text, []byte{0}) {
						texts = append(texts, string(text))
					}
				}
			}
		}
	}
	return paths
}

// markOf changes with any write to a file, and gives the time of the last. It does not read the file.
func markOf(path string) (mark string, written unix.Timespec, err error) {
	var status unix.Stat_t
	err = unix.Stat(path, &status)
	return fmt.Sprintln(path, status.Ino, status.Size, status.Ctim), status.Ctim, err
}
