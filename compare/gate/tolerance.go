package gate

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// Tolerance says how far a patch's distributions may be from stock's. Its zero value is "standard".
type Tolerance struct {
	name  string
	floor float64 // the margin in nats against a stock without noise
	// withNoise lets stock's repeats widen the margin, and byNoise its rounding too.
	withNoise, byNoise bool
	// onlyRounding also asks that the difference not repeat in twins.
	onlyRounding bool
}

var (
	exactTolerance     = Tolerance{name: "exact"}
	noiseTolerance     = Tolerance{name: "noise", floor: threshold.NoiseFloor, withNoise: true, byNoise: true}
	precisionTolerance = Tolerance{name: "precision", floor: threshold.StandardFloor, withNoise: true, byNoise: true}
	quantTolerance     = Tolerance{name: "quant", floor: threshold.QuantFloor, withNoise: true}
	standardTolerance  = Tolerance{
		name: "standard", floor: threshold.StandardFloor, withNoise: true, byNoise: true, onlyRounding: true,
	}
)

// ParseTolerance reads exact, noise, standard, precision, quant, or a margin in nats.
func ParseTolerance(text string) (Tolerance, error) {
	for _, named := range []Tolerance{
		exactTolerance, noiseTolerance, standardTolerance, precisionTolerance, quantTolerance,
	} {
		if named.name == text {
			return named, nil
		}
	}
	margin, err := strconv.ParseFloat(text, 64)
	if err != nil || !(margin >= 0) || math.IsInf(margin, 0) {
		return Tolerance{}, fmt.Errorf("--tolerance is %q; give exact, noise, standard, precision, quant or a "+
			"margin in nats such as 0.005", text)
	}
	return Tolerance{name: text, floor: margin}, nil
}

// BySizeAlone is the tolerance without its test of whether a difference repeats.
func (t Tolerance) BySizeAlone() Tolerance {
	if cmp.Or(t, standardTolerance) == standardTolerance {
		return precisionTolerance
	}
	return t
}

func (t Tolerance) exact() bool { return t == exactTolerance }

// margins are the KL up to which a slice passes, and above which it fails.
// They differ only where stock is too noisy to tell.
func (t Tolerance) margins(divergence *result.Divergence) (pass, fail float64) {
	if !t.withNoise {
		return t.floor, t.floor
	}
	repeat, twins := threshold.NoiseFactor*stat.OrZero(divergence.RepeatNoise), stat.OrZero(divergence.TwinNoise)
	// Without a probe, stock's rounding is taken to be the most that the twins leave possible.
	rounding := *cmp.Or(divergence.RoundingNoise, &divergence.MostTwinNoise)
	fail = max(t.floor, repeat, threshold.RoundingFactor*max(rounding, twins))
	if t.byNoise {
		// A few spikes of stock's must not make room for a smooth difference of the same mean.
		smooth := max(threshold.NoiseFactor*divergence.SmoothRepeatNoise,
			threshold.RoundingFactor*max(divergence.SmoothRoundingNoise, twins))
		return max(t.floor, min(smooth, noiseCeiling(divergence))), fail
	}
	// The rounding probe is left out of the margin for passing. It has no ceiling here, so a stock whose prefill and
	// decode disagree could otherwise excuse anything.
	return max(t.floor, repeat), fail
}

// noiseCeiling is the most that stock's noise can excuse. It rises only where twins bear out that so much is rounding.
func noiseCeiling(divergence *result.Divergence) float64 {
	return max(threshold.MarginCeiling, threshold.NoiseFactor*stat.OrZero(divergence.TwinNoise))
}

// judged is the KL that is held to the margin. Where stock has spikes the patch's are cut down, and count by their rate
// instead, unless the margin is so wide that this would hide a difference.
func (t Tolerance) judged(divergence *result.Divergence) *result.ObservedKL {
	if pass, _ := t.margins(divergence); divergence.Judged != nil && pass <= threshold.MarginCeiling {
		return divergence.Judged
	}
	return &divergence.ObservedKL
}
