package workload

import (
	"fmt"
	"regexp"
)

// standIns are what a checkout, a download or a word processor leaves under the name of a data file. Each is text, and
// so would be read as prompts.
var standIns = []struct {
	start        *regexp.Regexp
	what, remedy string
}{
	{regexp.MustCompile(`^\s*version https://(git-lfs|hawser)\.`), "a Git LFS pointer", "fetch it with git lfs pull"},
	{regexp.MustCompile(`^\S*/annex/objects/\S+\s*$`), "a git-annex pointer", "fetch it with git annex get"},
	{regexp.MustCompile(`^outs:\n *- +(md5|hash|path):`), "a DVC pointer", "fetch its file with dvc pull"},
	{regexp.MustCompile(`(?is)^\s*(<!--.*?-->\s*)*<(!doctype|\?xml|html|head|body|error)[\s>]`),
		"a web page or XML", "download the raw file, signed in if need be, or write prompts that are markup as JSON"},
	{regexp.MustCompile(`(?i)^\s*(HTTP/[\d.]+ \d{3}\b|(([345]\d\d|error)[: ]+)*((\w+ )?not found|unauthorized|` +
		`forbidden|access denied|too many requests|bad (request|gateway)|internal server error|service unavailable|` +
		`invalid (username|credentials).*|access to .* is restricted.*|.*redirecting to \S+)\.?\s*$)`),
		"a web server's message", "download it again, following redirects and signed in if need be"},
	{regexp.MustCompile(`^(\{\\rtf|%PDF-)`), "an RTF or PDF document", "save it as plain text"},
}

// refuseStandIn is given the start of a file.
func refuseStandIn(head string) error {
	for _, standIn := range standIns {
		if standIn.start.MatchString(head) {
			return fmt.Errorf("the file is %s, and not the data itself: %s", standIn.what, standIn.remedy)
		}
	}
	return nil
}
