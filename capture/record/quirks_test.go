package record

import (
	"strings"
	"testing"
)

func TestWhichLogprobsCanBeCompared(t *testing.T) {
	const again, unlike = "take that capture again", "only one server's"
	for _, test := range []struct{ a, b, want string }{
		{"", "", ""}, {"", LogprobsSteady, ""}, {LogprobsSteady, LogprobsRestored, ""},
		{LogprobsMoving, LogprobsMoving, ""}, {"", LogprobsRestored, again}, {"", LogprobsMoving, again},
		{LogprobsSteady, LogprobsMoving, unlike}, {LogprobsRestored, LogprobsMoving, unlike},
	} {
		a, b := &Server{Logprobs: test.a}, &Server{Logprobs: test.b}
		for _, got := range []string{LogprobsConflict(a, b), LogprobsConflict(b, a)} {
			if (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
				t.Errorf("%q and %q: got %q", test.a, test.b, got)
			}
		}
	}
}
