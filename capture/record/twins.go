package record

// A twin is a prompt with a short lead before it, after which a server says part of stock's answer. The lead barely
// moves the model and has every rounding error drawn afresh, so what two twins' differences share is no rounding.

// TwinsPerLook is how many leads are sent before the verdict is asked for again. The part that repeats is estimated
// from every pair of them, so four give six estimates where two give one.
const TwinsPerLook = 4

// FirstOfLook is the pass with which a twin's look begins.
func (k PassKey) FirstOfLook() PassKey {
	k.Run -= (k.Run - 1) % TwinsPerLook
	return k
}

// Doubt is something that a verdict on one phase at one level hangs on, and that the servers can still be asked.
type Doubt struct {
	View  View // Twin, or Probe
	Phase string
	Level int
	// Request, unless empty, is an answer that stands out, and whose twins should go on to its end. Otherwise the usual
	// twins are wanted.
	Request string
}
