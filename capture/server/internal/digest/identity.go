package digest

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/inferpair/inferpair/capture/record"
)

var (
	// incidental matches the variables that differ between two shells or CI jobs.
	incidental = regexp.MustCompile(`^(_|PWD|OLDPWD|SHLVL|PS1|HOSTNAME|DISPLAY|WINDOWID|INVOCATION_ID|JOURNAL_STREAM|` +
		`TMPDIR|TERM|TMUX|RUNNER_(NAME|TEMP|TRACKING_ID|WORKSPACE)|BUILD_(ID|NUMBER|TAG|URL)|` +
		`(INFERPAIR_SERVER|TERM|TMUX|SSH|XDG|GITHUB|ACTIONS|CI|BUILDKITE|SLURM)_\w*)=`)
	// findsFiles matches those that only say where files are. Of a server that is up, their content counts instead.
	findsFiles = regexp.MustCompile(`^((LD_LIBRARY_|PYTHON)?PATH|LD_PRELOAD|HOME|VIRTUAL_ENV|(VIRTUAL_ENV|CONDA)_\w*)=`)
	// credentialFlag matches the flags whose files may change without making it another server.
	credentialFlag = regexp.MustCompile(`^-.*(key|cert)`)
	// otherInterpreter matches programs whose code is in files that nothing here can find.
	otherInterpreter = regexp.MustCompile(`/(node|deno|bun|java|dotnet|ruby|perl|julia|beam\.smp)[\d.]*$`)
)

// Surroundings covers what a program inherits from this process: its variables, its cores and its limits.
func Surroundings() string {
	variables := slices.Sorted(slices.Values(slices.DeleteFunc(os.Environ(), incidental.MatchString)))
	return seal(fmt.Sprintf("%q %q", variables, placementOf(os.Getpid())))
}

// lifeOf identifies one life of a listener, which comes first, and of the workers that share a socket with it, since it
// may reload its code by replacing those. Their numbers alone would be used again, and on other machines.
func lifeOf(pids []int, door Door) string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil || len(pids) == 0 {
		return ""
	}
	life, own := fmt.Sprintln(string(boot), door.Port, door.Route), filesWrittenBy(pids[0])
	isShared := func(file string) bool { return strings.HasPrefix(file, "socket:") && slices.Contains(own, file) }
	for _, pid := range slices.Sorted(slices.Values(pids)) {
		if pid != pids[0] && !slices.ContainsFunc(filesWrittenBy(pid), isShared) {
			continue
		}
		proc, err := procfs.NewProc(pid)
		if err != nil {
			return ""
		}
		stat, err := proc.Stat()
		if err != nil {
			return ""
		}
		life += fmt.Sprintln(pid, stat.Starttime)
	}
	return seal(life)
}

// namedFilesOf lists the files that a server's arguments name, such as its settings or an adapter.
func namedFilesOf(listener process) (paths []string) {
	previous := ""
	for _, argument := range listener.afterName() {
		flag, value, joined := strings.Cut(argument, "=")
		if !joined {
			flag, value = previous, argument
		}
		if previous = argument; credentialFlag.MatchString(flag) || listener.writes(value) {
			continue
		} else if _, ok := sample(listener.absolute(value)); ok {
			paths = append(paths, listener.absolute(value))
		}
	}
	return paths
}

// OfNamedFiles covers the content of those files. It is empty if one cannot be read.
func OfNamedFiles(paths []string) string {
	sums := ""
	for _, path := range paths {
		file, ok := sample(path)
		if !ok {
			return ""
		}
		sums += file.Sum
	}
	return seal(sums)
}

// setupOf is equal for two servers only if they are the same in all but their port and where their files lie. It is
// empty if some of what went into the server is not known.
func setupOf(ctx context.Context, processes []process, server Server, door Door) string {
	listener := processes[0]
	nearby := nearbySourcesOf(ctx, processes)
	unseen := func(p process) bool {
		return otherInterpreter.MatchString(p.executable) ||
			p.runsPython() && (server.Program.Sources == "" || nearby == "")
	}
	// A Python that has given itself a title has written that over its arguments.
	if slices.ContainsFunc(processes, unseen) || listener.runsPython() && !listener.namesItsCode() {
		return ""
	}
	content := contentOf(listener, server)
	var code []string
	for _, each := range processes {
		for _, path := range append([]string{each.executable}, each.libraries...) {
			if !compiledAtRunTime.MatchString(path) {
				code = append(code, content(path))
			}
		}
	}
	port, portIsSet := regexp.MustCompile(`\b`+strconv.Itoa(door.Port)+`\b`), false
	setting := func(word string) string {
		name, value, joined := strings.Cut(word, "=")
		if !joined {
			name, value = "", word
		}
		if _, err := os.Stat(listener.absolute(value)); err != nil || value == "" {
			portIsSet = portIsSet || port.MatchString(word)
			return port.ReplaceAllString(word, "\x00")
		}
		return name + "=" + listener.describePath(value, content)
	}
	var arguments, variables []string
	for _, argument := range listener.afterName() {
		arguments = append(arguments, setting(argument))
	}
	for _, variable := range listener.environment {
		if !incidental.MatchString(variable) && !findsFiles.MatchString(variable) {
			variables = append(variables, setting(variable))
		}
	}
	if portIsSet {
		door.Port = 0 // otherwise the process may be another server on each of its ports
	}
	slices.Sort(code)
	slices.Sort(variables)
	code = append(slices.Compact(code), server.Program.Sources, nearby)
	return seal(fmt.Sprintf("%q %q %q %q %v", code, arguments, variables, listener.placement, door))
}

// contentOf gives a function that stands for a file's content. It reads no file again that a digest has covered whole.
func contentOf(listener process, server Server) func(path string) string {
	whole := map[string]string{}
	for _, digest := range []*record.Digest{server.Program, server.Model} {
		for i := 0; digest != nil && i < len(digest.Files); i++ {
			if file := digest.Files[i]; !file.Sampled {
				whole[listener.resolved(file.Path)] = file.Sum
			}
		}
	}
	return func(path string) string {
		if sum := whole[listener.resolved(path)]; sum != "" {
			return sum
		}
		return stamp(path)
	}
}

// describePath stands for what a path in the process's settings holds, wherever that lies.
func (p process) describePath(path string, content func(string) string) string {
	if p.writes(path) {
		return "output"
	}
	files, place := filesAt(p.absolute(path)), ""
	if len(files) == 0 { // a folder of something other than weights, such as tuned settings
		entries, _ := os.ReadDir(p.absolute(path))
		for _, entry := range entries[:min(len(entries), mostFiles)] {
			if file := filepath.Join(p.absolute(path), entry.Name()); !entry.IsDir() && !p.writes(file) {
				files = append(files, file)
			}
		}
		place = p.resolved(path) + "=" // its subfolders may differ from another's
	}
	var sums []string
	for _, file := range files {
		sums = append(sums, content(file))
	}
	return place + strings.Join(sums, ",")
}

// stamp stands for a file's content. A sample can miss a small change, so it goes with the time of the last one.
func stamp(path string) string {
	file, ok := sample(path)
	info, err := os.Stat(path)
	if !ok || err != nil {
		return path
	} else if file.Sampled {
		return fmt.Sprint(file.Sum, info.ModTime().UnixNano())
	}
	return file.Sum
}

// seal is a hash that is slow to take, since arguments, variables and headers may hold a guessable password.
func seal(text string) string {
	const rounds, length = 50_000, 16
	key, _ := pbkdf2.Key(sha256.New, text, []byte("inferpair identity"), rounds, length) // the lengths are valid
	return fmt.Sprintf("%x", key)
}
