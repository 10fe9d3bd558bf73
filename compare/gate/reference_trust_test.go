package gate

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

func TestWhatShowsThatAReferenceLacksThePatch(t *testing.T) {
	built := func(sum string) *record.Digest {
		return &record.Digest{Sum: sum, Files: []record.FileDigest{{Path: "/bin/server", Sum: sum}}}
	}
	weights := func(name string) *record.Digest {
		return &record.Digest{Sum: name, Files: []record.FileDigest{{Path: "/models/" + name, Sum: name}}}
	}
	for name, test := range map[string]struct {
		servers [3]record.Server // stock, patched, reference
		want    bool
	}{
		"nothing is known":    {want: false},
		"stock's build":       {[3]record.Server{{ProgramDigest: built("a")}, {ProgramDigest: built("b")}, {ProgramDigest: built("a")}}, true},
		"the patched build":   {[3]record.Server{{ProgramDigest: built("a")}, {ProgramDigest: built("b")}, {ProgramDigest: built("b")}}, false},
		"a third build":       {[3]record.Server{{ProgramDigest: built("a")}, {ProgramDigest: built("b")}, {ProgramDigest: built("c")}}, false},
		"an unknown build":    {[3]record.Server{{Version: "1"}, {Version: "2"}, {}}, false},
		"a third version":     {[3]record.Server{{Version: "1"}, {Version: "2"}, {Version: "3"}}, true},
		"other served names":  {[3]record.Server{{Model: "stock"}, {Model: "patched"}, {Model: "precise"}}, false},
		"the patch's switch":  {[3]record.Server{{Command: "serve"}, {Command: "FUSED=1 serve"}, {Command: "FUSED=1 serve --f32"}}, false},
		"a flag of stock's":   {[3]record.Server{{Command: "serve -ctk q4_0"}, {Command: "serve"}, {Command: "serve --f32"}}, true},
		"only the ports vary": {[3]record.Server{{URL: "http://h:1", Command: "serve 1"}, {URL: "http://h:2", Command: "serve 2"}, {URL: "http://h:3", Command: "serve 3"}}, false},
		"finer weights": {[3]record.Server{
			{Command: "serve -m m/q4", ModelDigest: weights("q4")}, {Command: "serve -m m/f16", ModelDigest: weights("f16")},
			{Command: "serve -m m/f16", ModelDigest: weights("f16")},
		}, true},
	} {
		side := func(i int) *result.Side { return &result.Side{Server: &test.servers[i]} }
		if got := lacksThePatch(&result.Result{Stock: side(0), Patched: side(1), Reference: side(2)}); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
