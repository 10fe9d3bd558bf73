package gate_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/result"
)

func TestAResultThatLostItsEvidenceIsRefused(t *testing.T) {
	t.Parallel()
	encoded, err := json.Marshal(compared(t, spec{}, diverging(0.006, nil)))
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"traces", "spread", "KL", "Stock", "Patched", "Cells", "server"} {
		var measured result.Result
		if err := json.Unmarshal(bytes.ReplaceAll(encoded, []byte(`"`+key+`":`), []byte(`"lost":`)), &measured); err != nil {
			t.Fatal(err)
		}
		if verdict, err := gate.Judge(&measured, gate.Policy{}); err == nil {
			t.Errorf("without %q the verdict is %s", key, verdict.Status)
		}
	}
}
