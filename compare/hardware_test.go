package compare

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestCardsAreComparedByTheirIDs(t *testing.T) {
	const id, name = "1002:744c rev c8", "Navi 31"
	named := record.GPU{ID: id, Name: name}
	for what, c := range map[string]struct {
		other record.GPU
		same  bool
	}{
		"without pci.ids":            {record.GPU{ID: id, Name: "1002:744c"}, true},
		"with a later pci.ids":       {record.GPU{ID: id, Name: "Navi 31 [Radeon]"}, true},
		"stored, without pci.ids":    {record.GPU{Name: "1002:744c"}, true},
		"stored, with pci.ids":       {record.GPU{Name: name}, true},
		"another revision, one name": {record.GPU{ID: "1002:744c rev cc", Name: name}, false},
		"another card":               {record.GPU{ID: "1002:7551", Name: "1002:7551"}, false},
		"another card, stored":       {record.GPU{Name: "1002:7551"}, false},
	} {
		a, b := &record.Manifest{}, &record.Manifest{}
		a.Hardware.GPUs, b.Hardware.GPUs = []record.GPU{named}, []record.GPU{c.other}
		for _, pair := range [][2]*record.Manifest{{a, b}, {b, a}} {
			reason := designOf(pair[0], pair[1]).NotJudged
			found, _ := differences(pair[0], pair[1])
			if (reason == "") != c.same || (len(found) == 0) != c.same {
				t.Errorf("%s: speed is not judged because %q, and the differences are %v", what, reason, found)
			}
		}
	}
}
