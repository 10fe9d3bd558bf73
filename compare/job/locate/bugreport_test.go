package locate

import (
	"strings"
	"testing"
)

func TestNoTextLeavesItsCodeBlock(t *testing.T) {
	for text, want := range map[string]string{
		"@someone <img src=x>\n# title\n": "```text\n@someone <img src=x>\n# title\n```",
		"a\n```\n[b](c)\n`````":           "``````text\na\n```\n[b](c)\n`````\n``````",
		"a\r```\u2028b\x1b[2J\u202e":      "````text\na ``` b\\x1b[2J\\u202e\n````",
	} {
		if got := codeBlock(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	long := codeBlock("start" + strings.Repeat("é", 3*longestBlock) + "end")
	if !strings.Contains(long, "start") || !strings.Contains(long, "end") || len([]rune(long)) > longestBlock+50 {
		t.Errorf("a long text became %d characters", len([]rune(long)))
	}
}
