package report

import (
	"strings"
	"testing"
)

func TestFiledReportsHoldWholeCommands(t *testing.T) {
	sample := withLevels(failedSample(), 40) // enough for Markdown to cut its lists
	long := "serve" + strings.Repeat(" --flag  12345", 400) + " --last"
	sample.Result.Stock.Server.Command = "cd .\n" + long
	sample.Result.Patched.Server.Command, sample.Result.Patched.Server.FoundCommand = "", "exec "+long
	for _, format := range []Format{Markdown, HTML} {
		wantAll(t, written(t, format, sample, Options{Reproduce: "run " + long}),
			"# stock\ncd .\n"+long+"\n# patched\nexec "+long+"\n", "run "+long+"\n")
	}
}
