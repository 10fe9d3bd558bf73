package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/cmd/inferpair/internal/config"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

// A block marked "sh" is run as it stands. One marked "bash" needs a real server, a download or
// another program, so only its inferpair command lines and the scripts that it names are checked.
var codeBlock = regexp.MustCompile("(?ms)^```(sh|bash|toml)\n(.*?)^```")

func eachPage(t *testing.T, check func(t *testing.T, blocks map[string][]string)) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		blocks := map[string][]string{}
		for _, block := range codeBlock.FindAllStringSubmatch(readFile(t, page), -1) {
			blocks[block[1]] = append(blocks[block[1]], block[2])
		}
		t.Run(filepath.Base(page), func(t *testing.T) { check(t, blocks) })
	}
}

var expectedExit = regexp.MustCompile(`(?m)\s+# exits (\d)$`)

func TestCommandsInTheDocsRun(t *testing.T) {
	long(t)
	eachPage(t, func(t *testing.T, blocks map[string][]string) {
		t.Parallel()
		dir := t.TempDir()
		if err := os.Symlink(self(t), filepath.Join(dir, "inferpair")); err != nil {
			t.Fatal(err)
		}
		script := expectedExit.ReplaceAllString(strings.Join(blocks["sh"], ""), ` && exit 99 || [ $$? = $1 ]`)
		script = strings.NewReplacer("go run ./cmd/inferpair", "inferpair",
			"127.0.0.1:8080", loopback.FreeAddress(t)).Replace(script)
		shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
		shell.Dir, shell.Env = dir, append(os.Environ(), "PATH="+dir+string(os.PathListSeparator)+os.Getenv("PATH"))
		if output, err := shell.CombinedOutput(); err != nil {
			t.Errorf("%v:\n%s", err, output)
		}
	})
}

var (
	commandLine = regexp.MustCompile(`(?m)^inferpair ([^|>#\n]*)`)
	scriptName  = regexp.MustCompile(`(?:scripts|\.ci)/[\w.-]+`)
)

func TestOtherCommandsInTheDocsAreValid(t *testing.T) {
	t.Parallel()
	eachPage(t, func(t *testing.T, blocks map[string][]string) {
		text := strings.ReplaceAll(strings.Join(blocks["bash"], ""), "\\\n", " ")
		for _, line := range commandLine.FindAllStringSubmatch(text, -1) {
			words, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' `+line[1]).Output()
			if err != nil {
				t.Fatal(err)
			}
			root := (&app{}).rootCommand()
			for _, command := range root.Commands {
				command.Action = func(_ context.Context, cmd *cli.Command) error { return new(config.Defaults()).ApplyFlags(cmd) }
			}
			if err := root.Run(t.Context(), strings.Split("inferpair\n"+strings.TrimSpace(string(words)), "\n")); err != nil {
				t.Errorf("%s: %v", line[0], err)
			}
		}
		for _, name := range scriptName.FindAllString(text, -1) {
			if _, err := os.Stat(filepath.Join("../..", name)); err != nil {
				t.Error(err)
			}
		}
		for _, block := range blocks["toml"] {
			if err := new(config.Defaults()).Load(writeFile(t, "inferpair.toml", block)); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestTheReferenceNamesEveryFlag(t *testing.T) {
	reference := readFile(t, "../../docs/commands.md")
	for _, command := range (&app{}).rootCommand().Commands {
		wantText(t, reference, "`inferpair "+command.Name)
		for _, flag := range command.VisibleFlags() {
			if name := flag.Names()[0]; !regexp.MustCompile("--" + name + "[ `=\\]]").MatchString(reference) {
				t.Errorf("docs/commands.md lacks --%s of %s", name, command.Name)
			}
		}
	}
}
