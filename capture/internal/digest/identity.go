package digest

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/inferpair/inferpair/capture/record"
)

var (
	// incidental matches the variables that differ between two shells or CI jobs, and those that only say where to find
	// files, whose content counts instead.
	incidental = regexp.MustCompile(`^(_|PWD|OLDPWD|SHLVL|PS1|HOSTNAME|DISPLAY|WINDOWID|INVOCATION_ID|JOURNAL_STREAM|` +
		`(LD_LIBRARY_|PYTHON)?PATH|LD_PRELOAD|` +
		`(INFERPAIR_SERVER_|VIRTUAL_ENV|CONDA_|TERM|TMUX|SSH_|XDG_SESSION_|GITHUB_|RUNNER_|ACTIONS_|CI_)\w*)=`)
	// otherInterpreter matches programs whose code is in files that nothing here can find.
	otherInterpreter = regexp.MustCompile(`/(node|deno|bun|java|dotnet|ruby|perl|julia|beam\.smp)[\d.]*$`)
)

// lifeOf identifies one life of a process. Its number alone would be used again, and on other machines.
func lifeOf(pid int, door Door) string {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return ""
	}
	stat, err := proc.Stat()
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil || bootErr != nil {
		return ""
	}
	return seal(fmt.Sprintln(string(boot), pid, stat.Starttime, door.Port, door.Route))
}

// setupOf is equal for two servers only if they are the same in all but their port and where their files lie. It is
// empty if some of what went into the server is not known.
func setupOf(processes []process, server Server, door Door) string {
	listener := processes[0]
	unseen := func(p process) bool {
		return otherInterpreter.MatchString(p.executable) || p.runsPython() && server.Program.Sources == ""
	}
	// A Python that has given itself a title has written that over its arguments.
	if slices.ContainsFunc(processes, unseen) || listener.runsPython() && listener.scriptFolder() == nil {
		return ""
	}
	whole := map[string]string{}
	for _, digest := range []*record.Digest{server.Program, server.Model} {
		for i := 0; digest != nil && i < len(digest.Files); i++ {
			if file := digest.Files[i]; !file.Sampled {
				whole[listener.resolved(file.Path)] = file.Sum
			}
		}
	}
	content := func(path string) string {
		if sum := whole[listener.resolved(path)]; sum != "" {
			return sum
		}
		return stamp(path)
	}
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
		var sums []string
		for _, file := range filesAt(listener.absolute(value)) {
			sums = append(sums, content(file))
		}
		if len(sums) == 0 {
			sums = []string{listener.resolved(value)}
		}
		return name + "=" + strings.Join(sums, ",")
	}
	var arguments, variables []string
	for _, argument := range listener.arguments[min(1, len(listener.arguments)):] {
		arguments = append(arguments, setting(argument))
	}
	for _, variable := range listener.environment {
		if !incidental.MatchString(variable) {
			variables = append(variables, setting(variable))
		}
	}
	if portIsSet {
		door.Port = 0 // otherwise the process may be another server on each of its ports
	}
	slices.Sort(code)
	slices.Sort(variables)
	return seal(fmt.Sprintf("%q %q %q %q %v", slices.Compact(code), server.Program.Sources, arguments, variables, door))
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
