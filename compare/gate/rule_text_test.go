package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

func TestTextDiffers(t *testing.T) {
	numericsCases{
		"text only, differs": {
			stock:   finishing(spec{}, textOnly),
			patched: finishing(replacing(grossFlip, once), textOnly),
			want:    result.NumericsUndecided,
		},
	}.check(t)
}
