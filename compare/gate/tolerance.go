package gate

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Tolerance says how far a patch's distributions may be from stock's. Its zero value is "standard".
type Tolerance struct {
	name  string
	floor float64 // the margin in nats against a stock without noise
	// withNoise lets stock's own noise widen the margin, and capped lets it do so only up to threshold.MarginCap.
	withNoise, capped bool
}

var (
	exactTolerance    = Tolerance{name: "exact"}
	noiseTolerance    = Tolerance{name: "noise", floor: threshold.NoiseFloor, withNoise: true, capped: true}
	standardTolerance = Tolerance{name: "standard", floor: threshold.StandardFloor, withNoise: true, capped: true}
	quantTolerance    = Tolerance{name: "quant", floor: threshold.QuantFloor, withNoise: true}
)

// ParseTolerance reads exact, noise, standard, quant, or a margin in nats.
func ParseTolerance(text string) (Tolerance, error) {
	for _, named := range []Tolerance{exactTolerance, noiseTolerance, standardTolerance, quantTolerance} {
		if named.name == text {
			return named, nil
		}
	}
	margin, err := strconv.ParseFloat(text, 64)
	if err != nil || !(margin >= 0) || math.IsInf(margin, 0) {
		return Tolerance{}, fmt.Errorf("--tolerance is %q; give exact, noise, standard, quant or a margin in nats "+
			"such as 0.005", text)
	}
	return Tolerance{name: text, floor: margin}, nil
}

func (t Tolerance) orDefault() Tolerance {
	if t == (Tolerance{}) {
		return standardTolerance
	}
	return t
}

func (t Tolerance) exact() bool { return t == exactTolerance }

// margins are the KL up to which a slice passes, and above which it fails.
// They differ only where stock is too noisy to tell.
func (t Tolerance) margins(divergence *compare.Divergence) (pass, fail float64) {
	if !t.withNoise {
		return t.floor, t.floor
	}
	repeat := threshold.NoiseFactor * *cmp.Or(divergence.RepeatNoise, new(0.0))
	rounding := threshold.RoundingFactor * *cmp.Or(divergence.RoundingNoise, new(0.0))
	if t.capped {
		// A few spikes of stock's must not make room for a smooth difference of the same mean.
		smooth := max(threshold.NoiseFactor*divergence.SmoothRepeatNoise,
			threshold.RoundingFactor*divergence.SmoothRoundingNoise)
		return min(max(t.floor, smooth), threshold.MarginCap), max(t.floor, repeat, rounding)
	}
	// The rounding probe is left out of the margin for passing. It has no cap here, so a stock whose prefill and decode
	// disagree could otherwise excuse anything.
	return max(t.floor, repeat), max(t.floor, repeat, rounding)
}
