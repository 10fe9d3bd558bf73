package report

import (
	"strings"
	"testing"
)

func TestFiledReportsHoldWholeCommands(t *testing.T) {
	sample := withLevels(failedSample(), 40) // enough for Markdown to cut its lists
	long := "serve" + strings.Repeat(" --flag  value", 400) + " --last"
	sample.Result.Stock.Server.Command = "cd build\n" + long
	sample.Result.Patched.Server.Command, sample.Result.Patched.Server.FoundCommand = "", "found "+long
	for _, format := range []Format{Markdown, HTML} {
		wantAll(t, written(t, format, sample, Options{Reproduce: "run " + long}),
			"# stock\ncd build\n"+long+"\n# patched\nfound "+long+"\n", "run "+long+"\n")
	}
}
